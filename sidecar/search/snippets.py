"""The part of a memory that matched."""

import math
import re
from collections.abc import Mapping, Sequence

from sidecar.text.passages import Span, split
from sidecar.text.terms import fold, terms
from sidecar.text.values import one_line

SNIPPET_CHARS = 320
# A sentence, or failing that some whole words, or failing that some characters.
_PIECE = re.compile(r".{1,160}?(?:[.!?](?:\s+|$)|[。！？]|$)|.{1,160}\s|.{1,160}", re.DOTALL)
_MOST_PASSAGES_READ = 8


def snippet(content: str, weights: Mapping[str, float], cosines: Sequence[tuple[Span, float]]) -> str:
    if len(content) <= SNIPPET_CHARS:
        return one_line(content)
    start, end = _best_passage(content, weights, cosines or [(span, 0.0) for span in split(content)])
    start, end = _densest(content, start, end, weights)
    return ("… " if start else "") + one_line(content[start:end]) + (" …" if content[end : end + 80].strip() else "")


def _weight(text: str, weights: Mapping[str, float]) -> float:
    return sum(weights[term] for term in sorted(weights.keys() & terms(text)))


def _best_passage(content: str, weights: Mapping[str, float], passages: Sequence[tuple[Span, float]]) -> Span:
    if len(passages) == 1:
        return passages[0][0]
    total = sum(weights.values()) or 1
    # A substring test is far cheaper than analysis. A stem may differ from its word in the last letter.
    stems = [(term[: max(len(term) - 1, 3)], weight) for term, weight in weights.items()]

    def roughly(passage: tuple[Span, float]) -> float:
        text = fold(content[slice(*passage[0])]).casefold()
        found = [weight for stem, weight in stems if stem in text]
        return passage[1] + 0.5 * sum(found) / total

    likely = sorted(passages, key=roughly, reverse=True)[:_MOST_PASSAGES_READ]
    if len(passages) <= 3:
        return likely[0][0]
    return max(likely, key=lambda p: p[1] + 0.5 * _weight(content[slice(*p[0])], weights) / total)[0]


def _densest(content: str, start: int, end: int, weights: Mapping[str, float]) -> Span:
    """The window with the most query words, by weight. If it has none, the match was semantic: keep the passage."""
    if end - start <= SNIPPET_CHARS:
        return start, end
    pieces = [piece.span() for piece in _PIECE.finditer(content, start, end)]
    found = [weights.keys() & terms(content[a:b]) for a, b in pieces]
    best, most, last = (start, end), 0.0, 0
    for first, (begin, _) in enumerate(pieces):
        while last + 1 < len(pieces) and pieces[last + 1][1] - begin <= SNIPPET_CHARS:
            last += 1
        if found[first]:
            weight = math.fsum(map(weights.__getitem__, set().union(*found[first : last + 1])))
            if weight > most:
                best, most = (begin, pieces[last][1]), weight
    return best
