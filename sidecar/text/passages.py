"""Cuts text into passages: what is embedded as one vector, and what a snippet is taken from."""

import re
from collections import Counter
from functools import lru_cache

Span = tuple[int, int]

# In UTF-8 bytes, which follow a model's tokens more closely than characters do across scripts.
PASSAGE_BYTES = 640

_MANY_PASSAGES = 5
_DIGITS = re.compile(r"\d+")
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"[.!?]\s|[。！？]", r"\n", r"[,;:]\s|[，、；]", r"\s")]


def split(text: str, size: int = PASSAGE_BYTES) -> list[Span]:
    """Return spans of about equal length that cover the text, ending at its strongest breaks."""
    spans: list[Span] = []
    start, left = 0, len(text.encode())
    while left > size:
        even = left // -(-left // size)
        shortest, longest = (_advance(text, start, n) for n in (even * 2 // 3, min(size, even * 4 // 3)))
        end = _last_break(text, shortest, longest)
        spans.append((start, end))
        left -= len(text[start:end].encode())
        start = end
    return [*spans, (start, len(text))]


def _advance(text: str, start: int, size: int) -> int:
    return start + len(text[start : start + size].encode()[:size].decode(errors="ignore"))


def _last_break(text: str, shortest: int, longest: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, shortest, longest)]:
            return ends[-1]
    return longest


@lru_cache(maxsize=2)  # a long text is embedded over many batches, each of which calls this
def passages_to_embed(text: str) -> list[tuple[Span, str]]:
    """The passages worth embedding, each with the text to embed.

    In a long log or listing, most of each passage is the same words, which swamp the one line that differs. Such
    passages, except the first, keep only their uncommon words, and are skipped if they have none.
    """
    spans = split(text)
    if len(spans) < _MANY_PASSAGES:
        return [(span, text[slice(*span)]) for span in spans]
    words = [text[slice(*span)].split() for span in spans]
    shapes = [[_DIGITS.sub("0", word) for word in passage] for passage in words]
    spread = Counter(shape for passage in shapes for shape in set(passage))
    found = [(spans[0], text[slice(*spans[0])])]
    for span, passage, shaped in zip(spans[1:], words[1:], shapes[1:], strict=True):
        own = [word for word, shape in zip(passage, shaped, strict=True) if 2 * spread[shape] <= len(spans)]
        if own:
            found.append((span, " ".join(own) if 4 * len(own) < len(passage) else text[slice(*span)]))
    return found
