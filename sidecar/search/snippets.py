"""The part of a memory that matched."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from sidecar.text.passages import Span, split
from sidecar.text.terms import fold, terms
from sidecar.text.values import one_line

SNIPPET_CHARS = 320
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？]")
_PIECE_CHARS = 160
_MOST_PASSAGES_READ = 8
_FEW_PASSAGES = 3
_SHORT_CHARS = 2000


class Snippets:
    """Cuts snippets for one query, whose terms have these weights."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = weights
        self._total = sum(weights.values()) or 1
        # A stem may differ from its word in the last letter.
        self._openings = {term: term[: max(len(term) - 1, 3)] for term in weights}

    def of(self, content: str, known_terms: Set[str], cosines: Sequence[tuple[Span, float]]) -> str:
        """`known_terms` are the content's terms or, if it is long, those of its start."""
        if len(content) <= SNIPPET_CHARS:
            return one_line(content)
        passages = cosines or [(span, 0.0) for span in split(content)]
        weights = self._weights
        if len(content) <= _SHORT_CHARS:  # so all its terms are known, and the query's others need no looking for
            weights = {term: weights[term] for term in sorted(known_terms & weights.keys())}
        start, end = self._densest(content, *self._best_passage(content, weights, passages), weights)
        return (
            ("… " if start else "") + one_line(content[start:end]) + (" …" if content[end : end + 80].strip() else "")
        )

    def _best_passage(self, content: str, weights: Mapping[str, float], passages: Sequence[tuple[Span, float]]) -> Span:
        if len(passages) == 1:
            return passages[0][0]

        def roughly(passage: tuple[Span, float]) -> float:
            found = self._seen_in(content[slice(*passage[0])], weights)
            return passage[1] + 0.5 * math.fsum(map(weights.__getitem__, found)) / self._total

        def exactly(passage: tuple[Span, float]) -> float:
            found = weights.keys() & terms(content[slice(*passage[0])])
            return passage[1] + 0.5 * math.fsum(map(weights.__getitem__, found)) / self._total

        if len(passages) <= _FEW_PASSAGES:
            return max(passages, key=roughly)[0]
        return max(sorted(passages, key=roughly, reverse=True)[:_MOST_PASSAGES_READ], key=exactly)[0]

    def _seen_in(self, text: str, among: Iterable[str]) -> list[str]:
        """The terms that the text seems to hold. A substring test is far cheaper than analysis."""
        folded, openings = fold(text).casefold(), self._openings
        return [term for term in among if openings[term] in folded]

    def _densest(self, content: str, start: int, end: int, weights: Mapping[str, float]) -> Span:
        """The window with the most query words, by weight. If it has none, the match was semantic: keep the passage."""
        if end - start <= SNIPPET_CHARS or not weights:
            return start, end
        pieces = list(_pieces(content, start, end))
        found = [self._seen_in(content[a:b], weights) for a, b in pieces]
        best, most, last = (start, end), 0.0, 0
        for first, (begin, _) in enumerate(pieces):
            while last + 1 < len(pieces) and pieces[last + 1][1] - begin <= SNIPPET_CHARS:
                last += 1
            if found[first]:
                weight = math.fsum(map(weights.__getitem__, set().union(*found[first : last + 1])))
                if weight > most:
                    best, most = (begin, pieces[last][1]), weight
        return best


def _pieces(content: str, start: int, end: int) -> Iterator[Span]:
    """Sentences, or failing that some whole words, or failing that some characters."""
    for stop in [*(each.end() for each in _SENTENCE_END.finditer(content, start, end)), end]:
        while stop - start > _PIECE_CHARS:
            most = start + _PIECE_CHARS
            cut = max(content.rfind(" ", start, most), content.rfind("\n", start, most)) + 1 or most
            yield start, cut
            start = cut
        if stop > start:
            yield start, stop
        start = stop
