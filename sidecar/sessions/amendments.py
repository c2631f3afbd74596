"""Follows the `amends` links between memories, so that a memory is shown together with later changes to it."""

from sidecar.memory.record import Record
from sidecar.store.queries.memories import Memories

_MOST_IN_A_CHAIN = 6


def chain(memories: Memories, record: Record) -> list[Record]:
    """The memory with all that amend it and all that it amends, and so on, newest first."""
    found, waiting = {record.uid: record}, [record]
    while waiting and len(found) < 4 * _MOST_IN_A_CHAIN:
        current = waiting.pop(0)
        earlier = (each for uid in current.amends[:_MOST_IN_A_CHAIN] for each in memories.matches(uid))
        for each in (*memories.active_marked([f"amends:{current.uid}"], _MOST_IN_A_CHAIN), *earlier):
            stands = each.lifecycle == "active" and each.expires > memories.now and each.branch_status != "dropped"
            if stands and each.uid not in found:
                found[each.uid] = each
                waiting.append(each)
    ordered = sorted(found.values(), key=order, reverse=True)
    return [each for place, each in enumerate(ordered) if place < _MOST_IN_A_CHAIN or each is record]


def order(record: Record) -> tuple[int, str]:
    return record.said_at, record.uid
