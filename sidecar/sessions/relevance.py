"""The few memories that bear on a prompt, or none."""

import asyncio
import contextlib
import math
from dataclasses import dataclass

import numpy as np

from sidecar.jobs.skills import matching
from sidecar.memory.filters import Condition, Filters, active
from sidecar.memory.kinds import KINDS, SKILL, SUMMARY
from sidecar.memory.record import Record
from sidecar.search.hits import Hit
from sidecar.search.index import Index
from sidecar.search.search import Request
from sidecar.search.searcher import Read, Searcher
from sidecar.sessions import speech
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.reports import NOT_CAPTURED
from sidecar.store.memories import Memories

MOST_ITEMS = 3

_CANDIDATES = 12
_QUERY_CHARS = 1000
_SKILLS_READ = 200
# Among more memories, the best chance match is better, so the bar rises from the first to the second.
_BAR = (0.25, 0.46)
_BAR_IS_HIGHEST_AT = 1000
# Once a session is under way, most prompts are about the work in hand, and pasted text is mostly noise.
_STRICTER_BY = 0.12
_NEAR_THE_BEST = 0.88
_GENERAL_FROM = 0.5
_CERTAIN = 0.7
_CLASSIFIER_WAIT_SECONDS = 0.5
# Summaries repeat their sources without the literals.
_KINDS = [name for name in KINDS if name != SUMMARY.name]


@dataclass(frozen=True)
class Finder:
    """Search within one project, as one caller."""

    project: str
    read: Read
    searcher: Searcher
    classifier: Classifier

    async def hits(self, query: str, limit: int = _CANDIDATES, path: str | None = None) -> list[Hit]:
        # A prompt is prose, so its quotes demand nothing.
        filters = Filters(origin=NOT_CAPTURED, file=[path] if path else None)
        request = Request(query.replace('"', " "), _KINDS, filters, limit, min_relevance=0)
        found = await self.searcher.search(self.project, self.read, request)
        return [
            hit
            for hit in found
            if hit.record.fields.get("status", "draft") == "enabled" or hit.record.kind != SKILL.name
        ]

    async def bar(self) -> float:
        """The relevance that a memory needs."""

        def count(memories: Memories, index: Index) -> int:
            return int(
                np.count_nonzero(
                    index.holding(memories) & index.named("origin", NOT_CAPTURED) & index.named("kind", _KINDS)
                )
            )

        rows = await self.searcher.using(self.project, self.read, count)
        return _BAR[0] + (_BAR[1] - _BAR[0]) * min(math.log(max(rows, 1), _BAR_IS_HIGHEST_AT), 1)

    async def for_prompt(self, prompt: str, *, is_first: bool) -> list[Hit]:
        said = speech.split(prompt)
        bar = await self.bar() + (0 if is_first else _STRICTER_BY)
        if await self._is_general(said):
            bar = max(bar, _CERTAIN)
        found: dict[str, Hit] = {}
        for query, stricter in _queries(said):
            passing = [hit for hit in await self.hits(query) if hit.relevance >= bar + stricter]
            best = max((hit.relevance for hit in passing), default=0)
            for hit in passing:
                if hit is passing[0] or hit.relevance >= _NEAR_THE_BEST * best:
                    found.setdefault(hit.record.uid, hit)
        return sorted(found.values(), key=lambda hit: -hit.relevance)[:MOST_ITEMS]

    async def _is_general(self, said: speech.Speech) -> bool:
        """Whether it could be asked in any project."""
        sentences = [each.text for each in said.statements if not speech.is_small_talk(each.text)]
        if 0 < len(sentences) <= 2 and not said.pasted:
            with contextlib.suppress(TimeoutError):  # just after a start it is still being fitted
                readings = await asyncio.wait_for(self.classifier.read_words(sentences), _CLASSIFIER_WAIT_SECONDS)
                return all(each.chance("general") >= _GENERAL_FROM for each in readings)
        return False


def _queries(said: speech.Speech) -> list[tuple[str, float]]:
    """What to search for, each with how much more relevant its hits must be.

    The model reads only the start of a query, and pasted text would drown a question, so these are searched apart.
    """
    own = said.own_words
    queries = [(own[:_QUERY_CHARS], 0.0)] if not speech.is_small_talk(own) else []
    if len(own) > _QUERY_CHARS:
        last = " ".join(each.text for each in said.statements[-2:])
        first = " ".join(each.text for each in said.statements[:2])
        queries += [(first[:_QUERY_CHARS], 0), (last[-_QUERY_CHARS:], 0)]
    if said.pasted:
        queries.append((said.pasted[-_QUERY_CHARS:], _STRICTER_BY if queries else 0))
    return queries


def skills(memories: Memories, prompt: str) -> list[Record]:
    """Enabled skills whose trigger matches."""
    enabled = memories.newest([*active(SKILL.name), Condition("mark", "in", ["status:enabled"])], _SKILLS_READ)
    return matching(enabled, [speech.split(prompt).own_words])
