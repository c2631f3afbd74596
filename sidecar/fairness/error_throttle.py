"""Delays error replies to a caller that gets many. A client that ignores 429s would otherwise keep the server busy."""

import asyncio
import time

_SPACING_SECONDS = 0.005
_AT_ONCE = 50
_LONGEST_SECONDS = 2


class ErrorThrottle:
    def __init__(self) -> None:
        self._next: dict[str | None, float] = {}

    async def wait(self, key_id: str | None) -> None:
        """Callers without a valid key share None, so that none of them can make this grow."""
        now = time.monotonic()
        at = max(self._next.get(key_id, 0), now - _AT_ONCE * _SPACING_SECONDS) + _SPACING_SECONDS
        self._next[key_id] = at = min(at, now + _LONGEST_SECONDS)
        if at > now:
            await asyncio.sleep(at - now)
