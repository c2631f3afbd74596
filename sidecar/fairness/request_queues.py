"""Each tenant's requests queue apart from the others', in one lane for reads and one for writes."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field

from sidecar.errors import RateLimited
from sidecar.fairness import yielding
from sidecar.fairness.limits import Limits


@dataclass(slots=True)
class _Lane:
    running: int = 0
    is_quick: bool = False  # whether its last request was
    waiting: deque[asyncio.Future[None]] = field(default_factory=deque)


class RequestQueues:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lanes: defaultdict[tuple[str, bool], _Lane] = defaultdict(_Lane)
        self._last_tenant: str | None = None
        self._last_at = self._other_at = self._overloaded_at = float("-inf")

    def note_active(self, tenant: str) -> None:
        if tenant != self._last_tenant:
            self._other_at = self._last_at
        self._last_tenant, self._last_at = tenant, time.monotonic()

    def was_overloaded(self, seconds: float) -> bool:
        """Whether requests piled up in the last `seconds`. One moment says little: a commit answers many at once."""
        return self._is_overloaded() or time.monotonic() - self._overloaded_at < seconds

    def _is_overloaded(self) -> bool:
        return sum(lane.running + len(lane.waiting) for lane in self._lanes.values()) >= self._limits.overloaded_from

    def _width(self, lane: _Lane, writes: bool) -> int:
        """How many of one tenant's reads, or writes, may run at once."""
        since_other = time.monotonic() - self._other_at
        if since_other > self._limits.contended_seconds:
            return self._limits.running_alone
        if writes:
            is_harmless = lane.is_quick and since_other > self._limits.burst_seconds
            return self._limits.quick_writes_when_contended if is_harmless else 1
        return self._limits.reads_when_contended

    @asynccontextmanager
    async def take(self, tenant: str, *, writes: bool) -> AsyncIterator[str]:
        lane = self._lanes[tenant, writes]
        if lane.waiting or lane.running >= self._width(lane, writes):
            await self._wait(lane, tenant, writes)
        else:
            lane.running += 1
        began = time.monotonic()
        if self._is_overloaded():
            self._overloaded_at = began
        try:
            with nullcontext() if writes else yielding.reading(tenant):
                yield tenant
        finally:
            lane.is_quick = time.monotonic() - began < self._limits.quick_write_seconds
            self._leave(lane, tenant, writes)

    async def _wait(self, lane: _Lane, tenant: str, writes: bool) -> None:
        if len(lane.waiting) >= (most := self._limits.most_waiting):
            what = "writes" if writes else "reads"
            raise RateLimited(f"{most} {what} are already waiting here; send fewer at once", retry_after=1)
        turn = asyncio.get_running_loop().create_future()
        lane.waiting.append(turn)
        try:
            await turn
            await yielding.give_way(tenant)  # so that a tenant with no backlog goes first
        except asyncio.CancelledError:
            if not turn.cancelled():  # its turn had already begun
                self._leave(lane, tenant, writes)
            raise

    def _leave(self, lane: _Lane, tenant: str, writes: bool) -> None:
        lane.running -= 1
        while lane.waiting and lane.running < self._width(lane, writes):
            if not (turn := lane.waiting.popleft()).cancelled():
                lane.running += 1
                turn.set_result(None)
        if not lane.running:
            del self._lanes[tenant, writes]
