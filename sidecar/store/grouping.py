"""What both engines need to commit waiting writes together, with one disk sync."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from sidecar.store.database import Tx

Waiting = tuple[Callable[[Tx], Any], asyncio.Future[Any]]
Outcome = tuple[asyncio.Future[Any], Any, Exception | None]

# A group stops growing after this long, so that a small write is not held behind many large ones.
GROUP_SECONDS = 0.05
# Before a commit, wait until this many event loop iterations bring no new write, or for _GATHER_SECONDS at most.
_GATHER_TURNS = 8
_GATHER_SECONDS = 0.03


async def gather(waiting: deque[Waiting]) -> None:
    """Yield to the event loop, so that requests in progress can add their writes to the next commit.

    A driver releases the GIL on every call, so a writer thread that runs beside a busy event loop spends more time
    reacquiring the GIL than working. On an idle loop this wait takes microseconds.
    """
    quiet, deadline = 0, time.monotonic() + _GATHER_SECONDS
    while quiet < _GATHER_TURNS and time.monotonic() < deadline:
        before = len(waiting)
        await asyncio.sleep(0)
        quiet = quiet + 1 if len(waiting) == before else 0


def answer(outcomes: Iterable[Outcome]) -> None:
    for done, result, error in outcomes:
        if done.cancelled():
            continue
        if error:
            done.set_exception(error)
        else:
            done.set_result(result)
