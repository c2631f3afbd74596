"""Finds the few memories, if any, that are relevant enough to a prompt to be injected."""

import asyncio
import contextlib
import math
import time
from dataclasses import dataclass, replace

import numpy as np

from sidecar.curation.skills import matching
from sidecar.memory.filters import Condition, Filters, active
from sidecar.memory.kinds import KINDS, SKILL, SUMMARY
from sidecar.memory.record import Record
from sidecar.records import branches
from sidecar.search.hits import Hit
from sidecar.search.index import Index
from sidecar.search.searcher import Read, Searcher
from sidecar.search.stages import Request
from sidecar.sessions import speech
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.reports import NOT_CAPTURED
from sidecar.store.queries.memories import Memories
from sidecar.text.terms import terms

MOST_ITEMS = 3

_CANDIDATES = 12
_RANKS_EXPLAINED = 100
QUERY_CHARS = 1000
_SKILLS_READ = 200
# The relevance threshold, interpolated over log10 of the number of memories: the more there are, the higher the best
# accidental match scores. Imported memories are counted separately, or thousands of commits would raise the threshold
# for a few dozen decisions.
_LOG10_COUNTS = (0, 1.3, 2, 3.2)
_THRESHOLDS = (0.2, 0.28, 0.4, 0.5)
_WITH_NO_WORD_IN_COMMON = 0.36
# Added to the threshold for pasted text, which is mostly noise, and for prompts after the first, which mostly continue
# the current task.
_STRICTER_BY = 0.12
_NEAR_THE_BEST = 0.85
_WEIGHT_OF_RANK = 0.03
_WORDS_ALONE_BOOST = 1.4
_GENERAL_FROM = 0.5
_CERTAIN = 0.8
_CLASSIFIER_WAIT_SECONDS = 0.5
_LEAST_WAIT_SECONDS = 0.1
# Summaries are left out: they repeat their sources, but without the exact values.
_KINDS = [name for name in KINDS if name != SUMMARY.name]


@dataclass(frozen=True)
class Finder:
    """Search within one project, as one caller."""

    project: str
    read: Read
    searcher: Searcher
    classifier: Classifier
    ready_by: float | None = None  # on the monotonic clock: a hook does without the index if it takes longer

    async def is_ready(self) -> bool:
        """If not, nothing is given and no receipt is kept, so the session's next event tries again."""
        if self.ready_by is None:
            return True
        return await self.searcher.warm(
            self.project, self.read, max(self.ready_by - time.monotonic(), _LEAST_WAIT_SECONDS)
        )

    async def _candidates(self, query: str, limit: int) -> list[Hit]:
        # Remove quotation marks, which search would treat as required phrases.
        request = Request(query.replace('"', " "), _KINDS, Filters(origin=NOT_CAPTURED), limit, min_relevance=0)
        hits = await self.searcher.search(self.project, self.read, request)
        return [hit for hit in hits if hit.record.kind != SKILL.name or hit.record.status == "enabled"]

    async def relevant(self, query: str, stricter_by: float = 0, limit: int = _CANDIDATES) -> list[Hit]:
        """The hits that reach the relevance threshold, strongest first."""
        if not (hits := await self._candidates(query, limit)):
            return []
        bars, hits = await self.searcher.using(
            self.project, self.read, lambda memories, index: (_bars(memories, index), without_dropped(memories, hits))
        )
        asked = set(terms(query))
        passing = (
            hit
            for hit in hits
            if hit.relevance >= _threshold(hit, asked, bars[hit.record.origin == "imported"] + stricter_by)
        )
        return sorted(passing, key=_strength, reverse=True)

    async def for_prompt(self, prompt: str, *, is_first: bool) -> list[Hit]:
        said = speech.split(prompt)
        least = _CERTAIN if await self._is_general(said) else 0
        found: dict[str, Hit] = {}
        for query, stricter_by in _queries(said):
            hits = await self.relevant(query, stricter_by + (0 if is_first else _STRICTER_BY))
            for hit in hits:
                if _strength(hit) >= _NEAR_THE_BEST * _strength(hits[0]) and hit.relevance >= least:
                    found.setdefault(hit.record.uid, hit)
        return sorted(found.values(), key=_strength, reverse=True)[:MOST_ITEMS]

    async def why_not(self, prompt: str, record: Record) -> str:
        """Which step of `for_prompt` leaves this memory out, for a session's first prompt."""
        said = speech.split(prompt)
        if speech.is_small_talk(prompt) or not (queries := _queries(said)):
            return "There is no prompt for it to match, or only small talk."
        query, stricter_by = queries[0]
        hits = await self._candidates(query, _RANKS_EXPLAINED)
        if not (hit := next((each for each in hits if each.record.uid == record.uid), None)):
            return f"It has too little in common with the prompt to be among its {_RANKS_EXPLAINED} nearest memories."
        bars = await self.searcher.using(self.project, self.read, _bars)
        asked, relevance = set(terms(query)), f"Its relevance to the prompt is {hit.relevance:.2f}"
        if hit.relevance < (needed := _threshold(hit, asked, bars[record.origin == "imported"] + stricter_by)):
            return f"{relevance}, and it needs {needed:.2f}{'' if hit.terms & asked else ', having no word in common'}."
        if hit.relevance < _CERTAIN and await self._is_general(said):
            return f"{relevance}, and the prompt reads as a general question, for which it needs {_CERTAIN:.2f}."
        stronger = [each for each in await self.for_prompt(prompt, is_first=True) if each.record.uid != record.uid]
        if not stronger:
            return f"{relevance}, but the work that it calls for is done, or a copy of it came first."
        best = max(each.relevance for each in stronger)
        return f"{relevance}, but others match better (up to {best:.2f}), and at most {MOST_ITEMS} are given."

    async def _is_general(self, said: speech.Speech) -> bool:
        """Whether the prompt is a general question that needs no knowledge of this project."""
        sentences = [each.text for each in said.statements if not speech.is_small_talk(each.text)]
        if 0 < len(sentences) <= 2 and not said.pasted.text:
            with contextlib.suppress(TimeoutError):  # the classifier may still be loading just after startup
                predictions = await asyncio.wait_for(self.classifier.read_words(sentences), _CLASSIFIER_WAIT_SECONDS)
                return all(each.chance("general") >= _GENERAL_FROM for each in predictions)
        return False


