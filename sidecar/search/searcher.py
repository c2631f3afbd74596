"""Runs searches, and keeps the indexes of recently used projects within a byte budget."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from sidecar.memory.filters import Condition, Filters
from sidecar.memory.kinds import STORED
from sidecar.memory.record import Record
from sidecar.memory.values import Json, one_line
from sidecar.models.embeddings import Embeddings
from sidecar.search import keywords
from sidecar.search.arrays import Array
from sidecar.search.index import Index
from sidecar.search.query import Query
from sidecar.search.ranking import Ranking, rank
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


@dataclass(frozen=True)
class Hit:
    record: Record
    snippet: str
    score: float
    relevance: float

    def present(self) -> Json:
        record = self.record
        date = "timestamp" if STORED[record.kind].clock == "timestamp" else "updated_at"
        return {
            "type": record.kind,
            "id": record.id,
            "title": one_line(record.title, 300),
            "snippet": self.snippet,
            "score": -max(round(self.score, 4), 0.0001),
            "relevance": round(self.relevance, 3),
            date: record.fields[date],
            "uid": record.uid,
            "agent": record.fields.get("agent"),
        }


class Searcher:
    def __init__(self, embeddings: Embeddings, budget_bytes: int) -> None:
        self._embeddings = embeddings
        self._budget = budget_bytes
        self._cache: OrderedDict[str, tuple[Index, int]] = OrderedDict()
        self._held = 0
        self._cache_lock = threading.Lock()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def search(self, project: str, read: Read, request: Request) -> list[Hit]:
        query = Query.parse(request.query)
        has_words = any(character.isalnum() for character in request.query)
        vector = await self._embeddings.query(request.query) if has_words else None
        hits: list[Hit] = await self.using(project, read, lambda m, index: _search(m, index, query, vector, request))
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


def _search(memories: Memories, index: Index, query: Query, vector: Array | None, request: Request) -> list[Hit]:
    conditions = request.filters.conditions(request.kinds, memories.now)
    lifecycles = Condition("lifecycle", "in", ["active", *(request.filters.lifecycle or [])])
    known = index.holding(memories) & index.meeting(memories, [lifecycles])
    allowed = known & index.meeting(memories, conditions)
    if query.phrases:
        allowed &= keywords.may_hold_phrases(index, query)
    if not allowed.any():
        return []
    matched = keywords.match(index, query, known)
    ranking = rank(index, matched, vector, allowed)
    hits: list[Hit] = []
    for place, record in _records(memories, index, ranking, request.limit):
        if query.has_phrases(f"{record.heading}\n{record.content}"):
            cosines = [] if vector is None else index.vectors.passages(vector, ranking.rows[place])
            text = snippet(record.content, matched.weights, cosines)
            hits.append(Hit(record, text, float(ranking.scores[place]), float(ranking.relevance[place])))
            if len(hits) == request.limit:
                break
    return hits


def _records(memories: Memories, index: Index, ranking: Ranking, page: int) -> Iterator[tuple[int, Record]]:
    for start in range(0, len(ranking.rows), page):
        seqs = index["seq"][ranking.rows[start : start + page]].tolist()
        places = {seq: start + offset for offset, seq in enumerate(seqs)}
        yield from ((places[record.seq], record) for record in memories.by_seq(seqs))
