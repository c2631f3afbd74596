"""Setting memories aside, taking writes back, and erasing."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.errors import Conflict, Forbidden, Invalid
from sidecar.memory.inputs import Input, Label, Time
from sidecar.memory.kinds import STATE
from sidecar.memory.record import Lifecycle, Record
from sidecar.operations.call import Call
from sidecar.operations.memories import One
from sidecar.operations.registry import operation
from sidecar.records import purge
from sidecar.records import undo as undoing
from sidecar.records.writer import Writer
from sidecar.store.database import savepoint
from sidecar.store.queries import audit, erasure, jobs, keys, proposals, quota
from sidecar.store.queries.proposals import Proposal
from sidecar.text.values import one_line

_TITLE_CHARS = 120


async def _move(call: Call, args: One, lifecycle: Lifecycle) -> replies.Changed:
    def write(writer: Writer) -> replies.Changed:
        record = writer.set_lifecycle(writer.find(args.id, args.kind), lifecycle)
        return {"id": record.id, "uid": record.uid, "version": record.version, "lifecycle": lifecycle}

    return await call.write(write, skip_quota=lifecycle == "forgotten")


def require_purger(call: Call) -> None:
    if not call.caller.has_role("admin"):
        raise Forbidden(f"purge needs a key with the admin role; this one has {call.caller.role}")


def find_to_purge(writer: Writer, ref: str, kind: str | None = None) -> Record:
    """Another owner's private memory can be purged too, but only by its uid."""
    return writer.including(None).present(ref) or writer.find(ref, kind, expired_too=True)


class Forget(One):
    purge: bool = Field(False, description="Admins only: erase every version for good, and what was derived from it.")


@operation("DELETE P/memories/{id}", "write", tool=("id",))
async def forget(call: Call, args: Forget) -> replies.Changed:
    """Remove a memory that is junk or no longer true from search, recall and the briefing. It can be
    restored."""
    if not args.purge:
        return await _move(call, args, "forgotten")
    require_purger(call)

    def write(writer: Writer) -> replies.Changed:
        record = find_to_purge(writer, args.id, args.kind)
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
            "job": queue_scrub(writer),
        }

    reply = await call.write(write, gated=False)
    await call.finish_jobs()
    return reply


def queue_scrub(writer: Writer) -> str:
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
    owner: Label | None = Field(None, description="For admins: whose session, if several owners have used its name.")
    dry_run: bool = Field(False, description="Say what would happen, and change nothing.")


class _Found(NamedTuple):
    writes: undoing.Writes
    versions: list[Record]
    held: list[Proposal]

    @property
    def owners(self) -> list[str]:
        return sorted({each.by_owner for each in self.versions} | {each.payload["by"]["owner"] for each in self.held})

    def of(self, owner: str | None) -> "_Found":
        versions = [each for each in self.versions if each.by_owner == owner]
        held = [each for each in self.held if each.payload["by"]["owner"] == owner]
        return _Found(self.writes._replace(owner=owner), versions, held)


def _find(writer: Writer, args: Undo) -> _Found:
    """The writes that were asked for, narrowed to one owner's."""
    if not args.session and not (args.key and args.since):
        raise Invalid("give `session`, or `key` with `since`")
    caller, named_keys = writer.caller, keys.every(writer.tx, args.key) if args.key else []
    if args.key and caller.is_grant:  # its writes carry its person's key, so this would take back theirs too
        raise Forbidden("key: a program that signed in with OAuth can undo only a `session`")
    is_unknown = args.key not in (None, caller.key_id) and not named_keys
    if is_unknown and not writer.timeline.written_since(0, session=None, key=args.key, owner=None):
        raise Invalid("key: no key has that id; `whoami` and `key list` show ids")
    writes = undoing.Writes(args.session, args.key, args.owner, time.parse(args.since) if args.since else 0)
    found = _Found(writes, undoing.touched(writer, writes), undoing.held(writer, writes))
    if caller.has_role("admin"):
        if len(owners := found.owners) > 1:
            names = {owner: keys.display_name(writer.tx, owner) for owner in owners}
            listed = ", ".join(owner if name == owner else f"{owner} ({name})" for owner, name in names.items())
            raise Conflict(f"owner: required, since these owners have each used that name: {listed}", owners=owners)
        return found.of(next(iter(owners), args.owner))
    is_only_others = caller.owner not in found.owners and any(each.scope in caller.scopes for each in found.versions)
    if is_only_others or args.owner not in (None, caller.owner) or any(key.owner != caller.owner for key in named_keys):
        raise Forbidden("only an admin can undo another owner's writes")
    return found.of(caller.owner)


