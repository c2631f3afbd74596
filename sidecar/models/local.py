"""An ONNX model in this process, through fastembed."""

import asyncio
import contextlib
import hashlib
import json
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from huggingface_hub.constants import HF_HUB_CACHE
from loguru import logger

from sidecar.models import fetch
from sidecar.models.embedder import Floats, ModelError

logger.disable("fastembed")  # its failures reach our own log as exceptions

# Inference time grows with length, and the start of a long query says what it is about.
QUERY_CHARS = 1000
# Texts are embedded side by side, on threads of low priority. That scales better than several threads for one text.
_WORKERS = min(os.cpu_count() or 1, 4)


def _yield_to_requests() -> None:
    # Lower the priority only slightly: a starved thread that holds the GIL would stall every request.
    if sys.platform == "linux":  # only on Linux does this apply to a single thread
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 3)


def _known(name: str) -> bool:
    return any(model["model"].lower() == name.lower() for model in TextEmbedding.list_supported_models())


def _folder(name: str) -> Path:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.is_absolute() or name.startswith("."):
        raise ModelError(f"there is no folder {folder}")
    return fetch.from_hub(name)


def _register(folder: Path) -> str:
    """Register the model under a hash of its weights, so that stored vectors stay valid if the folder moves."""
    weights = fetch.in_folder(folder)
    with (folder / weights).open("rb") as file:
        name = "onnx-" + hashlib.file_digest(file, "sha256").hexdigest()[:16]
    pooling = folder / "1_Pooling" / "config.json"
    by_first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
    if not _known(name):
        method = PoolingType.CLS if by_first_token else PoolingType.MEAN
        TextEmbedding.add_custom_model(name, method, True, ModelSource(hf=name), dim=0, model_file=weights)
    return name


class LocalEmbedder:
    batch = 12 * _WORKERS

    def __init__(self, name: str) -> None:
        """Blocks while it downloads and loads."""
        folder = None if _known(name) else _folder(name)
        self.id = _register(folder) if folder else name.lower()
        self._model = TextEmbedding(
            self.id,
            cache_dir=str(folder or HF_HUB_CACHE),
            specific_model_path=folder and str(folder),
            threads=1,
            cuda=False,
        )
        self.dimensions = len(self._query("size"))
        # Queries have threads of their own, so that they never queue behind an import.
        self._queries = ThreadPoolExecutor(2, "embed-query")
        self._background = ThreadPoolExecutor(_WORKERS, "embed", _yield_to_requests)

    def _query(self, text: str) -> Floats:
        return np.asarray(next(iter(self._model.query_embed(text[:QUERY_CHARS]))), np.float32)

    def _passages(self, texts: Sequence[str]) -> Floats:
        # One at a time: in a batch, an int8 model's vector depends on the other texts.
        return np.array(list(self._model.passage_embed(texts, batch_size=1)), np.float32)

    async def query(self, text: str) -> Floats:
        return await asyncio.get_running_loop().run_in_executor(self._queries, self._query, text)

    async def passages(self, texts: Sequence[str]) -> Floats:
        loop = asyncio.get_running_loop()
        found = await asyncio.gather(
            *(loop.run_in_executor(self._background, self._passages, [text]) for text in texts)
        )
        return np.concatenate(found) if found else np.empty((0, self.dimensions), np.float32)

    async def close(self) -> None:
        for pool in (self._queries, self._background):
            pool.shutdown(wait=False, cancel_futures=True)
