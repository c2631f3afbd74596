"""The part of a memory that matched."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sidecar.text.passages import Span, split
from sidecar.text.terms import fold, terms
from sidecar.text.values import one_line

SNIPPET_CHARS = 320
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？]")
_PIECE_CHARS = 160
_MOST_PASSAGES_READ = 8
_FEW_PASSAGES = 3


class Snippets:
    """Cuts snippets for one query, whose terms have these weights."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = weights
        self._total = sum(weights.values()) or 1
        # For an estimate. A stem may differ from its word in the last letter, so that is left off.
        self._stems = [(term[: max(len(term) - 1, 3)], weight) for term, weight in weights.items()]
        # Every word that gives a term holds its start: "using" gives "use", and "max_size" gives "maxsiz".
        self._starts = {term[: 3 if len(term) > 3 else 2] for term in weights}

    def of(self, content: str, cosines: Sequence[tuple[Span, float]]) -> str:
        if len(content) <= SNIPPET_CHARS:
            return one_line(content)
        passage = self._best_passage(content, cosines or [(span, 0.0) for span in split(content)])
        start, end = self._densest(content, *passage)
        return (
            ("… " if start else "") + one_line(content[start:end]) + (" …" if content[end : end + 80].strip() else "")
        )

    def _best_passage(self, content: str, passages: Sequence[tuple[Span, float]]) -> Span:
        if len(passages) == 1:
            return passages[0][0]

        def roughly(passage: tuple[Span, float]) -> float:
            text = fold(content[slice(*passage[0])]).casefold()
            return passage[1] + 0.5 * sum(weight for each, weight in self._stems if each in text) / self._total

        def exactly(passage: tuple[Span, float]) -> float:
            return passage[1] + 0.5 * self._weight(self._found_in(content[slice(*passage[0])])) / self._total

        if len(passages) <= _FEW_PASSAGES:
            return max(passages, key=roughly)[0]
        return max(sorted(passages, key=roughly, reverse=True)[:_MOST_PASSAGES_READ], key=exactly)[0]

    def _weight(self, found: Iterable[str]) -> float:
        return math.fsum(map(self._weights.__getitem__, found))

    def _found_in(self, text: str) -> set[str]:
        """The query's terms in the text. Analysis is slow, so a substring test first picks the words that need it."""
        folded = fold(text)
        lower = folded.casefold()
        if not (starts := [each for each in self._starts if each in lower]):
            return set()
        words = list(zip(folded.split(), lower.split(), strict=True))
        likely = {word for start in starts for word, lowered in words if start in lowered}
        return self._weights.keys() & terms(" ".join(likely))

    def _densest(self, content: str, start: int, end: int) -> Span:
        """The window with the most query words, by weight. If it has none, the match was semantic: keep the passage."""
        if end - start <= SNIPPET_CHARS:
            return start, end
        pieces = list(_pieces(content, start, end))
        found = [self._found_in(content[a:b]) for a, b in pieces]
        best, most, last = (start, end), 0.0, 0
        for first, (begin, _) in enumerate(pieces):
            while last + 1 < len(pieces) and pieces[last + 1][1] - begin <= SNIPPET_CHARS:
                last += 1
            if found[first]:
                weight = self._weight(set().union(*found[first : last + 1]))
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
