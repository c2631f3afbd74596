"""Finds duplicates and conflicts. Each new memory is compared only with the few that are most like it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from sidecar.curation import conflicts
from sidecar.dates import time
from sidecar.jobs.handler import Services
from sidecar.memory.filters import active
from sidecar.memory.record import Record
from sidecar.search.arrays import Array, best
from sidecar.search.index import Index
from sidecar.search.keywords import Keywords, may_hold_phrases
from sidecar.search.query import Query
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories
from sidecar.text.statements import wording
from sidecar.text.terms import terms, words
from sidecar.text.vocabulary import with_synonyms

T = TypeVar("T")

_NEIGHBOURS = 8
_RAREST_TERMS = 12
_MENTIONS = 200
_LIKE_IN_WORDS = 0.25
_LIKE_IN_MEANING = 0.6


@dataclass
class Findings:
    duplicates: list[tuple[Record, Record]] = field(default_factory=list)
    conflicts: list[tuple[Record, Record, str]] = field(default_factory=list)
    clusters: list[list[Record]] = field(default_factory=list)
    mentions: list[tuple[str, int]] = field(default_factory=list)
    compared: int = 0


async def with_index(services: Services, job: Job, work: Callable[[Memories, Index], T]) -> T:
    """Run a short step on the project's index, over every scope, then give searches their turn."""
    result = await services.searcher.using(
        job.project, partial(services.read, job), lambda memories, index: work(memories.including(None), index)
    )
    await asyncio.sleep(0.002)
    return result


async def examine(services: Services, job: Job, seqs: Sequence[int]) -> Findings:
    findings = Findings()
    entities = await services.read(job, lambda memories: list(memories.including(None).scan(active("entity"))))
    names = [(words(each.name), each) for each in entities if terms(each.name)]

    def step(seq: int, memories: Memories, index: Index) -> None:
        for record in memories.by_seq([seq]):
            if record.lifecycle == "active" and record.valid_from <= memories.now < min(
                record.valid_to, record.expires
            ):
                live = index.in_effect(memories) & index.named("lifecycle", ["active"])
                _compare(memories, index, live, record, findings)
                spaced = words(f"{record.heading} {record.content}") if names else ""
                findings.mentions += [(e.uid, seq) for name, e in names if name in spaced and _may_link(e, record)]
                if record.kind == "entity" and terms(record.name):
                    findings.mentions += _earlier_mentions(memories, index, live, record)

    for seq in seqs:
        await with_index(services, job, partial(step, seq))
    return findings


def _may_link(entity: Record, record: Record) -> bool:
    return entity.uid != record.uid and entity.scope in ("", record.scope)


def _earlier_mentions(memories: Memories, index: Index, live: Array, entity: Record) -> list[tuple[str, int]]:
    query = Query("", [], [], [entity.name])
    seqs = index["seq"][np.flatnonzero(live & may_hold_phrases(index, query))[-_MENTIONS:]].tolist()
    found = (each for each in memories.by_seq(seqs) if _may_link(entity, each))
    return [(entity.uid, each.seq) for each in found if query.has_phrases(f"{each.heading} {each.content}")]


def _compare(memories: Memories, index: Index, live: Array, record: Record, findings: Findings) -> None:
    if record.kind not in conflicts.KINDS or record.is_capture:
        return

    def comparable(rows: Array) -> list[Record]:
        found = memories.by_seq(index["seq"][rows].tolist())
        # Merging captured turns would break up their conversation.
        return [
            each for each in found if each.uid != record.uid and not each.is_capture and conflicts.coexist(record, each)
        ]

    peers = live & index.named("scope", [record.scope])
    rarest = _rarest_terms(index, record)
    others = comparable(_sharing_words(index, rarest, peers & index.named("kind", [record.kind])))
    own = wording(record.content)
    for other in others:
        is_as_long = abs(len(other.content) - len(record.content)) <= 40 + len(record.content) // 3
        if is_as_long and own == wording(other.content) and _same_memory(record, other):
            findings.duplicates.append((record, other))

    rivals = []
    if conflicts.is_a_claim(record):
        claims = peers & index.named("kind", conflicts.KINDS) & ~index.named("origin", ["captured"])
        claims &= ~index.named("type", conflicts.OCCURRENCES)
        by_words = _sharing_words(index, with_synonyms(rarest), claims)
        rivals = comparable(np.union1d(by_words, _near_in_meaning(index, record, claims)))
        if found := conflicts.first_conflict(record, rivals):
            findings.conflicts.append((record, *found))
    findings.compared += len({each.uid for each in (*others, *rivals)})

    if record.kind == "lesson" and not record.scope:
        alike = [each for each in others if _alike(index, record, each)]
        cluster = [each for each in (record, *alike) if not memories.is_consolidated(each)]
        if len({tuple(wording(each.content)) for each in cluster}) >= 3:
            findings.clusters.append(cluster)


def _rarest_terms(index: Index, record: Record) -> list[str]:
    said = _terms(record)
    holders = dict(zip(said, index.postings.frequencies(list(said)), strict=True))
    return sorted(said, key=lambda term: (holders[term], term))[:_RAREST_TERMS]


def _sharing_words(index: Index, rarest: list[str], peers: Array) -> Array:
    keywords = Keywords(index, Query("", rarest, [], []), peers, set(rarest))
    rows = keywords.candidates(peers, 4 * _NEIGHBOURS)
    return rows[best(keywords.by_term(rows).sum(axis=0), _NEIGHBOURS + 1)]


def _near_in_meaning(index: Index, record: Record, peers: Array) -> Array:
    (vector,) = index.vectors.openings(np.searchsorted(index["seq"], [record.seq]))
    if not vector.any():
        return np.empty(0, np.intp)
    rows = np.unique(index.vectors.nearest(vector, peers, 16 * _NEIGHBOURS))
    return rows[best(index.vectors.openings(rows) @ vector, _NEIGHBOURS + 1)]


def _terms(record: Record) -> set[str]:
    return set(terms(f"{record.heading} {record.content[:3000]}"))


def _same_memory(one: Record, other: Record) -> bool:
    """Whether two records with the same content are duplicates, judging by their other fields."""
    a, b = one.fields, other.fields
    if any(a.get(name) != b.get(name) for name in ("type", "key", "subject", "value", "expires_at")):
        return False
    if a.get("metadata") and b.get("metadata") and a["metadata"] != b["metadata"]:
        return False
    if (a.get("type") in conflicts.OCCURRENCES or "captured" in (one.origin, other.origin)) and (
        abs(one.at - other.at) > time.HOUR or a.get("session") != b.get("session") or one.origin != other.origin
    ):
        return False
    # Titles may differ only in words that the content has. Otherwise "Service A" and "Service B" would be merged
    # because both say "It is down".
    titles = [wording(each.heading) for each in (one, other)]
    return titles[0] == titles[1] or set(titles[0]) ^ set(titles[1]) <= set(wording(one.content))


def _alike(index: Index, one: Record, other: Record) -> bool:
    a, b = _terms(one), _terms(other)
    vectors = index.vectors.openings(np.searchsorted(index["seq"], [one.seq, other.seq]))
    return len(a & b) >= _LIKE_IN_WORDS * len(a | b) or float(vectors[0] @ vectors[1]) >= _LIKE_IN_MEANING
