"""Background loops that log an error and keep running."""

import asyncio
from collections.abc import Awaitable, Callable

from sidecar.errors import Problem
from sidecar.telemetry import fault, log


async def repeat(step: Callable[[], Awaitable[object]], pause: float) -> None:
    """Call `step` until cancelled: again at once if it did some work, otherwise after a pause."""
    while True:
        try:
            if await step():
                continue
        except Exception as error:
            reason = error.message if isinstance(error, Problem) else None
            log.error("background_step_failed", reason=reason, **fault(error))
            await asyncio.sleep(1)
        await asyncio.sleep(pause)
