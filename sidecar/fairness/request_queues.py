"""Each tenant's requests queue apart from the others', in one lane for reads and one for writes."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from sidecar.errors import RateLimited
from sidecar.fairness import yielding

MOST_WAITING = 256
# Alone, a tenant runs many requests at once, so that its writes share a sync. In company it runs one a lane.
WIDE = 64
COMPANY_SECONDS = 10
_SWAMPED = 8


@dataclass(slots=True)
class _Lane:
    running: int = 0
    waiting: deque[asyncio.Future[None]] = field(default_factory=deque)


class Turns:
    def __init__(self, reads_in_company: int = 1) -> None:
        self._reads_in_company = reads_in_company
        self._lanes: defaultdict[tuple[str, bool], _Lane] = defaultdict(_Lane)
        self._last_tenant: str | None = None
        self._last_at = self._company_until = float("-inf")

    def note(self, tenant: str) -> None:
        """A tenant is at work."""
        if tenant != self._last_tenant:
            self._company_until = self._last_at + COMPANY_SECONDS
        self._last_tenant, self._last_at = tenant, time.monotonic()

    @property
    def swamped(self) -> bool:
        return sum(lane.running + len(lane.waiting) for lane in self._lanes.values()) >= _SWAMPED

    def _width(self, writes: bool) -> int:
        if time.monotonic() > self._company_until:
            return WIDE
        return 1 if writes else self._reads_in_company

    @asynccontextmanager
    async def take(self, tenant: str, *, writes: bool) -> AsyncIterator[None]:
        lane = self._lanes[tenant, writes]
        if lane.waiting or lane.running >= self._width(writes):
            await self._wait(lane, tenant, writes)
        else:
            lane.running += 1
        if not writes:
            yielding.reading[tenant] += 1
        try:
            yield
        finally:
            if not writes:
                yielding.reading[tenant] -= 1
                if not yielding.reading[tenant]:
                    del yielding.reading[tenant]
            self._leave(lane, tenant, writes)

    async def _wait(self, lane: _Lane, tenant: str, writes: bool) -> None:
        if len(lane.waiting) >= MOST_WAITING:
            what = "writes" if writes else "reads"
            raise RateLimited(f"{MOST_WAITING} {what} are already waiting here; send fewer at once", retry_after=1)
        turn = asyncio.get_running_loop().create_future()
        lane.waiting.append(turn)
        try:
            await turn
            await yielding.give_way(tenant)  # a tenant with a queue lets one without go first
        except asyncio.CancelledError:
            if not turn.cancelled():  # it had been given its turn
                self._leave(lane, tenant, writes)
            raise

    def _leave(self, lane: _Lane, tenant: str, writes: bool) -> None:
        lane.running -= 1
        while lane.waiting and lane.running < self._width(writes):
            if not (turn := lane.waiting.popleft()).cancelled():
                lane.running += 1
                turn.set_result(None)
        if not lane.running:
            del self._lanes[tenant, writes]
