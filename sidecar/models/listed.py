"""The models that fastembed lists. It knows each one's files, pooling and prefixes."""

import numpy as np
from fastembed import TextEmbedding
from huggingface_hub.constants import HF_HUB_CACHE
from loguru import logger

from sidecar.models.embedder import Floats

logger.disable("fastembed")  # its failures reach our own log as exceptions


def is_listed(name: str) -> bool:
    return any(model["model"].lower() == name.lower() for model in TextEmbedding.list_supported_models())


class ListedModel:
    def __init__(self, name: str) -> None:
        self.id = name.lower()
        self._model = TextEmbedding(self.id, cache_dir=HF_HUB_CACHE, threads=1, cuda=False)

    def query(self, text: str) -> Floats:
        return np.asarray(next(iter(self._model.query_embed(text))), np.float32)

    def passage(self, text: str) -> Floats:
        return np.asarray(next(iter(self._model.passage_embed([text]))), np.float32)
