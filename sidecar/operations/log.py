"""What the team knows, as a list for people: each memory with who said it, and how often it was given."""

from typing import Literal

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.filters import Condition, parse_filters
from sidecar.memory.inputs import Id, Limit
from sidecar.memory.kinds import EVENT, KINDS, PRINCIPLE, SUMMARY
from sidecar.memory.record import PINNED
from sidecar.operations.as_of import AsOf
from sidecar.operations.call import Call
from sidecar.operations.memories import Private, cursor_after, position
from sidecar.operations.registry import operation
from sidecar.records import caveats
from sidecar.records.presentation import present
from sidecar.replies import Page
from sidecar.sessions.reports import Reporter
from sidecar.store.queries import usage
from sidecar.store.queries.memories import Memories
from sidecar.text.values import Json

_LISTS = {
    "learned": [
        Condition("kind", "in", [name for name in KINDS if name != SUMMARY.name]),
        Condition("origin", "in", ["deliberate", "derived"]),
    ],
    "rules": [Condition("kind", "in", [PRINCIPLE.name])],
    "decisions": [Condition("kind", "in", [EVENT.name]), Condition("type", "in", ["decision"])],
    "pins": [Condition("mark", "in", [PINNED])],
    "unchecked": [
        Condition("kind", "in", [name for name in KINDS if name != SUMMARY.name]),
        Condition("origin", "in", ["derived"]),
        Condition("mark", "not in", ["tag:accepted"]),
    ],
    "all": [],
}


class Log(Private, AsOf):
    show: Literal["learned", "rules", "decisions", "pins", "unchecked", "scheduled", "all"] = Field(
        "learned",
        description="`learned` leaves out imports, captures and summaries. `unchecked` is what the server learned and "
        "nobody has tagged `accepted`. `scheduled` is the values of facts that are yet to take effect.",
    )
    filters: Json | None = Field(None, description="As for recall.")
    limit: Limit = 20
    cursor: Id | None = Field(None, description="From the page before.")


@operation("GET P/log", "read")
async def log(call: Call, args: Log) -> Page[replies.LogEntry]:
    """List what was learned lately, newest first, with who said it and how often agents were given it."""
    filters = parse_filters(args.filters, [])

    def read(memories: Memories) -> Page[replies.LogEntry]:
        memories = args.view(args.widened(memories))
        conditions, after = filters.conditions([], memories.now), position(memories, args.cursor)
        if args.show == "scheduled":
            coming = memories.meeting(memories.scheduled(), conditions)
            found, total = [each for each in coming if not after or (each.at, each.seq) < after], len(coming)
        else:
            conditions += _LISTS[args.show]
            found, total = memories.newest(conditions, args.limit + 1, after), memories.count(conditions)
        shown, reporter, noted = found[: args.limit], Reporter(memories), caveats.of(memories, found)
        given = usage.counted(memories.tx, usage.GIVEN, [each.uid for each in shown])
        page = Page[replies.LogEntry](
            {
                **present(each, memories.now, noted.get(each.uid)),
                "headline": each.title,
                "speaker": reporter.author(each),
                "said_at": time.iso(each.said_at),
                "times_given": given.get(each.uid, (0, 0))[0],
            }
            for each in shown
        )
        page.total = total
        page.next_cursor = cursor_after(shown[-1]) if len(found) > args.limit else None
        return page

    await args.audit(call)
    return await call.read(read)
