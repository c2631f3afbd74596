"""Reads the Markdown files that agents write about their own work. A model wrote them, so they may be malformed."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sidecar.cli.importing import folders, front_matter, markdown
from sidecar.cli.importing.peers.entry import Entry
from sidecar.cli.importing.source import Skipped
from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.hosts.host_text import without_escape_codes
from sidecar.text.redaction import redact
from sidecar.text.values import Json

# Front matter up to its closing line or, if it has none, up to the first line that is no field.
_FENCED = re.compile(r"\s*---[ \t]*\n(?:(?s:.*?)^---[ \t]*$|(?:[ \t]*\w+:.*\n)*+)", re.MULTILINE)
_FIELD = re.compile(r"^[ \t]*(\w+):(.*)", re.MULTILINE)


class Note(NamedTuple):
    path: Path
    name: str  # its path within the folder
    fields: Json
    body: str
    offset: int  # the number of lines before the body
    saved_at: str


def entries(folder: Path, read: Callable[[Note], Iterable[Entry]]) -> Iterator[Entry]:
    """Every file yields at least one entry, if only to say why it is left out."""
    for path in folders.walk(folder.resolve()):
        if isinstance(path, Skipped):
            yield Entry(path.path, skip=path.reason)
            continue
        try:
            yield from list(read(load(path, folder.resolve()))) or [Entry(str(path), skip="it holds no text")]
        except OSError as error:
            yield Entry(str(path), skip=error.strerror or "unreadable")
        except Invalid as problem:
            yield Entry(str(path), skip=problem.message)


def load(path: Path, folder: Path) -> Note:
    text = redact(without_escape_codes(markdown.text_of(path)))[0]  # before the split, which a secret may span
    try:
        fields, body, offset = front_matter.split(text)
    except Invalid:
        # Each line is still read, or a note of the private type `user` would be shared.
        end = block.end() if (block := _FENCED.match(text)) else 0
        fields, body, offset = labelled_lines(text[:end]), text[end:], text.count("\n", 0, end)
    saved_at = time.iso(path.stat().st_mtime_ns // 1_000_000)
    return Note(path, path.relative_to(folder).as_posix(), fields, body, offset, saved_at)


def labelled_lines(text: str) -> Json:
    return {name: value.strip().strip("\"'") for name, value in _FIELD.findall(text)}


def time_or(written: str, fallback: str) -> str:
    try:
        return time.iso(time.parse(written))
    except ValueError:
        return fallback