def named(writer: Writer, record: Record, fields: Sequence[str] = (), *, hidden: bool = False) -> replies.Named:
    is_seen = not hidden and (not record.scope or record.owner == writer.caller.owner)
    title = "The state" if record.kind == STATE.name else one_line(record.title, _TITLE_CHARS)
    return {
        "uid": record.uid,
        "kind": record.kind,
        "id": record.id if is_seen else None,
        "title": title if is_seen else None,
        "fields": list(fields),
    }


def _held_title(writer: Writer, proposal: Proposal) -> str:
    if proposal.scope and proposal.payload["by"]["owner"] != writer.caller.owner:
        return "A private write"
    data = proposal.payload["data"]
    targets = (each.title for uid in proposal.sources for each in writer.including(None).matches(uid))
    return one_line(str(data.get("title") or data.get("name") or next(targets, data.get("id"))), _TITLE_CHARS)


def _message(reply: replies.Undone, *, matched: bool) -> str:
    if not matched:
        return "Nothing matched: there are no such writes, so nothing changed."
    if not reply["changed"]:
        return "Nothing changed: these writes were undone before, or others have changed them since."
    counts = {
        "removed": len(reply["removed"]),
        "restored": len(reply["restored"]),
        "kept": len(reply["kept"]),
        "taken out of the inbox": len(reply["left_inbox"]),
    }
    done = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return f"It would be: {done}." if reply["dry_run"] else f"Undone: {done}."


def _undo(writer: Writer, args: Undo) -> replies.Undone:
    writes, versions, held = _find(writer, args)
    titles = [_held_title(writer, each) for each in held]
    proposals.delete(writer.tx, [each.id for each in held])
    found = defaultdict[str, list[replies.Named]](list)
    outcomes = undoing.undo(writer, writes, list(dict.fromkeys(each.uid for each in versions)))
    withdrawn = {each.uid for each in writer.withdrawn}
    for what, record, fields in outcomes:
        if what != "kept" or record.uid not in withdrawn:  # someone else's change does not save it once its source goes
            found[what].append(named(writer, record, fields))
    reply: replies.Undone = {
        "dry_run": args.dry_run,
        "changed": bool(found["removed"] or found["restored"] or held),
        "message": "",
        "owner": writes.owner,
        "removed": found["removed"],
        "restored": found["restored"],
        "kept": found["kept"],
        "withdrawn": [named(writer, each) for each in writer.withdrawn],
        "left_inbox": titles,
    }
    # Undo may exceed the quota, but only up to twice its size, or repeated undos could grow a project without limit.
    if reply["restored"]:
        quota.enforce(writer.tx, writer.project, times=2)
    counts = {what: len(listed) for what, listed in found.items() if listed}
    audit.record(writer.tx, writer.project.name, writer.caller, "undo", counts)
    return {**reply, "message": _message(reply, matched=bool(versions or held))}


@operation("POST P/undo", "write")
async def undo(call: Call, args: Undo) -> replies.Undone:
    """Take back all that one owner's session, or one key, wrote: forget what it added, and restore what it overwrote
    or forgot. What someone else has changed since is kept."""

    def write(writer: Writer) -> replies.Undone:
        # A preview does the real work and rolls it back, so it cannot differ from what the undo would do.
        with savepoint(writer.tx, keep=not args.dry_run):
            return _undo(writer, args)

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
        return {"erased": count, "job": queue_scrub(writer)}

    reply = await call.write(write, gated=False)
    await call.finish_jobs()
    return reply
