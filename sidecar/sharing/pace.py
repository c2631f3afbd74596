"""Long Python loops give way to requests that read, with which they share the GIL."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_WORK_SECONDS = 0.001
_REST_SECONDS = 0.003

# How many reading requests each tenant has in hand. The GIL is the process's, so this is too.
reading: Counter[str] = Counter()


def others_reading(tenant: str | None) -> bool:
    return len(reading) > (tenant in reading)


def paced(items: Iterable[T], tenant: str | None = None) -> Iterator[T]:
    """Not for the event loop's thread: it sleeps. A loop that serves a read names its `tenant`."""
    rested = time.perf_counter()
    for item in items:
        yield item
        if time.perf_counter() - rested > _WORK_SECONDS:
            if others_reading(tenant):
                time.sleep(_REST_SECONDS)
            rested = time.perf_counter()
