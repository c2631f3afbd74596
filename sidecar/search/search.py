"""One search: first what needs only the query's words, then the rest once its vector is known."""

from dataclasses import dataclass

import numpy as np

from sidecar.fairness.yielding import paced
from sidecar.memory.filters import Condition, Filters
from sidecar.search.arrays import Array, best
from sidecar.search.hits import Hit, Texts, choose, in_order
from sidecar.search.index import Index
from sidecar.search.keywords import Keywords, may_hold_phrases
from sidecar.search.query import Query
from sidecar.search.query_hints import Cues
from sidecar.search.ranking import Ranker, worth_showing
from sidecar.search.semantic import Meaning, Usual
from sidecar.search.snippets import snippet
from sidecar.store.queries.memories import Memories

_CANDIDATES = 150
_READ_AHEAD = 24
# For when many candidates will be thrown out: they lack a phrase, or are copies of one another.
_DEEP_CANDIDATES = 2000


@dataclass(frozen=True)
class Request:
    query: str
    kinds: list[str]
    filters: Filters
    limit: int
    min_relevance: float | None = None


class Search:
    def __init__(self, memories: Memories, index: Index, request: Request) -> None:
        self._index, self._change, self._request = index, memories.project.change, request
        self._query = query = Query.parse(request.query)
        lifecycles = Condition("lifecycle", "in", ["active", *(request.filters.lifecycle or [])])
        self._known = index.in_effect(memories) & index.meeting(memories, [lifecycles])
        self._allowed = self._known & index.meeting(memories, request.filters.conditions(request.kinds, memories.now))
        if query.phrases:
            self._allowed &= may_hold_phrases(index, query)
        self.cues = Cues.read(request.query, index, self._known, memories.now)
        self._keywords = Keywords(index, query, self._known)
        self._usual = Usual(index, self._known)
        self._count = max(_DEEP_CANDIDATES if query.phrases else _CANDIDATES, 2 * request.limit)
        self._by_words = self._keywords.candidates(self._allowed, self._count)
        self._texts = Texts()
        likely = best(self._keywords.by_term(self._by_words).sum(axis=0), _READ_AHEAD)
        self._texts.read(memories, index, self._by_words[likely])

    def is_current(self, memories: Memories, index: Index) -> bool:
        return index is self._index and memories.project.change == self._change

    def finish(self, memories: Memories, vector: Array | None, unrelated: float) -> list[Hit]:
        index, request, searched = self._index, self._request, int(np.count_nonzero(self._allowed))
        if not searched:
            return []
        meaning = None if vector is None else Meaning(index, vector, unrelated, self._usual)
        ranker = Ranker(index, self._keywords, meaning, self.cues, self._known)
        tenant = memories.project.name
        least = 0 if self._query.phrases and request.min_relevance is None else request.min_relevance

        def among(by_words: Array, count: int) -> list[Hit]:
            ranking = ranker.rank(self._allowed, by_words, count)
            shown = worth_showing(ranking, searched, meaning.far_above_usual if meaning else 1, least)
            ranked = in_order(memories, index, self._texts, ranking, shown, request.limit)
            return choose(paced(ranked, tenant), self._query, request.limit)

        hits = among(self._by_words, self._count)
        if self._count < min(searched, _DEEP_CANDIDATES) and hits and "copy" in hits[-1].signals:
            hits = among(self._keywords.candidates(self._allowed, _DEEP_CANDIDATES), _DEEP_CANDIDATES)
        for hit in paced(hits, tenant):
            cosines = index.vectors.passages(meaning.query, hit.row) if meaning else []
            hit.snippet = snippet(hit.record.content, self._keywords.weights, cosines)
        return hits
