"""The review inbox, and feedback on skills."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from sidecar import replies
from sidecar.curation.track_record import track_record
from sidecar.dates import time
from sidecar.errors import Conflict, Forbidden, Invalid, NotFound, quoted
from sidecar.fairness import paced
from sidecar.memory.inputs import Id, Input, validate
from sidecar.memory.kinds import KINDS, SKILL
from sidecar.memory.record import Record
from sidecar.operations.call import Call
from sidecar.operations.paging import Paged
from sidecar.operations.registry import operation
from sidecar.records.writer import Writer
from sidecar.replies import Page
from sidecar.store.queries import jobs, keys, proposals, usage
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.proposals import Proposal, Status, Topic
from sidecar.text.values import Json, one_line


def _sources(memories: Memories, proposal: Proposal) -> list[Record]:
    # the author submitted this private memory for review, so admins may read it
    if proposal.kind == "held" and proposal.scope:
        memories, author = memories.including(None), proposal.payload["by"]["owner"]
    else:
        author = None
    found = (record for uid in proposal.sources for record in memories.matches(uid))
    return [each for each in found if each.expires > memories.now and (not each.scope or author in (None, each.owner))]


def _present(memories: Memories, proposal: Proposal, sources: list[Record]) -> replies.Proposal:
    def excerpt(record: Record) -> replies.Excerpt:
        content = record.content if proposal.kind == "held" else one_line(record.content, 500)
        return {
            "uid": record.uid,
            "id": record.id,
            "title": record.title,
            "content": content,
            "lifecycle": record.lifecycle,
        }

    payload = proposal.payload.copy()
    if proposal.status != "open":  # it is only a record of the decision, and must not keep old text in circulation
        payload.pop("data", None)
        sources = [each for each in sources if each.lifecycle == "active"]
    return {
        "id": proposal.id,
        "kind": proposal.kind,
        "status": proposal.status,
        "reason": proposal.reason,
        "sources": proposal.sources,
        **payload,
        "created_at": time.iso(proposal.created_at),
        "memories": list(map(excerpt, sources)),
        "by_name": keys.display_name(memories.tx, payload["by"]["owner"]) if "by" in payload else None,
    }


class Inbox(Paged):
    status: Status = "open"
    kind: Topic | None = None
    before: Id | None = Field(None, description="Only proposals before the one with this id.")


@operation("GET P/review", "read", command="review list")
async def list_proposals(call: Call, args: Inbox) -> Page[replies.Proposal]:
    """List what waits for a decision: conflicts, proposed principles, skill candidates, memories to archive, and
    writes that the require_review policy holds."""

    def read(memories: Memories) -> Page[replies.Proposal]:
        found = proposals.find(memories, 2**31, args.before, status=args.status, kind=args.kind)
        with_sources = ((proposal, _sources(memories, proposal)) for proposal in paced(found, call.project))
        # One whose source has been made private is left out, because it may quote that source.
        listed = [(each, sources) for each, sources in with_sources if len(sources) == len(each.sources)]
        return args.page((_present(memories, *each) for each in listed[args.span]), len(listed))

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
        each.lifecycle != "active" for each in sources if proposal.kind != "held"
    ):
        raise Conflict("id: a memory that it rests on has gone; reject it")
    if proposal.kind == "archive":
        return writer.set_lifecycle(sources[0], "archived")
    if proposal.kind == "conflict":
        right = [each for each in sources if args.keep in (each.uid, each.id)] if args.keep else sources[-1:]
        if not right:
            raise Invalid(f"keep: must be one of {', '.join(proposal.sources)}")
        wrong = [each.uid for each in sources if each is not right[0]]
        return writer.update(right[0], {"supersedes": [*right[0].supersedes, *wrong]})
    kind = KINDS[proposal.payload["type"]]
    changes = validate(kind.fields, proposal.payload["data"] | (args.edits or {}), "edits").changes()
    if proposal.kind == "held":  # store it as its original author, not as the admin
        author = Writer(
            writer.tx, writer.project, replace(writer.caller, branch=None, commit=None, **proposal.payload["by"])
        )
        captures = [uid for uid in proposal.payload.get("derived_from", ()) if _is_kept(author, uid)]
        record = (
            author.store(kind, changes | {"sources": captures}, "derived") if captures else author.store(kind, changes)
        )
        if "change" in record.metadata:  # now that it is shared, it may replace what others see
            jobs.queue_linking(writer.tx, writer.project.id, record.uid)
        return record
    changes.setdefault("visibility", "shared")
    if (taken := writer.target(kind, changes)) and not taken.is_withdrawn:
        raise Conflict(f"edits.name: {quoted(taken.id)} exists already; choose another name")
    # Rewritten text is the reviewer's own, so it no longer follows the sources.
    is_rewritten = changes["content"] != proposal.payload["data"]["content"]
    return writer.store(kind, changes | {"branch": None}, "deliberate" if is_rewritten else "derived")


def _is_kept(memories: Memories, uid: str) -> bool:
    return any(each.expires > memories.now for each in memories.matches(uid))


@operation("POST P/review/{id}/accept", "write", command="review accept")
async def accept(call: Call, args: Accept) -> replies.Decided:
    """Carry out a proposal. A skill candidate becomes a draft; of a conflict, one memory supersedes the other."""

    def write(writer: Writer) -> replies.Decided:
        proposal = _open(writer, args.id)
        proposals.decide(writer, proposal, "accepted")  # first, or the change to its subject would withdraw it
        record = _apply(writer, proposal, args)
        return {"id": proposal.id, "status": "accepted", "memory": {"id": record.id, "uid": record.uid}}

    return await call.write(write)


@operation("POST P/review/{id}/reject", "write", command="review reject")
async def reject(call: Call, args: OneProposal) -> replies.Decided:
    """Turn a proposal down. It will not be made again."""

    def write(writer: Writer) -> replies.Decided:
        proposals.decide(writer, _open(writer, args.id), "rejected")
        return {"id": args.id, "status": "rejected", "memory": None}

    return await call.write(write)


class Feedback(Input):
    id: Id = Field(description="The skill's id or uid.")
    outcome: Literal["success", "failure", "rejected", "skipped"]


@operation("POST P/skills/{id}/feedback", "write")
async def skill_feedback(call: Call, args: Feedback) -> replies.TrackRecord:
    """Say how a skill fared. Its record gives a recommendation, and never changes its status."""

    def write(writer: Writer) -> replies.TrackRecord:
        skill = writer.find(args.id, SKILL.name)
        usage.add_feedback(writer, skill.uid, args.outcome)
        return track_record(writer.tx, skill)

    return await call.write(write)
