"""Runs searches, and keeps the indexes of recently used projects within a byte budget."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from sidecar.memory.filters import Condition, Filters
from sidecar.models.embeddings import Embeddings
from sidecar.search.arrays import Array
from sidecar.search.cues import Cues
from sidecar.search.hits import Hit, choose
from sidecar.search.index import Index
from sidecar.search.keywords import Keywords, may_hold_phrases
from sidecar.search.meaning import Meaning
from sidecar.search.query import Query
from sidecar.search.ranking import Ranker, worth_showing
from sidecar.search.snippets import snippet
from sidecar.store.memories import Memories
from sidecar.telemetry import SEARCH_CACHE_BYTES, SEARCHES

Read = Callable[[Callable[[Memories], Any]], Awaitable[Any]]


@dataclass(frozen=True)
class Request:
    query: str
    kinds: list[str]
    filters: Filters
    limit: int
    min_relevance: float | None = None


class Searcher:
    def __init__(self, embeddings: Embeddings, budget_bytes: int) -> None:
        self._embeddings = embeddings
        self._budget = budget_bytes
        self._cache: OrderedDict[str, tuple[Index, int]] = OrderedDict()
        self._held = 0
        self._cache_lock = threading.Lock()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def search(self, project: str, read: Read, request: Request) -> list[Hit]:
        def read_cues(memories: Memories, index: Index) -> Cues:
            return Cues.read(request.query, index, _known(memories, index, request), memories.now)

        cues: Cues = await self.using(project, read, read_cues)
        has_words = any(character.isalnum() for character in request.query)
        vector = await self._embeddings.query(cues.to_embed) if has_words else None

        def find(memories: Memories, index: Index) -> list[Hit]:
            known = _known(memories, index, request)
            meaning = None if vector is None else Meaning(index, vector, self._embeddings.unrelated, known)
            return _search(memories, index, known, meaning, cues, request)

        hits: list[Hit] = await self.using(project, read, find)
        SEARCHES.labels("keywords" if vector is None else "hybrid", "yes" if hits else "no").inc()
        return hits

    async def using(self, project: str, read: Read, work: Callable[[Memories, Index], Any]) -> Any:
        """Run `work` on a snapshot and the project's index, brought level with it.

        A project's searches take turns before they take a snapshot. So the index never runs ahead of one,
        and a busy project occupies one reader.
        """

        def run(memories: Memories) -> Any:
            index = self._take(memories)
            index.follow(memories)  # if this fails midway, the index is not put back
            try:
                return work(memories, index)
            finally:
                self._put_back(project, index)

        async with self._turns.setdefault(project, asyncio.Lock()):
            return await read(run)

    def _take(self, memories: Memories) -> Index:
        project, embedder = memories.project, self._embeddings.embedder
        identity = (project.id, project.epoch, embedder.id if embedder else None)
        with self._cache_lock:
            index, size = self._cache.pop(project.name, (None, 0))
            self._held -= size
        if index is None or index.identity != identity or index.mostly_ended(memories.now):
            return Index(*identity, embedder.dimensions if embedder else 0)
        return index

    def _put_back(self, project: str, index: Index) -> None:
        size = index.nbytes
        with self._cache_lock:
            self._held += size - self._cache.pop(project, (None, 0))[1]
            self._cache[project] = index, size
            while self._held > self._budget and len(self._cache) > 1:
                self._held -= self._cache.popitem(last=False)[1][1]
            SEARCH_CACHE_BYTES.set(self._held)


def _known(memories: Memories, index: Index, request: Request) -> Array:
    lifecycles = Condition("lifecycle", "in", ["active", *(request.filters.lifecycle or [])])
    return np.asarray(index.holding(memories) & index.meeting(memories, [lifecycles]))


def _search(
    memories: Memories, index: Index, known: Array, meaning: Meaning | None, cues: Cues, request: Request
) -> list[Hit]:
    query = Query.parse(request.query)
    allowed = known & index.meeting(memories, request.filters.conditions(request.kinds, memories.now))
    if query.phrases:
        allowed &= may_hold_phrases(index, query)
    if not allowed.any():
        return []
    keywords = Keywords(index, query, known)
    # Many rows with a phrase's words lack the phrase, so more of them are ranked.
    ranking = Ranker(index, keywords, meaning, cues, known).rank(allowed, request.limit + 1000 * bool(query.phrases))
    least = 0 if query.phrases and request.min_relevance is None else request.min_relevance
    shown = worth_showing(ranking, int(np.count_nonzero(allowed)), least)
    hits = choose(memories, index, ranking, shown, query, request.limit)
    for hit in hits:
        cosines = index.vectors.passages(meaning.query, hit.row) if meaning else []
        hit.snippet = snippet(hit.record.content, keywords.weights, cosines)
    return hits
