"""A long text may hold the query's words by chance, far apart. So it is also judged by its best few lines."""

from collections.abc import Mapping, Sequence

import numpy as np

from sidecar.search.arrays import Array
from sidecar.search.index import Index
from sidecar.search.keywords import Keywords
from sidecar.store.queries import index_changes
from sidecar.store.queries.memories import Memories

_WINDOW_TERMS = 20
# The signal starts at this length, and is at full strength at twice it.
_LONG_TERMS = 100
_MOST_TERMS = 4000  # longer texts would take too long to read
_REPLACED = 0.56  # how much of the signal takes the place of BM25, rather than adding to it


class Proximity:
    def __init__(self, memories: Memories, index: Index, keywords: Keywords) -> None:
        self._memories, self._index, self._keywords = memories, index, keywords

    def of(self, rows: Array, parts: Array) -> Array:
        """`parts` are the rows' BM25 scores by term. The index has no positions, so long rows are read here."""
        length, signal = self._index["length"][rows], np.zeros(len(rows))
        long = np.flatnonzero((length > _LONG_TERMS) & (length <= _MOST_TERMS))
        if len(long) and len(shares := self._keywords.shares) > 1:
            seqs = self._index["seq"][rows[long]].tolist()
            terms = index_changes.terms(self._memories, seqs)
            together = np.array([_best_window(terms.get(seq, "").split(), shares) for seq in seqs])
            together /= max(self._keywords.coverage(parts).max(), 1e-9)
            strength = np.minimum(length[long] / _LONG_TERMS - 1, 1)
            signal[long] = strength * (together - _REPLACED * parts[:, long].sum(axis=0))
        return signal


def _best_window(terms: Sequence[str], weights: Mapping[str, float]) -> float:
    """The most weight of different query terms that any window holds."""
    found = [(place, term) for place, term in enumerate(terms) if term in weights]
    inside = dict.fromkeys(weights, 0)
    best, weight, first = 0.0, 0.0, 0
    for place, term in found:
        while found[first][0] <= place - _WINDOW_TERMS:
            left, first = found[first][1], first + 1
            inside[left] -= 1
            weight -= 0 if inside[left] else weights[left]
        weight += 0 if inside[term] else weights[term]
        inside[term] += 1
        best = max(best, weight)
    return best
