"""The `consolidate` job, which merges, archives and proposes, and the `review` job, which only proposes and reports."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

from sidecar import limits
from sidecar.curation import decay, duplicates, extract, llm
from sidecar.curation.duplicates import Findings
from sidecar.curation.track_record import track_record
from sidecar.jobs import results
from sidecar.jobs.handler import Effects, NeedsLlm, Services, as_worker
from sidecar.memory.filters import active
from sidecar.memory.record import Record
from sidecar.records.writer import Writer
from sidecar.replies import ProposedWrite
from sidecar.store.queries import consolidation, jobs, proposals
from sidecar.store.queries.job_payloads import OfLessons
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories
from sidecar.text.statements import wording
from sidecar.text.terms import terms
from sidecar.text.values import Json, dumps, one_line

BATCH = 500
_MOST_PRINCIPLES = 5
_FEWEST_LESSONS = 3
_MOST_OPEN = 50

Principle = tuple[list[Record], str]


async def _survey(services: Services, job: Job) -> tuple[list[int], Findings]:
    seqs = await services.read(job, lambda memories: consolidation.unconsolidated(memories, BATCH))
    uids_again = cast(OfLessons, job.payload).get("again", [])
    again = await services.read(
        job, lambda memories: [each.seq for uid in uids_again for each in memories.matches(uid)]
    )
    return seqs, await duplicates.examine(services, job, list(dict.fromkeys([*again, *seqs])))


async def _principles(
    services: Services, job: Job, clusters: Sequence[list[Record]]
) -> tuple[list[Principle], results.Method]:
    earlier = await services.read(job, lambda memories: proposals.find(memories, 1000, kind="principle"))
    covered = [set(proposal.sources) for proposal in earlier]
    principles: list[Principle] = []
    method = llm.EXTRACTIVE
    for cluster in sorted(clusters, key=len, reverse=True):
        uids = {lesson.uid for lesson in cluster}
        # A cluster that has gained a lesson or two is still the one that was proposed, or rejected.
        if len(principles) < _MOST_PRINCIPLES and not any(2 * len(uids & seen) >= len(seen) for seen in covered):
            covered.append(uids)
            task = "State, in one claim, the one rule that these lessons teach."
            said, method = await llm.claims_about(services, job.project, task, {"principles": "the rule"}, cluster)
            principles.append((cluster, said[0].text if said else extract.gist(_central(cluster), 600)))
    return principles, method


def _central(lessons: list[Record]) -> Record:
    said = {lesson.uid: set(terms(f"{lesson.heading} {lesson.content[:3000]}")) for lesson in lessons}
    common = Counter(term for each in said.values() for term in each)
    return max(lessons, key=lambda r: (sum(common[term] for term in said[r.uid]) / (len(said[r.uid]) + 3), r.seq))


def _unchanged(memories: Memories, records: Sequence[Record]) -> list[Record]:
    """The current versions of the records, or [] if any was edited, moved or deactivated since it was read."""
    present = [now for record in records for now in memories.including(None).matches(record.uid)]
    same = len(present) == len(records) and all(
        (now.lifecycle, now.scope, now.heading, now.content) == ("active", then.scope, then.heading, then.content)
        for now, then in zip(present, records, strict=True)
    )
    return present if same else []


def _merge(writer: Writer, findings: Findings) -> int:
    """Keep the newest of each group of duplicates. It supersedes the others and gains their tags, files and sources."""
    groups: dict[str, dict[str, Record]] = {}
    for pair in findings.duplicates:
        group = {uid: each for record in pair for uid, each in groups.get(record.uid, {record.uid: record}).items()}
        groups |= dict.fromkeys(group, group)
    merged = 0
    for group in {id(group): group for group in groups.values()}.values():
        present = sorted(
            (now for each in group.values() for now in _unchanged(writer, [each])),
            key=lambda r: (r.at, r.uid),
            reverse=True,
        )
        # Do not merge again a memory that someone restored after an earlier merge.
        copies = [each for each in present[1:] if not _was_merged(writer, each)]
        if writer.project.rules.project.owner_only_edits:
            copies = [each for each in copies if each.owner == present[0].owner]
        if not copies or _was_merged(writer, present[0]):
            continue
        kept, everything = present[0], [present[0], *copies]
        changes: Json = {
            name: list({dumps(item): item for each in everything for item in each.fields.get(name, [])}.values())
            for name in ("tags", "files", "sources")
        }
        changes["sources"] = [uid for uid in changes["sources"] if uid not in group] + [each.uid for each in copies]
        changes["importance"] = max(each.importance for each in everything)
        changes["metadata"] = next(filter(None, (each.fields.get("metadata") for each in everything)), None)
        if len(dumps(kept.fields | changes).encode()) > limits.RECORD_BYTES:
            continue
        writer.amend(kept, changes, "active")
        for copy in copies:
            writer.amend(copy, {"superseded_by": kept.uid}, "superseded")
        merged += len(copies)
    return merged


def _was_merged(memories: Memories, record: Record) -> bool:
    return any(each.lifecycle == "superseded" for each in memories.including(None).history(record.uid))


def _propose_principles(writer: Writer, principles: list[Principle]) -> int:
    made = 0
    for cluster, content in principles:
        if _unchanged(writer, cluster):
            uids = sorted(lesson.uid for lesson in cluster)
            name = one_line(_central(cluster).title, 80)
            data = {"name": name, "content": content, "source_lessons": [each.id for each in cluster], "sources": uids}
            why = f"{len(cluster)} lessons say much the same"
            payload: ProposedWrite = {"type": "principle", "data": writer.screen(data)}
            made += proposals.propose(writer, "principle", uids, why, uids, payload)[1]
    return made


def _propose(writer: Writer, findings: Findings, principles: list[Principle], stale: list[Record]) -> dict[str, int]:
    made = dict.fromkeys(("conflicts", "principles", "to_archive"), 0)
    for *pair, reason in findings.conflicts:
        if present := sorted(_unchanged(writer, pair), key=lambda record: (record.at, record.seq)):
            same_as = sorted(wording(record.content) for record in present)
            uids = [record.uid for record in present]
            made["conflicts"] += proposals.propose(writer, "conflict", same_as, reason, uids, scope=pair[0].scope)[1]
    made["principles"] = _propose_principles(writer, principles)
    room = _MOST_OPEN - len(proposals.find(writer.including(None), _MOST_OPEN, kind="archive", status="open"))
    for record in stale[:room]:
        why = "it has not been used for a long time"
        made["to_archive"] += proposals.propose(writer, "archive", record.uid, why, [record.uid], scope=record.scope)[1]
    return made


async def consolidate(services: Services, job: Job) -> Effects:
    if "clusters" in job.payload:
        return await _finish_with_llm(services, job, cast(OfLessons, job.payload))
    seqs, findings = await _survey(services, job)
    spent, stale = await decay.faded(services, job)

    def apply(writer: Writer, principles: list[Principle], method: results.Method) -> results.Consolidated:
        linked = consolidation.link_mentions(writer, findings.mentions)
        merged = _merge(writer, findings)
        archived = [writer.amend(now, {}, "archived") for record in spent for now in _unchanged(writer, [record])]
        proposed = _propose(writer, findings, principles, [each for each in stale if _unchanged(writer, [each])])
        if seqs:
            consolidation.mark_consolidated(writer, seqs[-1])
        if len(seqs) == BATCH:
            jobs.enqueue(writer.tx, writer.project.id, job.kind, dedupe=job.kind)
        return {
            "examined": len(seqs),
            "compared": findings.compared,
            "merged": merged,
            "linked": linked,
            "archived": len(archived),
            "proposed": proposed,
            **method,
        }

    def all_but_principles(writer: Writer) -> OfLessons:
        clusters = [[lesson.uid for lesson in cluster] for cluster in findings.clusters]
        return {"clusters": clusters, "result": dict(apply(writer, [], llm.EXTRACTIVE))}

    try:
        principles, method = await _principles(services, job, findings.clusters)
    except NeedsLlm:
        raise NeedsLlm(as_worker(job, all_but_principles)) from None
    return as_worker(job, lambda writer: apply(writer, principles, method))


async def _finish_with_llm(services: Services, job: Job, rest: OfLessons) -> Effects:
    def still_active(memories: Memories) -> list[list[Record]]:
        found = ([each for uid in uids for each in memories.matches(uid)] for uids in rest["clusters"])
        kept = ([each for each in cluster if each.lifecycle == "active"] for cluster in found)
        return [cluster for cluster in kept if len(cluster) >= _FEWEST_LESSONS]

    principles, method = await _principles(services, job, await services.read(job, still_active))

    def propose(writer: Writer) -> results.Consolidated:
        proposed = rest["result"]["proposed"] | {"principles": _propose_principles(writer, principles)}
        return cast(results.Consolidated, {**rest["result"], **method, "proposed": proposed})

    return as_worker(job, propose)


async def review(services: Services, job: Job) -> Effects:
    _, findings = await _survey(services, job)
    principles, method = await _principles(services, job, findings.clusters)
    spent, stale = await decay.faded(services, job)

    def report(writer: Writer) -> results.Reviewed:
        _propose(writer, findings, principles, stale)

        def waiting(kind: str) -> list[results.OpenProposal]:
            found = proposals.find(writer, _MOST_OPEN, kind=kind, status="open")
            return [{"proposal": each.id, "reason": each.reason, "sources": each.sources} for each in found]

        advice = [track_record(writer.tx, skill) for skill in writer.scan(active("skill"))]
        archive = waiting("archive")
        fading = [record.uid for record in spent if not record.scope][:_MOST_OPEN]
        return {
            **method,
            "conflicts": waiting("conflict"),
            "stale": fading + [uid for each in archive for uid in each["sources"]],
            "promote": waiting("principle") + waiting("skill"),
            "archive": archive,
            "skills": [each for each in advice if each["recommendation"] not in ("keep", "needs more feedback")],
        }

    return as_worker(job, report)
