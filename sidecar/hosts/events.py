"""Prepares events for sending: drops injected text, secrets and paths outside the repository, and shortens them."""

import re
import time
from datetime import datetime

from sidecar.client.home import Json
from sidecar.client.repository import Repo
from sidecar.hosts import host_text, local_renames, paths, shortening
from sidecar.hosts.git import renames

SPEECH_CHARS = 12_000  # a prompt or reply
TEXT_CHARS = 2000  # a command or a compaction's summary

_KINDS = ("start", "prompt", "reply", "command", "file", "compact", "end", "tool")
_MOVERS = ("mv ", "move ", "ren ", "move-item ", "rename-item ")  # in sh, cmd and PowerShell
# How far into a command we look for a call of our own program.
_SEARCHED_CHARS = 50_000
# Matches `NAME=value`. The value ends where another match could start, which avoids quadratic backtracking.
_VARIABLE = r"\w+=(?:(?![;&|(`]\w+=)\S)*+"
_OUR_COMMAND = (
    rf"""(?m)(?:^|[;&|(`]|\s-l?c\s++["']?)[ \t]*(?:(?:{_VARIABLE}|env|sudo|time|uvx|uv run|pipx run)[ \t]+){{0,9}}"""
    r"""(?:"[^"\n]{0,300}[/\\]|'[^'\n]{0,300}[/\\]|[^\s=]{0,300}[/\\])?agentmem(?:-sidecar)?(?:\.exe)?["']?(?:\s|$)"""
)


def now() -> str:
    seconds, millis = divmod(time.time_ns() // 10**6, 1000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{millis:03}Z", time.gmtime(seconds))


def prepare(events: list[Json], repo: Repo | None, cwd: str, branch: str | None) -> list[Json]:
    """An event with nothing left to store becomes a `tool` event, so the server can still reply with memories."""
    prepared = (_prepare(each, repo, cwd, branch) for each in events if each.get("kind") in _KINDS)
    # A subagent's reply goes to its parent, not to the user, and its end is not the session's.
    return [each for each in prepared if not ("subagent" in each and each["kind"] in ("reply", "end"))]


def is_lasting(event: Json) -> bool:
    """Whether the event should be spooled and sent later if the server cannot be reached now."""
    if "subagent" in event and event["kind"] in ("start", "prompt", "compact"):
        return False
    return bool(event["kind"] not in ("tool", "file") or event.get("edited"))


def _prepare(event: Json, repo: Repo | None, cwd: str, branch: str | None) -> Json:
    given = {name: value for name, value in event.items() if isinstance(value, str)}
    at = given.get("at", "")
    made: Json = {"kind": given["kind"], "at": at if _is_time(at) else now()}
    labels = {name: given.get(name) for name in ("id", "source", "subagent")}
    for name, value in (labels | {"branch": branch, "repository": repo.name if repo else None}).items():
        if value and value.isprintable() and value.strip():
            made[name] = shortening.head(value.strip(), 200)
    text = host_text.without_escape_codes(given.get("text", ""))
    match made["kind"]:
        case "file":
            path = repo.relative(paths.native(given["path"]), cwd) if repo and given.get("path") else None
            if not repo or not path or not renames.can_send(path):
                return made | {"kind": "tool"}
            if former := local_renames.of(repo).formerly(path):
                made["former_paths"] = former
            return made | {"path": path, "edited": event.get("edited") is True}
        case "command":
            if repo and moves_files(text):
                local_renames.of(repo).note_move()
            return made | _command(host_text.unframed(text), event.get("ok"), given.get("output", ""))
        case "prompt":
            if not (text := shortening.speech(host_text.typed(text), SPEECH_CHARS)):
                return made | {"kind": "tool"}
        case "reply":
            text = shortening.speech(host_text.unframed(text), SPEECH_CHARS)
        case "compact" if "subagent" not in made:
            text = shortening.head(host_text.compaction_summary(text), TEXT_CHARS)
        case _:
            text = ""
    return made | ({"text": text} if text else {})


def moves_files(command: str) -> bool:
    """Whether a command may move files without telling git."""
    command = command[:TEXT_CHARS].lower()
    return any(word in command and re.search(rf"(?<![\w-])(?<!git ){word}", command) for word in _MOVERS)


def _command(text: str, ok: object, output: str) -> Json:
    if "agentmem" in text and re.search(_OUR_COMMAND, text[:_SEARCHED_CHARS]):
        return {"kind": "tool"}
    fields: Json = {"text": shortening.head(text, TEXT_CHARS)} if text else {}
    if isinstance(ok, bool):
        fields["ok"] = ok
    if ok is False:
        fields["output"] = shortening.failure_output(host_text.unframed(host_text.plain_output(output)))
    return fields


def _is_time(text: str) -> bool:
    """Whether the server accepts this timestamp. One invalid timestamp makes it refuse the whole request."""
    try:
        return 1 < datetime.fromisoformat(text).year < 9999 and text[4:8:3] == "--" and text[10:11] in "T "
    except ValueError:
        return False
