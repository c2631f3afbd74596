"""JSON and text from outside, made safe to store, search and write out again."""

import codecs
import json
import math
import re
import unicodedata
from itertools import pairwise
from typing import Any, Literal

from sidecar import limits
from sidecar.errors import Invalid

Json = dict[str, Any]

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Every character that decomposes into nothing but combining marks is in this class.
_MANY_MARKS = re.compile(r"(?:[^\w\s\x00-\x7f]|[\uff9e\uff9f]){64}")
_TOO_DEEP = f"JSON is nested more than {limits.NESTING} levels deep"
_BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]

dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def loads(text: str | bytes, name: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise Invalid(f"{name}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise Invalid(f"{name}: not valid JSON ({error})") from None


def clean(value: Any, name: str = "", depth: int = 0) -> Any:
    """Replace NUL and lone surrogates with U+FFFD, and refuse what JSON cannot carry back out."""
    if isinstance(value, str):
        return value if value.isascii() and "\0" not in value else _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid(f"{name}: NaN and infinity are not JSON numbers")
    if not isinstance(value, dict | list):
        return value
    if depth >= limits.NESTING:
        raise Invalid(f"{name}: {_TOO_DEEP}")
    if isinstance(value, list):
        return [clean(item, name, depth + 1) for item in value]
    cleaned = {}
    for raw_key, item in value.items():
        key = clean(raw_key)
        cleaned[key] = clean(item, f"{name}.{key[:40]}".lstrip(".") if depth < 2 else name, depth + 1)
    return cleaned


def decode(data: bytes) -> str:
    """Read a file as editors and shells save it: any BOM, UTF-16, Windows-1252, CRLF."""
    return _decode(data).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str:
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return data.decode(encoding, "replace")
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) * 8 > len(head) > 3:  # UTF-16 without a BOM: every other byte tends to be zero
        return data.decode("utf-16-le" if odd > even else "utf-16-be", "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")


def normalised(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """`unicodedata` sorts a run of combining marks in quadratic time, so one longer than any language's is cut up."""
    if text.isascii():
        return text
    cuts = [0, *(run.end() for run in _MANY_MARKS.finditer(text)), len(text)]
    return "".join([unicodedata.normalize(form, text[start:end]) for start, end in pairwise(cuts)])


def one_line(text: str, most: int | None = None) -> str:
    line = " ".join(CONTROL.sub(" ", text).split())
    return line if most is None or len(line) <= most else line[: most - 1].rstrip() + "…"
