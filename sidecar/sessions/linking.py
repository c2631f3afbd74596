"""The job that links a new note or rule to earlier ones on the same subject, as amending or superseding them."""

import asyncio
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from sidecar.curation import conflicts
from sidecar.jobs.handler import Effects, Services
from sidecar.memory.caller import SHARED, Caller
from sidecar.memory.filters import Condition, Filters, active
from sidecar.memory.kinds import EVENT, PRINCIPLE
from sidecar.memory.record import Record
from sidecar.records.writer import Writer
from sidecar.search.index import Index
from sidecar.search.stages import Request
from sidecar.sessions import amendments, replacement
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.reports import NOT_CAPTURED
from sidecar.store.database import Tx
from sidecar.store.queries import projects, proposals
from sidecar.store.queries.job_payloads import OfMemory
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories
from sidecar.text.passages import split
from sidecar.text.statements import wording
from sidecar.text.terms import terms

T = TypeVar("T")

_CANDIDATES = 10
_MOST_LINKS = 3
_COMPARED_CHARS = 4000
# How alike two memories must be to count as one subject: less so when the later one says that it changes something.
_SAME_SUBJECT = 0.58
_SAME_SUBJECT_IF_CHANGED = 0.4
_SURELY_THE_SAME = 0.5
_SAME_WITHOUT_A_SHARED_SUBJECT = 0.7
# Any two long texts from one project are somewhat alike, so subtract a penalty that grows with their length.
_LENGTHS, _ALIKE_BY_CHANCE = (150, 1200), (0, 0.2)
_ALLOWANCE_IN_A_FILE = 0.2
_MOST_IN_A_FILE = 2
_ONE_STATEMENT_CHARS = 400
_NEAR_THE_BEST = 0.85
_DECISIONS = [*active(EVENT.name), Condition("type", "in", ["decision"]), Condition("origin", "in", NOT_CAPTURED)]
_SPEAKER = re.compile(r"^[^:\n]{1,40}: ", re.MULTILINE)


class _Link(NamedTuple):
    newer: Record
    older: Record
    likeness: float


async def run(classifier: Classifier, services: Services, job: Job[OfMemory]) -> Effects:
    found = await services.read(job, lambda memories: memories.including(None).matches(job.payload["uid"]))
    if not found or (record := found[0]).lifecycle != "active":
        return lambda tx: None
    others = await _candidates(services, job, record)
    scores = await _likeness(classifier, services, job, record, others)
    pairs = (sorted((record, other), key=amendments.order) for other in others)
    links = [_Link(newer, older, score) for (older, newer), score in zip(pairs, scores, strict=True)]
    links.sort(key=lambda link: -link.likeness)
    links = list(filter(_is_one_subject, links))[:_MOST_LINKS] or _through_a_file(links)

    def save(tx: Tx) -> None:
        project = projects.lock(tx, job.project)
        project.rules.require_open("write")
        for link in links:
            if link.likeness >= _NEAR_THE_BEST * links[0].likeness:
                _apply(Writer(tx, project, _author(link.newer, job.project)), link, is_best=link is links[0])

    return save


def _author(record: Record, project: str) -> Caller:
    """Links are made in the author's name, so that undoing their session takes them back."""
    agent, session = record.agent, record.session
    return Caller(record.by_key, record.owner, "admin", (project,), claimed_agent=agent, session=session)


def _text(record: Record) -> str:
    text = record.titled_content[:_COMPARED_CHARS]
    return _SPEAKER.sub("", text) if record.is_learned and record.kind == EVENT.name else text


async def _candidates(services: Services, job: Job, record: Record) -> list[Record]:
    """Similar decisions and rules that are visible to everyone who can see the record.

    A preference is compared only with its owner's other preferences.
    """
    is_preference = record.id.startswith("preference-")
    scopes = (record.scope,) if is_preference else (SHARED, record.scope)

    async def read(work: Callable[[Memories], T]) -> T:
        return await services.read(job, lambda memories: work(memories.within(scopes)))

    of_its_files = [*_DECISIONS, Condition("mark", "in", [f"file:{path}" for path in record.paths])]
    found = await read(lambda memories: memories.newest(of_its_files, _CANDIDATES)) if record.paths else []
    query = _text(record).replace('"', " ")
    for kind, types in ((PRINCIPLE, None), (EVENT, ["decision"])):
        request = Request(query, [kind.name], Filters(origin=NOT_CAPTURED, type=types), _CANDIDATES, min_relevance=0)
        found += [hit.record for hit in await services.searcher.search(job.project, read, request)]
    return [
        each
        for each in {each.uid: each for each in found}.values()
        if each.uid != record.uid
        and each.branch_status != "dropped"
        and each.id.startswith("preference-") == is_preference
    ]


async def _likeness(
    classifier: Classifier, services: Services, job: Job, record: Record, others: Sequence[Record]
) -> list[float]:
    texts = [_text(each) for each in (record, *others)]
    said = await asyncio.to_thread(lambda: [set(terms(text)) for text in texts])

    def rarities(memories: Memories, index: Index) -> dict[str, float]:
        every = list(set[str]().union(*said))
        holders = index.postings.frequencies(every)
        return {term: math.log((len(index) + 200) / (count + 1)) for term, count in zip(every, holders, strict=True)}

    rarity = await services.searcher.using(job.project, partial(services.read, job), rarities)
    return await likeness(classifier, texts, said, rarity)


