"""Reading request bodies within bounds of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack

from starlette.requests import ClientDisconnect, Request

from sidecar import limits
from sidecar.errors import Invalid, TooLarge, TooSlow
from sidecar.fairness import Fairness

SMALL_BYTES = 2**16


class Bodies:
    def __init__(self, seconds: float, fairness: Fairness) -> None:
        self.seconds = seconds
        self._fairness = fairness

    async def wait_for_room(self, request: Request, held: ExitStack) -> None:
        await self._fairness.admit_large_body(request.scope["agentmem.key"], self.seconds, held)

    async def read(self, request: Request, held: ExitStack) -> bytes:
        """Read the body. The caller must close `held` when done with it. A large body needs authentication."""
        most = limits.BODY_BYTES if "agentmem.key" in request.scope else SMALL_BYTES
        declared = request.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > most:
            raise _too_large(most)
        chunks, body = request.stream(), bytearray()
        if not await self._fill(body, chunks, SMALL_BYTES):
            if most == SMALL_BYTES:
                raise _too_large(most)
            await self.wait_for_room(request, held)
            if not await self._fill(body, chunks, most):
                raise _too_large(most)
        return bytes(body)

    async def _fill(self, body: bytearray, chunks: AsyncIterator[bytes], most: int) -> bool:
        """Whether the body ended within `most` bytes."""
        try:
            async with asyncio.timeout(self.seconds):
                async for chunk in chunks:
                    body += chunk
                    if len(body) > most:
                        return False
        except TimeoutError:
            raise TooSlow(f"the request body did not arrive within {self.seconds:g} seconds") from None
        except ClientDisconnect:
            raise Invalid("the request body was cut off") from None
        return True


def _too_large(most: int) -> TooLarge:
    size = f"{most // 2**20} MiB" if most >= 2**20 else f"{most // 2**10} KiB"
    return TooLarge(f"the request body is over {size}; send it in parts")
