"""`up` and `down`."""

import os
from pathlib import Path

from sidecar.cli import installing, shell
from sidecar.cli.backend import names_same_database, url_of
from sidecar.cli.setup import person, round_trip, server
from sidecar.cli.setup.seeding import Seeder
from sidecar.client import Client, home
from sidecar.client.links import Links
from sidecar.client.repository import Repo, repository
from sidecar.client.resolver import Target, choose_project, covers, find_server, only_project
from sidecar.client.variables import Variables
from sidecar.errors import Invalid, Problem, Unauthorized
from sidecar.memory.inputs import validate
from sidecar.operations.invitations import Invite
from sidecar.operations.invoke import Claims
from sidecar.settings import Settings
from sidecar.text.values import Json


def current_repository() -> Repo | None:
    """A home folder under git is left out: linking it would record the work in every folder below."""
    repo = repository(os.getcwd())
    return repo if repo and Path(repo.root) != Path.home().resolve() else None


def _is_elsewhere(target: Target, loaded: Settings) -> bool:
    """Whether this machine is already a client of a server that `up` does not run."""
    own = home.read_saved().get("server")
    if not target.url.value or (own and own["url"] == target.url.value):
        return False
    if not target.key.value:
        return bool(Variables().get("URL").value) and target.url.value != url_of(loaded)
    return not (target.url.value == url_of(loaded) and names_same_database(loaded, target.key.value))


def _covered_project(target: Target, repo: Repo) -> str:
    """The project of this repository on someone else's server."""
    url = target.url.value or ""
    if not (identity := person.identify(url, target.key.value)):
        raise Unauthorized(f"{url} does not accept this machine's key; ask for an invitation, and `agentmem join` it")
    projects = identity["projects"]
    guess = person.default_project(repo, target.links)
    found = choose_project(target._replace(covered=projects), repo.root).value
    found = found or (guess if covers(projects, guess) else None if target.links.projects else only_project(projects))
    if not found:
        raise Invalid(
            f"this machine uses {url}, where your key covers {', '.join(projects)}. Name one of those with --project, "
            "or ask for an invitation to this repository's project"
        )
    return found


def finish(url: str, key: str, console_key: str, repo: Repo | None, *, is_new: bool) -> Json:
    """Proves the round trip, and makes the console's link."""
    with Client(url, console_key) as console, Client(url, key) as agents:
        identity = agents.whoami()
        report: Json = {"name": identity["owner"], "console": url + console.console_link()["path"], "round_trip": None}
    try:
        if repo:
            report["round_trip"] = round_trip.prove(repo.root, writing=is_new and identity["role"] != "read")
    except Problem as problem:
        report["round_trip"] = {"ok": False, "error": problem.message}
    return report


def show(report: Json) -> int:
    shell.show(report)
    if report["round_trip"] and not report["round_trip"]["ok"]:
        raise Problem(f"agents cannot use memory here yet: {report['round_trip']['error']}")
    return 0


def up(project: str | None, name: str | None, host: tuple[str, ...], no_import: bool) -> int:
    if not (repo := current_repository()):
        raise Invalid("run `agentmem up` in the git repository that should have memory (`git init` makes one)")
    installing.named_hosts(host)
    with server.one_at_a_time():
        before, target = installing.saved_for_change(), find_server(project=project)
        links, name = Links.of(before), name or person.default_name(repo)
        project = target.named_project.value or links.project(repo.common_dir, repo.marks)
        validate(Claims, {"project": project})
        validate(Invite, {"name": name, "projects": ["any"]})
        loaded, environment = server.wanted_settings()
        notes: list[str] = []

        if _is_elsewhere(target, loaded):
            project = project or _covered_project(target, repo)
            url, key = target.url.value or "", target.key.value or ""
            console_key, running = key, {"status": "remote", "url": url}
        else:
            project = project or person.default_project(repo, links)
            is_adopted = bool(target.key.value) and names_same_database(loaded, target.key.value or "")
            running = server.start(loaded, environment, is_adopted=is_adopted)
            url = running["url"]
            key, notes = person.provide_keys(loaded, name, project)
            console_key = home.read_saved()["server"]["admin_key"]

        attached = installing.attach(host, url, key, project)
        attached["todo"] = [*notes, *attached["todo"]]
        after = home.read_saved()
    report = {"server": running, **attached, "project": project, "imported": {}, "other_tools": []}
    if not no_import:
        seeder = Seeder(url, key, project, repo)
        report["imported"] = {"commits": seeder.commits(), "documents": seeder.documents()}
        report["other_tools"] = seeder.other_tools()
    is_new = (before.get("key"), before.get("links")) != (after.get("key"), after.get("links"))
    return show(report | finish(url, key, console_key, repo, is_new=is_new))


def down() -> None:
    with server.one_at_a_time():
        shell.show(server.switch_off())
