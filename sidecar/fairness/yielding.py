"""Long Python loops give way to requests that read, with which they share the GIL."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeVar

from sidecar.text.values import dumps

T = TypeVar("T")

_WORK_SECONDS = 0.001
_REST_SECONDS = 0.003
_MOST_RESTS = 3
# The loops of an ordinary request end within this, and so never rest.
_GRACE_SECONDS = 0.004

# How many reading requests each tenant has in hand. The GIL is the process's, so this is too.
reading: Counter[str] = Counter()


def _rests(tenant: str | None) -> Iterator[float]:
    for _ in range(_MOST_RESTS):
        if len(reading) > (tenant in reading):
            yield _REST_SECONDS


def paced(items: Iterable[T], tenant: str | None = None) -> Iterator[T]:
    """Not for the event loop's thread: it sleeps. A loop that serves a request names its `tenant`."""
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
    """The same for the event loop, which also gets its turn at every rest."""
    found, next_rest = [], time.perf_counter() + _WORK_SECONDS
    for item in items:
        found.append(item)
        if time.perf_counter() > next_rest:
            await asyncio.sleep(0)
            await give_way(tenant)
            next_rest = time.perf_counter() + _WORK_SECONDS
    return found


async def encoded(value: object, tenant: str) -> str:
    """As JSON, an array's items one at a time."""
    return f"[{','.join(await collected(map(dumps, value), tenant))}]" if isinstance(value, list) else dumps(value)
