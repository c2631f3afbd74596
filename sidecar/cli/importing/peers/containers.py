"""Opens a path as a database, a folder or parsed JSON, so that each tool's reader can look at it."""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from sidecar import limits
from sidecar.cli.importing import database, folders
from sidecar.cli.importing.peers.entry import Container, Entry, last_step, mapping
from sidecar.errors import Invalid
from sidecar.files import decode
from sidecar.store.sqlite import foreign
from sidecar.text.values import Json

MOST_BYTES = 256 * 2**20

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_ZIP_MEMBERS = ("memories.json", "memories.jsonl.gz")
# A value that is spread over several lines, which JSON Lines never is.
_INDENTED = re.compile(r"\s*(?:\[|\{[ \t]*\n)")


@contextmanager
def opened(path: Path) -> Iterator[Container | None]:
    """A zip file becomes an object that holds its parsed members by name."""
    if not path.is_file() or folders.is_note(path):
        yield path if path.is_dir() else None
        return
    with path.open("rb") as file:
        head = file.read(4096)
    if head.startswith(database.MAGIC):
        with foreign.reading(path) as tables:
            yield tables
    elif head.startswith(_ZIP):
        yield _members(path)
    elif head.startswith(_GZIP):
        yield load(path) if path.name.lower().endswith((".json.gz", ".jsonl.gz")) else None
    else:
        yield load(path) if _may_be_foreign_json(path, decode(head).lstrip()) else None


def load(path: Path) -> Any:
    with _unpacking(path), path.open("rb") as file:
        return _parse(file, path)


def _may_be_foreign_json(path: Path, start: str) -> bool:
    """Rules out our own JSON Lines by its first line, since that may be of any size and is streamed."""
    if not re.match(r'\{\s*"|\[\s*[{\]]', start):
        return False
    with path.open("rb") as file:
        first = decode(file.read(limits.BODY_BYTES)).lstrip().partition("\n")[0]
    return "data" not in mapping(first)


def _members(path: Path) -> dict[str, Any]:
    found = {}
    with _unpacking(path), zipfile.ZipFile(path) as archive:
        for name, member in {last_step(each.filename): each for each in archive.infolist()}.items():
            if name in _ZIP_MEMBERS:
                with archive.open(member) as file:
                    found[name] = _parse(file, path / name)
    return found


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:  # the last: a password
        raise Invalid(f"{path} cannot be unpacked ({error})") from None


def _parse(file: IO[bytes], path: Path) -> Any:
    is_packed = file.read(2) == _GZIP
    file.seek(0)
    data = (gzip.GzipFile(fileobj=file) if is_packed else file).read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise Invalid(f"{path} holds more than {MOST_BYTES // 2**20} MiB of JSON; export it in parts")
    text = decode(data).rstrip("\0\x1a")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if _INDENTED.match(text):
            raise Invalid(f"{path} is not valid JSON ({error})") from None
    return [_line(line) for line in text.split("\n")]  # not `splitlines`, since a string may hold U+2028


def each_object(rows: list[Any], what: str, read: Callable[[str, Json], Entry]) -> Iterator[Entry]:
    for number, row in enumerate(rows, 1):
        if isinstance(row, dict):
            yield read(f"{what} {number}", row)
        elif row != "":
            yield Entry(f"{what} {number}", fault="not one whole JSON object")


def _line(line: str) -> Any:
    """A line that is blank or not JSON stays text."""
    line = line.strip().removeprefix("\ufeff")
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return line
