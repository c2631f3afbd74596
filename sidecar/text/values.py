"""Validates and cleans JSON and text from callers, so that it can be stored, searched and exported."""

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


def normalised(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Normalises Unicode. Very long runs of combining marks are split first, as sorting them takes quadratic time."""
    if text.isascii():
        return text
    cuts = [0, *(run.end() for run in _MANY_MARKS.finditer(text)), len(text)]
    return "".join([unicodedata.normalize(form, text[start:end]) for start, end in pairwise(cuts)])


def one_line(text: str, most: int | None = None) -> str:
    line = " ".join(CONTROL.sub(" ", text).split())
    return line if most is None or len(line) <= most else line[: most - 1].rstrip() + "…"
