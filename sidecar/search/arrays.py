"""Arrays that grow at the end."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]


class Growing:
    """An appendable array that doubles its capacity when full. Capacity that is never written uses no memory."""

    def __init__(self, dtype: DTypeLike, *row: int) -> None:
        self._room = np.empty((0, *row), dtype)
        self.values: Array = self._room

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, more: ArrayLike) -> None:
        added = np.asarray(more, self._room.dtype)
        start, end = len(self), len(self) + len(added)
        if end > len(self._room):
            self._room = np.empty((max(end, 2 * start), *self._room.shape[1:]), self._room.dtype)
            self._room[:start] = self.values
        self._room[start:end] = added
        self.values = self._room[:end]


def best(scores: Array, count: int) -> Array:
    """Positions of the highest scores, unordered. Among equals the later one wins."""
    if len(scores) <= count:
        return np.arange(len(scores))
    bar = np.partition(scores, -count)[-count]
    above = np.flatnonzero(scores > bar)
    return np.concatenate([above, np.flatnonzero(scores == bar)[len(above) - count :]])


def distinct(values: Array) -> Array:
    """Sorted and without repeats. For a thousand numbers this is several times faster than `np.unique`."""
    ordered = np.sort(values)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
