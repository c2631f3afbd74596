"""Records as a folder of linked Markdown files."""

import hashlib
import re
from collections.abc import Sequence

from sidecar.memory.kinds import STATE, STORED
from sidecar.memory.record import Record
from sidecar.memory.values import dumps, one_line

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\[\]#^]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_NOT_LISTED = {"title", "content", "sources", "source_event_id", "source_lessons", "consolidated_to"}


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
    if record.kind == STATE.name:
        return f"# State\n\n- updated_at: {record.fields['updated_at']}\n\n{record.content}\n"
    listed = {"id": record.id, **{k: v for k, v in record.fields.items() if k not in _NOT_LISTED and v != {}}}
    lines = [f"- {name}: {one_line(v) if isinstance(v, str) else dumps(v)}" for name, v in listed.items()]
    lines += [f"- {relation}: [[{'../' * depth}{stem}]]" for relation, stem in links]
    return f"# {one_line(record.title)}\n\n" + "\n".join(lines) + f"\n\n{record.content}\n"


def dangling_stem(plural: str, id_: str) -> str:
    return f"{plural}/{_segment(id_)}"
