"""A model in this process, and the threads that run it."""

import asyncio
import contextlib
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sidecar.models import fetch
from sidecar.models.embedder import Floats, ModelError
from sidecar.models.onnx_model import OnnxModel
from sidecar.settings import DEFAULT_MODEL

if TYPE_CHECKING:
    from sidecar.models.listed import ListedModel

# Inference time grows with length, and the start of a long query says what it is about.
QUERY_CHARS = 1000
# Texts are embedded side by side, on threads of low priority. That scales better than several threads for one text.
_WORKERS = min(os.cpu_count() or 1, 4)
_SPARE_A_CORE_SECONDS = 2  # after a query, since more are likely to follow


def _yield_to_requests() -> None:
    # Lower the priority only slightly: a starved thread that holds the GIL would stall every request.
    if sys.platform == "linux":  # only on Linux does this apply to a single thread
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 3)


def _load(name: str) -> "OnnxModel | ListedModel":
    folder = Path(name).expanduser()
    if name != DEFAULT_MODEL and not folder.is_absolute():
        from sidecar.models import listed  # it takes 11 MB, so only when it may be needed

        if listed.is_listed(name):
            return listed.ListedModel(name)
    if folder.is_dir():
        return OnnxModel(folder)
    if folder.is_absolute() or name.startswith("."):
        raise ModelError(f"there is no folder {folder}")
    return OnnxModel(fetch.from_hub(name))


class LocalEmbedder:
    batch = 12 * _WORKERS

    def __init__(self, name: str) -> None:
        """Blocks while it downloads and loads."""
        self.model = _load(name)
        self.id, self.dimensions = self.model.id, len(self.model.query("size"))
        # Queries have threads of their own, so that they never queue behind an import.
        self._queries = ThreadPoolExecutor(2, "embed-query")
        self._background = ThreadPoolExecutor(_WORKERS, "embed", _yield_to_requests)
        self._asked_at = float("-inf")

    async def query(self, text: str) -> Floats:
        self._asked_at = time.monotonic()
        return await asyncio.get_running_loop().run_in_executor(self._queries, self.model.query, text[:QUERY_CHARS])

    async def passages(self, texts: Sequence[str]) -> Floats:
        is_searched = time.monotonic() - self._asked_at < _SPARE_A_CORE_SECONDS
        room = asyncio.Semaphore(max(_WORKERS - is_searched, 1))

        async def embed(text: str) -> Floats:
            async with room:
                return await asyncio.get_running_loop().run_in_executor(self._background, self.model.passage, text)

        return np.array(await asyncio.gather(*map(embed, texts)), np.float32).reshape(len(texts), self.dimensions)

    async def close(self) -> None:
        for pool in (self._queries, self._background):
            pool.shutdown(wait=False, cancel_futures=True)
