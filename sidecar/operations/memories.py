"""Storing, reading and changing memories."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from sidecar import limits, replies
from sidecar.curation.track_record import track_record
from sidecar.errors import Forbidden, Invalid, NotFound, Problem, quoted
from sidecar.fairness import paced
from sidecar.memory.filters import parse_filters
from sidecar.memory.inputs import Id, Input, Limit, validate
from sidecar.memory.kinds import ENTITY, FACT, KINDS, SKILL, STORED, Kind, KindName, KindNames
from sidecar.memory.record import Record
from sidecar.operations.as_of import AsOf
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.operations.schemas import list_from_text
from sidecar.records import caveats
from sidecar.records.presentation import present, present_version
from sidecar.records.review import store_or_hold, write_or_hold
from sidecar.records.writer import Writer
from sidecar.replies import Page
from sidecar.sessions.reports import Reporter
from sidecar.store.queries import audit, consolidation, usage
from sidecar.store.queries.deliveries import Delivery
from sidecar.store.queries.memories import Memories, Position
from sidecar.text.values import Json


class Item(Input):
    type: KindName = Field(description=f"The kind: {', '.join(KINDS)}.")
    data: Json = Field(
        description="event, lesson: {type, title, content}. entity: {type, name, content}. "
        "principle: {name, content}. summary: {type, period, content}. "
        "fact: {key, content}; the same key again replaces the value. skill: {name, trigger, content}. "
        "All take id (updates that record), tags, files, importance 0-1, supersedes [ids], "
        "visibility (shared, owner, agent, session), expires_at, pinned."
    )

    def checked(self) -> tuple[Kind, Json]:
        kind = KINDS[self.type]
        return kind, validate(kind.fields, self.data, "data").changes()


def mark_as_shown(call: Call, receipt: replies.Stored | replies.Remembered | replies.Held) -> None:
    """The author of a memory is told of corrections to it, like any session that was shown it."""
    if "review" not in receipt:
        call.showed([(receipt["uid"], receipt["version"])])


@operation("POST P/store", "write", tool=("type", "data"))
async def store(call: Call, args: Item) -> replies.Stored | replies.Held:
    """Remember something that a later session or another agent would otherwise have to rediscover: a
    decision and its reason (event, type decision), a non-obvious finding (type finding), finished work
    (type work_session), a mistake and its fix (lesson), a standing rule (principle), a value that
    can change (fact), or what a service, tool or person is (entity).
    One self-contained point a record, with exact names and paths. Leave out
    secrets, routine steps and what the code already says."""
    kind, changes = args.checked()
    receipt = await call.write(lambda writer: store_or_hold(writer, kind, changes))
    mark_as_shown(call, receipt)
    return receipt


class Batch(Input):
    items: list[Item] = Field(max_length=limits.ITEMS, description="Each is {type, data}, as for store.")


@operation("POST P/store/batch", "write")
async def store_batch(call: Call, args: Batch) -> list[replies.Stored | replies.Held]:
    """Store up to 1,000 records, all or none."""

    def write(writer: Writer) -> list[replies.Stored | replies.Held]:
        receipts = []
        for number, item in enumerate(args.items):
            try:
                receipts.append(store_or_hold(writer, *item.checked()))
            except Problem as problem:
                raise problem.within(f"items[{number}]") from None
        return receipts

    return await call.write(write)


# Recall's schema declares `type` as a string, as the original tool's did, so `from_text` has not split it into a list.
_KindsAsText = BeforeValidator(lambda value: list_from_text("type", value) if isinstance(value, str) else value)


class Private(Input):
    private: bool = Field(False, description="For admins: include others' private memories, which is audited.")

    async def audit(self, call: Call) -> None:
        if self.private:
            if not call.caller.has_role("admin"):
                raise Forbidden("private: others' private memories need a key with the admin role")
            await call.runtime.db.write(lambda tx: audit.record(tx, call.project, call.caller, "read_private", {}))

    def widened(self, memories: Memories) -> Memories:
        return memories.including(None) if self.private else memories


class Recall(Private, AsOf):
    type: Annotated[KindNames, Field(min_length=1), _KindsAsText] = Field(
        description=f"One or more of {', '.join(kind.plural for kind in KINDS.values())}.",
        json_schema_extra={"type": "string"},
    )
    filters: Json | None = Field(
        None, description="Any of type, tier (hot, warm, cold), since, until, tags, agent, session, file."
    )
    limit: Limit = 20
    cursor: Id | None = Field(None, description="For the next page: the uid of the last record.")


def position(memories: Memories, cursor: str | None) -> Position | None:
    if cursor is None:
        return None
    if match := re.fullmatch(r"(-?[0-9]{1,16})_([0-9]{1,16})", cursor):
        return int(match[1]), int(match[2])
    if record := memories.present(cursor):
        return record.at, record.seq
    raise Invalid(f"cursor: {quoted(cursor)} is neither a cursor from an earlier page nor a uid")


def cursor_after(record: Record) -> str:
    return f"{record.at}_{record.seq}"


@operation("POST P/recall", "read", tool=("type", "filters", "limit", "cursor"))
async def recall(call: Call, args: Recall) -> Page[replies.Record]:
    """List records of a kind, newest first, such as this week's decisions or all principles. To look up a
    topic, use search."""
    filters = parse_filters(args.filters, args.type)

    def read(memories: Memories) -> Page[replies.Record]:
        memories = args.view(args.widened(memories))
        conditions = filters.conditions(args.type, memories.now)
        found = memories.newest(conditions, args.limit + 1, position(memories, args.cursor))
        noted = caveats.of(memories, found)
        page = Page(
            present(each, memories.now, noted.get(each.uid)) for each in paced(found[: args.limit], call.project)
        )
        if len(found) > args.limit:
            page.next_cursor = cursor_after(found[args.limit - 1])
        return page

    await args.audit(call)
    page = await call.read(read)
    listed = (each for each in page if each["lifecycle"] == "active")
    call.gave((Delivery(each["uid"], each["version"], "The agent called `recall`.") for each in listed), args)
    return page


class One(Input):
    id: Id = Field(description="An id or uid.")
    kind: KindName | None = Field(None, description="Tells apart records of different kinds that share an id.")


class Get(Private, One):
    history: bool = Field(False, description="Add every version, with who made it and when.")


@operation("GET P/memories/{id}", "read", tool=("id", "history"))
async def get(call: Call, args: Get) -> replies.LinkedRecord:
    """Read one record in full, after search or recall showed a part of it."""

    def read(memories: Memories) -> replies.LinkedRecord:
        memories = args.widened(memories)
        record = memories.find(args.id, args.kind)
        caveat = caveats.of(memories, [record]).get(record.uid)
        shown: replies.LinkedRecord = {**present(record, memories.now, caveat), **_links(memories, record)}
        if args.history:
            shown["versions"] = [present_version(each, memories.now) for each in memories.history(record.uid)]
            reporter = Reporter(memories)
            for version in shown["versions"]:
                version["by"]["name"] = reporter.name(version["by"]["owner"])
        else:
            _refuse_forgotten(record)
        return shown

    await args.audit(call)
    shown = await call.read(read)
    call.runtime.uses[shown["uid"]] += 1
    call.gave([Delivery(shown["uid"], shown["version"], "The agent called `get`.")])
    return shown


def _links(memories: Memories, record: Record) -> replies.Links:
    def uids_in_use(records: list[Record]) -> list[str]:
        return [each.uid for each in records if each.lifecycle != "forgotten" and each.expires > memories.now]

    links: replies.Links = {
        "cited_by": uids_in_use(memories.marked(f"source:{record.uid}")),
        "speaker": Reporter(memories).author(record),
        "times_given": usage.counted(memories.tx, usage.GIVEN, [record.uid]).get(record.uid, (0, 0))[0],
    }
    if later := uids_in_use(memories.marked(f"amends:{record.uid}")):
        links["amended_by"] = later
    if entities := consolidation.entities_in(memories, record.seq):
        links["entities"] = entities
    if record.kind == ENTITY.name:
        links["mentioned_by"] = uids_in_use(memories.ever_marked(f"entity:{record.uid}", limits.ITEMS))
    if record.kind == SKILL.name:
        advice = track_record(memories.tx, record)
        links["feedback"], links["recommendation"] = advice["feedback"], advice["recommendation"]
    return links


def _refuse_forgotten(record: Record) -> None:
    if record.is_withdrawn:
        raise NotFound(f"id: {quoted(record.id)} was withdrawn, because what it was made from has changed")
    if record.lifecycle == "forgotten":
        raise NotFound(f"id: {quoted(record.id)} was forgotten; `restore` (the command `unforget`) brings it back")


class Update(One):
    data: Json = Field(description="The fields to change; null clears one. Add expected_version to avoid a race.")


@operation("PATCH P/memories/{id}", "write", body="data", tool=("id", "data"))
async def update(call: Call, args: Update) -> replies.Updated | replies.Held:
    """Correct a memory that is wrong or out of date, rather than storing a second one. Fields left out
    stay, and so does the old version."""

    def write(writer: Writer) -> replies.Updated | replies.Held:
        writer.project.rules.require_open("read")  # the reply is the whole record
        record = writer.find(args.id, args.kind)
        _refuse_forgotten(record)
        # A record that is sent back as it was read names the version that it expects.
        data = {"expected_version": args.data.get("version"), **args.data}
        changes = validate(STORED[record.kind].fields, data, "data").changes()
        if changes.keys() <= {"expected_version"}:
            raise Invalid("data: names no field that can be changed")
        if record.kind == FACT.name and changes.get("effective_at") == record.fields["effective_at"] and "uid" in data:
            del changes["effective_at"]  # the client echoed the record back, and does not mean to backdate a value

        def change() -> replies.Updated:
            return {**present(writer.update(record, changes), writer.now), **writer.take_redacted()}

        return write_or_hold(writer, STORED[record.kind], changes | {"id": record.uid}, change)

    return await call.write(write)
