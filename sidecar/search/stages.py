"""One search, stage by stage: parse, filter, retrieve, score, cut off, present.

The stages are in two functions, because `start` runs while the query is still being embedded.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sidecar.fairness import paced
from sidecar.memory.filters import Condition, Filters
from sidecar.records import caveats
from sidecar.search.arrays import Array
from sidecar.search.hits import Hit, Texts, choose, in_order
from sidecar.search.index import Index
from sidecar.search.keywords import Keywords, may_hold_phrases
from sidecar.search.proximity import Proximity
from sidecar.search.query import Query
from sidecar.search.query_hints import QueryHints
from sidecar.search.ranking import Ranker, cut_off
from sidecar.search.semantic import Baseline, Semantic
from sidecar.search.snippets import SNIPPET_CHARS, Snippets
from sidecar.store.queries.memories import Memories

_CANDIDATES = 150
# Used when many candidates will be dropped, because they lack a phrase or are copies of one another.
_DEEP_CANDIDATES = 2000
_READ_AHEAD = 10


@dataclass(frozen=True)
class Request:
    query: str
    kinds: list[str]
    filters: Filters
    limit: int
    min_relevance: float | None = None


class _Rows(NamedTuple):
    """Masks over the index's rows."""

    known: Array  # what the caller can see, which gives the statistics and the neighbours
    allowed: Array  # those that also pass the filters, and so may be hits


class _Candidates(NamedTuple):
    by_words: Array  # best first; the ranker adds those that are nearest in meaning
    most: int


@dataclass(frozen=True)
class Started:
    """What `start` has found from the query's words alone."""

    index: Index
    made_at: tuple[int, int]  # the project's change, and the index's numbering
    request: Request
    query: Query
    hints: QueryHints
    rows: _Rows
    keywords: Keywords
    baseline: Baseline
    candidates: _Candidates
    texts: Texts

    def is_current(self, memories: Memories, index: Index) -> bool:
        return index is self.index and (memories.project.change, index.numbering) == self.made_at


def start(memories: Memories, index: Index, request: Request) -> Started:
    query = Query.parse(request.query)
    rows = _filter(memories, index, request, query)
    hints = QueryHints.read(request.query, index, rows.known, memories.now)
    keywords = Keywords(index, query, rows.known, hints.subject)
    candidates = _retrieve(keywords, rows, max(_DEEP_CANDIDATES if query.phrases else _CANDIDATES, 2 * request.limit))
    texts = _read_ahead(memories, index, candidates)
    baseline = Baseline(index, rows.known)
    made_at = memories.project.change, index.numbering
    return Started(index, made_at, request, query, hints, rows, keywords, baseline, candidates, texts)


def finish(memories: Memories, search: Started, vector: Array | None, unrelated: float) -> list[Hit]:
    """Without a `vector`, the search is by keywords alone."""
    if not (searched := int(np.count_nonzero(search.rows.allowed))):
        return []
    semantic = None if vector is None else Semantic(search.index, vector, unrelated, search.baseline)
    hits = _best(memories, search, semantic, search.candidates, searched)
    is_full_of_copies = hits and "copy" in hits[-1].signals
    if is_full_of_copies and search.candidates.most < min(searched, _DEEP_CANDIDATES):
        hits = _best(memories, search, semantic, _retrieve(search.keywords, search.rows, _DEEP_CANDIDATES), searched)
    return _with_snippets(memories, search, semantic, hits)


def _filter(memories: Memories, index: Index, request: Request, query: Query) -> _Rows:
    lifecycles = Condition("lifecycle", "in", ["active", *(request.filters.lifecycle or [])])
    known = index.in_effect(memories) & index.meeting(memories, [lifecycles])
    allowed = known & index.meeting(memories, request.filters.conditions(request.kinds, memories.now))
    return _Rows(known, allowed & may_hold_phrases(index, query) if query.phrases else allowed)


def _retrieve(keywords: Keywords, rows: _Rows, most: int) -> _Candidates:
    return _Candidates(keywords.candidates(rows.allowed, most), most)


def _read_ahead(memories: Memories, index: Index, candidates: _Candidates) -> Texts:
    """Read the likeliest hits from the database now, in the time that the embedding takes anyway."""
    texts = Texts()
    texts.read(memories, index, candidates.by_words[:_READ_AHEAD])
    return texts


def _best(
    memories: Memories, search: Started, semantic: Semantic | None, candidates: _Candidates, searched: int
) -> list[Hit]:
    """Score the candidates, cut off the irrelevant ones, and choose among the rest by their text."""
    request = search.request
    proximity = Proximity(memories, search.index, search.keywords)
    ranker = Ranker(search.index, search.keywords, semantic, search.hints, search.rows.known, proximity)
    ranking = ranker.rank(search.rows.allowed, *candidates)
    # An exact phrase is relevant however the rest of the query scores.
    least = 0 if search.query.phrases and request.min_relevance is None else request.min_relevance
    kept = cut_off(ranking, searched, semantic.far_above_baseline if semantic else 1, least)
    ranked = in_order(memories, search.index, search.texts, ranking, kept, request.limit)
    return choose(paced(ranked, memories.project.name), search.query, request.limit)


def _with_snippets(memories: Memories, search: Started, semantic: Semantic | None, hits: list[Hit]) -> list[Hit]:
    noted = caveats.of(memories, [hit.record for hit in hits])
    cut = [hit.row for hit in hits if len(hit.record.content) > SNIPPET_CHARS]
    cosines = search.index.vectors.passages(semantic.query, cut) if semantic else {}
    snippets = Snippets(search.keywords.weights)
    for hit in paced(hits, memories.project.name):
        hit.caveat = noted.get(hit.record.uid, "")
        hit.snippet = snippets.of(hit.record.content, cosines.get(hit.row, []))
    return hits
