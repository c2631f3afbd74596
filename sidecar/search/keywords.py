"""BM25 over the rows that one caller can see."""

import math
from dataclasses import dataclass

import numpy as np

from sidecar.memory.terms import terms, words
from sidecar.search.arrays import Array
from sidecar.search.index import Index
from sidecar.search.query import Query, completions

K1 = 1.2
B = 0.75


@dataclass(frozen=True)
class Keywords:
    scores: Array  # for every row
    weights: dict[str, float]  # the rarity of each term that was found


def match(index: Index, query: Query, known: Array) -> Keywords:
    total = int(np.count_nonzero(known))
    scores = np.zeros(len(index), np.float32)
    weights: dict[str, float] = {}
    average = max(float(index["length"].sum(where=known)) / max(total, 1), 1)
    damping = index["length"] * np.float32(K1 * B / average) + np.float32(K1 * (1 - B))
    groups = [([term], found) for term, found in zip(query.terms, index.postings.lookup(query.terms), strict=True)]
    for prefix in query.prefixes:
        group = completions(prefix, index.postings.vocabulary)
        groups.append((group, _as_one_term(index, group)))
    for group, (rows, counts) in groups:
        if holders := int(np.count_nonzero(known[rows])):
            rarity = math.log(1 + (total - holders + 0.5) / (holders + 0.5))
            scores[rows] += rarity * (K1 + 1) * counts / (counts + damping[rows])
            weights |= dict.fromkeys(group, rarity)
    return Keywords(scores * known, weights)


def _as_one_term(index: Index, group: list[str]) -> tuple[Array, Array]:
    counts = np.zeros(len(index), np.float32)
    for rows, found in index.postings.lookup(group):
        counts[rows] += found
    rows = np.flatnonzero(counts)
    return rows, counts[rows]


def may_hold_phrases(index: Index, query: Query) -> Array:
    """Rows that have every word of every phrase. The text itself decides about their order."""
    needed = list({term for phrase in query.phrases for term in terms(words(phrase))})
    have = np.zeros(len(index), np.int16)
    for rows, _ in index.postings.lookup(needed):
        have[rows] += 1
    return np.asarray(have == len(needed))
