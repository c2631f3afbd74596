"""Export and import as JSON Lines, a page at a time. REST streams the pages."""

from collections import Counter
from typing import Annotated, Any, cast

from pydantic import Field

from sidecar import limits, replies
from sidecar.dates import time
from sidecar.errors import Forbidden, Invalid, Problem
from sidecar.fairness import paced
from sidecar.memory.filters import Condition
from sidecar.memory.inputs import Input, Limit, Time, validate
from sidecar.memory.kinds import KindNames
from sidecar.memory.policy import Policy
from sidecar.operations import policy
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.records.transfer import Importer, line_of
from sidecar.records.writer import Writer
from sidecar.replies import Page
from sidecar.store.database import savepoint
from sidecar.store.queries import audit
from sidecar.store.queries.memories import Memories
from sidecar.text.values import Json

PAGE_BYTES = 2_000_000
MOST_LISTED = 100


class Export(Input):
    types: KindNames | None = Field(None, description="Kinds to export; by default all, with state and policy.")
    since: Time | None = Field(None, description="Only versions recorded from this time on.")
    private: bool = Field(True, description="For admins: include others' private memories, which is audited.")
    limit: Limit | None = Field(None, description="Return one page of this many lines, instead of streaming all.")
    cursor: Annotated[str, Field(pattern="^[0-9]{1,18}$")] | None = Field(None, description="From the page before.")


@operation("GET P/export", "read", stream="out")
async def export(call: Call, args: Export) -> Page[Json]:
    """Export every version of every memory that the caller can see, one a line."""
    is_admin, limit = call.caller.has_role("admin"), args.limit or 500
    conditions = [Condition("kind", "in", args.types)] if args.types else []
    if args.since:
        conditions.append(Condition("recorded_at", ">=", time.parse(args.since)))

    def read(memories: Memories) -> tuple[Page[Json], bool]:
        seeing = memories.including(None) if is_admin and args.private else memories
        records, is_full = seeing.versions_after(int(args.cursor or 0), conditions, limit, PAGE_BYTES)
        page = Page(line_of(record, memories.now) for record in paced(records, call.project))
        others = any(record.scope not in call.caller.scopes for record in records)
        if is_full:
            page.next_cursor = str(records[-1].seq)
            return page, others
        # The policy comes last. If it turns writing off, importing it first would block the other lines.
        chosen = memories.project.rules.project.model_dump(exclude={"quota_mb"}, exclude_unset=True)
        if chosen and is_admin and not conditions:
            page.append({"type": "policy", "data": chosen})
        return page, others

    page, others = await call.read(read)
    if others:
        detail = {"private": True, "lines": len(page)}
        await call.runtime.db.write(lambda tx: audit.record(tx, call.project, call.caller, "export", detail))
    return page


class Import(Input):
    lines: list[Any] = Field(max_length=limits.ITEMS, description="Lines of an export, or {type, data} as for store.")


def _take(writer: Writer, importer: Importer, line: Any) -> str:
    if not isinstance(line, dict):
        raise Invalid("must be a JSON object")
    if line.get("type") != "policy":
        return importer.take(line)
    if not writer.caller.has_role("admin"):
        raise Forbidden("only an admin can import a policy")
    wanted, present = validate(Policy, line.get("data"), "data"), writer.project.rules.project.model_dump()
    if present == present | wanted.model_dump(exclude_unset=True):
        return "unchanged"
    policy.apply(writer, wanted)
    return "updated"


def _take_all(writer: Writer, args: Import) -> replies.Imported:
    importer, errors = Importer(writer), list[replies.LineError]()
    counts = Counter(dict.fromkeys(("added", "updated", "unchanged", "failed", "redacted"), 0))
    for number, line in enumerate(args.lines, 1):
        try:
            with savepoint(writer.tx):
                counts[_take(writer, importer, line)] += 1
        except Problem as problem:
            counts["failed"] += 1
            errors.append({"line": number, "message": problem.message})
        counts["redacted"] += bool(writer.take_redacted())
    importer.finish()
    if counts["added"] or counts["updated"]:
        audit.record(writer.tx, writer.project.name, writer.caller, "import", dict(counts))
    return {
        "added": counts["added"],
        "updated": counts["updated"],
        "unchanged": counts["unchanged"],
        "failed": counts["failed"],
        "redacted": counts["redacted"],
        "renamed": importer.renamed,
        "errors": errors[:MOST_LISTED],
    }


@operation("POST P/import", "write", stream="in")
async def import_(call: Call, args: Import) -> replies.Imported:
    """Import lines. What is already here is left alone, and a bad line is reported while the rest go in. Only an
    admin brings in authors and history."""
    return await call.write(lambda writer: _take_all(writer, args))


class _RolledBack(Problem):
    """Carries a preview's reply out of its transaction."""


@operation("POST P/import/preview", "write", command="import-preview")
async def preview_import(call: Call, args: Import) -> replies.Imported:
    """Say what importing these lines would do, and store nothing. `agentmem import --dry-run` calls this."""

    def write(writer: Writer) -> replies.Imported:
        # It does the real work, so it cannot differ from the import. Raising takes back even a project that is new.
        raise _RolledBack("a preview", reply=_take_all(writer, args))

    try:
        return await call.write(write)
    except _RolledBack as preview:
        return cast(replies.Imported, preview.details["reply"])
