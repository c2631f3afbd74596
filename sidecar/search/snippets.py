"""The part of a memory that matched."""

import math
import re
from collections.abc import Mapping, Sequence, Set

from sidecar.text.passages import Span, split
from sidecar.text.terms import fold, terms
from sidecar.text.values import one_line

SNIPPET_CHARS = 320
# A sentence, or failing that some whole words, or failing that some characters.
_PIECE = re.compile(r".{1,160}?(?:[.!?](?:\s+|$)|[。！？]|$)|.{1,160}\s|.{1,160}", re.DOTALL)
_MOST_PASSAGES_READ = 8
_FEW_PASSAGES = 3
_SHORT_CHARS = 2000


class Snippets:
    """Cuts snippets for one query, whose terms have these weights."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = weights
        self._total = sum(weights.values()) or 1

    def of(self, content: str, known_terms: Set[str], cosines: Sequence[tuple[Span, float]]) -> str:
        """`known_terms` are the content's terms or, if it is long, those of its start."""
        if len(content) <= SNIPPET_CHARS:
            return one_line(content)
        passages = cosines or [(span, 0.0) for span in split(content)]
        weights = self._weights
        if len(content) <= _SHORT_CHARS:  # so all its terms are known, and the query's others need no looking for
            weights = {term: weights[term] for term in sorted(known_terms & weights.keys())}
        start, end = _densest(content, *self._best_passage(content, weights, passages), weights)
        return (
            ("… " if start else "") + one_line(content[start:end]) + (" …" if content[end : end + 80].strip() else "")
        )

    def _best_passage(self, content: str, weights: Mapping[str, float], passages: Sequence[tuple[Span, float]]) -> Span:
        if len(passages) == 1:
            return passages[0][0]
        # A substring test is far cheaper than analysis. A stem may differ from its word in the last letter.
        stems = [(term[: max(len(term) - 1, 3)], weight) for term, weight in weights.items()]

        def roughly(passage: tuple[Span, float]) -> float:
            text = fold(content[slice(*passage[0])]).casefold()
            return passage[1] + 0.5 * sum([weight for stem, weight in stems if stem in text]) / self._total

        def exactly(passage: tuple[Span, float]) -> float:
            found = weights.keys() & terms(content[slice(*passage[0])])
            return passage[1] + 0.5 * math.fsum(map(weights.__getitem__, found)) / self._total

        if len(passages) <= _FEW_PASSAGES:
            return max(passages, key=roughly)[0]
        return max(sorted(passages, key=roughly, reverse=True)[:_MOST_PASSAGES_READ], key=exactly)[0]


def _densest(content: str, start: int, end: int, weights: Mapping[str, float]) -> Span:
    """The window with the most query words, by weight. If it has none, the match was semantic: keep the passage."""
    if end - start <= SNIPPET_CHARS or not weights:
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
