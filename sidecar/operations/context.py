"""One block of what an agent should know, within a token budget."""

from collections.abc import Sequence
from itertools import islice
from typing import Annotated

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.filters import Condition, Filters, active
from sidecar.memory.inputs import Number
from sidecar.memory.record import Record
from sidecar.operations.briefing import GetState
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.operations.search import QueryText, find
from sidecar.records import branches
from sidecar.sessions import context as lines
from sidecar.sessions import context_block
from sidecar.sessions.context_block import Item
from sidecar.sessions.open_work import OpenWork
from sidecar.sessions.reports import NOT_CAPTURED, Reporter
from sidecar.store.queries.memories import Memories

Layers = dict[str, list[Item]]

RELEVANT_FROM = 0.25
_RECENT = 14 * time.DAY
_MOST = {"facts": 20, "principles": 30, "recent": 10, "relevant": 8}
_READ_EACH = 200

Budget = Annotated[int, Field(ge=1, le=100_000), Number]


def base_layers(memories: Memories, scope: str | None) -> Layers:
    """The layers that do not depend on the task."""

    def newest(kind: str, *more: Condition, limit: int = _READ_EACH) -> list[Record]:
        found = memories.scan([*active(kind), Condition("origin", "in", NOT_CAPTURED), *more])
        return list(islice(branches.holding_here(memories, islice(found, 5 * _READ_EACH)), limit))

    def weightiest(layer: str, records: Sequence[Record], why: str) -> list[Item]:
        ranked = sorted(records, key=lambda record: (-record.importance, -record.at))
        return [lines.line(reporter, layer, record, why) for record in ranked[: _MOST[layer]]]

    reporter, state = Reporter(memories), memories.state(scope)
    decisions = newest(
        "event", Condition("type", "in", ["decision", "finding"]), Condition("at", ">=", memories.now - _RECENT)
    )
    lessons = [each for each in newest("lesson", limit=30) if not memories.is_consolidated(each)]
    open_work = OpenWork(memories)
    summaries = [
        *newest(
            "summary", Condition("type", "in", ["session"]), Condition("at", ">=", memories.now - _RECENT), limit=2
        ),
        *(
            each
            for type_ in ("day", "week", "month")
            for each in _latest_period(newest("summary", Condition("type", "in", [type_]), limit=40))
        ),
    ]
    return {
        "pinned": [lines.line(reporter, "pinned", each, "pinned") for each in memories.pinned()],
        "state": [lines.line(reporter, "state", state, "the scratchpad")] if state and state.content.strip() else [],
        "facts": weightiest("facts", newest("fact"), "a current fact"),
        "principles": weightiest("principles", newest("principle"), "a principle"),
        "recent": weightiest("recent", decisions + lessons, "a recent decision, finding or lesson"),
        "digests": [
            lines.line(reporter, "digests", open_work.current(each), f"the latest {each.type} summary")
            for each in summaries
        ],
    }


def _latest_period(summaries: list[Record]) -> list[Record]:
    return sorted(summaries, key=lambda each: each.period)[-1:]


async def _for_task(call: Call, query: str, when: GetState) -> Layers:
    from sidecar.search.stages import Request
    from sidecar.sessions.relevance import skills, without_dropped

    if not query.strip():
        return {}
    # Remove quotation marks, which search would treat as required phrases.
    request = Request(query.replace('"', " "), [], Filters(origin=NOT_CAPTURED), 2 * _MOST["relevant"])
    hits = [hit for hit in await find(call, request, when.view) if hit.relevance >= RELEVANT_FROM]

    def read(memories: Memories) -> Layers:
        reporter = Reporter(when.view(memories))
        usable = without_dropped(reporter.memories, hits)
        matched = [*skills(reporter.memories, query), *(h.record for h in usable if h.record.status == "enabled")]
        others = OpenWork(reporter.memories).hits(hit for hit in usable if hit.record.kind != "skill")
        return {
            "skills": [lines.line(reporter, "skills", each, "it matches the task") for each in matched],
            "relevant": [
                item
                for hit in islice(others, _MOST["relevant"])
                for item in lines.with_amendments(reporter, hit.record, f"relevance {hit.relevance:.2f}", hit.snippet)
            ],
        }

    return await call.read(read)


class Context(GetState):
    query: QueryText = Field("", description="The task at hand.")
    budget_tokens: Budget = 2000


@operation("POST P/context", "read", tool=("query", "budget_tokens"))
async def context(call: Call, args: Context) -> replies.Context:
    """Get what matters for a task in one call, within a token budget: state, facts, principles, recent
    decisions, matching skills and the most relevant memories. Use it when you take on a new task."""
    layers = await call.read(lambda memories: base_layers(args.view(memories), args.scope))
    candidates = lines.in_turns(layers | await _for_task(call, args.query, args))
    made = context_block.assemble(lines.PREFACE, candidates, args.budget_tokens, {})
    call.showed(made.receipts, args)
    return {**made.present(), "tokens": sum(map(context_block.tokens, made.text.splitlines())), "trace": made.trace}
