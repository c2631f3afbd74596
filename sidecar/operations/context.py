"""One package of what an agent should know, within a token budget."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from sidecar.jobs.skills import matching
from sidecar.memory import package, time
from sidecar.memory.filters import Condition, Filters, active
from sidecar.memory.inputs import Number
from sidecar.memory.package import Item
from sidecar.memory.record import Record
from sidecar.memory.values import Json
from sidecar.operations import replies
from sidecar.operations.briefing import GetState, is_consolidated
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.operations.search import QueryText, find
from sidecar.store.memories import Memories

Layers = dict[str, list[Item]]

RELEVANT_FROM = 0.25
STRONG_FROM = 0.6
_STRONG_MEANING = 0.5
_STRONG_AT_ONCE = 2
_RECENT = 14 * time.DAY
_MOST = {"facts": 20, "principles": 30, "recent": 10, "relevant": 8}
_READ_EACH = 200
_NOT_CAPTURED = ["deliberate", "imported", "derived"]

Budget = Annotated[int, Field(ge=1, le=100_000), Number]


def standing(memories: Memories, scope: str | None) -> Layers:
    """The layers that do not depend on the task."""

    def newest(kind: str, *more: Condition, limit: int = _READ_EACH) -> list[Record]:
        return memories.newest([*active(kind), Condition("origin", "in", _NOT_CAPTURED), *more], limit)

    def weightiest(layer: str, records: Sequence[Record], why: str) -> list[Item]:
        ranked = sorted(records, key=lambda record: (-record.fields.get("importance", 0.5), -record.at))
        return [Item(layer, record, why) for record in ranked[: _MOST[layer]]]

    state = memories.state(scope)
    decisions = newest(
        "event", Condition("type", "in", ["decision", "finding"]), Condition("at", ">=", memories.now - _RECENT)
    )
    lessons = [each for each in newest("lesson", limit=30) if not is_consolidated(memories, each)]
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
        "state": [Item("state", state, "the scratchpad")] if state and state.content.strip() else [],
        "facts": weightiest("facts", newest("fact"), "a current fact"),
        "principles": weightiest("principles", newest("principle"), "a principle"),
        "recent": weightiest("recent", decisions + lessons, "a recent decision, finding or lesson"),
        "digests": [Item("digests", each, f"the latest {each.fields['type']} summary") for each in summaries],
    }


def _latest_period(summaries: list[Record]) -> list[Record]:
    return sorted(summaries, key=lambda each: each.fields["period"])[-1:]


def _skills(memories: Memories, query: str) -> list[Item]:
    enabled = memories.newest([*active("skill"), Condition("mark", "in", ["status:enabled"])], _READ_EACH)
    return [Item("skills", each, "its trigger matches the task") for each in matching(enabled, [query])]


async def for_task(call: Call, query: str, moment: GetState, *, only_strong: bool = False) -> Layers:
    from sidecar.search.search import Request

    if not query.strip():
        return {}
    # A prompt is prose: its quotes demand nothing.
    request = Request(query.replace('"', " "), [], Filters(origin=_NOT_CAPTURED), 2 * _MOST["relevant"])
    # A long memory can hold every word of a short prompt by chance, so a strong match must be close in meaning too.
    least, closest, most = (
        (STRONG_FROM, _STRONG_MEANING, _STRONG_AT_ONCE) if only_strong else (RELEVANT_FROM, 0, _MOST["relevant"])
    )
    hits = [
        hit for hit in await find(call, request, moment.view) if hit.relevance >= least and not hit.similarity < closest
    ]
    items = [Item("relevant", hit.record, f"relevance {hit.relevance:.2f}", hit.snippet) for hit in hits]
    skills = await call.read(lambda memories: _skills(moment.view(memories), query))
    skills += [replace(item, layer="skills") for item in items if item.record.fields.get("status") == "enabled"]
    return {"skills": skills, "relevant": [item for item in items if item.record.kind != "skill"][:most]}


class Context(GetState):
    query: QueryText = Field("", description="The task at hand.")
    budget_tokens: Budget = 2000


@operation("POST P/context", "read", replies.Context, tool=("query", "budget_tokens"))
async def context(call: Call, args: Context) -> Json:
    """Get what matters for a task in one call, within a token budget: state, facts, principles, recent
    decisions, matching skills and the most relevant memories. Use it when you take on a new task."""
    layers = await call.read(lambda memories: standing(args.view(memories), args.scope))
    made = package.assemble(layers | await for_task(call, args.query, args), args.budget_tokens, {})
    call.showed(made.receipts, args)
    return made.present() | {"tokens": sum(map(package.tokens, made.text.splitlines())), "trace": made.trace}
