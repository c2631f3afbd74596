"""JSON Lines, read a line at a time in whichever encoding it was saved."""

import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from sidecar import limits
from sidecar.cli.importing.source import Advanced, Item, Line, Refused, Source
from sidecar.errors import Invalid
from sidecar.files import LineDecoder

_CHUNK_BYTES = 2**16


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
    decoder, number, final = LineDecoder(limits.BODY_BYTES), 0, False
    while not final:
        chunk = file.read1(_CHUNK_BYTES)
        final = not chunk
        yield Advanced(len(chunk))
        for line in decoder.feed(chunk, final=final):
            number += 1
            place = f"{name}, line {number}"
            if line is None:
                yield Refused(place, "longer than 8 MiB; a line holds one memory")
            elif line:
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
