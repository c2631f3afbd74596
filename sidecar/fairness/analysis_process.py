"""Has a large write's texts analysed in a child process.

That takes up to a second a megabyte. In the server it would block every other request: a regular expression holds
the GIL until it ends, and the transaction holds SQLite's only writer.
"""

import asyncio
import contextlib
import marshal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Iterator
from typing import Any

from sidecar.telemetry import fault, log
from sidecar.text import analysis_child
from sidecar.text.analysis import AS_NEEDED, Analysis, Result

_PORTION_CHARS = 2**16
_SHORTEST = 24
_IDLE_SECONDS = 30


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str) and len(value) >= _SHORTEST:
        yield value


def _portions(texts: list[str]) -> Iterator[list[str]]:
    """Send texts in portions, so that several large writes can take turns."""
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text)
        if size >= _PORTION_CHARS or end == len(texts):
            yield texts[start:end]
            start, size = end, 0


class AnalysisProcess:
    def __init__(self, large_chars: int) -> None:
        self._large_chars = large_chars
        self._child: Process | None = None
        self._turn = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def prepare(self, arguments: Any) -> Analysis:
        texts = list(dict.fromkeys(_texts(arguments)))
        if sum(map(len, texts)) < self._large_chars:
            return AS_NEEDED
        results: list[Result] = []
        try:
            for portion in _portions(texts):
                results += await self._ask(portion)
        except (OSError, EOFError, RuntimeError) as error:
            log.warning("analyst_failed", effect="this write is analysed by the server itself", **fault(error))
        return Analysis(zip(texts, results, strict=False))

    async def _ask(self, texts: list[str]) -> list[Result]:
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            try:
                child = self._child = self._child or await asyncio.create_subprocess_exec(
                    sys.executable, "-P", "-m", analysis_child.__name__, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
                )
                assert child.stdin and child.stdout
                child.stdin.write(analysis_child.framed(texts))
                length = int.from_bytes(await child.stdout.readexactly(analysis_child.LENGTH_BYTES))
                results: list[Result] = marshal.loads(await child.stdout.readexactly(length))
            except BaseException:  # its unread answer would be mistaken for the next one
                self.stop()
                raise
            self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.stop)
            return results

    def stop(self) -> None:
        child, self._child = self._child, None
        if child and child.stdin:
            child.stdin.close()
            with contextlib.suppress(ProcessLookupError):
                child.kill()
