"""Finds duplicates and conflicts. Each new memory is compared only with the few that share its rarest words."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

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
from sidecar.text.statements import difference, wording
from sidecar.text.terms import terms, words

T = TypeVar("T")

_NEIGHBOURS = 8
_RAREST_TERMS = 12
_MENTIONS = 200
_LIKE_IN_WORDS = 0.25
_LIKE_IN_MEANING = 0.6
# For these types, the same text at another time records a new occurrence, so it is not a duplicate.
_OCCURRENCES = ("work_session", "commit", "error", "command", "deploy", "incident")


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
    if record.kind not in ("event", "lesson", "fact", "principle") or record.is_capture:
        return
    said = _terms(record)
    peers = live & index.named("scope", [record.scope]) & index.named("kind", [record.kind])
    holders = dict(zip(said, index.postings.frequencies(list(said)), strict=True))
    rarest = sorted(said, key=lambda term: (holders[term], term))[:_RAREST_TERMS]
    keywords = Keywords(index, Query("", rarest, [], []), peers)
    rows = keywords.candidates(peers, 4 * _NEIGHBOURS)
    rows = rows[best(keywords.by_term(rows).sum(axis=0), _NEIGHBOURS + 1)]
    others = [each for each in memories.by_seq(index["seq"][rows].tolist()) if each.uid != record.uid]
    others = [each for each in others if not each.is_capture]  # merging turns would break up their conversation
    findings.compared += len(others)
    own = wording(record.content)
    disputed = False
    for other in sorted(others, key=lambda each: -each.at):
        if abs(len(other.content) - len(record.content)) > 40 + len(record.content) // 3:
            continue
        theirs = wording(other.content)
        if own == theirs and _same_memory(record, other):
            findings.duplicates.append((record, other))
        elif not disputed and _are_claims(record, other) and (reason := difference(own, theirs)):
            findings.conflicts.append((record, other, reason))
            disputed = True
    if record.kind == "lesson" and not record.scope:
        alike = [each for each in others if _alike(index, record, each)]
        cluster = [each for each in (record, *alike) if not each.consolidated_to]
        if len({tuple(wording(each.content)) for each in cluster}) >= 3:
            findings.clusters.append(cluster)


def _terms(record: Record) -> set[str]:
    return set(terms(f"{record.heading} {record.content[:3000]}"))


def _same_memory(one: Record, other: Record) -> bool:
    """Whether two records with the same content are duplicates, judging by their other fields."""
    a, b = one.fields, other.fields
    if any(a.get(name) != b.get(name) for name in ("type", "key", "subject", "value", "expires_at")):
        return False
    if a.get("metadata") and b.get("metadata") and a["metadata"] != b["metadata"]:
        return False
    if (a.get("type") in _OCCURRENCES or "captured" in (one.origin, other.origin)) and (
        abs(one.at - other.at) > time.HOUR or a.get("session") != b.get("session") or one.origin != other.origin
    ):
        return False
    # Titles may differ only in words that the content has. Otherwise "Service A" and "Service B" would be merged
    # because both say "It is down".
    titles = [wording(each.heading) for each in (one, other)]
    return titles[0] == titles[1] or set(titles[0]) ^ set(titles[1]) <= set(wording(one.content))


def _are_claims(one: Record, other: Record) -> bool:
    keyed = "key" in one.fields and "key" in other.fields  # different keys are different things
    return not keyed and all(r.origin != "captured" and r.type not in _OCCURRENCES for r in (one, other))


def _alike(index: Index, one: Record, other: Record) -> bool:
    a, b = _terms(one), _terms(other)
    vectors = index.vectors.openings(np.searchsorted(index["seq"], [one.seq, other.seq]))
    return len(a & b) >= _LIKE_IN_WORDS * len(a | b) or float(vectors[0] @ vectors[1]) >= _LIKE_IN_MEANING
