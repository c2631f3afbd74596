"""The server's side of hooks: it stores what they capture, and returns what little to inject."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from sidecar import limits, replies
from sidecar.errors import Invalid
from sidecar.memory.inputs import Input, Label
from sidecar.operations.call import Call
from sidecar.operations.context import Budget
from sidecar.operations.registry import operation
from sidecar.operations.search import ready_to_search
from sidecar.records.writer import Writer
from sidecar.sessions import announcing, capture, context_block, notices, reports
from sidecar.sessions.context_block import ContextBlock
from sidecar.sessions.observations import Observation
from sidecar.store.queries import announcements, deliveries, receipts
from sidecar.store.queries.receipts import Shown
from sidecar.text.redaction import redact

if TYPE_CHECKING:
    from sidecar.sessions.relevance import Finder

_NOTICE_TOKENS = 2000
_INDEX_SECONDS = 0.7  # a hook gives up after 1.3 s, and would then lose its briefing too


class Observe(Input):
    events: list[Observation] = Field(max_length=limits.ITEMS, description="One session's events, oldest first.")
    session: Label | None = Field(None, description="Instead of X-Session.")
    inject: bool = Field(False, description="The host can show the model text in answer to the last event.")
    archive: bool = Field(False, description="These come from a past transcript: store them and do no more.")
    budget_tokens: Budget = 2000


class _Recorded(NamedTuple):
    reply: replies.Observed
    seen: dict[str, int] | None  # None if the policy lets nothing be injected
    announces: bool
    stored_bytes: int


async def _observe(call: Call, args: Observe, *, capturing: bool) -> replies.Observed:
    session = redact(args.session)[0] if args.session else call.caller.session
    if not session:
        raise Invalid("session: required; send X-Session or a session argument")
    last = args.events[-1] if args.events else Observation(kind="tool")
    # Events are deduplicated by their own ids, so a retry needs no saved reply.
    caller = replace(call.caller, session=session, subagent=last.subagent or "")
    if last.branch or last.commit:
        caller = replace(caller, branch=last.branch and redact(last.branch)[0], commit=last.commit)
    call = replace(call, retry=None, caller=caller)

    def record(writer: Writer) -> _Recorded:
        writer.importing = args.archive
        counts = Counter(capture.store(writer, event) if capturing else "ignored" for event in args.events)
        if not args.archive:
            capture.follow(writer, args.events)
        rules = writer.project.rules
        reply: replies.Observed = {
            "stored": counts["stored"],
            "duplicates": counts["duplicates"],
            "ignored": counts["ignored"],
            "refused": counts["refused"],
            "capture": rules.project.capture if rules.is_open("write") else "off",
            "readable": rules.is_open("read"),
            "message": "",
            "text": "",
            "items": [],
        }
        seen = receipts.seen(writer) if rules.project.inject and reply["readable"] else None
        announces = last.notify and reply["readable"] and announcements.are_waiting(writer)
        return _Recorded(reply, seen, announces, writer.project.stored_bytes)

    reply, seen, announces, stored_bytes = await call.write(record, gated=False)
    block, silent = context_block.assemble(reports.PREFACE, [], args.budget_tokens, {}), list[Shown]()
    if args.inject and args.events and not args.archive and seen is not None:
        block, silent = await _injection(call, args, seen, stored_bytes, may_store=capturing)
    if not (block.items or silent or announces):
        return reply
    hung_up = asyncio.ensure_future(call.disconnect())
    await asyncio.sleep(0)  # so that it is done if the hook has already gone

    def hand_over(writer: Writer) -> tuple[ContextBlock, str]:
        if hung_up.done():  # The hook gave up waiting. With no receipts, the session's next event brings it all again.
            return block, ""
        return _note_given(writer, block, silent, seen or {}), announcing.next_line(writer) if announces else ""

    try:
        given, message = await call.write(hand_over, gated=False)
    finally:
        hung_up.cancel()
    call.runtime.uses.update(item.record.uid for item in given.items if item.record and item.layer == "relevant")
    return {**reply, **given.present(), "message": message}


async def finder_for(call: Call, ready_by: float | None = None) -> "Finder":
    from sidecar.sessions.relevance import Finder

    call.runtime.classifier.prepare()
    await ready_to_search(call)
    return Finder(call.project, call.read, call.runtime.services.searcher, call.runtime.classifier, ready_by)


async def _injection(
    call: Call, args: Observe, seen: Mapping[str, int], stored_bytes: int, *, may_store: bool
) -> tuple[ContextBlock, list[Shown]]:
    from sidecar.search.saving import SLOW_FROM_BYTES
    from sidecar.sessions.injection import compose

    runtime = call.runtime
    may_be_slow = runtime.in_background and stored_bytes > SLOW_FROM_BYTES
    finder = await finder_for(call, time.monotonic() + _INDEX_SECONDS if may_be_slow else None)
    return await compose(finder, args.events, seen, args.budget_tokens, may_store=may_store)


def _note_given(writer: Writer, made: ContextBlock, silent: list[Shown], seen: Mapping[str, int]) -> ContextBlock:
    """Save the receipts, and drop any item that a concurrent call, such as a duplicate event, has just shown."""
    meanwhile = receipts.seen(writer).items() - seen.items()
    new = replace(made, items=[item for item in made.items if item.receipts[0] not in meanwhile])
    receipts.note_shown(writer, [*silent, *new.receipts])
    deliveries.record(writer, new.deliveries)
    return new


async def corrections_for(call: Call) -> str:
    """Notices of changes to what the session was shown. Agents without hooks get them with an MCP tool result."""
    (told, silent), seen = await call.read(lambda m: (notices.corrections(reports.Reporter(m)), receipts.seen(m)))
    made = context_block.assemble(reports.PREFACE, told, _NOTICE_TOKENS, seen)
    if not (made.items or silent):
        return ""
    return (await call.write(lambda writer: _note_given(writer, made, silent, seen), gated=False)).text


@operation("POST P/observe", "write")
async def observe(call: Call, args: Observe) -> replies.Observed:
    """For hooks: store a session's events as the capture policy allows, and return any text to inject."""
    return await _observe(call, args, capturing=True)


@operation("POST P/inject", "read", changes_data=True)
async def inject(call: Call, args: Observe) -> replies.Observed:
    """For hooks with a read key: like observe, but nothing is captured."""
    return await _observe(call, args, capturing=False)
