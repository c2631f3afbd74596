"""Keeps one marked block of AGENTS.md in step with the project's memory, and leaves the rest alone."""

import json
import re
from pathlib import Path

from sidecar import limits
from sidecar.cli.backend import Backend
from sidecar.errors import Invalid
from sidecar.files import replacing
from sidecar.text.values import Json, one_line

BEGIN = "<!-- agentmem:begin -->"
END = "<!-- agentmem:end -->"
_NOTE = "<!-- Written by `agentmem export --format=agents-md`. Change the memories, not this block. -->"


async def _shared(backend: Backend, kind: str, filters: Json) -> list[Json]:
    found: list[Json] = []
    asked = {"type": kind, "filters": filters, "limit": limits.ITEMS}
    while page := await backend.call("recall", asked | ({"cursor": found[-1]["uid"]} if found else {})):
        found += page
    settled = (each for each in found if each.get("branch_status") in (None, "merged"))
    # By id, so that a diff shows only what changed.
    return sorted((each for each in settled if each["visibility"] == "shared"), key=lambda each: each["id"])


def _item(label: str, text: str) -> str:
    lines = [line.rstrip() for line in text.strip().splitlines()]
    name = f"**{one_line(label)}**:" if label else ""
    if len(lines) > 1:  # on lines of its own, so that a code fence or a list stays one
        lines = [name, "", *lines] if name else lines
    first, *rest = lines if len(lines) > 1 else [f"{name} {''.join(lines)}".strip()]
    return "\n".join([f"- {first}", *(line and f"  {line}" for line in rest)]).replace("<!--", "&lt;!--")


async def write(backend: Backend, target: Path) -> Json:
    principles, facts = await _shared(backend, "principles", {}), await _shared(backend, "facts", {})
    skills = await _shared(backend, "skills", {"status": "enabled"})
    sections = {
        "Principles": [_item(each["name"], each["content"]) for each in principles],
        "Facts": [_item(" ".join(filter(None, (each["subject"], each["key"]))), each["content"]) for each in facts],
        "Skills": [
            _item(s["name"], f"When: {s['trigger']}\n{s['content']}" if s["trigger"] else s["content"]) for s in skills
        ],
    }
    parts = ["\n".join([f"## {heading}", "", *items]) for heading, items in sections.items() if items]
    changed = _replace_block(target.resolve(), "\n\n".join([f"{BEGIN}\n{_NOTE}", *parts, END]))
    return {"path": str(target.resolve()), "changed": changed, **{name.lower(): len(s) for name, s in sections.items()}}


def _replace_block(path: Path, block: str) -> bool:
    data = path.read_bytes() if path.exists() else b""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        raise Invalid(f"{path} is neither UTF-8 nor UTF-16; save it as UTF-8. It was left as it is.") from None
    newline = "\r\n" if "\r\n" in text else "\n"
    block = block.replace("\n", newline)
    # Only on a line of its own, since the file's prose may well mention a marker.
    markers = list(re.finditer(f"(?m)^({BEGIN}|{END})(?=[ \t]*\r?$)", text))
    if not markers:
        gap = newline * (1 if text.endswith("\n") else 2) if text else ""
        updated = text + gap + block + newline
    elif [marker[1] for marker in markers] == [BEGIN, END]:
        updated = text[: markers[0].start()] + block + text[markers[1].end() :]
    else:
        raise Invalid(f"{path} must have one {BEGIN} and then one {END}. It was left as it is.")
    if updated != text:
        with replacing(path, mode=0o666, keep_mode=True) as file:
            file.write(updated.encode(encoding))
    return updated != text
