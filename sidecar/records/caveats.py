"""What a reader must be told along with a memory: that it is unmerged, dropped, reverted, switched off or disputed."""

from collections.abc import Iterator, Sequence

from sidecar.dates import time
from sidecar.memory.kinds import SKILL
from sidecar.memory.record import Record
from sidecar.records import branches
from sidecar.store.queries import keys, proposals
from sidecar.store.queries.memories import Memories
from sidecar.text.values import one_line

_QUOTED_CHARS = 400
_MOST_RIVALS = 2


def of(memories: Memories, records: Sequence[Record], *, with_amendments: bool = False) -> dict[str, str]:
    """The caveat of each record that has one, by uid.

    Pass `with_amendments` if the reader is also given the memories that each amends or is amended by.
    """
    here = None if all(each.is_settled for each in records) else branches.checkout_of(memories)["branch"]
    rivals = {} if memories.in_the_past else proposals.rivals(memories, [each.uid for each in records])
    found = {}
    for record in records:
        others = [each for uid in rivals.get(record.uid, ()) for each in memories.matches(uid)]
        others = [each for each in others if not (with_amendments and _are_linked(record, each))]
        if sentences := [*_about(memories, record, here), *_disputes(memories, others)]:
            found[record.uid] = " ".join(sentences)
    return found


def _are_linked(one: Record, other: Record) -> bool:
    return one.uid in other.amends or other.uid in one.amends


def _about(memories: Memories, record: Record, here: str | None) -> Iterator[str]:
    if not record.holds_on(here):
        is_dropped = record.branch_status == "dropped"
        where = f"on branch {record.branch}"
        yield f"Tried and dropped {where}, which was deleted unmerged." if is_dropped else f"Unmerged work {where}."
        if value := branches.settled_value(memories, record):
            yield f'Outside that branch the value is still: "{one_line(value.content, _QUOTED_CHARS)}".'
    if record.reverted_by:
        yield f"Reverted by {record.reverted_by.replace('commit-', 'commit ', 1)}."
    if record.kind == SKILL.name and record.status != "enabled":
        yield f"Not for use: this skill's status is {record.status or 'draft'}."


def _disputes(memories: Memories, others: Sequence[Record]) -> Iterator[str]:
    standing = [each for each in others if each.expires > memories.now and each.branch_status != "dropped"]
    for other in standing[:_MOST_RIVALS]:
        who, day = one_line(keys.display_name(memories.tx, other.owner), 40), time.iso(other.said_at)[:10]
        said = one_line(other.titled_content, _QUOTED_CHARS)
        yield f'Disputed, and not yet decided: on {day} {who} noted "{said}" [{other.id}].'
