"""Keeps a job's Python loops from crowding out requests, with which they share the GIL."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_WORK_SECONDS = 0.001
_REST_SECONDS = 0.003


def paced(items: Iterable[T]) -> Iterator[T]:
    """Only for a worker's thread: it sleeps."""
    rested = time.perf_counter()
    for item in items:
        yield item
        if time.perf_counter() - rested > _WORK_SECONDS:
            time.sleep(_REST_SECONDS)
            rested = time.perf_counter()
