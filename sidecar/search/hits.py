"""Turns a ranking into hits. What needs the text itself happens here: phrases, copies and snippets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sidecar import replies
from sidecar.memory.kinds import SKILL, STORED
from sidecar.memory.record import Record
from sidecar.search.arrays import Array
from sidecar.search.index import Index
from sidecar.search.query import Query
from sidecar.search.ranking import Ranking
from sidecar.store.queries import index_changes
from sidecar.store.queries.memories import Memories
from sidecar.text.values import one_line

COPY_OVERLAP = 0.75
COPIES_SHOWN = 2
_RESTATED = 0.6
SAME_MATCH = 0.8  # scores this close, for the same words, differ only by the model's noise
_COMPARED_CHARS = 5000
_COMPARED_HITS = 40
_PRIORS = ("importance", "confidence", "origin", "date", "author")


class Text(NamedTuple):
    record: Record
    terms: frozenset[str]
    wording: frozenset[str]  # the terms without numbers and ids, which often differ between near-duplicates


class Texts(dict[int, Text]):
    """Rows read so far. Likely hits can be read ahead, while the query is still being embedded."""

    def read(self, memories: Memories, index: Index, rows: Array) -> None:
        row_of = {index["seq"].item(row): row for row in rows.tolist() if row not in self}
        if row_of:
            terms = index_changes.terms(memories, list(row_of), _COMPARED_CHARS)
            for record in memories.by_seq(list(row_of)):
                found = frozenset(terms[record.seq].split())
                self[row_of[record.seq]] = Text(record, found, frozenset(filter(str.isalpha, found)))


@dataclass
class Hit:
    record: Record
    terms: frozenset[str]
    wording: frozenset[str]
    row: int
    relevance: float
    similarity: float
    signals: dict[str, float]
    snippet: str = ""
    caveat: str = ""

    @property
    def score(self) -> float:
        return sum(self.signals.values())

    @property
    def match(self) -> float:
        return self.score - sum(self.signals[name] for name in _PRIORS)

    def overlap(self, other: "Hit") -> float:
        """The Jaccard similarity of the two wordings, or 0 if their sizes are too different for it to be high."""
        own, others = len(self.wording), len(other.wording)
        if min(own, others) < COPY_OVERLAP * max(own, others) or not 0.4 * len(other.terms) <= len(
            self.terms
        ) <= 2.5 * len(other.terms):
            return 0
        common = len(self.wording & other.wording)
        return common and common / (own + others - common)

    def restates(self, other: "Hit") -> bool:
        """Whether it says most of what the other says, perhaps with more."""
        return 0 < _RESTATED * len(other.wording) <= len(self.wording & other.wording)

    def present(self, project: str, *, explain: bool) -> replies.Hit:
        record = self.record
        shown: replies.Hit = {
            "type": record.kind,
            "id": record.id,
            "title": one_line(record.title, 300),
            "snippet": self.snippet,
            "score": -max(round(self.score, 4), 0.0001),
            "relevance": round(self.relevance, 3),
            "uid": record.uid,
            "agent": record.agent,
            "project": project,
        }
        if STORED[record.kind].clock == "timestamp":
            shown["timestamp"] = record.fields["timestamp"]
        else:
            shown["updated_at"] = record.updated_at
        if record.kind == SKILL.name:
            shown["status"] = record.status or "draft"
        if self.caveat:
            shown["caveat"] = self.caveat
        if explain:
            shown["explain"] = {name: round(value, 4) for name, value in self.signals.items() if round(value, 4)}
        return shown


def choose(ranked: Iterator[Hit], query: Query, limit: int) -> list[Hit]:
    hits: list[Hit] = []
    families: list[list[Hit]] = []
    # A few more than asked for, in case a newer restatement lies just below the cut.
    room = limit + 2
    for hit in ranked:
        if not query.has_phrases(f"{hit.record.heading}\n{hit.record.content}" if query.phrases else ""):
            continue
        hits.append(hit)
        family = next((each for each in families[:_COMPARED_HITS] if hit.overlap(each[0]) >= COPY_OVERLAP), [])
        if not family:
            families.append(family)
        family.append(hit)
        room -= len(family) <= COPIES_SHOWN
        if not room:
            break
    _prefer_newer(hits[:_COMPARED_HITS], frozenset(query.terms))
    for family in families:
        for copy in sorted(family, key=_order)[COPIES_SHOWN:]:
            copy.signals["copy"] = -0.6 * max(copy.score, 0)
    return sorted(hits, key=_order)[:limit]


def _order(hit: Hit) -> tuple[float, int, int]:
    return -round(hit.score, 6), -hit.record.at, -hit.row


def _prefer_newer(hits: list[Hit], asked: frozenset[str]) -> None:
    """If a newer hit restates an older one and scores slightly lower, raise it to the older one's match score."""
    matches = [hit.match for hit in hits]
    found = [hit.terms & asked for hit in hits]
    for new, new_match, new_found in zip(hits, matches, found, strict=True):
        for old, old_match, old_found in zip(hits, matches, found, strict=True):
            behind = old_match - new_match
            if (
                new_found == old_found
                and new.signals.get("newer", 0) < behind < SAME_MATCH
                and (new.record.at, new.row) > (old.record.at, old.row)
                and new.restates(old)
            ):
                new.signals["newer"] = behind


def in_order(
    memories: Memories, index: Index, texts: Texts, ranking: Ranking, shown: Array, limit: int
) -> Iterator[Hit]:
    places, page = np.flatnonzero(shown), limit + 2
    for start in range(0, len(places), page):
        chunk = places[start : start + page]
        texts.read(memories, index, ranking.rows[chunk])
        for place, row in zip(chunk.tolist(), ranking.rows[chunk].tolist(), strict=True):
            if row in texts:
                signals = {name: values.item(place) for name, values in ranking.signals.items()}
                yield Hit(*texts[row], row, ranking.relevance.item(place), ranking.similarity.item(place), signals)


def merge_projects(found: Mapping[str, list[Hit]]) -> list[tuple[str, Hit]]:
    """Several projects' hits in one order, each with its project."""
    for hits in filter(None, found.values()) if len(found) > 1 else ():
        # Scores only compare within a project, so scale each project's by the relevance of its best hit.
        scale = 5 * max(hit.relevance for hit in hits) / max(hits[0].score, 0.1)
        for hit in hits:
            hit.signals["project"] = (scale - 1) * hit.score
    return sorted(((name, hit) for name in found for hit in found[name]), key=lambda pair: -round(pair[1].score, 6))
