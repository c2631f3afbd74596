"""Converts a host's tool call into events. Hosts differ mainly in the names of tools and fields."""

import json
import re
from typing import Any

from sidecar.client.home import Json
from sidecar.hosts import outcomes

# In lower case and without underscores.
_SHELLS = "bash shell powershell execcommand shellcommand runshellcommand runcommand runinterminal runterminalcmd"
_SHELLS += " runterminalcommand"
_READERS = "read readfile view viewfile"
_EDITORS = "edit multiedit notebookedit write create writefile editfile createfile writetofile replace strreplace"
_EDITORS += " searchreplace replacestringinfile inserteditintofile replacefilecontent multireplacefilecontent delete"
_PATHS = (
    "file_path",
    "filePath",
    "path",
    "notebook_path",
    "absolute_path",
    "target_file",
    "TargetFile",
    "AbsolutePath",
)
_OUTPUTS = ("stdout", "stderr", "output", "output_for_prompt", "llmContent", "text_result_for_llm", "textResultForLlm")
_EXIT = r"(?im)^(?:exit code:|process exited with code|<[^\n<>]{0,80}with exit code) (-?\d{1,10})"
# A host reports a command that it leaves running when it starts, not when it ends. These arguments ask for that, and
# these words in a result say that it happened, as it also does after a time-out.
_IN_BACKGROUND = ("run_in_background", "is_background", "isBackground", "background", "detach")
_STILL_RUNNING = (
    r"(?im)^(?:output: )?(?:command (?:is )?(?:running in|(?:was )?(?:manually )?(?:moved to|backgrounded))|"
    r"command [^\n]{0,80}moved to (?:the )?background|process running with session id|background pids: \d)"
)
_PATCHED = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"


def first(values: Json, *names: str) -> str:
    """The first of these fields that holds text."""
    return next((value for name in names if isinstance(value := values.get(name), str) and value), "")


def listed(values: Json, *names: str) -> list[Any]:
    """The first of these fields that holds a list with something in it."""
    return next((value for name in names if isinstance(value := values.get(name), list) and value), [])


def as_object(value: Any, name: str) -> Json:
    """Hosts give an object, an object's JSON, or bare text, which is put under `name`."""
    if isinstance(value, list):
        value = text_of(value)
    if isinstance(value, str) and value.startswith("{"):
        try:
            return dict(json.loads(value))
        except (ValueError, RecursionError):
            pass
    return value if isinstance(value, dict) else {name: value}


def text_of(content: Any) -> str:
    """A message's text, whether it is given plain or in blocks."""
    if isinstance(content, list):
        return "\n".join(text for block in content if isinstance(block, dict) and (text := first(block, "text")))
    return content if isinstance(content, str) else ""


def observe(tool: str, given: Any, result: Any, ok: bool | None, *, silence_is_ok: bool = False) -> list[Json]:
    """The events for one tool call.

    `ok` is the outcome to assume if the result has no field for one. `silence_is_ok` is for a host that gives an exit
    code, in the output, only on failure.
    """
    arguments, name = as_object(given, "input"), tool.lower().replace("_", "")
    if "agentmem" in name + first(arguments, "tool_name", "ServerName"):
        return []
    result = as_object(result, "output")
    ok, output = _outcome(result, ok, is_shell := name in _SHELLS.split())
    ok = True if ok is None and silence_is_ok else ok
    words = arguments.get("command")
    text = " ".join(map(str, words)) if isinstance(words, list) else first(arguments, "command", "cmd", "CommandLine")
    if is_shell and text and not text.startswith("apply_patch"):
        ok = None if ok and _is_left_running(arguments, result, output) else ok
        return [outcomes.checked({"kind": "command", "text": text, "ok": ok, "output": output})]
    paths = []
    if is_shell or name == "applypatch":
        paths = [path.strip() for path in re.findall(_PATCHED, text or first(arguments, "input", "patch"))[:100]]
    elif name in f"{_READERS} {_EDITORS}".split():
        paths = [first(arguments, *_PATHS)]
    if ok is False or not paths:
        return [{"kind": "tool"}]
    return [{"kind": "file", "path": path, "edited": name not in _READERS.split()} for path in paths]


def _is_left_running(arguments: Json, result: Json, output: str) -> bool:
    asked = any(arguments.get(name) in (True, "true") for name in _IN_BACKGROUND) or arguments.get("mode") == "async"
    said = result.get("backgroundTaskId") or re.search(_STILL_RUNNING, f"{output[:500]}\n{output[-500:]}")
    return bool(asked or said)


def _outcome(result: Json, ok: bool | None, is_shell: bool) -> tuple[bool | None, str]:
    error = result.get("error")
    parts = [*(first(result, name) for name in _OUTPUTS), first(as_object(error, "message"), "message")]
    output = "\n".join(dict.fromkeys(filter(None, parts)))
    fields = as_object(result.get("metadata"), "") | result
    code = next((fields[name] for name in ("exit_code", "exitCode") if isinstance(fields.get(name), int)), None)
    # Look for an exit code in the output only as a last resort, since the command itself may have printed the line.
    if code is None and ok is None and is_shell and (found := re.search(_EXIT, f"{output[:500]}\n{output[-500:]}")):
        code = int(found[1])
    if code is not None:
        return code == 0, output
    failed = error or result.get("interrupted") or result.get("result_type") in ("failure", "denied", "rejected")
    return False if failed else ok, output
