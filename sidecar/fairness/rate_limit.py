"""A token bucket for each key, which holds one second of requests."""

import time

from sidecar.errors import RateLimited


class RateLimit:
    def __init__(self, rate: float) -> None:
        self._rate = rate
        # Only authenticated keys get here, so no caller can make this grow.
        self._allowance: dict[str, tuple[float, float]] = {}

    def spend(self, key_id: str) -> None:
        if not self._rate:
            return
        now, most = time.monotonic(), max(self._rate, 1)
        left, at = self._allowance.get(key_id, (most, now))
        left = min(most, left + (now - at) * self._rate)
        if left < 1:
            raise RateLimited(
                f"this key is over AGENTMEM_RATE_LIMIT ({self._rate:g} requests a second); retry shortly",
                retry_after=int((1 - left) / self._rate) + 1,
            )
        self._allowance[key_id] = left - 1, now
