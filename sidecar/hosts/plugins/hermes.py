"""A Hermes MemoryProvider. Written by `agentmem install`, which replaces any edits.

It runs in Hermes's own environment, so it uses only the standard library.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from typing import Any

from agent.memory_provider import MemoryProvider  # type: ignore[import-not-found]

PROGRAM = ["agentmem"]


def _object(text: Any) -> dict[str, Any]:
    try:
        value = json.JSONDecoder().raw_decode(text)[0]  # Hermes may add advice after a result
    except (TypeError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def _tool_events(messages: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The commands run and the files touched since the last prompt."""
    start = max((place for place, message in enumerate(messages) if message.get("role") == "user"), default=0)
    results = {message.get("tool_call_id"): message.get("content") for message in messages[start:]}
    for call in (call for message in messages[start:] for call in message.get("tool_calls") or []):
        id_, function = call.get("id"), call.get("function", {})
        name, given, result = function.get("name"), _object(function.get("arguments")), _object(results.get(id_))
        if name == "terminal":
            # For a background command, the exit code only says that it started.
            has_ended = isinstance(result.get("exit_code"), int) and not given.get("background")
            ok = result["exit_code"] == 0 if has_ended else None
            yield {"kind": "command", "id": id_, "text": given.get("command"), "ok": ok, "output": result.get("output")}
        elif name in ("read_file", "write_file", "patch") and not result.get("error"):
            yield {"kind": "file", "id": id_, "path": given.get("path"), "edited": name != "read_file"}


class Agentmem(MemoryProvider):  # type: ignore[misc]
    name = "agentmem"
    _session = ""
    _primary = True
    _start: str | None = "startup"

    def _hook(self, *events: dict[str, Any], inject: bool = False) -> str:
        if not self._primary:
            return ""
        try:
            cwd = os.path.abspath(os.environ.get("TERMINAL_CWD") or ".")
            request = json.dumps({"session": self._session, "cwd": cwd, "events": events, "inject": inject})
            done = subprocess.run([*PROGRAM, "hook", "hermes"], input=request.encode(), capture_output=True, timeout=5)
        except (OSError, subprocess.SubprocessError):
            return ""
        return done.stdout.decode(errors="replace").strip()

    def is_available(self) -> bool:
        return os.path.exists(PROGRAM[0])

    def initialize(self, session_id: str, **details: Any) -> None:
        self._session = session_id
        self._primary = details.get("agent_context", "primary") == "primary"

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        """The tools come over MCP."""
        return []

    def prefetch(self, query: str, **_: Any) -> str:
        start = [{"kind": "start", "source": self._start}] if self._start else []
        self._start = None
        return self._hook(*start, {"kind": "prompt", "text": query}, inject=True)

    def sync_turn(self, user_content: str, assistant_content: str, **details: Any) -> None:
        self._hook(*_tool_events(details.get("messages") or []), {"kind": "reply", "text": assistant_content})

    def on_pre_compress(self, messages: list[Any]) -> str:
        self._start = "compact"
        return self._hook({"kind": "compact"})

    def on_session_switch(self, new_session_id: str, **_: Any) -> None:
        self._session, self._start = new_session_id, self._start or "resume"

    def on_session_end(self, messages: list[Any]) -> None:
        self._hook({"kind": "end"})


def register(ctx: Any) -> None:
    ctx.register_memory_provider(Agentmem())
