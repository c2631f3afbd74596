"""Orders rows by how well they answer a query."""

from dataclasses import dataclass

import numpy as np

from sidecar.search.arrays import Array, best
from sidecar.search.index import Index
from sidecar.search.keywords import Keywords

CANDIDATES = 1000


@dataclass(frozen=True)
class Ranking:
    """Best first."""

    rows: Array
    scores: Array
    relevance: Array


def rank(index: Index, keywords: Keywords, vector: Array | None, allowed: Array) -> Ranking:
    matching = np.flatnonzero(allowed & (keywords.scores > 0))
    rows = matching[best(keywords.scores[matching], CANDIDATES)]
    cosine = np.zeros(len(rows))
    if vector is not None:
        rows = np.union1d(rows, index.vectors.nearest(vector, allowed, CANDIDATES))
        cosine = np.nan_to_num(index.vectors.similarity(vector, rows))
    words = keywords.scores[rows] / max(keywords.scores[rows].max(initial=0), 1e-9)
    scores = 0.6 * cosine + 0.3 * words
    order = np.lexsort((-rows, -index["at"][rows], -scores))
    order = order[scores[order] > 0]
    return Ranking(rows[order], scores[order], np.clip(scores[order] / 0.9, 0, 1))
