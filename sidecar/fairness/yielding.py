"""CPU-heavy loops sleep briefly while another project has a read in progress, so that the read gets the GIL."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from sidecar.text.values import dumps

T = TypeVar("T")

_WORK_SECONDS = 0.001
_REST_SECONDS = 0.003
_MOST_RESTS = 3
# The loops of an ordinary request end within this, and so never rest.
_GRACE_SECONDS = 0.004

# Each tenant's reads in progress. It is global because the GIL is.
_reading: Counter[str] = Counter()


@contextmanager
def reading(tenant: str) -> Iterator[None]:
    _reading[tenant] += 1
    try:
        yield
    finally:
        _reading[tenant] -= 1
        if not _reading[tenant]:
            del _reading[tenant]


def _rests(tenant: str | None) -> Iterator[float]:
    for _ in range(_MOST_RESTS):
        if len(_reading) > (tenant in _reading):
            yield _REST_SECONDS


def paced(items: Iterable[T], tenant: str | None = None) -> Iterator[T]:
    """Yield the items, with rests. It blocks, so call it in a thread. A request's loop passes its `tenant`."""
    next_rest = time.perf_counter() + (_GRACE_SECONDS if tenant else _WORK_SECONDS)
    for item in items:
        yield item
        if time.perf_counter() > next_rest:
            for seconds in _rests(tenant):
                time.sleep(seconds)
            next_rest = time.perf_counter() + _WORK_SECONDS


async def give_way(tenant: str) -> None:
    for seconds in _rests(tenant):
        await asyncio.sleep(seconds)


async def collected(items: Iterable[T], tenant: str) -> list[T]:
    """Like `list(paced(items))`, for use on the event loop."""
    found, next_rest = [], time.perf_counter() + _WORK_SECONDS
    for item in items:
        found.append(item)
        if time.perf_counter() > next_rest:
            await asyncio.sleep(0)
            await give_way(tenant)
            next_rest = time.perf_counter() + _WORK_SECONDS
    return found


async def encoded(value: object, tenant: str) -> str:
    """Encode as JSON, with rests between an array's items."""
    return f"[{','.join(await collected(map(dumps, value), tenant))}]" if isinstance(value, list) else dumps(value)
