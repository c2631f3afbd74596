"""Multinomial logistic regression over named features and, if there are any, vectors."""

from collections import Counter
from collections.abc import Sequence, Set

import numpy as np

from sidecar.models.embedder import Floats
from sidecar.sharing.pace import paced

_STEPS = 30
_RATE = 0.5
_DECAY = 0.02  # the weight penalty, for all the examples together
_VECTOR_SCALE = 0.5


class Regression:
    def __init__(self, features: Sequence[Set[str]], vectors: Floats, labels: Sequence[str]) -> None:
        """Fits it. `vectors` has a row for each example, and may have no columns."""
        self.labels = sorted(set(labels))
        counts = Counter(name for each in features for name in each)
        known = sorted(name for name, count in counts.items() if count > 1)
        self._columns = {name: column for column, name in enumerate(known, 1)}  # column 0 is the intercept
        self._rarity = np.sqrt(np.log([np.e, *(len(features) / counts[name] for name in known)]), dtype=np.float32)
        self._centre = vectors.mean(axis=0)
        self._weights = np.zeros((len(self._rarity) + vectors.shape[1], len(self.labels)), np.float32)
        truth = np.eye(len(self.labels), dtype=np.float32)[[self.labels.index(label) for label in labels]]
        self._fit(self._inputs(features, vectors), truth)

    def probabilities(self, features: Sequence[Set[str]], vectors: Floats) -> Floats:
        return self._inputs(features, vectors).probabilities(self._weights)

    def _inputs(self, features: Sequence[Set[str]], vectors: Floats) -> "_Inputs":
        rows = [sorted([0, *(self._columns[name] for name in each if name in self._columns)]) for each in features]
        centred = vectors - self._centre
        centred *= _VECTOR_SCALE / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
        return _Inputs(rows, self._rarity, centred)

    def _fit(self, inputs: "_Inputs", truth: Floats) -> None:
        """Adam, on all the examples at once."""
        mean, square = np.zeros_like(self._weights), np.zeros_like(self._weights)
        for step in paced(range(1, _STEPS + 1)):
            gradient = inputs.gradient(inputs.probabilities(self._weights) - truth) + _DECAY * self._weights
            mean += 0.2 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            self._weights -= _RATE * mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)


class _Inputs:
    """A sparse matrix of features, each row of length 1, beside the dense vectors."""

    def __init__(self, rows: list[list[int]], rarity: Floats, vectors: Floats) -> None:
        sizes = np.array([len(row) for row in rows])
        self._starts = np.cumsum(sizes) - sizes
        self._row = np.repeat(np.arange(len(rows)), sizes)
        self._column = np.concatenate(rows)
        self._width = len(rarity)
        values = rarity[self._column]
        self._values = values / np.sqrt(np.add.reduceat(values**2, self._starts))[self._row]
        self._values[self._starts] = 1
        self._vectors = vectors

    def probabilities(self, weights: Floats) -> Floats:
        scores = np.add.reduceat(weights.take(self._column, axis=0) * self._values[:, None], self._starts)
        scores += self._vectors @ weights[self._width :]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def gradient(self, errors: Floats) -> Floats:
        sparse = [np.bincount(self._column, each.take(self._row) * self._values, self._width) for each in errors.T]
        return np.concatenate([np.stack(sparse, axis=1), self._vectors.T @ errors], dtype=np.float32)
