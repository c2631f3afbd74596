"""Says why a memory was not given to a session."""

from sidecar.dates import time
from sidecar.memory.kinds import FACT, PRINCIPLE, SKILL, SUMMARY
from sidecar.memory.record import Record
from sidecar.sessions.reports import Reporter

OVER_BUDGET = "It did not fit in the budget, after what comes before it."
CUT = "It is too long to be given whole, so the agent is told how to read the rest."
TOO_MANY_RULES = "The briefing has room for only so many rules, and others weigh more. It can still match a prompt."


def barred(reporter: Reporter, record: Record) -> str | None:
    """The reason, if no prompt or file could bring this memory to the reader."""
    memories = reporter.memories
    reasons = {
        f"It is private to {reporter.name(record.owner)}, or to one of their agents or sessions.": (
            not memories.exists(record.uid)
        ),
        "It was withdrawn, because what it was made from has changed.": record.is_withdrawn,
        f"It is {record.lifecycle}.": record.lifecycle != "active",
        "It has expired.": record.expires <= memories.now,
        f"It takes effect only at {time.iso(record.valid_from)}.": record.valid_from > memories.now,
        "It is a raw capture. Only what is learned from captures is given.": record.origin == "captured",
        "It is a summary. Those are not given, since they lack the exact values.": (
            record.kind == SUMMARY.name and not record.pinned
        ),
        f"It is a skill whose status is {record.status or 'draft'}, not enabled.": (
            record.kind == SKILL.name and record.status != "enabled"
        ),
        f"It was tried on the branch {record.branch}, which was dropped.": record.branch_status == "dropped",
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def not_in_briefing(reporter: Reporter, record: Record) -> str:
    if record.kind == PRINCIPLE.name:
        return TOO_MANY_RULES
    if not record.holds_on(reporter.branch):
        return f"It is unmerged work on {record.branch}, so it is given only when it matches."
    if record.kind == FACT.name:
        return "Only a few short facts with a key are in the briefing."
    return "Only pins, rules, the state and short facts are in the briefing."
