"""Runs searches, and keeps the indexes of recently used projects within a byte budget."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Protocol, TypeVar
from weakref import WeakValueDictionary

from sidecar.errors import Problem
from sidecar.models.embeddings import Embeddings
from sidecar.search import heap, saving, stages
from sidecar.search.hits import Hit
from sidecar.search.index import Identity, Index
from sidecar.search.stages import Request
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.projects import Project
from sidecar.telemetry import SEARCH_CACHE_BYTES, SEARCHES
from sidecar.text.redaction import redact

T = TypeVar("T")
Work = Callable[[Memories], T]


class Read(Protocol):
    """Runs some work on a snapshot of the project, as one caller sees it."""

    def __call__(self, work: Work[T], /) -> Awaitable[T]: ...


# Searches with `as_of` get an index of their own, so that old versions do not slow the usual searches.
_Slot = tuple[str, bool]
_CHURN_BYTES = 2**22


class Searcher:
    def __init__(self, embeddings: Embeddings, budget_bytes: int) -> None:
        self._embeddings = embeddings
        self._budget = budget_bytes
        self._cache: OrderedDict[_Slot, tuple[Index, int]] = OrderedDict()
        self._held = self._churn = 0
        self._cache_lock = threading.Lock()
        self._project_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._warming: dict[str, asyncio.Task[None]] = {}
        self.damaged: set[int] = set()  # the projects whose saved index must be made again

    def identity(self, project: Project) -> Identity:
        embedder = self._embeddings.embedder
        return Identity(project.id, project.epoch, embedder.id if embedder else None)

    async def warm(self, project: str, read: Read, seconds: float) -> bool:
        """Whether the index is up to date within `seconds`. If it is not, the work on it goes on."""

        async def catch_up() -> None:
            try:
                with suppress(Problem):  # the caller's own search will meet it too
                    await self.using(project, read, lambda memories, index: None)
            finally:
                del self._warming[project]

        if project not in self._warming:
            self._warming[project] = asyncio.create_task(catch_up())
        done, _ = await asyncio.wait([self._warming[project]], timeout=seconds)
        return bool(done)

    async def search(self, project: str, read: Read, request: Request) -> list[Hit]:
        embeddings = self._embeddings
        request = replace(request, query=redact(request.query)[0])  # it may be sent to a model
        # The query is embedded on one thread while its words are looked up on another.
        embedding = asyncio.create_task(embeddings.query(request.query))
        try:
            started = await self.using(project, read, lambda memories, index: stages.start(memories, index, request))
            reworded = started.hints.to_embed != request.query
            vector = await (embeddings.query(started.hints.to_embed) if reworded else embedding)
        finally:
            embedding.cancel()

        def finish(memories: Memories, index: Index) -> list[Hit]:
            search = started if started.is_current(memories, index) else stages.start(memories, index, request)
            return stages.finish(memories, search, vector, embeddings.unrelated)

        hits = await self.using(project, read, finish)
        SEARCHES.labels("keywords" if vector is None else "hybrid", "yes" if hits else "no").inc()
        return hits

    async def using(self, project: str, read: Read, work: Callable[[Memories, Index], T]) -> T:
        """Run `work` on a snapshot, and on the project's index once that has caught up with the snapshot.

        A project's searches run one at a time. So the index is never newer than the snapshot, and a busy
        project uses only one database connection.
        """

        def run(memories: Memories) -> T:
            index, size = self._take(memories)
            index.follow(memories)  # if this fails midway, the index is not put back
            try:
                return work(memories, index)
            finally:
                self._put_back((project, memories.in_the_past), index, size)

        async with self._project_locks.setdefault(project, asyncio.Lock()):
            return await read(run)

    def _take(self, memories: Memories) -> tuple[Index, int]:
        project, embedder = memories.project, self._embeddings.embedder
        identity, dimensions = self.identity(project), embedder.dimensions if embedder else 0
        with self._cache_lock:
            index, size = self._cache.pop((project.name, memories.in_the_past), (None, 0))
            self._held -= size
        if index is not None and index.identity == identity:
            return index, size
        index = None
        try:
            index = None if memories.in_the_past else saving.load(memories, identity, dimensions)
        except ValueError:
            self.damaged.add(project.id)
        return Index(identity, dimensions) if index is None else index, 0

    def _put_back(self, slot: _Slot, index: Index, size_before: int) -> None:
        size = index.nbytes
        with self._cache_lock:
            self._held += size - self._cache.pop(slot, (None, 0))[1]
            self._churn += abs(size - size_before)
            self._cache[slot] = index, size
            while self._held > self._budget and len(self._cache) > 1:
                self._held -= self._cache.popitem(last=False)[1][1]
            SEARCH_CACHE_BYTES.set(self._held)
            if self._churn > _CHURN_BYTES:
                self._churn = 0
                heap.release()
