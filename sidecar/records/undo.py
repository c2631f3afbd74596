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
    """Yield `removed`, `restored` or `kept` for each memory whose writes still show, with its latest version."""
    for uid in touched(writer, writes):
        history, undone = _to_undo(writer.including(None).history(uid), writes)
        if not any(map(undone, history)):
            continue
        repairs = list(_repairs(history, undone, writer.now))
        if not repairs:
            if _built_upon(history, undone):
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
        except Conflict:  # its old place has been taken
            yield "kept", history[-1]
        else:
            yield "restored" if any(not undone(each) for each in history) else "removed", history[-1]


def _to_undo(history: list[Record], writes: Writes) -> tuple[list[Record], Callable[[Record], bool]]:
    """The history without what other undos have taken back, and the test for what this one must.

    An undo puts back an exact copy of an earlier version. That copy is its first author's, like the original.
    """
    first: dict[tuple[str, str], Record] = {}
    chosen: set[int] = set()
    standing: list[Record] = []
    for version in history:
        original = first.setdefault((version.lifecycle, dumps(version.fields)), version)
        # Upkeep such as a merge is nobody's later edit.
        upkeep = version.by_key == WORKER.key_id and bool(standing) and standing[-1].version in chosen
        if writes.made(version) or writes.made(original) or upkeep:
            chosen.add(version.version)
        if original is not version and not writes.made(version):
            overwritten = (each.version > original.version and each.valid_to <= version.valid_from for each in standing)
            standing = [each for each, gone in zip(standing, overwritten, strict=True) if not gone]
        standing.append(version)
    return standing, lambda version: version.version in chosen


def _repairs(history: list[Record], undone: Callable[[Record], bool], now: int) -> Iterator[tuple[Record, Record]]:
    """Each undone version that still holds, with what to put in its place."""
    for version in filter(undone, history):
        # What was known stays as it was known, except that a backdated fact never held at all.
        backdated = version.kind == FACT.name and version.valid_from < version.recorded_at
        start = version.valid_from if backdated else max(version.valid_from, now)
        if start >= version.valid_to:
            continue
        earlier = [each for each in history if not undone(each) and each.valid_from <= start]
        if earlier:
            # A value that was written over, as by an earlier undo, stays gone however late its time.
            last = max((each.version for each in earlier if each.valid_until > start), default=0)
            earlier = [each for each in earlier if each.version >= last]
            before = max(earlier, key=lambda each: (each.at, each.version) if each.kind == FACT.name else each.version)
        else:
            before = replace(version, lifecycle="forgotten")
        if not _same(before, version):
            yield version, replace(before, valid_from=start, valid_until=version.valid_to)


def _same(one: Record, other: Record) -> bool:
    return (one.fields, one.lifecycle) == (other.fields, other.lifecycle)


def _built_upon(history: list[Record], undone: Callable[[Record], bool]) -> bool:
    """Whether someone else has edited it since, as opposed to an earlier undo having dealt with it."""
    last, first = history[-1], next(place for place, each in enumerate(history) if undone(each))
    return not undone(last) and last.lifecycle != "forgotten" and not any(_same(last, each) for each in history[:first])
