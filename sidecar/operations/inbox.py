"""The review inbox, and feedback on skills."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from sidecar.errors import Conflict, Forbidden, Invalid, NotFound, quoted
from sidecar.memory.inputs import Id, Input, Limit, validate
from sidecar.memory.kinds import KINDS, SKILL
from sidecar.memory.record import Record
from sidecar.operations import replies
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.records.writer import Writer
from sidecar.store.queries import jobs, proposals, usage
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.proposals import Proposal, Status, Topic
from sidecar.text.values import Json, one_line


def _sources(memories: Memories, proposal: Proposal) -> list[Record]:
    if proposal.kind == "held" and proposal.scope:  # its author has put their private memory before the admins
        memories, author = memories.including(None), proposal.payload["by"]["owner"]
    else:
        author = None
    found = (record for uid in proposal.sources for record in memories.matches(uid))
    return [each for each in found if each.expires > memories.now and (not each.scope or author in (None, each.owner))]


class Inbox(Input):
    status: Status = "open"
    kind: Topic | None = None
    limit: Limit = 50
    before: Id | None = Field(None, description="For the next page: the id of the last proposal.")


@operation("GET P/review", "read", list[replies.Proposal], command="review list")
async def list_proposals(call: Call, args: Inbox) -> list[Json]:
    """List what waits for a decision: conflicts, proposed principles, skill candidates, memories to archive, and
    writes that the require_review policy holds."""

    def read(memories: Memories) -> list[Json]:
        shown = []
        for proposal in proposals.find(memories, args.limit, args.before, status=args.status, kind=args.kind):
            sources = _sources(memories, proposal)
            if len(sources) == len(proposal.sources):  # otherwise it may quote what has since been made private
                brief = [
                    {
                        "uid": r.uid,
                        "id": r.id,
                        "title": r.title,
                        "content": r.content if proposal.kind == "held" else one_line(r.content, 500),
                        "lifecycle": r.lifecycle,
                    }
                    for r in sources
                ]
                shown.append(proposal.present() | {"memories": brief})
        return shown

    return await call.read(read)


class OneProposal(Input):
    id: Id = Field(description="The proposal's id.")


def _open(writer: Writer, id_: str) -> Proposal:
    for proposal in proposals.find(writer, 1, id=id_):
        if proposal.status != "open":
            raise Conflict(f"id: that proposal was already {proposal.status}")
        guarded = proposal.kind == "held" or (
            proposal.kind == "principle" and writer.project.rules.project.require_review
        )
        if guarded and not writer.caller.has_role("admin"):
            raise Forbidden(
                "under the project's policy (require_review or share), this decision needs a key with the admin role"
            )
        return proposal
    raise NotFound(f"id: no proposal {quoted(id_)} in this project")


class Accept(OneProposal):
    edits: Json | None = Field(None, description="For a principle or skill: fields to change before it is stored.")
    keep: Id | None = Field(None, description="For a conflict: the memory that is right; the newer by default.")


def _apply(writer: Writer, proposal: Proposal, args: Accept) -> Record:
    sources = _sources(writer, proposal)
    if len(sources) < len(proposal.sources) or any(
        each.lifecycle != "active" for each in sources if proposal.kind == "conflict"
    ):
        raise Conflict("id: a memory that it rests on has gone; reject it")
    if proposal.kind == "archive":
        return writer.set_lifecycle(sources[0], "archived")
    if proposal.kind == "conflict":
        right = [each for each in sources if args.keep in (each.uid, each.id)] if args.keep else sources[-1:]
        if not right:
            raise Invalid(f"keep: must be one of {', '.join(proposal.sources)}")
        wrong = [each.uid for each in sources if each is not right[0]]
        return writer.update(right[0], {"supersedes": [*right[0].fields.get("supersedes", []), *wrong]})
    kind = KINDS[proposal.payload["type"]]
    changes = validate(kind.fields, proposal.payload["data"] | (args.edits or {}), "edits").changes()
    if proposal.kind == "held":  # it stays its author's
        record = Writer(writer.tx, writer.project, replace(writer.caller, **proposal.payload["by"])).store(
            kind, changes
        )
        if "change" in record.metadata:  # now that it is shared, it may replace what others see
            jobs.queue_linking(writer.tx, writer.project.id, record.uid)
        return record
    changes.setdefault("visibility", "shared")
    if taken := writer.target(kind, changes):
        raise Conflict(f"edits.name: {quoted(taken.id)} exists already; choose another name")
    return writer.store(kind, changes, "derived")


@operation("POST P/review/{id}/accept", "write", replies.Decided, command="review accept")
async def accept(call: Call, args: Accept) -> Json:
    """Carry out a proposal. A skill candidate becomes a draft; of a conflict, one memory supersedes the other."""

    def write(writer: Writer) -> Json:
        proposal = _open(writer, args.id)
        record = _apply(writer, proposal, args)
        proposals.decide(writer, proposal, "accepted")
        return {"id": proposal.id, "status": "accepted", "memory": {"id": record.id, "uid": record.uid}}

    return await call.write(write)


@operation("POST P/review/{id}/reject", "write", replies.Decided, command="review reject")
async def reject(call: Call, args: OneProposal) -> Json:
    """Turn a proposal down. It will not be made again."""

    def write(writer: Writer) -> Json:
        proposals.decide(writer, _open(writer, args.id), "rejected")
        return {"id": args.id, "status": "rejected", "memory": None}

    return await call.write(write)


class Feedback(Input):
    id: Id = Field(description="The skill's id or uid.")
    outcome: Literal["success", "failure", "rejected", "skipped"]


@operation("POST P/skills/{id}/feedback", "write", replies.TrackRecord)
async def skill_feedback(call: Call, args: Feedback) -> Json:
    """Say how a skill fared. Its record gives a recommendation, and never changes its status."""

    def write(writer: Writer) -> Json:
        skill = writer.find(args.id, SKILL.name)
        usage.add_feedback(writer, skill.uid, args.outcome)
        return {"id": skill.id, **usage.track_record(writer.tx, skill.uid, skill.fields.get("status", "draft"))}

    return await call.write(write)
