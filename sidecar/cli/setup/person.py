"""Who the person at this machine is, which project their repository gets, and their keys on the local server."""

import asyncio
import getpass
import os
import re
from contextlib import suppress
from dataclasses import replace

from sidecar import limits
from sidecar.client import Client, home
from sidecar.client.links import Links
from sidecar.client.repository import Repo
from sidecar.errors import Unauthorized
from sidecar.hosts.git.program import Git, GitError
from sidecar.memory.caller import EVERY_PROJECT, LOCAL
from sidecar.operations import OPERATIONS
from sidecar.operations.invoke import invoke
from sidecar.replies import Identity
from sidecar.runtime.process import open_runtime
from sidecar.settings import Settings
from sidecar.text.values import one_line

_NO_OWNER = (
    "Your agents keep their key, which names no owner, so your own commands do not see their private memories. "
    "`agentmem uninstall` and then `agentmem up` gives them a key in your name, which does not see those either."
)
_KEYS_LOST = (
    "The database does not accept your saved keys, so new ones were made. If it was deleted or moved, your earlier "
    "memories are not in this one: set AGENTMEM_DB_PATH to the old file, or see `agentmem restore --help`."
)


def default_name(repo: Repo) -> str:
    name = ""
    with suppress(GitError):
        name = "".join(Git(repo.root).lines("config", "--get", "user.name"))
    with suppress(KeyError, OSError):  # a container's user may have no name
        name = name.strip() or getpass.getuser()
    return one_line(name.replace(":", " "), 100) or "me"


def default_project(repo: Repo, links: Links) -> str:
    """The remote's name, or else the folder's, with a number if an unrelated repository already has that."""
    for folder, marks in links.marks.items():
        if folder in links.projects and set(marks) & set(repo.marks):  # it was moved, or is another clone
            return links.projects[folder]
    if repo.remote_name:
        return repo.remote_name
    name = re.sub(r"[^\w.-]+", "-", os.path.basename(repo.root))[: limits.PROJECT_CHARS - 8].strip("-.") or "project"
    candidates = (name, *(f"{name}-{number}" for number in range(2, len(links.projects) + 3)))
    return next(each for each in candidates if each not in links.projects.values())


def identify(url: str, key: str | None) -> Identity | None:
    """None if there is no key, or the server does not accept it."""
    with suppress(Unauthorized), Client(url, key or "none") as client:
        return client.whoami()
    return None


async def _first_key(loaded: Settings, owner: str) -> str:
    arguments = {"label": f"{owner}'s commands", "owner": owner, "role": "admin", "projects": [EVERY_PROJECT]}
    async with open_runtime(loaded) as runtime:
        return str((await invoke(runtime, OPERATIONS["create_key"], replace(LOCAL, owner=owner), {}, arguments))["key"])


def provide_keys(loaded: Settings, name: str, project: str) -> tuple[str, list[str]]:
    """Makes the keys that are missing. Returns the one for agents, and what the person should know about them.

    Agents get a write key for the linked projects only. The admin key is for the person's own commands.
    """
    saved = home.read_saved()
    server, key = saved["server"], saved.get("key", "")
    url, agents = server["url"], identify(server["url"], key)
    notes = []
    if not (person := identify(url, server["admin_key"])):
        is_named = agents and ":" not in agents["owner"]
        if agents and not is_named:
            notes.append(_NO_OWNER)
        elif server["admin_key"] and not agents:
            notes.append(_KEYS_LOST)
        server["admin_key"] = asyncio.run(_first_key(loaded, agents["owner"] if agents and is_named else name))
        home.save(saved)
    with Client(url, server["admin_key"]) as admin:
        owner = (person or admin.whoami())["owner"]
        if not agents:
            projects = sorted({project, *Links.of(saved).projects.values()})
            key = admin.create_key(f"{owner}'s agents", projects=projects, owner=owner)["key"]
            home.save(saved | {"key": key, "projects": projects})
        elif not {project, EVERY_PROJECT} & set(agents["projects"]):
            admin.update_key(agents["key_id"], projects=[*agents["projects"], project])
    return key, notes