def without_dropped(memories: Memories, hits: list[Hit]) -> list[Hit]:
    found = ((hit, branches.without_dropped(memories, hit.record)) for hit in hits)
    return [hit if record is hit.record else replace(hit, record=record, snippet="") for hit, record in found if record]


def _bars(memories: Memories, index: Index) -> dict[bool, float]:
    """The relevance that a memory needs, by whether it was imported."""
    rows = index.in_effect(memories) & index.named("origin", NOT_CAPTURED) & index.named("kind", _KINDS)
    imported = index.named("origin", ["imported"])
    counts = {True: np.count_nonzero(rows & imported), False: np.count_nonzero(rows & ~imported)}
    return {
        group: float(np.interp(math.log10(count or 1), _LOG10_COUNTS, _THRESHOLDS)) for group, count in counts.items()
    }


def _threshold(hit: Hit, asked: set[str], bar: float) -> float:
    in_common = len(hit.terms & asked)
    # Without a vector, relevance is the share of the prompt's words that match, which is small for any real prompt.
    if math.isnan(hit.similarity) and in_common > 1:
        return bar / _WORDS_ALONE_BOOST
    return bar if in_common else max(bar, _WITH_NO_WORD_IN_COMMON)


def _strength(hit: Hit) -> float:
    """The sort key: relevance, which is mostly semantic, plus a little of the score, which rewards rare words."""
    return hit.relevance + _WEIGHT_OF_RANK * hit.score


def _queries(said: speech.Speech) -> list[tuple[str, float]]:
    """The queries to run, each with an amount to add to its relevance threshold.

    The embedding model reads only the start of a query, and pasted text would swamp the question. So pasted text and
    the two ends of a long prompt get queries of their own.
    """
    own = said.own_words
    queries = [(own[:QUERY_CHARS], 0.0)] if not speech.is_small_talk(own) else []
    if len(own) > QUERY_CHARS:
        last = " ".join(each.text for each in said.statements[-2:])
        first = " ".join(each.text for each in said.statements[:2])
        queries += [(first[:QUERY_CHARS], 0), (last[-QUERY_CHARS:], 0)]
    if said.pasted.text:
        queries.append((said.pasted.text[-QUERY_CHARS:], _STRICTER_BY if queries else 0))
    return queries


def skills(memories: Memories, prompt: str) -> list[Record]:
    """Enabled skills whose trigger matches."""
    enabled = memories.newest([*active(SKILL.name), Condition("mark", "in", ["status:enabled"])], _SKILLS_READ)
    enabled = [each for each in enabled if each.branch_status != "dropped"]
    return matching(enabled, [speech.split(prompt).own_words]) if enabled else []
