"""Setting memories aside, taking writes back, and erasing."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.errors import Forbidden, Invalid
from sidecar.memory.inputs import Input, Label, Time
from sidecar.memory.record import Lifecycle, Record
from sidecar.operations.call import Call
from sidecar.operations.memories import One
from sidecar.operations.registry import operation
from sidecar.records import purge
from sidecar.records import undo as undoing
from sidecar.records.writer import Writer
from sidecar.store.queries import audit, erasure, jobs, keys, quota


async def _move(call: Call, args: One, lifecycle: Lifecycle) -> replies.Changed:
    def write(writer: Writer) -> replies.Changed:
        record = writer.set_lifecycle(writer.find(args.id, args.kind), lifecycle)
        return {"id": record.id, "uid": record.uid, "version": record.version, "lifecycle": lifecycle}

    return await call.write(write, skip_quota=lifecycle == "forgotten")


class Forget(One):
    purge: bool = Field(False, description="Admins only: erase every version for good, and what was derived from it.")


@operation("DELETE P/memories/{id}", "write", tool=("id",))
async def forget(call: Call, args: Forget) -> replies.Changed:
    """Remove a memory that is junk or no longer true from search, recall and the briefing. It can be
    restored."""
    if not args.purge:
        return await _move(call, args, "forgotten")
    if not call.caller.has_role("admin"):
        raise Forbidden(f"purge needs a key with the admin role; this one has {call.caller.role}")

    def write(writer: Writer) -> replies.Changed:
        # Another owner's private memory can be purged too, but only by its uid.
        by_uid = writer.including(None).unended_versions("uid", args.id)
        record = by_uid[0] if by_uid else writer.find(args.id, args.kind, expired_too=True)
        erased, withdrawn = ([each.uid for each in group] for group in purge.purge(writer, record))
        audit.record(writer.tx, call.project, call.caller, "purge", {"erased": erased, "withdrawn": withdrawn})
        # The reply may be saved for a retry, so it does not repeat an id, which can hold text.
        return {
            "id": record.uid if call.retry else args.id,
            "uid": record.uid,
            "version": record.version,
            "lifecycle": "purged",
            "erased": erased,
            "withdrawn": withdrawn,
            "job": _scrub(writer),
        }

    reply = await call.write(write, gated=False)
    await call.finish_jobs()
    return reply


def _scrub(writer: Writer) -> str:
    return jobs.submit(writer.tx, writer.project.id, jobs.SCRUB, dedupe=jobs.SCRUB)


@operation("POST P/memories/{id}/archive", "write")
async def archive(call: Call, args: One) -> replies.Changed:
    """Take a memory that is still true, but no longer useful, out of search, recall and the briefing."""
    return await _move(call, args, "archived")


@operation("POST P/memories/{id}/restore", "write", command="unforget")
async def restore(call: Call, args: One) -> replies.Changed:
    """Bring back a memory that was forgotten, archived or superseded."""
    return await _move(call, args, "active")


class Undo(Input):
    session: Label | None = Field(None, description="Take back what this session wrote.")
    key: Label | None = Field(None, description="Take back what the key with this id wrote.")
    since: Time | None = Field(None, description="Only writes from this time on; needed with `key`.")
    owner: Label | None = Field(None, description="For admins: only this owner's session of that name.")
    dry_run: bool = Field(False, description="Say what would happen, and change nothing.")


def _writes(writer: Writer, args: Undo) -> undoing.Writes:
    if not args.session and not (args.key and args.since):
        raise Invalid("give `session`, or `key` with `since`")
    if args.key and not keys.every(writer.tx, args.key) and args.key != writer.caller.key_id:
        known = undoing.touched(writer, undoing.Writes(None, args.key, None, 0))
        if not known:
            raise Invalid("key: no key has that id; `whoami` and `key list` show ids")
    writes = undoing.Writes(args.session, args.key, args.owner, time.parse(args.since) if args.since else 0)
    if writer.caller.has_role("admin"):
        return writes
    own = writes._replace(owner=writer.caller.owner)
    others_key = any(key.owner != own.owner for key in keys.every(writer.tx, args.key or ""))
    if (
        args.owner not in (None, own.owner)
        or others_key
        or (not undoing.touched(writer, own) and _has_visible_writes(writer, writes))
    ):
        raise Forbidden("only an admin can undo another owner's writes")
    return own


def _has_visible_writes(writer: Writer, writes: undoing.Writes) -> bool:
    return any(writes.made(each) for uid in undoing.touched(writer, writes) for each in writer.history(uid))


def _named(writer: Writer, records: Sequence[Record]) -> list[replies.Named]:
    def is_seen(record: Record) -> bool:
        return not record.scope or record.owner == writer.caller.owner

    return [{"uid": r.uid, "kind": r.kind, "id": r.id if is_seen(r) else None} for r in records]


@operation("POST P/undo", "write")
async def undo(call: Call, args: Undo) -> replies.Undone:
    """Take back all that one session or key wrote: forget what it added, and restore what it overwrote or
    forgot. A memory that someone else has edited since is kept."""

    def write(writer: Writer) -> replies.Undone:
        outcomes = defaultdict[str, list[Record]](list)
        for outcome, record in undoing.undo(writer, _writes(writer, args), dry_run=args.dry_run):
            outcomes[outcome].append(record)
        # Undo may exceed the quota, but only up to twice its size, or repeated undos could grow a project without
        # limit.
        if outcomes["restored"]:
            quota.enforce(writer.tx, writer.project, times=2)
        if not args.dry_run:
            counts = {outcome: len(records) for outcome, records in outcomes.items() if records}
            audit.record(writer.tx, call.project, call.caller, "undo", counts)
        removed, restored, kept = (_named(writer, outcomes[name]) for name in ("removed", "restored", "kept"))
        return {"dry_run": args.dry_run, "removed": removed, "restored": restored, "kept": kept}

    return await call.write(write, skip_quota=True)


class DeleteProject(Input):
    confirm: str = Field(description="The project's name again, since this cannot be undone.")


@operation("DELETE P", "admin")
async def delete_project(call: Call, args: DeleteProject) -> replies.Deleted:
    """Erase all of a project's memories, history, jobs and policy. Its keys, quota and audit log stay."""
    if args.confirm != call.project:
        raise Invalid("confirm: must be the project's name")

    def write(writer: Writer) -> replies.Deleted:
        count = erasure.delete_project(writer.tx, writer.project)
        audit.record(writer.tx, call.project, call.caller, "delete_project", {"erased": count})
        return {"erased": count, "job": _scrub(writer)}

    reply = await call.write(write, gated=False)
    await call.finish_jobs()
    return reply
