"""Hooks note which sessions are running, so that the bridge can put a tool call in the right one.

Most hosts do not tell an MCP server their session. Each note is a file of its own, so no locks are needed.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress

from sidecar.client import home
from sidecar.client.home import Json
from sidecar.client.repository import Repo
from sidecar.hosts.calls import first

# Notes expire, because a killed session sends no end event. An idle session is noted again at its next prompt.
MOST_SECONDS = 24 * 3600


def note(host: str, session: str, repo: Repo | None, call: str = "") -> None:
    """Records that a session is active now. `call` is the host's id for a coming call of one of our tools."""
    text = json.dumps({"host": host, "session": session, "at": time.time(), **_place(repo)})
    home.write_private(_path("session", host, session), text)
    if call:
        home.write_private(_path("call", host, call), text)


def end(host: str, session: str) -> None:
    for path, noted in _notes(""):
        if (noted.get("host"), noted.get("session")) == (host, session):
            _remove(path)


def remove_old() -> None:
    for path in _paths(""):
        with suppress(OSError):
            if _is_old(path):
                os.unlink(path)


def of_call(host: str, meta: Json, repo: Repo | None) -> str:
    """The session that made a tool call with this `_meta`. Empty if it is not known."""
    if host in ("codex", "") and (session := first(meta, "sessionId")):
        return session
    if call := first(meta, "claudecode/toolUseId"):
        session = first(home.read_json(path := _path("call", host, call)), "session")
        _remove(path)
        if session:
            return session
    live = [noted for _, noted in _notes("session.") if noted.get("host") == host]
    # Claude Code sets this when it starts the bridge, so it is out of date after /clear and wrong with -c.
    inherited = os.environ.get("CLAUDE_CODE_SESSION_ID") if host == "claude-code" else None
    if inherited and any(noted.get("session") == inherited for noted in live):
        return inherited
    place = _place(repo)
    here = [noted for noted in live if noted.get("git") == place["git"] and isinstance(noted.get("at"), float)]
    # A session in this worktree comes before a later one in another.
    latest = max(here, key=lambda noted: (noted.get("root") == place["root"], noted["at"]), default={})
    return first(latest, "session")


def _place(repo: Repo | None) -> Json:
    return {"git": repo and repo.common_dir, "root": repo and repo.root}


def _folder() -> str:
    return os.path.join(home.folder(), "sessions")


def _path(kind: str, host: str, id_: str) -> str:
    name = re.sub(r"[^A-Za-z0-9-]", "_", f"{host}-{id_[-150:]}")
    return os.path.join(_folder(), f"{kind}.{name}.json")


def _paths(prefix: str) -> list[str]:
    try:
        return [os.path.join(_folder(), name) for name in os.listdir(_folder()) if name.startswith(prefix)]
    except OSError:
        return []


def _notes(prefix: str) -> Iterator[tuple[str, Json]]:
    for path in _paths(prefix):
        with suppress(OSError):  # another process has just removed it
            if path.endswith(".json") and not _is_old(path):
                yield path, home.read_json(path)


def _is_old(path: str) -> bool:
    return time.time() - os.path.getmtime(path) > MOST_SECONDS


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
