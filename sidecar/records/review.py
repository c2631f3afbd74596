"""Writes that the project's policy keeps in the inbox until an admin accepts them."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from sidecar import replies
from sidecar.errors import Conflict, NeedsReview
from sidecar.memory.caller import SHARED, scope_of
from sidecar.memory.kinds import Kind
from sidecar.memory.record import Record
from sidecar.records.presentation import stored_reply
from sidecar.records.writer import Writer
from sidecar.store.database import savepoint
from sidecar.store.queries import projects, proposals, quota
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.proposals import Proposal
from sidecar.text.values import Json

T = TypeVar("T")

MOST_HELD = 1000


def hold(
    memories: Memories,
    kind: str,
    data: Json,
    same_as: object,
    reason: str,
    target: Record | None = None,
    derived_from: Sequence[str] = (),
) -> Proposal:
    """Keep a caller's write for an admin to accept, with who made it. `target` is the memory that it would change.

    If the memory is private, before the write or after it, only its owner and admins see the proposal.
    """
    if proposals.count_held(memories) >= MOST_HELD:
        raise Conflict(f"{MOST_HELD} writes are already waiting for review; an admin must accept or reject some")
    caller = memories.caller
    by = replies.Proposer(
        key_id=caller.key_id,
        owner=caller.owner,
        key_agent=caller.key_agent,
        claimed_agent=caller.claimed_agent,
        session=caller.session,
    )
    is_private = data.get("visibility", "shared") != "shared" or bool(target and target.scope)
    scope = scope_of("owner", caller.owner, None, None) if is_private else SHARED
    payload = replies.ProposedWrite(type=kind, data=data, by=by)
    if derived_from:
        payload["derived_from"] = list(derived_from)
    sources = [target.uid] if target else []
    held, _ = proposals.propose(memories, "held", same_as, reason, sources, payload, scope, derived_from)
    quota.enforce_on_waiting(memories.tx, memories.project)
    return held


def write_or_hold(writer: Writer, kind: Kind, changes: Json, write: Callable[[], T]) -> T | replies.Held:
    """Make the write or, if the policy wants it reviewed, put it in the inbox."""
    if not writer.project.rules.project.require_review:
        return write()
    try:
        with savepoint(writer.tx):
            return write()
    except NeedsReview as held:
        writer.take_redacted()
        data = writer.admit(changes)
        target = writer.target(kind, data)
        same_as = [kind.name, dict(data), target and target.version]
        id_ = target.id if target else data.get("id") or kind.default_id(writer.project.name, data)
        if not id_:  # the reply names it, so a pinned event gets its dated id now
            data["id"] = projects.next_dated_id(writer.tx, writer.project)
        proposal = hold(writer, kind.name, data, same_as, held.message, target)
        if proposal.status == "rejected":
            raise Conflict("an admin has already rejected this very write") from None
        reply: replies.Held = {
            "id": id_ or proposal.payload.get("data", data)["id"],
            "updated_at": writer.stamp,
            "review": proposal.id,
            "note": held.message,
            **writer.take_redacted(),
        }
        return reply


def store_or_hold(writer: Writer, kind: Kind, changes: Json) -> replies.Stored | replies.Held:
    def store() -> replies.Stored:
        return {**stored_reply(writer.store(kind, changes)), **writer.take_redacted()}

    return write_or_hold(writer, kind, changes, store)
