"""A long text may hold the query's words by chance, far apart. So it is also judged by its best few lines."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set

import numpy as np

from sidecar.search.index import Index
from sidecar.search.keywords import Keywords
from sidecar.search.ranking import WEIGHTS, Ranking
from sidecar.store.queries import index_changes
from sidecar.store.queries.memories import Memories

_RESCORED = 24
_WINDOW_TERMS = 20
# The signal starts at this length, and is at full strength at twice it.
_LONG_TERMS = 100
_MOST_TERMS = 4000  # longer texts would take too long to read
_REPLACED = 0.56  # how much of the signal takes the place of BM25, rather than adding to it


def rescored(memories: Memories, index: Index, keywords: Keywords, subject: Set[str], ranking: Ranking) -> Ranking:
    """The index has no positions, so the best rows' terms are read from the database."""
    rows = ranking.rows[:_RESCORED]
    length = index["length"][rows]
    places = np.flatnonzero((length > _LONG_TERMS) & (length <= _MOST_TERMS))
    weights = {term: weight for term, weight in keywords.weights.items() if term in subject}
    if not len(places) or len(weights) < 2:
        return ranking
    seqs = index["seq"][rows[places]].tolist()
    terms = index_changes.terms(memories, seqs)
    together = np.array([_best_window(terms.get(seq, "").split(), weights) for seq in seqs])
    together /= max(keywords.weight_held(rows, subject).max(), 1e-9)
    bm25 = ranking.signals["keywords"][places] / (WEIGHTS["keywords"] or 1)
    signal = np.zeros(len(ranking.rows))
    signal[places] = np.minimum(length[places] / _LONG_TERMS - 1, 1) * (together - _REPLACED * bm25)
    return ranking.adding("proximity", WEIGHTS["proximity"] * signal)


def _best_window(terms: Sequence[str], weights: Mapping[str, float]) -> float:
    """The most weight of different query terms that any window holds."""
    found = [(place, term) for place, term in enumerate(terms) if term in weights]
    inside: Counter[str] = Counter()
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
