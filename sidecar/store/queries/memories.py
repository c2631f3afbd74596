"""Reads memories as one caller in one project. Every query applies the access check in `visible`."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from sidecar import limits
from sidecar.dates import time
from sidecar.errors import Conflict, NotFound, quoted
from sidecar.fairness import paced
from sidecar.memory.caller import Caller
from sidecar.memory.filters import Condition, active
from sidecar.memory.kinds import PRINCIPLE, SKILL, STATE, state_id
from sidecar.memory.record import PINNED, Record
from sidecar.store.database import Tx, slots
from sidecar.store.queries.projects import Project
from sidecar.store.queries.timeline import RECORD_COLUMNS, read_record

Position = tuple[int, int]
Clause = tuple[str, list[Any]]


class Activity(NamedTuple):
    day: int  # since 1970
    agent: str | None
    written: int


class Memories:
    def __init__(self, tx: Tx, project: Project, caller: Caller) -> None:
        self.tx = tx
        self.project = project
        self.caller = caller
        self.scopes: tuple[str, ...] | None = caller.scopes
        self.now = project.now  # or, after `at`, the time asked about
        self.known_at: int | None = None
        self.in_the_past = False

    def including(self, scope: str | None) -> "Memories":
        """A view that also sees one more scope or, with None, every scope: for admins and the server's own work."""
        wider = Memories(self.tx, self.project, self.caller)
        wider.scopes = None if scope is None or self.scopes is None else (*self.scopes, scope)
        return wider

    def within(self, scopes: tuple[str, ...]) -> "Memories":
        """A view of exactly these scopes, for the server's own work on someone's behalf."""
        view = Memories(self.tx, self.project, self.caller)
        view.scopes = scopes
        return view

    def at(self, as_of: int | None, known_at: int | None) -> "Memories":
        """A view of another time: what was true at `as_of`, according to what had been recorded by `known_at`."""
        then = Memories(self.tx, self.project, self.caller)
        then.now = next(moment for moment in (as_of, known_at, self.now) if moment is not None)
        then.scopes, then.known_at, then.in_the_past = self.scopes, known_at, (as_of, known_at) != (None, None)
        return then

    def visible(self, *, by_row: bool = False) -> Clause:
        """The WHERE clause that limits a query to the rows that the caller may see.

        Pass `by_row` when the query selects rows by seq or uid. It adds `+ 0`, which stops the query planner from
        choosing an index that would scan the whole project.
        """
        project = "r.project_id + 0" if by_row else "r.project_id"
        if self.scopes is None:
            return f"{project} = ?", [self.project.id]
        return f"{project} = ? AND r.scope IN ({slots(self.scopes)})", [self.project.id, *self.scopes]

    def in_effect(self, conditions: Sequence[Condition], *, by_row: bool = False) -> Clause:
        """Visible versions that are in effect and meet the conditions."""
        sql, params = self.visible(by_row=by_row)
        if self.known_at is None:
            sql += " AND r.valid_from <= ? AND r.valid_to > ? AND r.expires > ?"
            params += [self.now] * 3
        else:  # the last version recorded by then whose span, as it was recorded, covers the time
            covers = "{0}.recorded_at <= ? AND {0}.valid_from <= ? AND {0}.valid_until > ?"
            sql += (
                f" AND {covers.format('r')} AND NOT EXISTS (SELECT 1 FROM records n WHERE n.uid = r.uid"
                f" AND n.version > r.version AND {covers.format('n')}) AND r.expires > ?"
            )
            params += [self.known_at, self.now, self.now] * 2 + [self.now]
        return self._meeting((sql, params), conditions)

    def _meeting(self, clause: Clause, conditions: Sequence[Condition]) -> Clause:
        sql, params = clause
        for column, test, value, only_for in conditions:
            if column == "mark":
                marked = f"SELECT seq FROM marks WHERE project_id = ? AND mark IN ({slots(value)})"
                sql += f" AND r.seq {test.upper()} ({marked})"
                params += [self.project.id, *value]
            elif only_for:
                sql += f" AND (r.kind <> ? OR r.{column} IN ({slots(value)}))"
                params += [only_for, *value]
            elif test == "in":
                sql += f" AND r.{column} IN ({slots(value)})"
                params += value
            else:
                sql += f" AND r.{column} {test} ?"
                params.append(value)
        return sql, params

    def _records(self, where: Clause, more: str = "", params: Sequence[Any] = ()) -> list[Record]:
        sql = f"SELECT {RECORD_COLUMNS} FROM records r WHERE {where[0]} {more}"
        return [read_record(row) for row in paced(self.tx.all(sql, [*where[1], *params]), self.project.name)]

    def by_seq(self, seqs: Sequence[int]) -> list[Record]:
        """Visible versions, in the order asked."""
        where = self.visible(by_row=True)
        found = {r.seq: r for r in self._records(where, f"AND r.seq IN ({slots(seqs)})", seqs)}
        return [found[seq] for seq in seqs if seq in found]

    def newest(self, conditions: Sequence[Condition], limit: int, after: Position | None = None) -> list[Record]:
        # One kind at a time, since the index gives each in order and all together would need a sort.
        kinds = set.intersection(*(set(c.value) for c in conditions if c.column == "kind"))
        others = [c for c in conditions if c.column != "kind"]
        at, seq = after or (time.FOREVER, 0)
        positions = []
        for kind in kinds:
            sql, params = self.in_effect([Condition("kind", "in", [kind]), *others])
            positions += self.tx.all(
                f"SELECT r.at, r.seq FROM records r WHERE {sql} AND r.at <= ? AND (r.at < ? OR r.seq < ?) "
                "ORDER BY r.at DESC, r.seq DESC LIMIT ?",
                [*params, at, at, seq, limit],
            )
        return self.by_seq([seq for _, seq in sorted(positions, reverse=True)[:limit]])

    def scan(self, conditions: Sequence[Condition], after: Position | None = None) -> Iterator[Record]:
        """Newest first, a page at a time."""
        size = 25
        while page := self.newest(conditions, size, after):
            yield from page
            if len(page) < size:
                return
            after, size = (page[-1].at, page[-1].seq), min(size * 2, 200)

    def meeting(self, records: Sequence[Record], conditions: Sequence[Condition]) -> list[Record]:
        """Those of the records that meet the conditions, in the same order."""
        seqs = [each.seq for each in records]
        sql, params = self._meeting((f"r.seq IN ({slots(seqs)})", list(seqs)), conditions)
        found = {seq for (seq,) in self.tx.all(f"SELECT r.seq FROM records r WHERE {sql}", params)}
        return [each for each in records if each.seq in found]

    def scheduled(self) -> list[Record]:
        """The values of facts that are yet to take effect, the latest first."""
        more = "AND r.kind = 'fact' AND r.at > ? AND r.valid_from > ? AND r.valid_to > r.valid_from"
        return self._records(self.visible(), f"{more} ORDER BY r.at DESC, r.seq DESC", [self.now, self.now])

    def count(self, conditions: Sequence[Condition]) -> int:
        sql, params = self.in_effect(conditions)
        return int(self.tx.all(f"SELECT COUNT(*) FROM records r WHERE {sql}", params)[0][0])

    def counts(self) -> dict[str, int]:
        sql, params = self.in_effect(active())
        return dict(self.tx.all(f"SELECT r.kind, COUNT(*) FROM records r WHERE {sql} GROUP BY r.kind", params))

    def activity(self, days: int, offset: int) -> list[Activity]:
        """Events and lessons by day and agent, for the days that lead up to the latest."""
        written = [*active("event", "lesson"), Condition("at", "<=", self.now)]
        last_day = next(((record.at + offset) // time.DAY for record in self.newest(written, 1)), 0)
        sql, params = self.in_effect([*written, Condition("at", ">=", (last_day - days + 1) * time.DAY - offset)])
        rows = self.tx.all(
            f"SELECT (r.at + ?) / {time.DAY}, r.agent, COUNT(*) FROM records r WHERE {sql} GROUP BY 1, 2 ORDER BY 1, 2",
            [offset, *params],
        )
        return list(map(Activity._make, rows))

    def state(self, scope: str | None) -> Record | None:
        found = self.newest([*active(STATE.name), Condition("id", "in", [state_id(scope)])], 1)
        return found[0] if found else None

    def unended_versions(self, uid: str, after: int | None = None) -> Iterator[Record]:
        """The memory's versions that are in effect now or scheduled for later, earliest first, read as needed."""
        # By way of its id, whose index is ordered by `valid_to`, so that a long history costs nothing.
        more = (
            "AND r.id = (SELECT id FROM records WHERE uid = ? LIMIT 1) AND r.uid || '' = ? "
            "AND r.valid_to > ? AND r.valid_to > r.valid_from ORDER BY r.valid_to LIMIT ?"
        )
        after, size = self.now if after is None else after, 1
        while after < time.FOREVER and (page := self._records(self.visible(), more, [uid, uid, after, size])):
            yield from page
            after, size = page[-1].valid_to, min(4 * size, 256)

    def present(self, uid: str) -> Record | None:
        """The version in effect, whatever its lifecycle, or the first one that is scheduled."""
        return next(self.unended_versions(uid), None)

    def matches(self, ref: str, kind: str | None = None) -> list[Record]:
        """The present version of each memory that has this id or uid, whatever its lifecycle."""
        if by_uid := ref.startswith("m") and self.present(ref):
            return [by_uid] if kind in (None, by_uid.kind) else []
        sql, params = self.visible()
        rows = self.tx.all(
            f"SELECT r.uid, r.seq FROM records r WHERE {sql} AND r.id = ? AND r.valid_to > ? "
            "AND r.valid_to > r.valid_from ORDER BY r.valid_to DESC",
            [*params, ref, self.now],
        )
        found = self.by_seq(list(dict(rows).values())) if rows else []  # the last row of each uid is its earliest
        return sorted((each for each in found if kind in (None, each.kind)), key=lambda each: each.valid_from)

    def last_marked(self, mark: str, scope: str) -> Record | None:
        """The memory in this scope that was last written with the mark, if it is still there."""
        rows = self.tx.all(
            "SELECT r.uid FROM marks m CROSS JOIN records r WHERE m.project_id = ? AND m.mark = ? AND r.seq = m.seq "
            "AND r.scope = ? ORDER BY m.seq DESC LIMIT 1",
            [self.project.id, mark, scope],
        )
        found = self.present(rows[0][0]) if rows else None
        return found if found and found.scope == scope and mark in found.marks else None

    def ever_marked(self, mark: str, limit: int = 2**31) -> list[Record]:
        """The present version of each memory that has had this mark."""
        return [record for uid in self.ever_marked_uids(mark, limit) for record in self.matches(uid)]

    def ever_marked_uids(self, mark: str, limit: int = 2**31) -> list[str]:
        sql, params = self.visible(by_row=True)
        rows = self.tx.all(
            f"SELECT r.uid FROM marks m CROSS JOIN records r WHERE m.project_id = ? AND m.mark = ? AND r.seq = m.seq "
            f"AND {sql} GROUP BY r.uid ORDER BY MIN(r.seq) DESC LIMIT ?",
            [self.project.id, mark, *params, limit],
        )
        return [uid for (uid,) in reversed(rows)]

    def marked(self, mark: str) -> list[Record]:
        return [record for record in self.ever_marked(mark) if mark in record.marks]

    def active_marked(self, marks: Sequence[str], limit: int) -> list[Record]:
        """The newest active memories with one of these marks. The cost depends on the matches, not the project size."""
        sql, params = self.in_effect([*active(), Condition("mark", "in", list(marks))], by_row=True)
        rows = self.tx.all(
            f"SELECT r.seq, r.at FROM records r WHERE {sql} ORDER BY 2 DESC, 1 DESC LIMIT ?", [*params, limit]
        )
        return self.by_seq([seq for seq, _ in rows])

    def written_in(self, owner: str, session: str, conditions: Sequence[Condition], limit: int) -> list[Record]:
        """The versions in effect that one session wrote, newest first. Only that session's rows are read."""
        sql, params = self.in_effect(conditions, by_row=True)
        rows = self.tx.all(
            "SELECT r.seq, r.at FROM records r WHERE r.seq IN (SELECT seq FROM records WHERE project_id = ? "
            f"AND by_session = ?) AND r.by_owner = ? AND {sql} ORDER BY 2 DESC, 1 DESC LIMIT ?",
            [self.project.id, session, owner, *params, limit],
        )
        return self.by_seq([seq for seq, _ in rows])

    def pinned(self) -> list[Record]:
        found = self.active_marked([PINNED], limits.ITEMS)
        return [each for each in found if each.kind != SKILL.name or each.status == "enabled"]

    def is_consolidated(self, lesson: Record) -> bool:
        """Whether a principle has absorbed this lesson. If that principle is forgotten, the lesson is shown again."""
        ref = lesson.consolidated_to
        principles = self.matches(ref, PRINCIPLE.name) if ref else []
        return bool(ref) and not (principles and all(each.lifecycle == "forgotten" for each in principles))

    def versions_after(
        self, seq: int, conditions: Sequence[Condition], limit: int, most_bytes: int
    ) -> tuple[list[Record], bool]:
        """A page of every version, in the order written, and whether it is full. It ends once it has `most_bytes`."""
        sql, params = self._meeting(self.visible(by_row=True), conditions)
        rows = self.tx.all(
            f"SELECT r.seq, r.size FROM records r WHERE {sql} AND r.seq > ? ORDER BY r.seq LIMIT ?",
            [*params, seq, limit],
        )
        totals = list(accumulate(size for _, size in rows))
        count = bisect(totals, most_bytes) + 1
        return self.by_seq([seq for seq, _ in rows[:count]]), count <= len(rows) or len(rows) == limit

    def seqs_in_effect(self) -> list[int]:
        sql, params = self.in_effect([])
        return [seq for (seq,) in self.tx.all(f"SELECT r.seq FROM records r WHERE {sql}", params)]

    def find(self, ref: str, kind: str | None = None, *, expired_too: bool = False) -> Record:
        found = [record for record in self.matches(ref, kind) if expired_too or record.expires > self.now]
        if not found:
            raise NotFound(f"id: no memory {quoted(ref)} in project {self.project.name}")
        return only([r for r in found if r.lifecycle != "forgotten"] or found, ref)

    def history(self, uid: str) -> list[Record]:
        return self._records(self.visible(by_row=True), "AND r.uid = ? ORDER BY r.version", [uid])

    def versions(self, uid: str, since: int = 0, **equal: object) -> Iterator[Record]:
        """The versions from the number `since` on whose columns have these values, in order, read as needed."""
        tests = "".join(f" AND r.{column} + 0 = ?" for column in equal)
        more = f"AND r.uid = ? AND r.version >= ?{tests} ORDER BY r.version LIMIT 1"
        while found := self._records(self.visible(by_row=True), more, [uid, since, *equal.values()]):
            yield found[0]
            since = found[0].version + 1

    def last_version(self, uid: str, *, imported: bool = False) -> Record | None:
        more = f"AND r.uid = ? {'AND r.by_import = 1' * imported} ORDER BY r.version DESC LIMIT 1"
        return next(iter(self._records(self.visible(by_row=True), more, [uid])), None)

    def exists(self, uid: str) -> bool:
        sql, params = self.visible(by_row=True)
        return bool(self.tx.all(f"SELECT 1 FROM records r WHERE {sql} AND r.uid = ? LIMIT 1", [*params, uid]))

    def versions_by(self, uid: str, key: str) -> list[Record]:
        return self._records(self.visible(by_row=True), "AND r.uid = ? AND r.by_key = ?", [uid, key])


def only(found: Sequence[Record], ref: str) -> Record:
    if len(found) > 1:
        choices = ", ".join(f"{r.uid} ({r.visibility} {r.kind})" for r in found)
        raise Conflict(f"id: {quoted(ref)} is ambiguous; use a uid: {choices}", uids=[r.uid for r in found])
    return found[0]
