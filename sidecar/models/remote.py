"""Embeddings from an OpenAI-compatible endpoint."""

from collections.abc import Sequence

import httpx2
import numpy as np

from sidecar.models.embedder import Floats, ModelError
from sidecar.models.http import client_for, post
from sidecar.models.refusals import Refused, Rejected
from sidecar.settings import Settings
from sidecar.text.values import Json

QUERY_CHARS = 1000
_SHORTEST_CHARS = 100
_PROBE = "size"


class RemoteEmbedder:
    batch = 64

    def __init__(self, settings: Settings, client: httpx2.AsyncClient) -> None:
        self._client = client
        self._request: Json = {"model": settings.embedding_model, "encoding_format": "float"}
        if settings.embedding_dimensions:
            self._request["dimensions"] = settings.embedding_dimensions
        self.id = ""
        self.dimensions = settings.embedding_dimensions or 0

    @classmethod
    async def open(cls, settings: Settings, url: str) -> "RemoteEmbedder":
        embedder = cls(settings, client_for(url, settings.embedding_api_key, {}, seconds=30))
        try:
            embedder.dimensions = len((await embedder._embed([_PROBE]))[0])
        except BaseException:
            await embedder.close()
            raise
        embedder.id = f"api:{settings.embedding_model}:{embedder.dimensions}"
        return embedder

    async def _embed(self, texts: Sequence[str]) -> Floats:
        reply = await post(self._client, "/embeddings", self._request | {"input": list(texts)})
        try:
            items = sorted(reply["data"], key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in items], np.float32)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise ModelError("the endpoint's reply holds no embeddings") from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise ModelError("the endpoint did not return one vector of numbers for each text")
        if self.dimensions and vectors.shape[1] != self.dimensions:
            raise ModelError(
                f"the endpoint returns {vectors.shape[1]} dimensions, not {self.dimensions}; "
                "check AGENTMEM_EMBEDDING_DIMENSIONS and restart"
            )
        return vectors

    async def query(self, text: str) -> Floats:
        try:
            return np.asarray((await self._embed([text[:QUERY_CHARS]]))[0])
        except Refused as error:
            if "length" not in error.causes or len(text) <= _SHORTEST_CHARS:
                raise
        return await self.query(text[: min(len(text), QUERY_CHARS) // 2])

    async def passages(self, texts: Sequence[str]) -> Floats:
        return await self._passages(texts, is_retry=False)

    async def _passages(self, texts: Sequence[str], *, is_retry: bool) -> Floats:
        try:
            return await self._embed(texts)
        except Refused as error:
            # llama.cpp answers 500 to an input that is longer than its batch size.
            if not (isinstance(error, Rejected) or error.status == 500):
                raise
            may_have_passed = error.status == 500 and "length" not in error.causes and not is_retry
        probe = await self._embed([_PROBE])  # if this fails too, the fault is not in our texts
        if len(texts) > 1:
            half = len(texts) // 2
            return np.concatenate([await self.passages(texts[:half]), await self.passages(texts[half:])])
        if may_have_passed:  # the probe also works after a passing fault, which must not cost a text its vector
            return await self._passages(texts, is_retry=True)
        if len(texts[0]) > _SHORTEST_CHARS:
            return await self.passages([texts[0][: len(texts[0]) // 2]])
        # Give this one text a zero vector, so that it does not block the rest.
        return np.zeros_like(probe)

    async def close(self) -> None:
        await self._client.aclose()
