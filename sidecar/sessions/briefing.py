"""The briefing that an agent gets before it has a task: pins, standing rules, the state and keyed facts."""

import math
from collections.abc import Iterator
from itertools import islice

from sidecar.memory.filters import Condition, active
from sidecar.memory.kinds import FACT, PRINCIPLE
from sidecar.memory.record import Record
from sidecar.records import branches
from sidecar.sessions import amendments
from sidecar.sessions.context_block import Item
from sidecar.sessions.reports import NOT_CAPTURED, Reporter
from sidecar.store.queries import receipts, usage

_RULES_READ = 300
_MOST_RULES = 60
_MOST_FACTS = 8
_FACT_CHARS = 300
_STATE_TOKENS = 400
_ADVICE = (
    "When the user {}, call agentmem's `remember` tool with\n"
    "their words, the reason and exact values, within your normal reply."
)


def pins(reporter: Reporter) -> Iterator[Item]:
    for record in reporter.memories.pinned():
        yield from _with_later_changes(reporter, "pinned", record)


def advice(reporter: Reporter) -> Item:
    """Tell the agent when to call `remember`.

    That tool shares at once, so unless the policy shares notes anyway, the agent should call it only when asked to.
    """
    shares = reporter.memories.project.rules.project.share == "notes"
    when = "settles something or says to remember it" if shares else "asks you to remember something"
    return Item("advice", _ADVICE.format(when), [receipts.once("advice")])


def state(reporter: Reporter) -> list[Item]:
    record = reporter.memories.state(None)
    return [reporter.item("state", record, most_tokens=_STATE_TOKENS)] if record and record.content.strip() else []


def rules(reporter: Reporter) -> Iterator[Item]:
    """The rules, ordered by importance, confidence and use. Those over the budget can still match a later task."""
    memories = reporter.memories
    found = memories.newest([*active(PRINCIPLE.name), Condition("origin", "in", NOT_CAPTURED)], _RULES_READ)
    uses = usage.counted(memories.tx, usage.USED, [each.uid for each in found])

    def weight(rule: Record) -> float:
        sureness = 1 if rule.confidence is None else rule.confidence
        return float(rule.importance * sureness + 0.03 * math.log1p(uses.get(rule.uid, (0, 0))[0]))

    for rule in sorted(found, key=weight, reverse=True)[:_MOST_RULES]:
        yield from _with_later_changes(reporter, "rules", rule)


def facts(reporter: Reporter) -> Iterator[Item]:
    """Short facts that have a key. Storing the key again updates such a fact, so these are likely to be current."""
    found = reporter.memories.newest([*active(FACT.name), Condition("origin", "in", ["deliberate"])], _RULES_READ)
    keyed = sorted(
        branches.holding_here(reporter.memories, (each for each in found if each.key)),
        key=lambda each: -each.importance,
    )
    short = (each for each in keyed if len(each.content) <= _FACT_CHARS)
    return (reporter.item("facts", each) for each in islice(short, _MOST_FACTS))


def _with_later_changes(reporter: Reporter, layer: str, record: Record) -> Iterator[Item]:
    """The record with the later memories that amend it, and the earlier ones of its own kind that it amends.

    So a rule always comes with its amendments, but a long note that it amends is left until a task matches it.
    """
    chain = [each for each in amendments.chain(reporter.memories, record) if each.holds_on(reporter.branch)]
    wanted = [each for place, each in enumerate(chain) if place <= chain.index(record) or each.kind == record.kind]
    return reporter.newest_first(layer, wanted)
