"""Takes back what one session or key wrote. It adds versions, so an undo can itself be undone."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from sidecar.errors import Conflict
from sidecar.memory.caller import WORKER
from sidecar.memory.kinds import FACT
from sidecar.memory.record import Record
from sidecar.records.revisions import Revisions
from sidecar.text.values import dumps


class Writes(NamedTuple):
    """Which versions to take back. None matches any."""

    session: str | None
    key: str | None
    owner: str | None
    since: int

    def made(self, version: Record) -> bool:
        pairs = ((self.session, version.by_session), (self.key, version.by_key), (self.owner, version.by_owner))
        return version.recorded_at >= self.since and all(wanted in (None, actual) for wanted, actual in pairs)


def touched(writer: Revisions, writes: Writes) -> list[str]:
    return writer.timeline.written_since(writes.since, session=writes.session, key=writes.key, owner=writes.owner)


def undo(writer: Revisions, writes: Writes, *, dry_run: bool) -> Iterator[tuple[str, Record]]:
    """Undo the writes. Yield (`removed`, `restored` or `kept`, latest version) for each memory they still affect."""
    for uid in touched(writer, writes):
        history, undone = _to_undo(writer.including(None).history(uid), writes)
        if not any(map(undone, history)):
            continue
        repairs = list(_repairs(history, undone, writer.now))
        if not repairs:
            if _edited_since(history, undone):
                yield "kept", history[-1]
            continue
        try:
            for present, repair in () if dry_run else repairs:
                scope = writer.scope_for(repair.fields, repair.owner)
                if scope != writer.scope_for(present.fields, present.owner):
                    writer.rescope(present, scope)
                else:
                    scope = present.scope
                writer.append(present, replace(repair, scope=scope, **writer.signature()))
                writer.withdraw_summaries(present, erase=False)
                for copy in writer.including(None).merged_into(present):
                    writer.amend(copy, {}, "active")
        except Conflict:  # another memory now has its id or key in the scope that it would return to
            yield "kept", history[-1]
        else:
            yield "restored" if any(not undone(each) for each in history) else "removed", history[-1]


def _to_undo(history: list[Record], writes: Writes) -> tuple[list[Record], Callable[[Record], bool]]:
    """Return the history without the versions that earlier undos reverted, and a test for the versions to revert.

    An undo writes an exact copy of an earlier version. Such a copy counts as written by the original's author.
    """
    first: dict[tuple[str, str], Record] = {}
    chosen: set[int] = set()
    standing: list[Record] = []
    for version in history:
        original = first.setdefault((version.lifecycle, dumps(version.fields)), version)
        # A background change, such as a merge, is undone with the version before it: it is not someone else's edit.
        upkeep = version.by_key == WORKER.key_id and bool(standing) and standing[-1].version in chosen
        if writes.made(version) or writes.made(original) or upkeep:
            chosen.add(version.version)
        if original is not version and not writes.made(version):
            overwritten = (each.version > original.version and each.valid_to <= version.valid_from for each in standing)
            standing = [each for each, gone in zip(standing, overwritten, strict=True) if not gone]
        standing.append(version)
    return standing, lambda version: version.version in chosen


def _repairs(history: list[Record], undone: Callable[[Record], bool], now: int) -> Iterator[tuple[Record, Record]]:
    """For each version to undo that is still in effect, yield it and the version to write in its place."""
    for version in filter(undone, history):
        # An undo applies from now on and leaves the past alone, except that a backdated fact is undone from its start.
        backdated = version.kind == FACT.name and version.valid_from < version.recorded_at
        start = version.valid_from if backdated else max(version.valid_from, now)
        if start >= version.valid_to:
            continue
        earlier = [each for each in history if not undone(each) and each.valid_from <= start]
        if earlier:
            # Skip values that were overwritten, for example by an earlier undo, even if they have a later time.
            last = max((each.version for each in earlier if each.valid_until > start), default=0)
            earlier = [each for each in earlier if each.version >= last]
            before = max(earlier, key=lambda each: (each.at, each.version) if each.kind == FACT.name else each.version)
        else:
            before = replace(version, lifecycle="forgotten")
        if not _same(before, version):
            yield version, replace(before, valid_from=start, valid_until=version.valid_to)


def _same(one: Record, other: Record) -> bool:
    return (one.fields, one.lifecycle) == (other.fields, other.lifecycle)


def _edited_since(history: list[Record], undone: Callable[[Record], bool]) -> bool:
    """Whether someone else has edited the memory since. A version that an earlier undo wrote does not count."""
    last, first = history[-1], next(place for place, each in enumerate(history) if undone(each))
    return not undone(last) and last.lifecycle != "forgotten" and not any(_same(last, each) for each in history[:first])
