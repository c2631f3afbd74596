"""Turns an entry into a line for the server, within the limits on each field."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from sidecar import limits
from sidecar.cli.importing.peers.entry import Entry, Product, last_step, text
from sidecar.cli.importing.source import Line
from sidecar.client.repository import repository
from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.hosts.host_text import without_escape_codes
from sidecar.memory.kinds import KINDS
from sidecar.text.redaction import redact
from sidecar.text.values import Json, normalised, one_line

_TITLE_CHARS = 200
_FIRST_LINE_CHARS = 100
_MOST_TAGS = 100


def line_of(entry: Entry, product: Product) -> Line:
    if entry.fault:
        raise Invalid(entry.fault)
    kind = KINDS[entry.kind]
    takes = kind.fields.model_fields
    content = without_escape_codes(entry.content or entry.title)
    # Ids are shown to agents, so they are short.
    digest = hashlib.sha256(normalised("NFC", entry.key or content).encode(errors="replace")).hexdigest()[:12]
    origin = {"imported_from": product.name, "from_project": ", ".join(entry.projects), "from_user": entry.user}
    data: Json = {
        "id": f"{product.id_prefix or product.name}-{digest}",
        "content": content,
        "tags": _labels(entry.tags, limits.LABEL_CHARS)[:_MOST_TAGS],
        "files": _labels((_relative(path, entry) for path in entry.files), limits.ID_CHARS)[: limits.ITEMS],
        "metadata": entry.metadata | _given(origin),
        **_given(
            {
                "agent": _cut(entry.agent or entry.user),
                "session": _cut(entry.session),
                "visibility": "owner" * entry.private,
            }
        ),
        **entry.fields,
    }
    if "type" in takes:
        data["type"] = _cut(entry.type) or "note"
    for name in takes.keys() & {"title", "name"}:
        data[name] = _cut(entry.title, _TITLE_CHARS) or _first_line(content)
    if text(entry.at):
        (data if kind.clock in takes else data["metadata"])[kind.clock] = _instant(entry.at)
    return Line(entry.place, {"type": kind.name, "data": data, "archived": entry.archived})


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _cut(value: str, most: int = limits.LABEL_CHARS) -> str:
    """Redacts first, since the server would not recognise what a cut leaves of a secret."""
    line = one_line(without_escape_codes(value))
    return line if len(line) <= most else one_line(redact(line)[0], most)


def _first_line(content: str) -> str:
    return one_line(redact(content)[0].lstrip("#*- \t\n").partition("\n")[0], _FIRST_LINE_CHARS) or "Untitled"


def _labels(values: Iterable[str], most: int) -> list[str]:
    return list(dict.fromkeys(filter(None, (_cut(value, most) for value in values))))


def _instant(value: Any) -> str:
    try:
        return time.iso(time.parse(text(value)))
    except ValueError as error:
        raise Invalid(f"its date: {error}") from None


def _relative(path: str, entry: Entry) -> str:
    """A path from the repository's root, which is how agents' work is matched with memories."""
    path = one_line(path).replace("\\", "/")
    if not re.match("/|[A-Za-z]:/", path):
        return path
    if root := _root_of(os.path.dirname(path)):
        return os.path.relpath(os.path.realpath(path), root).replace(os.sep, "/")
    # The checkout is gone or on another machine, but a project is named after its folder.
    for name in (*entry.hints, *entry.projects):
        if rest := path.partition(f"/{last_step(name)}/")[2]:
            return rest
    return path


@lru_cache(maxsize=4096)
def _root_of(folder: str) -> str | None:
    return repo.root if os.path.isdir(folder) and (repo := repository(folder)) else None
