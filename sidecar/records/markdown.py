"""Records as a folder of linked Markdown files, and such a file as a record again."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from sidecar.memory.kinds import REFERENCES, STATE, STORED
from sidecar.memory.record import Record
from sidecar.text.values import Json, dumps, one_line

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\[\]#^]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_FILE = re.compile(r"# ?(.*)\n\n(- id: .+\n- kind: \w+ *(?:\n- \w+:.*)*)(?:\n\n|\n?\Z)")


def _segment(name: str) -> str:
    """A name that is safe on every file system. An altered one gets a hash, so that it stays distinct."""
    safe = _UNSAFE.sub("_", name).encode()[:180].decode(errors="ignore")
    if safe == name and name and not _DEVICE.match(name):
        return name
    return f"{safe.replace('.', '_')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def stem_of(record: Record) -> str:
    """The record's path, without `.md`."""
    kind = STORED[record.kind]
    if kind is STATE:
        return "/".join(_segment(part) for part in record.id.split("/", 1))
    pattern = kind.id_pattern.removeprefix("{project}/") if kind.id_pattern else "{id}"
    values = {**record.fields, "id": record.id}
    return "/".join([kind.plural, *(_segment(part.format_map(values)) for part in pattern.split("/"))])


def render(record: Record, links: Sequence[tuple[str, str]], depth: int) -> str:
    """`links` pairs a relation with the stem of a linked file; `depth` is this file's folder depth."""
    title = "State" if record.kind == STATE.name else one_line(record.title)
    fields = {k: v for k, v in record.fields.items() if k not in ("content", "sources") and (v != {} or k == "value")}
    if fields.get("title") == title:
        del fields["title"]
    lines = [f"- {name}: {_written(value)}" for name, value in {"id": record.id, "kind": record.kind, **fields}.items()]
    lines += [f"- {relation}: [[{'../' * depth}{stem}]]" for relation, stem in links]
    return f"# {title}\n\n" + "\n".join(lines) + f"\n\n{record.content}\n"


def parse(text: str) -> Json | None:
    """The `store` body for a file that `render` wrote, or None for any other Markdown."""
    if not (file := _FILE.match(text)):
        return None
    pairs = (line[2:].split(":", 1) for line in file[2].split("\n"))
    listed = {name: _read(value.strip()) for name, value in pairs if not value.startswith(" [[../")}
    if not (kind := STORED.get(str(listed["kind"]))):
        return None
    data = {"title": file[1].strip(), **listed, "content": text[file.end() :].removesuffix("\n")}
    taken = kind.fields.model_fields.keys() - REFERENCES  # uids would be meaningless in another project
    return {"type": kind.name, "data": {name: value for name, value in data.items() if name in taken}}


def _written(value: Any) -> str:
    """Write a string unquoted if it would parse back unchanged, and any other value as JSON."""
    bare = isinstance(value, str) and value[:1] not in ("", "[") and _read(value) == value == one_line(value)
    return str(value) if bare else dumps(value)


def _read(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def dangling_stem(plural: str, id_: str) -> str:
    return f"{plural}/{_segment(id_)}"
