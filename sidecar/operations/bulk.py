"""One action on many memories, all or nothing."""

from typing import Literal

from pydantic import Field

from sidecar import limits, replies
from sidecar.errors import Problem
from sidecar.memory.inputs import Id, Input
from sidecar.memory.record import Lifecycle, Record
from sidecar.operations import forgetting
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.records import purge
from sidecar.records.writer import Writer
from sidecar.store.database import savepoint
from sidecar.store.queries import audit

_LIFECYCLES: dict[str, Lifecycle] = {"archive": "archived", "forget": "forgotten", "restore": "active"}


class Bulk(Input):
    action: Literal["archive", "forget", "restore", "purge"] = Field(description="`purge` needs the admin role.")
    ids: list[Id] = Field(min_length=1, max_length=limits.ITEMS, description="Ids or uids.")
    dry_run: bool = Field(False, description="List all that would change, and change nothing.")


def _purge(writer: Writer, ids: list[str]) -> tuple[list[Record], list[Record]]:
    erased, withdrawn = dict[str, Record](), dict[str, Record]()
    for record in [forgetting.find_to_purge(writer, id_) for id_ in ids]:
        if record.uid not in erased:  # it may have gone with its source
            gone, forgotten = purge.purge(writer, record)
            erased |= {each.uid: each for each in gone}
            withdrawn |= {each.uid: each for each in forgotten}
    audit.record(
        writer.tx, writer.project.name, writer.caller, "purge", {"erased": [*erased], "withdrawn": [*withdrawn]}
    )
    return list(erased.values()), list(withdrawn.values())


def _move(writer: Writer, ids: list[str], lifecycle: Lifecycle) -> list[Record]:
    moved = []
    # Derived memories go first when setting aside, and last when restoring, since they follow their sources.
    records = {each.uid: each for each in map(writer.find, ids)}.values()
    for record in sorted(records, key=lambda each: (each.origin == "derived") == (lifecycle == "active")):
        try:
            moved.append(writer.set_lifecycle(writer.find(record.uid), lifecycle))
        except Problem as problem:
            raise problem.within(f"nothing was changed, because of {record.id}") from None
    return moved


@operation("POST P/bulk", "write")
async def bulk(call: Call, args: Bulk) -> replies.BulkResult:
    """Archive, forget, restore or purge several memories, all or none. The reply lists what goes with them."""
    is_purge = args.action == "purge"
    if is_purge:
        forgetting.require_purger(call)

    def write(writer: Writer) -> replies.BulkResult:
        with savepoint(writer.tx, keep=not args.dry_run):
            changed, also = (
                _purge(writer, args.ids) if is_purge else (_move(writer, args.ids, _LIFECYCLES[args.action]), [])
            )
            job = forgetting.queue_scrub(writer) if is_purge and not args.dry_run else None
        # A reply may be saved for a retry, so after a purge it names nothing.
        named = not is_purge or args.dry_run
        uids = {each.uid for each in changed}
        others = {each.uid: each for each in (*also, *writer.withdrawn) if each.uid not in uids}
        return {
            "dry_run": args.dry_run,
            "changed": [forgetting.named(writer, each, hidden=not named) for each in changed],
            "withdrawn": [forgetting.named(writer, each, hidden=not named) for each in others.values()],
            "job": job,
        }

    reply = await call.write(write, gated=not is_purge, skip_quota=args.action == "forget")
    await call.finish_jobs()
    return reply
