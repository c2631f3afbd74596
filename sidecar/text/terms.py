"""Turns text into search terms, in the same way for stored memories and for queries.

The terms are stored in the database, so any change here needs a migration that re-analyses every record.
"""

import re
import threading
from collections.abc import Iterator
from itertools import chain, pairwise

import Stemmer

from sidecar.text.values import normalised

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han have no spaces; Hangul attaches its particles.
_DENSE = (
    "\u0e00-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7a3\U00020000-\U0003ffff"
)
# `\w` lacks the vowel signs of Indic scripts.
_WORD = rf"(?:[^\W{_DENSE}]++|[\u0900-\u0963\u0966-\u0dff])++"
_TOKEN = re.compile(rf"{_WORD}(?:(?:[-./\\@']|::){_WORD})*+(?:\+\+|#(?!\w))?|[{_DENSE}]+|[\U0001f300-\U0001faff]")
_PLAIN_WORD = re.compile(rf"[^\W_{_DENSE}]+(?:\+\+|#)?|[{_DENSE}\u0900-\u0dff\U0001f300-\U0001faff]")
_IS_DENSE = re.compile(f"[{_DENSE}]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d\ufe0f]")
_LOOKALIKES = str.maketrans({"’": "'", "‐": "-", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "ı": "i"})
_CLITIC = re.compile(r"(?:n't|'(?:s|d|m|re|ve|ll))$", re.IGNORECASE)
_LEVELS = [re.compile(r"[/\\@]|::"), re.compile(r"[.']")]
_JOINTS = re.compile(r"[-_]+|(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NUMBERED = re.compile(r"([a-z]{3,})(\d+)|(\d+)([a-z]{2,})")
_VERSION = re.compile(r"v?(?<!\d)(\d+(?:\.\d+)+)", re.IGNORECASE)
_LONGEST = 100
_MAX_CACHED = 30_000

# English function words: too common to tell memories apart, and the longest postings to scan.
STOP_WORDS = frozenset(
    """a about also am an and any are as at be because been being both but by ca can could did do does
    doing each for from had has have having he her here hers herself him himself his how i if in into is it
    its itself just me might more most must my myself of on or other our ours ourselves shall she should so
    some such than that the their theirs them themselves then there these they this those to too us very
    was we were what when where which while who whom whose why will with wo would you your yours
    yourself""".split()  # noqa: SIM905
)

# A pseudo-term that is added to a text that ends with a question.
ASKS = "?"

_local = threading.local()


def stem(word: str) -> str:
    if not hasattr(_local, "stemmer"):  # a stemmer must not be shared between threads
        _local.stemmer = Stemmer.Stemmer("english", 0)
    return str(_local.stemmer.stemWord(word))


def fold(text: str) -> str:
    """Drop accents and unify compatibility forms, keeping the case that splits identifiers."""
    if text.isascii():
        return text
    return normalised("NFC", _ACCENTS.sub("", normalised("NFKD", text))).translate(_LOOKALIKES)


class _Analysed(dict[str, tuple[str, ...]]):
    """Caches the terms of each whitespace-separated token. It is a dict for speed, as this is a very hot path."""

    def __missing__(self, run: str) -> tuple[str, ...]:
        found = tuple(term for token in _TOKEN.findall(fold(run)) for term in _expand(token))
        if len(self) > _MAX_CACHED:
            self.clear()
        if len(run) <= _LONGEST:
            self[run] = found
        return found


_analysed = _Analysed()


def terms(text: str) -> list[str]:
    return list(chain.from_iterable(map(_analysed.__getitem__, text.split())))


def asks(text: str) -> bool:
    return bool(re.search(r"[?？؟](\s|$)", text[-160:]))


def words(text: str) -> str:
    """The text as bare words between single spaces, for matching a phrase."""
    return f" {' '.join(_PLAIN_WORD.findall(fold(text).casefold()))} "


def _expand(token: str) -> tuple[str, ...]:
    if _IS_DENSE.match(token):
        return (*token, *(a + b for a, b in pairwise(token)))
    found = dict.fromkeys(term[:_LONGEST] for term in _compound(_CLITIC.sub("", token), 0))
    return tuple(term for term in found if term)


def _compound(token: str, level: int) -> Iterator[str]:
    """A path, then its dotted names, then their identifiers: each whole and in parts."""
    if version := _VERSION.fullmatch(token):
        yield version[1]
        yield from (".".join(version[1].split(".")[:places]) for places in (2, 1))
    elif level == len(_LEVELS):
        yield from _identifier(token)
    else:
        parts = _LEVELS[level].split(token)
        if len(parts) > 1:
            yield token.casefold().replace("\\", "/")
            yield from (match[1] for match in _VERSION.finditer(token[: _LONGEST * 2]))
        for part in parts:
            yield from _compound(part, level + 1)


def _identifier(token: str) -> Iterator[str]:
    """`max_batch_bytes`, `max-batch-bytes` and `maxBatchBytes` share their parts and one joined form."""
    parts = [part.casefold() for part in _JOINTS.split(token) if part]
    if len(parts) > 1:
        yield stem("".join(parts)[:_LONGEST])
    for part in parts:
        if part not in STOP_WORDS:
            yield stem(part[:_LONGEST])
        if numbered := _NUMBERED.fullmatch(part):
            yield from (stem(piece[:_LONGEST]) for piece in numbered.groups() if piece)
