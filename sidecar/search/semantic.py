"""Semantic similarity, normalised against the project's typical similarity to the query."""

import numpy as np

from sidecar.search.arrays import Array
from sidecar.search.index import Index

_SAMPLE = 128
# A small project gives poor statistics, so they are blended with a prior that counts as this many rows.
_PRIOR_ROWS = 30
_PRIOR_SPREAD = 0.09
_UNCENTRED_SHARE = 0.25


class Baseline:
    """What is typical of the project: a sample of the vectors that the caller can see, and their mean."""

    def __init__(self, index: Index, known: Array) -> None:
        embedded = np.flatnonzero(known & (index.vectors.count.values > 0))
        self.sample = embedded[:: -(-len(embedded) // _SAMPLE) or 1]
        self.trust = len(embedded) / (len(embedded) + _PRIOR_ROWS)
        # All of a project's memories share its topic. Subtracting their mean leaves what tells them apart.
        total = index.vectors.openings(self.sample).sum(axis=0)
        self.centre = total * np.float32(self.trust / max(len(self.sample), 1))


class Semantic:
    def __init__(self, index: Index, query: Array, unrelated: float, baseline: Baseline) -> None:
        """`unrelated` is the cosine that this model gives to texts with nothing in common."""
        self._vectors = index.vectors
        self._unrelated = unrelated
        self._centre = baseline.centre
        self.query = query / max(float(np.linalg.norm(query)), 1e-9)
        self._measured = np.zeros(len(index), bool)
        self._plain, self._mixed = np.empty((2, len(index)), np.float32)
        plain, sampled = self._closeness(baseline.sample) if len(baseline.sample) else np.zeros((2, 1))
        self.far_above_baseline = float(plain.mean() + 6 * plain.std())
        self._mean = baseline.trust * sampled.mean()
        self._spread = np.sqrt(baseline.trust * sampled.var() + (1 - baseline.trust) * _PRIOR_SPREAD**2)

    def _closeness(self, rows: Array) -> tuple[Array, Array]:
        query, centre = self.query, self._centre
        toward, size = float(query @ centre), float(centre @ centre)

        def both(dots: Array) -> Array:
            lengths = np.sqrt(np.maximum((1 - 2 * dots[:, 1] + size) * (1 - 2 * toward + size), 1e-6))
            centred = (dots[:, 0] - dots[:, 1] - toward + size) / lengths
            plain = (dots[:, 0] - self._unrelated) / max(1 - self._unrelated, 0.05)
            return np.stack([plain, centred + _UNCENTRED_SHARE * (plain - centred)], axis=1)

        found = self._vectors.best_passage(rows, (query, centre), both)
        return found[:, 0], found[:, 1]

    def of(self, rows: Array) -> tuple[Array, Array]:
        """Each row's similarity from 0 to 1, and its standard score. NaN where it has no vector yet."""
        new = rows[~self._measured[rows]]
        self._measured[new] = True
        self._plain[new], self._mixed[new] = self._closeness(new)
        plain, mixed = self._plain[rows], self._mixed[rows]
        return plain.clip(0, 1), (mixed - self._mean) / self._spread

    def directions(self, rows: Array) -> Array:
        """Centred unit vectors, for comparing rows with each other. Zero where there is none."""
        centred = self._vectors.openings(rows) - self._centre
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", centred, centred)), 1e-6)
        centred *= ((self._vectors.count.values[rows] > 0) / lengths)[:, None]
        return np.asarray(centred)
