"""Passage vectors: their stored form, and finding the nearest.

Each is kept as int8 with a scale. A large index first compares sign bits, then rescores the closest.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from sidecar.search.arrays import Array, Growing
from sidecar.text.passages import Span


def layout(dimensions: int) -> np.dtype[Any]:
    """One passage as stored: its span in the content, and its unit vector as scale * values."""
    return np.dtype([("span", "<i4", 2), ("scale", "<f4"), ("values", "i1", dimensions)])


def _quantise(vectors: Array) -> tuple[Array, Array]:
    peak = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-12)
    values = np.rint(vectors * (127 / peak)).astype(np.float32)
    return values, 1 / np.maximum(np.linalg.norm(values, axis=-1), 1)


def pack(spans: Sequence[Span], vectors: Array) -> bytes:
    packed = np.empty(len(spans), layout(vectors.shape[1]))
    packed["span"] = spans
    packed["values"], packed["scale"] = _quantise(vectors)
    return packed.tobytes()


def _words(bits: Array) -> Array:
    packed = np.packbits(bits, axis=-1)
    return np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)]).view(np.uint64)


class Vectors:
    """Passages of the index's rows. A row's passages are adjacent."""

    # Both small enough to stay in the processor's cache.
    _BLOCK = 256
    _SCAN = 32_768

    def __init__(self, dimensions: int) -> None:
        self._layout = layout(dimensions)
        self._values = Growing(np.int8, dimensions)
        self._scales = Growing(np.float32)
        self._spans = Growing(np.int32, 2)
        self._signs = [Growing(np.uint64) for _ in range(-(-dimensions // 64))]
        self._row = Growing(np.int32)
        self.first = Growing(np.int32)
        self.count = Growing(np.int32)

    @property
    def _of_passages(self) -> dict[str, Growing]:
        signs = {f"signs {place}": column for place, column in enumerate(self._signs)}
        return {"values": self._values, "scales": self._scales, "spans": self._spans, "row": self._row, **signs}

    @property
    def columns(self) -> dict[str, Growing]:
        return self._of_passages | {"first": self.first, "count": self.count}

    @property
    def nbytes(self) -> int:
        return sum(column.values.nbytes for column in self.columns.values())

    def keep(self, kept: Array) -> None:
        """Drop the other rows' passages. The rest are numbered anew."""
        stays = kept.take(self._row.values)
        before = np.append(0, np.cumsum(stays)).astype(np.int32)
        self.count.replace(self.count.values[kept])
        self.first.replace(before[self.first.values[kept]] * (self.count.values > 0))
        for column in self._of_passages.values():
            column.replace(column.values.compress(stays, axis=0))
        self._row.replace((np.cumsum(kept, dtype=np.int32) - 1).take(self._row.values))

    def add(self, total_rows: int, rows: Sequence[int], blobs: Sequence[bytes]) -> None:
        for column in (self.first, self.count):
            column.extend(np.zeros(total_rows - len(column)))
        if not rows:
            return
        passages = np.frombuffer(b"".join(blobs), self._layout)
        counts = np.array([len(blob) // self._layout.itemsize for blob in blobs])
        self.first.values[rows] = len(self._row) + np.cumsum(counts) - counts
        self.count.values[rows] = counts
        for column, name in ((self._values, "values"), (self._scales, "scale"), (self._spans, "span")):
            column.extend(passages[name])
        self._row.extend(np.repeat(rows, counts))
        for column, word in zip(self._signs, _words(passages["values"] > 0).T, strict=True):
            column.extend(word)

    def nearest(self, query: Array, allowed: Array, count: int) -> Array:
        """Allowed rows that own one of about `count` passages with signs most like the query's."""
        rows = self._row.values
        if len(rows) <= count:
            return rows[allowed[rows]]
        # Compare only the query's largest 60% of components, since the signs of small ones are mostly noise.
        signs, telling = _words(np.stack([query > 0, np.abs(query) >= np.sort(np.abs(query))[len(query) * 2 // 5]]))
        distance = np.zeros(len(rows), np.min_scalar_type(len(query) * 3 // 5 + 2))
        scratch, bits = np.empty(self._SCAN, np.uint64), np.empty(self._SCAN, np.uint8)
        for start in range(0, len(rows), self._SCAN):
            part = distance[start : start + self._SCAN]
            differing = scratch[: len(part)]
            for column, sign, mask in zip(self._signs, signs, telling, strict=True):
                np.bitwise_xor(column.values[start : start + self._SCAN], sign, out=differing)
                differing &= mask
                part += np.bitwise_count(differing, out=bits[: len(part)])
        far = int(np.iinfo(distance.dtype).max)
        if not allowed.all():
            distance[np.flatnonzero(~allowed.take(rows))] = far
        bar = bisect_left(range(far - 1), count, key=lambda most: int(np.count_nonzero(distance <= most)))
        return rows[np.flatnonzero(distance <= bar)]

    def _dots(self, passages: Array, others: Sequence[Array]) -> Array:
        dots = np.empty((len(passages), len(others)), np.float32)
        for start in range(0, len(passages), self._BLOCK):
            block = self._values.values.take(passages[start : start + self._BLOCK], axis=0).astype(np.float32)
            for column, other in enumerate(others):
                dots[start : start + self._BLOCK, column] = block @ other
        return np.asarray(dots * self._scales.values.take(passages)[:, None])

    def best_passage(self, rows: Array, others: Sequence[Array], measure: Callable[[Array], Array]) -> Array:
        """Each row's highest scores over its passages, or NaN for a row that has no vector yet.

        `measure` turns the dot products of passages with `others` into scores.
        """
        found = np.full((len(rows), len(others)), np.nan, np.float32)
        embedded = np.flatnonzero(self.count.values[rows])
        if len(embedded):
            passages, starts = self._passages_of(self.first.values[rows[embedded]], self.count.values[rows[embedded]])
            found[embedded] = np.maximum.reduceat(measure(self._dots(passages, others)), starts)
        return found

    def openings(self, rows: Array) -> Array:
        """The unit vector of each row's first passage; zero for a row that has none."""
        if not len(self._row):
            return np.zeros((len(rows), self._layout["values"].shape[0]), np.float32)
        first = self.first.values[rows]
        block = self._values.values.take(first, axis=0).astype(np.float32)
        block *= (self._scales.values[first] * (self.count.values[rows] > 0))[:, None]
        return block

    def passages(self, query: Array, rows: Sequence[int]) -> dict[int, list[tuple[Span, float]]]:
        """Each row's passages, with their cosines."""
        counts = self.count.values[list(rows)]
        passages = self._passages_of(self.first.values[list(rows)], counts)[0]
        spans, cosines = map(tuple, self._spans.values[passages].tolist()), self._dots(passages, [query])[:, 0].tolist()
        found = zip(spans, cosines, strict=True)
        return {row: list(islice(found, count)) for row, count in zip(rows, counts.tolist(), strict=True)}

    @staticmethod
    def _passages_of(first: Array, counts: Array) -> tuple[Array, Array]:
        """Some rows' passages in one array, and where each row's begin in it."""
        starts = np.cumsum(counts) - counts
        return np.repeat(first - starts, counts) + np.arange(counts.sum()), starts
