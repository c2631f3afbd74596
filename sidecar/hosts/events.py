"""Makes observations fit to leave the machine: nothing of ours, no secrets, no outside paths, and short."""

import re
import time
from datetime import datetime

from sidecar.hosts.config import Json
from sidecar.hosts.project import Repo
from sidecar.memory.redaction import redact

TEXT_CHARS = 2000
OUTPUT_CHARS = 1200
_OPENING_CHARS = 500

_KINDS = ("start", "prompt", "reply", "command", "file", "compact", "end", "tool")
# Far more is redacted than is kept, so that no cut can hide a secret's shape; but not so much as to miss the deadline.
_WINDOW = 50_000
# Ours, and those in which hosts wrap what a hook or plugin gave them.
_FRAMES = ("agentmem-context", "hook_context", "memory-context", "system-reminder")
# A variable's value stops where another attempt would start, which keeps the time linear.
_VARIABLE = r"\w+=(?:(?![;&|(`]\w+=)\S)*+"
_OUR_COMMAND = (
    rf"""(?m)(?:^|[;&|(`]|\s-l?c\s+["']?)[ \t]*(?:(?:{_VARIABLE}|env|sudo|time|uvx|uv run|pipx run)[ \t]+){{0,9}}"""
    r"""(?:"[^"\n]{0,300}[/\\]|'[^'\n]{0,300}[/\\]|[^\s=]{0,300}[/\\])?agentmem(?:\.exe)?["']?(?:\s|$)"""
)


def now() -> str:
    seconds, millis = divmod(time.time_ns() // 10**6, 1000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{millis:03}Z", time.gmtime(seconds))


def prepare(events: list[Json], repo: Repo | None, cwd: str, branch: str | None) -> list[Json]:
    """An event with nothing left to store becomes a `tool` event, which is still a chance to inject."""
    return [_prepare(each, repo, cwd, branch) for each in events if each.get("kind") in _KINDS]


def is_lasting(event: Json) -> bool:
    """Whether it is still worth delivering once its moment has passed."""
    return bool(event["kind"] not in ("tool", "file") or event.get("edited"))


def _prepare(event: Json, repo: Repo | None, cwd: str, branch: str | None) -> Json:
    given = {name: value for name, value in event.items() if isinstance(value, str)}
    at = given.get("at", "")
    made: Json = {"kind": given["kind"], "at": at if _is_time(at) else now()}
    for name, value in (("id", given.get("id")), ("source", given.get("source")), ("branch", branch)):
        if value and value.isprintable() and value.strip():
            made[name] = _head(value.strip(), 200)
    if made["kind"] == "file":
        path = repo.relative(given["path"], cwd) if repo and given.get("path") else None
        if not path or not path.strip(" .\\") or len(path) > 500 or not path.isprintable() or redact(path)[1]:
            return made | {"kind": "tool"}
        return made | {"path": path, "edited": event.get("edited") is True}
    text = _unframed(given.get("text", "")) if made["kind"] != "tool" else ""
    if made["kind"] == "command":
        if "agentmem" in text and re.search(_OUR_COMMAND, text[:_WINDOW]):
            return made | {"kind": "tool"}
        if isinstance(event.get("ok"), bool):
            made["ok"] = event["ok"]
        if event.get("ok") is False:
            made["output"] = _both_ends(_unframed(given.get("output", "")))
    return made | ({"text": _head(text, TEXT_CHARS)} if text else {})


def _is_time(text: str) -> bool:
    """Whether the server can read it. One time that it cannot would cost the whole delivery."""
    try:
        return 1 < datetime.fromisoformat(text).year < 9999 and text[4:8:3] == "--" and text[10:11] in "T "
    except ValueError:
        return False


def _unframed(text: str) -> str:
    for frame in _FRAMES:
        first, *rest = text.split(f"<{frame}>")
        text = first + "".join(part.split(f"</{frame}>", 1)[-1] for part in rest)  # unclosed, it is only a mention
    return text.strip()


def _head(text: str, most: int) -> str:
    if len(text) <= _WINDOW:
        return redact(text)[0][:most]
    return redact(text[:_WINDOW])[0][:-most][:most]  # the window may end inside a secret


def _both_ends(text: str) -> str:
    """Some tools name the error before a long trace, and some after it."""
    tail = _tail(text)
    if len(tail) < OUTPUT_CHARS:
        return tail
    return _head(text, _OPENING_CHARS).rpartition("\n")[0] + "\n…\n" + tail[_OPENING_CHARS + 3 :].partition("\n")[2]


def _tail(text: str) -> str:
    if len(text) <= _WINDOW:
        return redact(text)[0][-OUTPUT_CHARS:]
    if "<private" in text[: len("<private") - _WINDOW].lower():  # the window may lie inside that span
        return ""
    return redact(text[-_WINDOW:])[0][OUTPUT_CHARS:][-OUTPUT_CHARS:]
