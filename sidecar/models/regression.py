"""Multinomial logistic regression, over named features or over vectors. Labels are numbered from 0."""

from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

import numpy as np

from sidecar.fairness import paced
from sidecar.models.embedder import Floats

_STEPS = 40
_RATE = 0.5
_DECAY = 0.03  # the weight penalty, for all the examples together

_Product = Callable[[Floats], Floats]


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _fit(times: _Product, transposed_times: _Product, width: int, labels: Sequence[int]) -> Floats:
    """Fit weights with full-batch Adam. The matrix is passed as two product functions, so that it can be sparse."""
    truth = np.eye(max(labels) + 1, dtype=np.float32)[list(labels)]
    weights, mean, square = np.zeros((3, width, truth.shape[1]), np.float32)
    for step in paced(range(1, _STEPS + 1)):
        gradient = transposed_times(softmax(times(weights)) - truth) + _DECAY * weights
        mean += 0.2 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        weights -= _RATE * mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
    return np.asarray(weights)


class OnFeatures:
    def __init__(self, known: Sequence[str], rarity: Floats, weights: Floats) -> None:
        self.columns = {name: column for column, name in enumerate(known, 1)}  # column 0 is the intercept
        self.rarity = rarity
        self.weights = weights

    @classmethod
    def fitted(cls, examples: Sequence[Set[str]], labels: Sequence[int]) -> "OnFeatures":
        counts = Counter(name for each in examples for name in each)
        known = sorted(name for name, count in counts.items() if count > 1)
        rarity = np.sqrt(np.log([np.e, *(len(examples) / counts[name] for name in known)]), dtype=np.float32)
        matrix = cls(known, rarity, rarity)._matrix(examples)
        return cls(known, rarity, _fit(matrix.times, matrix.transposed_times, len(rarity), labels))

    def scores(self, features: Sequence[Set[str]]) -> Floats:
        return self._matrix(features).times(self.weights)

    def _matrix(self, features: Sequence[Set[str]]) -> "_Sparse":
        rows = [sorted([0, *(self.columns[name] for name in each if name in self.columns)]) for each in features]
        return _Sparse(rows, self.rarity)


class _Sparse:
    """Each row lists its columns. Apart from the intercept, its values are scaled to a length of about 1."""

    def __init__(self, rows: list[list[int]], column_values: Floats) -> None:
        sizes = np.array([len(row) for row in rows])
        self._starts = np.cumsum(sizes) - sizes
        self._row = np.repeat(np.arange(len(rows)), sizes)
        self._column = np.concatenate(rows)
        self._width = len(column_values)
        values = column_values[self._column]
        self._values = values / np.sqrt(np.add.reduceat(values**2, self._starts))[self._row]
        self._values[self._starts] = 1

    def times(self, other: Floats) -> Floats:
        columns = (np.add.reduceat(each.take(self._column) * self._values, self._starts) for each in other.T)
        return np.stack(list(columns), axis=1)

    def transposed_times(self, other: Floats) -> Floats:
        columns = (np.bincount(self._column, each.take(self._row) * self._values, self._width) for each in other.T)
        return np.stack(list(columns), axis=1, dtype=np.float32)


@dataclass(frozen=True)
class OnVectors:
    centre: Floats
    weights: Floats

    @classmethod
    def fitted(cls, examples: Floats, labels: Sequence[int]) -> "OnVectors":
        centre = examples.mean(axis=0)
        matrix = _centred(examples, centre)
        return cls(centre, _fit(matrix.__matmul__, matrix.T.__matmul__, matrix.shape[1], labels))

    def scores(self, vectors: Floats) -> Floats:
        return _centred(vectors, self.centre) @ self.weights


def _centred(vectors: Floats, centre: Floats) -> Floats:
    """Centre and normalise the vectors, and add an intercept. This spreads out embeddings that cluster tightly."""
    moved = vectors - centre
    moved /= np.maximum(np.linalg.norm(moved, axis=1, keepdims=True), 1e-9)
    return np.pad(moved, [(0, 0), (1, 0)], constant_values=1)
