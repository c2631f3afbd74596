"""JSON Lines, read a line at a time in whichever encoding it was saved."""

import io
import json
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from sidecar import limits
from sidecar.cli.importing.source import Advanced, Item, Line, Refused, Source
from sidecar.errors import Invalid
from sidecar.text.values import decode

_BYTES = "latin-1"  # keeps every byte, so that each line can be tried as UTF-8 and then as Windows-1252


def from_file(path: Path) -> Source:
    def items() -> Iterator[Item]:
        with path.open("rb") as file:
            yield from _read(file, str(path))

    return Source("jsonl", items(), path.stat().st_size)


def from_stdin() -> Source:
    def items() -> Iterator[Item]:
        with open(sys.stdin.fileno(), "rb", closefd=False) as file:
            yield from _read(file, "standard input")

    if sys.stdin is None or sys.stdin.isatty():
        raise Invalid("pipe JSON Lines to standard input, or name a file")
    return Source("jsonl", items())


def _read(file: io.BufferedReader, name: str) -> Iterator[Item]:
    encoding = json.detect_encoding(file.peek(4)[:4])
    width = {"utf-16": 2, "utf-32": 4}.get(encoding[:6], 1)
    with io.TextIOWrapper(file, encoding if width > 1 else _BYTES, "replace") as text:
        for number in count(1):
            if not (line := text.readline(limits.BODY_BYTES)):
                return
            place = f"{name}, line {number}"
            yield Advanced(len(line) * width)
            if len(line) == limits.BODY_BYTES:
                while line and not line.endswith("\n"):
                    line = text.readline(limits.BODY_BYTES)
                yield Refused(place, "longer than 8 MiB; a line holds one memory")
            elif line := (line if width > 1 else decode(line.encode(_BYTES))).strip().strip("\ufeff\x1a"):
                yield _parse(line, place)


def _parse(line: str, place: str) -> Item:
    try:
        value = json.loads(line)
    except RecursionError:
        return Refused(place, f"JSON is nested more than {limits.NESTING} levels deep")
    except json.JSONDecodeError as error:
        return Refused(place, f"not valid JSON ({error.msg}: column {error.colno}); a line holds one whole object")
    except ValueError as error:
        return Refused(place, f"not valid JSON ({error})")
    return Line(place, value) if isinstance(value, dict) else Refused(place, "a line must be one JSON object")
