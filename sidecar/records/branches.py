"""Which branch a memory belongs to, and what happens to it when that branch is merged or dropped."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from sidecar.dates import time
from sidecar.memory.caller import Caller
from sidecar.memory.kinds import FACT, PRINCIPLE, STATE
from sidecar.memory.record import BranchStatus, Record
from sidecar.store.queries import jobs, repositories, sessions
from sidecar.store.queries.memories import Memories
from sidecar.text.values import Json

if TYPE_CHECKING:
    from sidecar.records.writer import Writer

# A clone may see a branch deleted before it has fetched the merge, so a dropped branch is checked for this long.
_RECHECKED_FOR = 30 * time.DAY
_MOST_UNSETTLED = 5000


def checkout_of(memories: Memories) -> Json:
    """The caller's `branch` and `commit`, from its request or else from its session's latest hook."""
    caller = memories.caller
    branch, commit = caller.branch, caller.commit
    if caller.session and not (branch or commit):
        state = sessions.progress(memories.tx, sessions.of(memories))
        branch, commit = state.branch, state.head
    return {"branch": None if branch == "HEAD" else branch, "commit": commit}  # git's name for no branch


def is_for_every_branch(kind: str, fields: Json) -> bool:
    return kind in (PRINCIPLE.name, STATE.name) or bool(fields.get("pinned"))


def first_status(memories: Memories, kind: str, fields: Json) -> BranchStatus | None:
    """The status of a memory that is being put on `fields["branch"]`. None if it is the project's at once."""
    branch = fields.get("branch")
    if not branch or is_for_every_branch(kind, fields):
        return None
    return None if repositories.is_default(memories.tx, memories.project.id, branch) else "unmerged"


def unsettled(memories: Memories) -> list[Record]:
    """The memories whose branch a client should look up: the unmerged, and the recently dropped."""
    found = memories.active_marked(["branch_status:unmerged", "branch_status:dropped"], _MOST_UNSETTLED)
    recent = memories.now - _RECHECKED_FOR
    return [each for each in found if each.branch_status == "unmerged" or each.recorded_at >= recent]


def settle(writer: "Writer", records: Iterable[Record], status: BranchStatus) -> int:
    """Give the memories their branch's new status, and return how many changed."""
    server = writer.as_server()
    changed = [each for each in records if each.branch_status not in (None, status)]
    for uid in (each.uid for each in changed):
        for record in server.matches(uid):  # read again, since settling one memory can change another
            server.amend(record, {"branch_status": status}, record.lifecycle)
            if status == "merged" and record.lifecycle == "active":
                _take_effect(server, record)
    return len(changed)


def _take_effect(server: "Writer", merged: Record) -> None:
    """Replace the memories that it could only amend while it was unmerged, in its author's name."""
    author = server.as_server()
    author.caller = Caller(
        server.history(merged.uid)[0].by_key,
        merged.owner,
        "admin",
        (),
        claimed_agent=merged.agent,
        session=merged.session,
    )
    waiting = (old for uid in merged.supersedes if uid in merged.amends for old in server.matches(uid))
    for old in waiting:
        if old.lifecycle in ("active", "archived"):
            author.amend(old, {"superseded_by": merged.uid}, "superseded")
    if "change" in merged.metadata:
        jobs.queue_linking(server.tx, server.project.id, merged.uid)


def settled_value(memories: Memories, record: Record) -> Record | None:
    """For a fact whose value was set on another branch, the value that it still has on the caller's."""
    if record.kind != FACT.name or record.is_settled:
        return None
    earlier = (each for each in reversed(memories.history(record.uid)) if each.version < record.version)
    here = checkout_of(memories)["branch"] if record.branch_status == "unmerged" else None
    last = next((each for each in earlier if each.is_settled or (each.holds_on(here) and here != record.branch)), None)
    if not last or last.lifecycle != "active" or last.expires <= memories.now:
        return None
    # With its own number, a session that is shown it would at once be told that there is a later version.
    return replace(last, version=record.version)


def holding_here(memories: Memories, records: Iterable[Record]) -> Iterator[Record]:
    """The memories that hold on the caller's branch. This is for briefings, which have no task to judge others by."""
    here = checkout_of(memories)["branch"]
    for record in records:
        if record.holds_on(here):
            yield record
        elif value := settled_value(memories, record):
            yield value


def without_dropped(memories: Memories, record: Record) -> Record | None:
    """The memory, unless its branch was dropped. A fact then falls back on its earlier value."""
    return settled_value(memories, record) if record.branch_status == "dropped" else record
