"""Takes back what one session or key wrote. It adds versions, so an undo can itself be undone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from sidecar.errors import Conflict, TooLarge
from sidecar.memory.caller import WORKER
from sidecar.memory.kinds import FACT
from sidecar.memory.record import Record
from sidecar.records import derived, merges, replay
from sidecar.records.writer import Writer
from sidecar.store.database import savepoint
from sidecar.store.queries import proposals, undone
from sidecar.store.queries.proposals import Proposal

# Each of a fact's values is replayed from the fact's whole history, while other projects' writes wait.
_MOST_REPLAYED = 2_000_000
_STAMPS = {("updated_at",), ("created_at",)}


class Writes(NamedTuple):
    """Which versions to take back. None matches any."""

    session: str | None
    key: str | None
    owner: str | None
    since: int

    def includes(self, at: int, sessions: Sequence[str | None], key: str, owner: str) -> bool:
        is_theirs = self.key in (None, key) and self.owner in (None, owner)
        return is_theirs and at >= self.since and self.session in (None, *sessions)

    def among(self, history: Sequence[Record]) -> list[Record]:
        """A version counts for the session that wrote it, and for one that it names in its `session` field."""
        return [
            new
            for old, new in zip([None, *history], history, strict=False)
            if new.by_key != WORKER.key_id or self.key == WORKER.key_id
            if self.includes(new.recorded_at, _sessions(old, new), new.by_key, new.by_owner)
        ]


def _sessions(old: Record | None, new: Record) -> list[str | None]:
    # The field carries over to later versions, so it counts only for the version that brought the text.
    names_it = old is None or (old.session != new.session and old.content != new.content)
    return [new.by_session, *([new.session] if names_it else [])]


class Outcome(NamedTuple):
    what: Literal["removed", "restored", "kept"]
    record: Record  # as it was before the undo
    fields: list[str]  # those that were restored, or that stay because someone else has changed them since


def touched(writer: Writer, writes: Writes) -> list[Record]:
    """The versions that the writes made, from the last memory touched to the first."""
    uids = writer.timeline.written_since(writes.since, session=writes.session, key=writes.key, owner=writes.owner)
    return [version for uid in reversed(uids) for version in writes.among(writer.including(None).history(uid))]


def held(writer: Writer, writes: Writes) -> list[Proposal]:
    """Those of the writes that still wait for review."""
    return [
        each
        for each in proposals.every_held(writer)
        if (by := each.payload["by"])
        if writes.includes(
            each.created_at, [by["session"], each.payload["data"].get("session")], by["key_id"], by["owner"]
        )
    ]


def undo(writer: Writer, writes: Writes, uids: Sequence[str]) -> list[Outcome]:
    """Undo the writes to these memories, and return what became of each, in the order in which they were written.

    `uids` has the last written first, so that a note is undone before the captures that it quotes.
    """
    outcomes: list[Outcome] = []
    for uid in uids:
        if history := writer.including(None).history(uid):
            try:
                with savepoint(writer.tx):
                    outcomes += reversed(list(_undo_one(writer, history, writes)))
            except Conflict:  # it would reveal private text, bring back outdated text, or take another memory's id
                outcomes.append(Outcome("kept", history[-1], []))
    return outcomes[::-1]


class _Plan(NamedTuple):
    chosen: set[int]  # the versions to take back now
    standing: set[int]  # the versions whose changes remain afterwards


def _plan(history: list[Record], writes: Writes, earlier: list[tuple[int, int]]) -> _Plan:
    """`earlier` pairs each version that an earlier undo took back with a version that that undo wrote."""
    own = {each.version for each in writes.among(history)}
    # A session that undoes itself signs that undo too. Asking a second time must not redo its writes.
    chosen = own - {by for version, by in earlier if version in own} - _taken_back(earlier, set())
    # A merge of duplicates follows from the version before it, and is undone with it.
    for version, changed in replay.steps(history, {each.version for each in history if each.by_key == WORKER.key_id}):
        if version.version - 1 in chosen and not changed.isdisjoint({replay.LIFECYCLE, ("sources",)}):
            chosen.add(version.version)
    skipped = _taken_back(earlier, chosen) | {by for _, by in earlier}
    standing = [each for each in history if each.version not in skipped]
    # The server's other changes, such as following a rename, stand. But they alone do not keep a memory alive.
    is_wanted = any(each.by_key != WORKER.key_id or each.version == 1 for each in standing)
    return _Plan(chosen, {each.version for each in standing if is_wanted})


def _taken_back(earlier: list[tuple[int, int]], chosen: set[int]) -> set[int]:
    gone = set(chosen)
    for version, by in earlier:  # the latest first, so it is already known whether the undo was itself undone
        if by not in gone:
            gone.add(version)
    return gone


def _undo_one(writer: Writer, history: list[Record], writes: Writes) -> Iterator[Outcome]:
    uid = history[0].uid
    plan = _plan(history, writes, undone.of(writer, uid))
    before = next(iter(writer.including(None).matches(uid)), history[-1])
    restored, kept, unrecorded = set[replay.Group](), set[replay.Group](), set(plan.chosen)
    has_private_versions = any(each.visibility != "shared" for each in history)
    for count, (present, start) in enumerate(_spans(history, plan, writer.now)):
        if count * len(history) > _MOST_REPLAYED:
            raise TooLarge(f"session: {uid} has too many values to undo at once; give a later `since`, or forget it")
        line = replay.covering(history, start)
        wanted = replay.replayed(history, line, plan.standing, start)
        if wanted.lifecycle != "forgotten" and max(plan.standing, default=0) > min(plan.chosen):
            kept |= _overwritten(line, plan)
        if changed := replay.changes(present, wanted) - _STAMPS:
            restored |= changed
            if has_private_versions and _reveals(history, wanted):
                raise Conflict("it would share private text")
            taken_back = [each.version for each in line if each.version in plan.chosen]
            new_version = _write(writer, present, wanted, start).version
            undone.add(writer, uid, unrecorded.intersection(taken_back) or taken_back[-1:], new_version)
            unrecorded.difference_update(taken_back)
    undone.add(writer, uid, unrecorded, undone.NO_VERSION)
    if restored:
        yield Outcome("restored", before, _names(restored)) if plan.standing else Outcome("removed", before, [])
    if kept:
        yield Outcome("kept", before, _names(kept))


def _spans(history: list[Record], plan: _Plan, now: int) -> Iterator[tuple[Record, int]]:
    """The versions in effect that the chosen ones had a part in, each with the time from which to replace it."""
    chosen = [each for each in history if each.version in plan.chosen]
    # An undo applies from now on and leaves the past alone, except that a backdated fact is undone from its start.
    backdated = [each for each in chosen if each.kind == FACT.name and each.valid_from < each.recorded_at]
    for present in history:
        is_backdated = any(replay.covers(each, present.valid_from) for each in backdated)
        start = present.valid_from if is_backdated else max(present.valid_from, now)
        if start < present.valid_to and any(replay.covers(each, start) for each in chosen):
            yield present, start


def _overwritten(line: list[Record], plan: _Plan) -> set[replay.Group]:
    """What the chosen versions wrote and someone else has built on since."""
    theirs, built_on = set[replay.Group](), set[replay.Group]()
    created = line[0].version in plan.chosen
    for version, changed in replay.steps(line, plan.chosen | plan.standing):
        if version.version in plan.chosen:
            theirs |= changed
        else:
            built_on |= changed if created and version.by_key != WORKER.key_id else changed & theirs
    return built_on - _STAMPS


def _names(groups: set[replay.Group]) -> list[str]:
    return sorted({group[0] for group in groups} - {"agent", "session"})  # these only say who wrote a value


def _reveals(history: list[Record], wanted: Record) -> bool:
    """Whether it would be shared with something in it that was only ever written in private."""
    shared = [each for each in history if each.visibility == "shared"]
    fields = (item for item in wanted.fields.items() if (item[0],) not in _STAMPS)
    was_public = (any(each.fields.get(name) == value for each in shared) for name, value in fields)
    return wanted.visibility == "shared" and not all(was_public)


def _write(writer: Writer, present: Record, wanted: Record, start: int) -> Record:
    if wanted.lifecycle == "active":
        derived.refuse_if_outdated(writer, wanted)
    scope = writer.scope_for(wanted.fields, wanted.owner)
    moves = scope != writer.scope_for(present.fields, present.owner)
    scope = writer.rescope(present, scope) if moves else present.scope
    new = replace(wanted, scope=scope, valid_from=start, valid_until=present.valid_to, **writer.signature())
    written = writer.append(present, new)
    if derived.outdates(present, written):
        merges.separate(writer, present)
    return written
