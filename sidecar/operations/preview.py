"""What hooks would give a new session, worked out by the hooks' own code, and why something would be left out."""

import secrets
from dataclasses import replace

from pydantic import Field

from sidecar import limits, replies
from sidecar.errors import Forbidden, NotFound, quoted
from sidecar.memory.caller import EVERY_PROJECT, Caller, Role
from sidecar.memory.filters import active
from sidecar.memory.inputs import Id, Input, Label
from sidecar.memory.kinds import PRINCIPLE, Path
from sidecar.memory.record import Record
from sidecar.operations.call import Call
from sidecar.operations.context import Budget
from sidecar.operations.hooks import finder_for
from sidecar.operations.registry import operation
from sidecar.sessions import context_block, omissions
from sidecar.sessions.context_block import ContextBlock, Item
from sidecar.sessions.observations import Observation
from sidecar.sessions.reports import Reporter
from sidecar.store.queries import audit, keys
from sidecar.store.queries.memories import Memories

_SWITCHED_OFF = "The policy `inject` is off, so hooks give nothing."


class Preview(Input):
    owner: Label | None = Field(None, description="Whose session. Another's needs an admin, and is audited.")
    host: Label = Field("claude-code", description="The agent, whose private memories count too.")
    on_branch: Label | None = Field(None, description="The branch that is checked out.")
    prompt: str = Field("", max_length=limits.CONTENT_BYTES, description="The first prompt.")
    file: Path | None = Field(None, description="A file that the agent then opens.")
    expected: Id | None = Field(None, description="A memory's id or uid, to learn why it is or is not given.")
    budget_tokens: Budget = 2000


def _role_of(memories: Memories, owner: str) -> Role:
    """Hooks with a read key are not told to save memories."""
    here = {memories.project.name, EVERY_PROJECT}
    roles = {key.role for key in keys.every(memories.tx) if key.owner == owner and key.works and here & {*key.projects}}
    return "read" if roles == {"read"} else "write"


async def _as_reader(call: Call, args: Preview) -> Call:
    caller, owner = call.caller, args.owner or call.caller.owner
    if owner != caller.owner:
        if not caller.has_role("admin"):
            raise Forbidden("owner: another person's preview shows their private memories, so it needs the admin role")
        detail = {"preview": True, "owner": owner}
        await call.runtime.db.write(lambda tx: audit.record(tx, call.project, caller, "read_private", detail))
    role = caller.role if owner == caller.owner else await call.read(lambda memories: _role_of(memories, owner))
    session, agent = f"preview-{secrets.token_hex(8)}", caller.key_agent if owner == caller.owner else None
    reader = Caller(caller.key_id, owner, role, caller.projects, agent, args.host, session, branch=args.on_branch)
    return replace(call, caller=reader)


async def _play(reader: Call, args: Preview) -> dict[str, ContextBlock]:
    """What each event of a new session gets. The receipts are kept here, so nothing is written."""
    from sidecar.sessions.injection import compose

    events = [Observation(kind="start", source="startup")]
    events += [Observation(kind="prompt", text=args.prompt)] * bool(args.prompt.strip())
    events += [Observation(kind="file", path=args.file)] * bool(args.file)
    finder, seen, blocks = await finder_for(reader), dict[str, int](), dict[str, ContextBlock]()
    task = next((each.said for each in events if each.kind == "prompt"), "")
    may_store = reader.caller.has_role("write")
    for event in events:
        block, silent = await compose(finder, [event], seen, args.budget_tokens, may_store=may_store, task=task)
        seen |= dict([*silent, *block.receipts])
        blocks[event.kind] = block
    return blocks


def _verdict(record: Record, why: str, *, given: bool = False, is_seen: bool = True) -> replies.Verdict:
    return {"uid": record.uid, "title": record.title if is_seen else None, "given": given, "why": why}


def _given(item: Item, record: Record) -> replies.Verdict:
    is_cut = item.layer != "notices" and record.titled_content not in item.text
    return _verdict(record, f"{item.reason} {omissions.CUT}" if is_cut else item.reason, given=True)


async def _explain(call: Call, reader: Call, args: Preview, ref: str, known: list[replies.Verdict]) -> replies.Verdict:
    def read(memories: Memories) -> tuple[Record, bool, str | None, str]:
        # A preview tells of a memory that the reader cannot see only if the caller can, or may ask to.
        mine = memories.including(None) if call.caller.has_role("admin") else memories.within(call.caller.scopes)
        if not (found := memories.matches(ref) or mine.matches(ref)):
            raise NotFound(f"expected: no memory {quoted(ref)} that this key may read")
        record, reporter = found[0], Reporter(memories)
        is_seen = record.scope in (*call.caller.scopes, *reader.caller.scopes)
        return record, is_seen, omissions.barred(reporter, record), omissions.not_in_briefing(reporter, record)

    record, is_seen, barred, unbriefed = await reader.read(read)
    for verdict in known:
        if verdict["uid"] == record.uid and verdict["why"] != omissions.TOO_MANY_RULES:
            return verdict
    if barred:
        return _verdict(record, barred, is_seen=is_seen)
    reasons = [
        unbriefed,
        await (await finder_for(reader)).why_not(Observation(kind="prompt", text=args.prompt).said, record),
    ]
    if args.file:
        is_tied = args.file in record.paths
        reasons.append(
            f"Of the memories about {args.file}, it is not among the few that weigh most."
            if is_tied
            else f"It is not tied to {args.file}."
        )
    return _verdict(record, " ".join(reasons))


@operation("POST P/preview", "read")
async def preview(call: Call, args: Preview) -> replies.Preview:
    """Show exactly what hooks would give a person's new session at its start, first prompt and first file, and why
    any memory would be left out. Nothing is recorded."""
    reader = await _as_reader(call, args)
    is_on, rules = await reader.read(
        lambda memories: (memories.project.rules.project.inject, memories.newest(active(PRINCIPLE.name), limits.ITEMS))
    )
    if not is_on:
        return {"steps": [], "omitted": [], "expected": None, "note": _SWITCHED_OFF}
    blocks = await _play(reader, args)
    steps: list[replies.PreviewStep] = [
        {
            "event": event,
            "text": block.text,
            "tokens": sum(map(context_block.tokens, block.text.splitlines())),
            "given": [_given(item, item.record) for item in block.in_order if item.record],
        }
        for event, block in blocks.items()
    ]
    given = [each for step in steps for each in step["given"]]
    omitted = {each.uid: _verdict(each, omissions.TOO_MANY_RULES) for each in rules if each.origin != "captured"}
    for block in blocks.values():
        omitted |= {each.uid: _verdict(each, omissions.OVER_BUDGET) for each in block.over_budget}
    shown = {each["uid"] for each in given}
    left_out = [each for uid, each in omitted.items() if uid not in shown]
    expected = await _explain(call, reader, args, args.expected, [*given, *left_out]) if args.expected else None
    return {"steps": steps, "omitted": left_out, "expected": expected, "note": None}
