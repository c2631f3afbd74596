"""Fingerprints an error, so that it is recognised across runs, folders and machines."""

import hashlib
import re
from typing import NamedTuple

_MOST_LINES = 3
_LINE_CHARS = 300
_FEWEST_WORDS = 3

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NAMES_A_FAULT = re.compile(
    r"^E {2,}\S|^FAILED |\w(?:Error|Exception)\b:|\berror(?:\[\w+\]| [A-Z]+\d+)?:|^npm (?:ERR!|error) |"
    r"undefined (?:reference|symbol)|not found|No such file|^fatal:|^panic:",
    re.IGNORECASE,
)
_SOUNDS_BAD = re.compile(r"\b(?:error|fail(?:ed|ure)?|cannot|unable|denied|refused|invalid|missing)\b", re.IGNORECASE)
# Generic lines that a tool prints for any failure.
_BOILERPLATE = re.compile(
    r"exit(?:ed)?(?: with)?(?: code| status)?:? \d|returned \d+ exit|could not compile|aborting due to|complete log|"
    r"^make.*\*\*\*|(?:command|test|build) failed|"
    r"^=+ .* =+$|^_+ .* _+$|^\d+ (?:failed|errors?)\b|Interrupted:|"
    r"^npm (?:ERR!|error) *(?:$|path |To see| npm run|Did you mean|Lifecycle|workspace|location)",
    re.IGNORECASE,
)
_PATH = r"(?:[A-Za-z]:)?[\w.~@+/\\-]{1,200}"
_VARIABLE = [
    (re.compile(pattern), instead)
    for pattern, instead in (
        (r"^(?:[A-Z]:)?[^:]{0,200}?\.\w{1,5}(?:(?::\d+){1,2}(?:: | - )|\(\d+,\d+\): )", ""),  # where it was reported
        (r"^\S+:\(\.\w+\+0x[0-9a-f]+\): ", ""),  # a linker's location
        (r"\d{4}-\d\d-\d\d[T ][\d:._]+Z?|\b\d\d:\d\d:\d\d(?:\.\d+)?|\b\d+(?:\.\d+)? ?m?s\b", "<time>"),
        (r"\b0x[0-9a-fA-F]+|\b(?=[0-9a-f-]{0,64}\d)[0-9a-f][0-9a-f-]{6,}\b|\b(?<=pid )\d+", "<id>"),
        # Reduce a path to its file name, since a different missing file is a different error. For a generic name such
        # as index.js, keep its folder too: "›" stands in for that slash until the others are removed.
        (r"[/\\](?=index\.\w+|__init__\.py|mod\.rs)", "›"),
        (r"(?<=['\"])(?:[A-Za-z]:)?[/\\][^'\"]{0,200}[/\\]", ""),
        (rf"(?<![\w@./~])(?:[A-Za-z]:)?[/\\](?:{_PATH}[/\\])?", ""),
        ("›", "/"),
        (rf"(?<!\S){_PATH}(?=::)", ""),
        (r"\bline \d+|(?<=[a-z]):\d+:\d+", ""),
        (r"[‘’`\"]", "'"),
    )
]


class Failure(NamedTuple):
    fingerprint: str
    line: str  # the first line that says what went wrong


def recognise(output: str) -> Failure | None:
    """Fingerprint the output, or return None if it says too little to distinguish it from other failures."""
    lines = [line.strip()[:_LINE_CHARS] for line in _COLOUR.sub("", output).splitlines()]
    lines = [line for line in lines if not _BOILERPLATE.search(line)]
    telling = list(filter(_NAMES_A_FAULT.search, lines)) or list(filter(_SOUNDS_BAD.search, lines))
    distinct = list(dict.fromkeys(map(_normalised, telling)))[:_MOST_LINES]
    if len(re.findall(r"[^\W\d]{2,}", " ".join(distinct))) < _FEWEST_WORDS:
        return None
    return Failure(hashlib.sha256("\n".join(distinct).encode()).hexdigest()[:16], max(distinct[:2], key=len))


def _normalised(line: str) -> str:
    for pattern, instead in _VARIABLE:
        line = pattern.sub(instead, line)
    return " ".join(line.removeprefix("E ").split())
