"""One block of what an agent should know, within a token budget."""

from collections.abc import Sequence
from itertools import islice
from typing import Annotated

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.filters import Condition, Filters, active, parse_filters
from sidecar.memory.inputs import Number
from sidecar.memory.kinds import KindNames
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
from sidecar.text.values import Json

Layers = dict[str, list[Item]]

RELEVANT_FROM = 0.25
_RECENT = 14 * time.DAY
_MOST = {"facts": 20, "principles": 30, "recent": 10, "relevant": 8}
_READ_EACH = 200

Budget = Annotated[int, Field(ge=1, le=100_000), Number]


class Context(GetState):
    query: QueryText = Field("", description="The task at hand.")
    budget_tokens: Budget = 2000
    types: KindNames | None = Field(
        None, description="Only these kinds. With this or `filters`, the state is left out."
    )
    filters: Json | None = Field(None, description="As for search. A memory still comes with its amendments.")

    def wanted(self, filters: Filters, memories: Memories) -> list[Condition]:
        return filters.conditions(self.types or [], memories.now) if self.types or self.filters else []


def base_layers(memories: Memories, scope: str | None, wanted: Sequence[Condition]) -> Layers:
    """The layers that do not depend on the task, narrowed to the memories that meet `wanted`."""

    def newest(kind: str, *more: Condition, limit: int = _READ_EACH) -> list[Record]:
        found = memories.scan([*active(kind), Condition("origin", "in", NOT_CAPTURED), *wanted, *more])
        return list(islice(branches.holding_here(memories, islice(found, 5 * _READ_EACH)), limit))

    def weightiest(layer: str, records: Sequence[Record], why: str) -> list[Item]:
        ranked = sorted(records, key=lambda record: (-record.importance, -record.at))
        return [lines.line(reporter, layer, record, why) for record in ranked[: _MOST[layer]]]

    reporter, state = Reporter(memories), None if wanted else memories.state(scope)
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
        "pinned": [
            lines.line(reporter, "pinned", each, "pinned") for each in memories.meeting(memories.pinned(), wanted)
        ],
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


async def _for_task(call: Call, args: Context, filters: Filters) -> Layers:
    from sidecar.search.stages import Request
    from sidecar.sessions.relevance import skills, without_dropped

    if not (query := args.query.strip()):
        return {}
    # Remove quotation marks, which search would treat as required phrases.
    searched = filters.model_copy(update={"origin": filters.origin or NOT_CAPTURED})
    request = Request(query.replace('"', " "), args.types or [], searched, 2 * _MOST["relevant"])
    hits = [hit for hit in await find(call, request, args.view) if hit.relevance >= RELEVANT_FROM]

    def read(memories: Memories) -> Layers:
        reporter = Reporter(args.view(memories))
        usable = without_dropped(reporter.memories, hits)
        triggered = reporter.memories.meeting(skills(reporter.memories, query), args.wanted(filters, reporter.memories))
        matched = [*triggered, *(h.record for h in usable if h.record.status == "enabled")]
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


@operation("POST P/context", "read", tool=("query", "budget_tokens"))
async def context(call: Call, args: Context) -> replies.Context:
    """Get what matters for a task in one call, within a token budget: state, facts, principles, recent
    decisions, matching skills and the most relevant memories. Use it when you take on a new task."""
    filters = parse_filters(args.filters, args.types or [])

    def read(memories: Memories) -> Layers:
        memories = args.view(memories)
        return base_layers(memories, args.scope, args.wanted(filters, memories))

    candidates = lines.in_turns(await call.read(read) | await _for_task(call, args, filters))
    made = context_block.assemble(lines.PREFACE, candidates, args.budget_tokens, {})
    call.gave((each._replace(why=f"The agent called `context`: {each.why}.") for each in made.deliveries), args)
    return {**made.present(), "tokens": sum(map(context_block.tokens, made.text.splitlines())), "trace": made.trace}
