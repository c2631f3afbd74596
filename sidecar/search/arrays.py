"""Arrays that grow at the end, and the numbers that stand for names in them."""

import json
from collections.abc import Iterable, Mapping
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

    def replace(self, values: Array) -> None:
        self._room = self.values = values

    def extend(self, more: ArrayLike) -> None:
        added = np.asarray(more, self._room.dtype)
        start, end = len(self), len(self) + len(added)
        if end > len(self._room):
            self._room = np.empty((max(end, 2 * start), *self._room.shape[1:]), self._room.dtype)
            self._room[:start] = self.values
        self._room[start:end] = added
        self.values = self._room[:end]


class Codes(dict[Any, int]):
    """Gives each name a number when it is first looked up. A number is never given twice."""

    def __init__(self, pairs: Iterable[tuple[str | None, int]] = ()) -> None:
        super().__init__(pairs)
        self._next = max(self.values(), default=-1) + 1

    def __missing__(self, name: str | None) -> int:
        self[name], self._next = self._next, self._next + 1
        return self[name]

    def keep(self, used: Iterable[Array]) -> None:
        """Forget the names whose numbers are in none of these arrays. None always stays."""
        is_used = np.zeros(self._next, bool)
        for numbers in used:
            is_used[numbers] = True
        unused = set(np.flatnonzero(~is_used).tolist())
        for name in [name for name, number in self.items() if number in unused and name is not None]:
            del self[name]

    def arrays(self, prefix: str) -> dict[str, Array]:
        names = np.frombuffer(json.dumps(list(self)).encode(), np.uint8)
        return {f"{prefix} names": names, f"{prefix} numbers": np.fromiter(self.values(), np.int32, len(self))}

    @classmethod
    def from_arrays(cls, prefix: str, arrays: Mapping[str, Array]) -> "Codes":
        names, numbers = json.loads(arrays[f"{prefix} names"].tobytes()), arrays[f"{prefix} numbers"].tolist()
        return cls(zip(names, numbers, strict=True))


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
