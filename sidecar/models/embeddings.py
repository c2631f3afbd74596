"""The embedder's life: loaded in the background, retried when it fails, and never required."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Literal

from sidecar.memory.values import Json, one_line
from sidecar.models.embedder import Embedder, Floats, ModelError
from sidecar.settings import Settings
from sidecar.telemetry import EMBEDDINGS_UP, log

QUERY_SECONDS = 0.8
RETRY_SECONDS = (5, 30, 120, 600)


class Embeddings:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.off = settings.embedding_model.lower() == "none"
        self.embedder: Embedder | None = None
        self.error: str | None = None
        self._tried = asyncio.Event()
        self._loader: asyncio.Task[None] | None = None
        EMBEDDINGS_UP.set_function(lambda: self.status in ("ready", "off"))

    @property
    def status(self) -> Literal["off", "loading", "ready", "failed"]:
        return "off" if self.off else "failed" if self.error else "ready" if self.embedder else "loading"

    @property
    def will_embed(self) -> bool:
        """Whether missing vectors are work in hand, rather than waiting for someone to mend a setting."""
        return self.status in ("loading", "ready")

    def describe(self) -> Json:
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
                self.embedder = await self._open()
                self.error = None
                log.info("embeddings_ready", model=self._settings.embedding_model)
            except Exception as error:
                self._fail(f"the embedding model cannot be loaded: {one_line(str(error), 300)}")
            self._tried.set()
            if not self.embedder:
                await asyncio.sleep(next(pauses, RETRY_SECONDS[-1]))

    async def _open(self) -> Embedder:
        def load() -> Embedder:
            from sidecar.models.local import LocalEmbedder  # half a second, and 60 MB

            return LocalEmbedder(self._settings.embedding_model)

        return await _in_daemon_thread(load)

    def _fail(self, reason: str) -> None:
        if reason != self.error:
            log.warning("embeddings_failed", reason=reason, effect="search uses keywords only")
        self.error = reason

    async def query(self, text: str) -> Floats | None:
        """The query's vector, or None when keywords will have to do."""
        if not self.embedder:
            return None
        try:
            return await asyncio.wait_for(self.embedder.query(text), QUERY_SECONDS)
        except (ModelError, TimeoutError):
            log.warning("query_not_embedded", effect="this search used keywords only")
            return None

    async def close(self) -> None:
        if self._loader:
            self._loader.cancel()
        if self.embedder:
            await self.embedder.close()


async def _in_daemon_thread(load: Callable[[], Embedder]) -> Embedder:
    """An executor would make the process wait, at exit, for a download that hangs."""
    outcome: Future[Embedder] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(load())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
