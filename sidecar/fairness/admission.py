"""Decides when each request may run. The methods are in the order in which a request meets them."""

import asyncio
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, ExitStack

from sidecar.errors import RateLimited
from sidecar.fairness.analysis_process import AnalysisProcess
from sidecar.fairness.error_throttle import ErrorThrottle
from sidecar.fairness.limits import Limits
from sidecar.fairness.rate_limit import RateLimit
from sidecar.fairness.request_queues import RequestQueues
from sidecar.text.analysis import Analysis
from sidecar.text.values import Json

_REST = 7


class Fairness:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._rate_limit = RateLimit(limits.requests_per_second)
        self._large_bodies = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(limits.large_bodies_per_key))
        self._queues = RequestQueues(limits)
        self._analysis = AnalysisProcess(limits.large_write_chars)
        self._error_throttle = ErrorThrottle()

    def count_request(self, key_id: str) -> None:
        """Raises RateLimited if the key is over its rate."""
        self._rate_limit.spend(key_id)

    async def admit_large_body(self, key_id: str, seconds: float, held: ExitStack) -> None:
        """Wait until the key may have another large body in memory. Until then it stays in the sender's socket."""
        room = self._large_bodies[key_id]
        try:
            async with asyncio.timeout(seconds):
                await room.acquire()
        except TimeoutError:
            most = self._limits.large_bodies_per_key
            message = f"this key already has {most} large requests in hand; send fewer at once"
            raise RateLimited(message, retry_after=1) from None
        held.callback(room.release)

    def turn(self, project: str, key_id: str, *, writes: bool) -> AbstractAsyncContextManager[str]:
        """Wait for the tenant's turn, and yield its name. The tenant is the project or, if there is none, the key."""
        if project:
            self._queues.note_active(project)
        return self._queues.take(project or f"/{key_id}", writes=writes)  # no project's name holds a slash

    async def analyse(self, arguments: Json) -> Analysis:
        """Redact and analyse a large write's texts before its transaction starts."""
        return await self._analysis.prepare(arguments)

    async def delay_refusal(self, key_id: str | None) -> None:
        await self._error_throttle.wait(key_id)

    async def rest_after(self, worked_seconds: float) -> None:
        """For background work that fills a core. While requests pile up, it rests for most of the time."""
        if self._queues.was_overloaded(worked_seconds):
            await asyncio.sleep(min(_REST * worked_seconds, 2))

    def close(self) -> None:
        self._analysis.stop()