async def likeness(
    classifier: Classifier, texts: Sequence[str], said: Sequence[set[str]], rarity: dict[str, float]
) -> list[float]:
    """How alike the first text is to each of the others, by rare words in common and by meaning."""
    weights = [sum(rarity[term] ** 2 for term in each) or 1 for each in said]
    by_words = [
        sum(rarity[term] ** 2 for term in said[0] & each) / math.sqrt(weights[0] * weight)
        for each, weight in zip(said[1:], weights[1:], strict=True)
    ]
    centres = []
    for text in texts:
        if (vectors := await classifier.embed([text[start:end] for start, end in split(text)])) is None:
            return [2.5 * each for each in by_words]
        centres.append((total := vectors.sum(axis=0)) / max(float(np.linalg.norm(total)), 1e-9))
    by_meaning = [classifier.closeness(centres[0], each) for each in centres[1:]]
    by_chance = np.interp([min(len(texts[0]), len(text)) for text in texts[1:]], _LENGTHS, _ALIKE_BY_CHANCE).tolist()
    return [
        (0.75 if words else 0.6) * meaning + words - chance
        for meaning, words, chance in zip(by_meaning, by_words, by_chance, strict=True)
    ]


def _change(record: Record) -> str:
    return str(record.metadata.get("change", "none"))


def _through_a_file(links: list[_Link]) -> list[_Link]:
    """A terse change may share few words with what it changes, but it is often made in the same file.

    That says little about a file that many decisions touch, such as one for settings.
    """
    sharing = [link for link in links if not set(link.newer.paths).isdisjoint(link.older.paths)]
    if len(sharing) > _MOST_IN_A_FILE:
        return []
    return [link for link in sharing[:1] if _is_one_subject(link, allowance=_ALLOWANCE_IN_A_FILE)]


def _is_one_subject(link: _Link, allowance: float = 0) -> bool:
    least = _SAME_SUBJECT if _change(link.newer) == "none" else _SAME_SUBJECT_IF_CHANGED
    if link.older.kind == PRINCIPLE.name and replacement.withdraws_something_else(*map(_text, link[:2])):
        return False
    # A shared memory must not point at a private one.
    return link.likeness + allowance >= least and link.older.scope in (SHARED, link.newer.scope)


def _apply(writer: Writer, link: _Link, *, is_best: bool) -> None:
    seeing = writer.including(None)
    present = [now for then in link[:2] for now in seeing.matches(then.uid) if now.lifecycle == "active"]
    if len(present) < 2 or [each.scope for each in present] != [link.newer.scope, link.older.scope]:
        return
    newer, older = present
    amends, supersedes = (newer.fields.get(name, []) for name in ("amends", "supersedes"))
    if older.uid in supersedes:  # it was superseded before and someone restored it, so leave it
        return
    if is_best and _replaces(newer, older, link.likeness) and _may_replace(writer, newer, older):
        replaced = [older, *_dependent_amendments(writer, newer, older)]
        uids = [each.uid for each in replaced]
        remaining = [uid for uid in dict.fromkeys([*amends, *older.amends]) if uid not in uids]
        writer.amend(newer, {"supersedes": [*supersedes, *uids], "amends": remaining or None}, "active")
        for each in replaced:
            writer.amend(each, {"superseded_by": newer.uid}, "superseded")
        return
    if older.uid not in amends:
        writer.amend(newer, {"amends": [*amends, older.uid]}, "active")
    in_one_sitting = (newer.owner, newer.session) == (older.owner, (older.session or ""))
    if not in_one_sitting and newer.scope == older.scope and (why := _dispute(newer, older, is_best=is_best)):
        uids = [older.uid, newer.uid]
        proposals.propose(writer, "conflict", sorted(uids), why, uids, scope=newer.scope)


def _dispute(newer: Record, older: Record, *, is_best: bool) -> str | None:
    """Why someone should choose between them. Sharing a subject is not enough, as most such memories agree."""
    if _change(newer) == "part" or not conflicts.coexist(newer, older):
        return None
    if reason := conflicts.disagreement(newer, older):
        return reason
    return "the later one says that it reverses an earlier one" if is_best and _change(newer) == "reversal" else None


def _dependent_amendments(writer: Writer, newer: Record, older: Record) -> list[Record]:
    """The amendments made between `older` and `newer`, which are superseded along with the decision they amend."""
    between = (
        each
        for each in amendments.chain(writer, older)
        if amendments.order(older) < amendments.order(each) < amendments.order(newer)
    )
    return [each for each in between if _change(each) != "none" and _may_replace(writer, newer, each)]


def _replaces(newer: Record, older: Record, likeness: float) -> bool:
    """Whether `newer` should supersede `older`. Only if `older` can hold nothing else that is still true."""
    said, change = [wording(_text(each)) for each in (newer, older)], _change(newer)
    if said[0] == said[1]:
        return True
    if likeness < _SAME_WITHOUT_A_SHARED_SUBJECT and not replacement.shares_a_subject(_text(newer), _text(older)):
        return False
    if change == "reversal" and likeness >= _SURELY_THE_SAME:
        return True
    # A rule makes a single statement, so a short replacement or reversal leaves none of it valid.
    is_one_statement = newer.kind == PRINCIPLE.name or len(newer.content) <= _ONE_STATEMENT_CHARS
    return older.kind == PRINCIPLE.name and is_one_statement and change in ("replacement", "reversal")


def _may_replace(writer: Writer, newer: Record, older: Record) -> bool:
    policy = writer.project.rules.project
    as_author = Writer(writer.tx, writer.project, replace(writer.caller, role="write"))
    unreviewed = policy.require_review and older.kind == PRINCIPLE.name and newer.kind != PRINCIPLE.name
    # Until it is merged, work on a branch replaces only other work on that branch.
    takes_effect = newer.is_settled or (newer.branch == older.branch and not older.is_settled)
    return (
        takes_effect and newer.scope == older.scope and as_author.may_edit(older) and not (unreviewed or older.pinned)
    )
