"""The server's side of `sync`. The client does the git work, and the server keeps what it finds."""

import json
from collections import Counter
from typing import Annotated

from pydantic import Field

from sidecar import limits, replies
from sidecar.errors import Forbidden, Invalid
from sidecar.memory.caller import SHARED, WORKER
from sidecar.memory.inputs import Count, Id, Input, Label
from sidecar.memory.record import BranchStatus, Record
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.records import anchors, branches, commits
from sidecar.records.commits import Commit, Sha
from sidecar.records.writer import Writer
from sidecar.store.database import savepoint
from sidecar.store.queries import audit, repositories
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.repositories import Holder
from sidecar.text.redaction import redact

_Hashes = Annotated[list[Annotated[str, Field(pattern="^[+-]?[0-9a-f]{8,16}$")]], Field(max_length=100)]


class OneRepository(Input):
    name: Label = Field(description="The repository's name, which all its clones share.")


class Work(Input):
    """A branch's latest commit, with hashes by which to recognise it after a rebase or squash."""

    tip: Sha
    base: Sha | None = None
    samples: list[Annotated[_Hashes, Field(min_length=1)]] = Field([], max_length=10)
    subjects: _Hashes = Field([])


class Verdict(Input):
    uid: Id
    branch: Label = Field(description="The verdict is ignored if the memory is no longer on this branch.")
    status: BranchStatus
    clone: Label | None = Field(None, description="The id of the clone that has, or had, the branch.")
    tip: Sha | None = Field(None, description="The tip of an item of `work`.")


class Position(Input):
    commit: Sha
    seconds: Count = Field(description="When it was committed, since 1970.")


class Report(OneRepository):
    default_branch: Label = Field(description="What is learned on this branch is the project's at once.")
    verdicts: list[Verdict] = Field([], max_length=limits.ITEMS, description="What became of memories' branches.")
    work: list[Work] = Field([], max_length=limits.ITEMS, description="The work that the verdicts name.")
    commits: list[Commit] = Field([], max_length=limits.ITEMS, description="New commits on the default branch.")
    renames: anchors.Renames = Field([], description="Files renamed on the default branch, oldest first.")
    position: Position | None = Field(None, description="The default branch has now been sent up to here.")


def _may_settle(memories: Memories, record: Record) -> bool:
    """A sync has no agent or session, so it covers all of its owner's private memories."""
    return record.scope == SHARED or record.owner == memories.caller.owner


def _is_own(memories: Memories, record: Record, first: Record) -> bool:
    return first.by_owner == memories.caller.owner or record.owner in (memories.caller.owner, WORKER.owner)


def _first_on_branch(everyone: Memories, record: Record) -> Record:
    """The version that put the memory on its branch and commit."""
    versions = everyone.history(record.uid) if record.version > 1 else [record]
    return next(each for each in versions if (each.branch, each.commit) == (record.branch, record.commit))


@operation("POST P/repository/status", "read", command="repository status")
async def repository_status(call: Call, args: OneRepository) -> replies.RepositoryStatus:
    """For sync: how far a repository is imported, and which memories wait for their branch to be merged or dropped."""

    def read(memories: Memories) -> replies.RepositoryStatus:
        tx, project, everyone = memories.tx, memories.project, memories.including(None)
        known, holders = repositories.find(tx, project.id, redact(args.name)[0]), repositories.holders(tx, project.id)
        waiting, work = list[replies.Unsettled](), dict[str, replies.BranchWork]()
        for record in branches.unsettled(everyone):
            if not (record.branch and record.branch_status and _may_settle(memories, record)):
                continue
            holder, first = holders.get((record.uid, record.branch)), _first_on_branch(everyone, record)
            if holder and holder.work and holder.work not in work:
                work[holder.work] = json.loads(holder.work)
            waiting.append(
                {
                    "uid": record.uid,
                    "branch": record.branch,
                    "commit": record.commit,
                    "status": record.branch_status,
                    "learned_at": first.recorded_at,
                    "mine": _is_own(memories, record, first),
                    "clone": holder.clone if holder else None,
                    "tip": work[holder.work]["tip"] if holder and holder.work else None,
                }
            )
        return {
            "now": memories.now,
            "writable": call.caller.has_role("write") and project.rules.is_open("write"),
            "import_commits": project.rules.project.import_commits,
            "default_branch": known.default_branch,
            "imported_commit": known.imported_commit,
            "imported_seconds": known.imported_seconds,
            "memories": waiting,
            "work": list(work.values()),
        }

    return await call.read(read)


def _settle(writer: Writer, verdict: Verdict, work: dict[str, str]) -> int:
    """Returns how many memories changed status."""
    if verdict.tip and verdict.tip not in work:
        raise Invalid(f"verdicts: no item of work has the tip {verdict.tip}")
    record = next(iter(writer.including(None).matches(verdict.uid)), None)
    # Merged is final, so a clone that is behind cannot take it back.
    if not record or record.is_settled or record.branch != verdict.branch or not _may_settle(writer, record):
        return 0
    if verdict.status == "merged":
        repositories.release(writer.tx, writer.project.id, record.uid)
    elif not _is_own(writer, record, _first_on_branch(writer.including(None), record)):
        raise Forbidden(f"verdicts: only the owner of {record.uid} can report its branch as {verdict.status}")
    elif verdict.clone:
        holder = Holder(verdict.clone, work.get(verdict.tip or ""))
        repositories.hold(writer.tx, writer.project.id, record.uid, verdict.branch, holder)
    return branches.settle(writer, [record], verdict.status)


@operation("POST P/repository/report", "write", command="repository report")
async def repository_report(call: Call, args: Report) -> replies.RepositoryReport:
    """For sync: record which branches were merged or dropped, and the default branch's new commits and renames."""
    name, work = redact(args.name)[0], {each.tip: each.model_dump_json() for each in args.work}

    def write(writer: Writer) -> replies.RepositoryReport:
        tx, project, counts = writer.tx, writer.project, Counter[str]()
        repositories.set_default(tx, project.id, name, redact(args.default_branch)[0])
        for verdict in args.verdicts:
            counts[verdict.status] += _settle(writer, verdict, work)
        if project.rules.project.import_commits:
            for commit in args.commits:
                try:
                    with savepoint(writer.tx):
                        counts["imported"] += commits.add(writer, commit)
                except (Invalid, Forbidden):  # for example by the policy `exclude`; later commits must still arrive
                    counts["refused"] += 1
            if args.position:
                repositories.set_position(tx, project.id, name, args.position.commit, args.position.seconds)
        counts["renamed"] = anchors.follow(writer, args.renames)
        if counts.total():  # these changes are signed by the server, so record whose clone they came from
            audit.record(tx, project.name, call.caller, "sync", {"repository": name, **+counts})
        return {
            "merged": counts["merged"],
            "dropped": counts["dropped"],
            "unmerged": counts["unmerged"],
            "imported": counts["imported"],
            "refused": counts["refused"],
            "renamed": counts["renamed"],
        }

    # A project at its quota takes no more commits, but must still learn that a branch was dropped.
    return await call.write(write, skip_quota=not args.commits)
