"""Manages the embedder: loads it in the background, retries after failures, and lets callers do without it."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Literal

import numpy as np

from sidecar import replies
from sidecar.models.embedder import Embedder, Floats, ModelError
from sidecar.settings import Settings
from sidecar.telemetry import EMBEDDED, EMBEDDINGS_UP, log
from sidecar.text.values import one_line

QUERY_SECONDS = 0.8
RETRY_SECONDS = (1, 2, 4, 8, 15, 30, 60)
# After a query fails, searches do not wait for the embedder again for this long.
QUERY_REST_SECONDS = 2

# Models differ widely in the cosine of unrelated texts, so each is measured on these.
_UNRELATED = (
    "The compiler rejects the header file.",
    "Simmer the onions until they are soft.",
    "Who won the cup final last season?",
    "Glaciers carved this valley long ago.",
    "Your invoice is due at the end of the month.",
    "She plays the cello in a string quartet.",
)


class Embeddings:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.off = settings.embedding_model.lower() == "none"
        self.embedder: Embedder | None = None
        self.error: str | None = None
        self.unrelated = 0.0
        self._failures = 0
        self._no_queries_until = self._no_passages_until = 0.0
        self._tried = asyncio.Event()
        self._loader: asyncio.Task[None] | None = None
        EMBEDDINGS_UP.set_function(lambda: self.status in ("ready", "off"))

    @property
    def status(self) -> Literal["off", "loading", "ready", "failed"]:
        return "off" if self.off else "failed" if self.error else "ready" if self.embedder else "loading"

    @property
    def will_embed(self) -> bool:
        """Whether missing vectors will be filled in. Not if embedding is off, or a local model has failed."""
        return not self.off and (self.status != "failed" or bool(self._settings.embedding_api_url))

    def describe(self) -> replies.EmbeddingStatus:
        note = f"{self.error}; search uses keywords only" if self.error else None
        return {"status": self.status, "model": None if self.off else self._settings.embedding_model, "error": note}

    async def start(self, patience: float) -> None:
        """Begin loading, and wait a while for the first attempt."""
        if self.off:
            return
        self._loader = self._loader or asyncio.create_task(self._load())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._tried.wait(), patience)

    async def _load(self) -> None:
        pauses = iter(RETRY_SECONDS)
        while not self.embedder:
            try:
                embedder = await self._open()
                self.unrelated = await _unrelated_cosine(embedder)
                self.embedder = embedder
                self.error = None
                log.info("embeddings_ready", model=self._settings.embedding_model)
            except Exception as error:
                self._fail(f"the embedding model cannot be loaded: {one_line(str(error), 300)}")
            self._tried.set()
            if not self.embedder:
                await asyncio.sleep(next(pauses, RETRY_SECONDS[-1]))

    async def _open(self) -> Embedder:
        if url := self._settings.embedding_api_url:
            from sidecar.models.remote import RemoteEmbedder

            return await RemoteEmbedder.open(self._settings, url)

        def load() -> Embedder:
            from sidecar.models.local import LocalEmbedder  # slow, and 40 MB

            return LocalEmbedder(self._settings.embedding_model)

        return await _in_daemon_thread(load)

    def _fail(self, reason: str) -> None:
        if reason != self.error:
            log.warning("embeddings_failed", reason=reason, effect="search uses keywords only")
        self.error = reason

    async def query(self, text: str) -> Floats | None:
        """The query's vector, or None when keywords will have to do."""
        if not self.embedder or time.monotonic() < self._no_queries_until or not any(map(str.isalnum, text)):
            return None
        try:
            vector = await asyncio.wait_for(self.embedder.query(text), QUERY_SECONDS)
        except (ModelError, TimeoutError) as error:
            self._fail(str(error) or f"the embedder took over {QUERY_SECONDS} s for a query")
            self._no_queries_until = time.monotonic() + QUERY_REST_SECONDS
            return None
        self.error = None
        return vector

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._no_passages_until

    async def passages(self, embedder: Embedder, texts: Sequence[str]) -> Floats | None:
        """Embed the texts. If the embedder fails, return None and back off: see `resting`."""
        try:
            vectors = await embedder.passages(texts)
        except ModelError as error:
            self._fail(str(error))
            pause = error.retry_after or RETRY_SECONDS[min(self._failures, len(RETRY_SECONDS) - 1)]
            self._failures += 1
            self._no_passages_until = time.monotonic() + pause
            return None
        self._failures, self.error = 0, None
        EMBEDDED.inc(len(texts))
        return vectors

    async def close(self) -> None:
        if self._loader:
            self._loader.cancel()
        if self.embedder:
            await self.embedder.close()


async def _unrelated_cosine(embedder: Embedder) -> float:
    vectors = await embedder.passages(_UNRELATED)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return max(float(np.median((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)])), 0)


async def _in_daemon_thread(load: Callable[[], Embedder]) -> Embedder:
    """Run `load` in a daemon thread. With an executor, a hung download would keep the process from exiting."""
    outcome: Future[Embedder] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(load())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
