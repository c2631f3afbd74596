"""Cuts text into passages: what is embedded as one vector, and what a snippet is taken from."""

import re

Span = tuple[int, int]

# In UTF-8 bytes, which follow a model's tokens more closely than characters do across scripts.
PASSAGE_BYTES = 640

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
