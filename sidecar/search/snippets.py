"""The part of a memory that matched."""

from collections.abc import Mapping, Sequence

from sidecar.memory.passages import Span, split
from sidecar.memory.terms import fold, terms
from sidecar.memory.values import one_line

SNIPPET_CHARS = 320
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

    def roughly(passage: tuple[Span, float]) -> float:
        # A substring test is far cheaper than analysis. A stem may differ from its word in the last letter.
        text = fold(content[slice(*passage[0])]).casefold()
        found = (weight for term, weight in weights.items() if term[: max(len(term) - 1, 3)] in text)
        return passage[1] + 0.5 * sum(found) / total

    likely = sorted(passages, key=roughly, reverse=True)[:_MOST_PASSAGES_READ]
    if len(passages) <= 3:
        return likely[0][0]
    return max(likely, key=lambda p: p[1] + 0.5 * _weight(content[slice(*p[0])], weights) / total)[0]


def _densest(content: str, start: int, end: int, weights: Mapping[str, float]) -> Span:
    """The window with most of the query's words. If there are none, the meaning matched: show it all."""
    if end - start <= SNIPPET_CHARS:
        return start, end
    pieces = [(start + a, start + b) for a, b in split(content[start:end], SNIPPET_CHARS // 2)]
    found = [weights.keys() & terms(content[a:b]) for a, b in pieces]
    best, most = (start, end), 0.0
    for first, (begin, _) in enumerate(pieces):
        last = max(i for i, (_, stop) in enumerate(pieces) if stop - begin <= SNIPPET_CHARS)
        weight = sum(weights[term] for term in sorted(set().union(*found[first : last + 1])))
        if weight > most and found[first]:
            best, most = (begin, pieces[last][1]), weight
    return best
