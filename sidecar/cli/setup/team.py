"""`invite` and `join`."""

import os
import re
import shlex
import sys
from urllib.parse import urlsplit

from sidecar import settings
from sidecar.cli import installing, shell
from sidecar.cli.backend import Backend, url_of
from sidecar.cli.setup import server, up
from sidecar.client import home, local_server
from sidecar.client.library import redeem
from sidecar.client.network import is_loopback
from sidecar.client.resolver import choose_project, find_server, only_project
from sidecar.errors import Invalid
from sidecar.memory.inputs import Input, validate
from sidecar.operations.schemas import list_from_text
from sidecar.settings import Url
from sidecar.text.values import Json

_TOKEN = re.compile(r"ami_[0-9a-f]{40}")


class _Address(Input):
    url: Url | None = None


def invite(name: tuple[str, ...], url: str | None, projects: str | None, **arguments: str | None) -> None:
    url = validate(_Address, {"url": url}).url

    async def work(backend: Backend) -> Json:
        covered = list_from_text("projects", projects) if projects else [(await backend.place())[1]]
        given = {field: value for field, value in arguments.items() if value}
        reply: Json = await backend.call("invite", given | {"name": " ".join(name), "projects": covered})
        return reply | {"url": url or reply["url"] or backend.url or url_of(settings.load())}

    invitation = shell.execute(work)
    invitation["command"] = shlex.join(["agentmem", "join", invitation["url"], invitation["token"]])
    shell.show(invitation if shell.is_for_person() or shell.wants_json() else invitation["command"])
    if is_loopback(urlsplit(invitation["url"]).hostname or ""):
        print(
            f"Warning: only this machine can reach {invitation['url']}. For a teammate elsewhere, serve behind TLS "
            "and set AGENTMEM_PUBLIC_URL there, or pass --url.",
            file=sys.stderr,
        )


@server.one_at_a_time()
def join(url: str, token: str, host: tuple[str, ...], replace: bool) -> int:
    # The token works once, so everything that can be checked is checked before it is spent.
    url = validate(_Address, {"url": url}).url or ""
    if not _TOKEN.fullmatch(token):
        raise Invalid("TOKEN: that is not a whole invitation; paste the line that `agentmem invite` printed")
    installing.named_hosts(host)
    saved, repo = installing.saved_for_change(), up.current_repository()
    if saved.get("key") and saved.get("url") != url and not replace:
        raise Invalid(
            f"this machine uses {saved.get('url')}, and can use one server at a time. Add --replace to switch: "
            "repositories are then unlinked from that server, and their memories stay there"
        )
    home.save(saved)  # fails now if the key could not be saved later

    joined = redeem(url, token, saved.get("key") if saved.get("url") == url else None)
    key = joined["key"] or saved["key"]
    if saved.get("url") != url:
        if local_server.enabled():
            server.switch_off()
        saved = home.read_saved() | {"links": {}, "link_marks": {}}
    home.save(saved | {"url": url, "key": key, "projects": joined["projects"]})

    # A repository that already has a project keeps it.
    project = choose_project(find_server(url, key), os.getcwd()).value or only_project(joined["invited_to"])
    attached = installing.attach(host, url, key, project if repo else None)
    report = {"server": {"status": "remote", "url": url}, **attached}
    return up.show(report | up.finish(url, key, key, repo if attached["project"] else None, is_new=True))
