"""BM25, with statistics from the rows that one caller can see."""

import math
from bisect import bisect
from collections.abc import Set
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from sidecar.search.arrays import Array, best
from sidecar.search.index import Index
from sidecar.search.query import Query, completions
from sidecar.text.terms import terms, words

K1 = 1.2
B = 0.5
# Candidates come from the rarest terms, up to about this many postings. More common terms only add to the scores of
# those candidates.
_POSTINGS = 50_000
# In a small project even common words look rare, so `coverage` computes rarity as if there were this many more rows.
_UNSEEN_ROWS = 100


@dataclass(frozen=True)
class _Term:
    spellings: list[str]
    rows: Array
    counts: Array
    holders: int


class Keywords:
    def __init__(self, index: Index, query: Query, known: Array, subject: Set[str]) -> None:
        """`subject` is the query's terms without its authors and dates, which do not count towards `coverage`."""
        self._index = index
        self._total = total = int(np.count_nonzero(known))
        self._average = max(float(index["length"] @ known.astype(np.float32)) / max(total, 1), 1)
        groups = [[term] for term in query.terms]
        postings = index.postings.lookup(query.terms)
        for prefix in query.prefixes:
            groups.append(completions(prefix, index.postings.vocabulary))
            postings.append(_as_one_term(index, groups[-1]))
        self._terms = [
            _Term(group, rows, counts, len(rows) if total == len(index) else int(np.count_nonzero(known.take(rows))))
            for group, (rows, counts) in zip(groups, postings, strict=True)
        ]
        self._rarities = np.array([self._rarity(term) for term in self._terms], np.float32)
        self.weights = {each: self._rarity(term) for term in self._terms if term.holders for each in term.spellings}
        shares = np.array([math.log((total + _UNSEEN_ROWS) / (term.holders + 1)) for term in self._terms])
        if any(asked := [len(group) != 1 or group[0] in subject for group in groups]):
            shares *= asked
        self._shares = shares / max(shares.sum(), 1e-9)
        self.shares = dict(
            zip(query.terms, self._shares.tolist(), strict=False)
        )  # prefixes come last, and are left out

    def _rarity(self, term: _Term) -> float:
        return math.log(1 + (self._total - term.holders + 0.5) / (term.holders + 0.5))

    def _damping(self, rows: Array) -> Array:
        return self._index["length"].take(rows) * np.float32(K1 * B / self._average) + np.float32(K1 * (1 - B))

    def _scores(self, terms: list[_Term]) -> Array:
        """Every row's score for these terms."""
        if not terms:
            return np.zeros(len(self._index))
        rows, counts = np.concatenate([each.rows for each in terms]), np.concatenate([each.counts for each in terms])
        rarity = np.repeat([self._rarity(each) for each in terms], [len(each.rows) for each in terms])
        return np.bincount(rows, rarity * (counts / (counts + self._damping(rows))), len(self._index)).astype(
            float, copy=False
        )

    def candidates(self, allowed: Array, count: int) -> Array:
        rarest_first = sorted(self._terms, key=lambda term: term.holders)
        affordable = bisect(list(accumulate(term.holders for term in rarest_first)), _POSTINGS)
        scores = self._scores(rarest_first[:affordable])
        for term in rarest_first[affordable:]:
            if np.count_nonzero(allowed & (scores > 0)) >= count:
                break
            scores += self._scores([term])
        rows = np.flatnonzero(allowed & (scores > 0))
        rows = rows[best(scores[rows], count)]
        return rows[np.argsort(-scores[rows], kind="stable")]

    def by_term(self, rows: Array) -> Array:
        """Each term's part of each row's score."""
        narrow = rows.astype(np.int32)
        found, counts = (
            np.full((len(self._terms), len(rows)), -1, np.int32),
            np.zeros((len(self._terms), len(rows)), np.float32),
        )
        for place, term in enumerate(self._terms):
            if term.holders:
                nearest = term.rows.searchsorted(narrow)
                term.rows.take(nearest, mode="clip", out=found[place])
                counts[place] = term.counts.take(nearest, mode="clip")
        counts *= found == narrow
        return np.asarray(self._rarities[:, None] * counts / (counts + self._damping(rows)))

    def coverage(self, parts: Array) -> Array:
        """The fraction of the query's terms in each row, weighted by rarity."""
        return np.asarray(self._shares @ (parts > 0))


def _as_one_term(index: Index, group: list[str]) -> tuple[Array, Array]:
    counts = np.zeros(len(index), np.float32)
    for rows, found in index.postings.lookup(group):
        counts[rows] += found
    rows = np.flatnonzero(counts)
    return rows.astype(np.int32), counts[rows]


def may_hold_phrases(index: Index, query: Query) -> Array:
    """A mask of the rows that have every word of every phrase. Word order is checked later, against the text."""
    needed = list({term for phrase in query.phrases for term in terms(words(phrase))})
    have = np.zeros(len(index), np.int16)
    for rows, _ in index.postings.lookup(needed):
        have[rows] += 1
    return np.asarray(have == len(needed))
