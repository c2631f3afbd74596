"""Stores versions as rows. Each covers a span of time, and a new version shortens those that it overlaps."""

import json
from dataclasses import fields, replace
from operator import attrgetter

from sidecar import limits
from sidecar.errors import TooLarge
from sidecar.memory.kinds import STATE
from sidecar.memory.record import Record
from sidecar.store.database import Row, Tx, slots
from sidecar.store.queries import projects
from sidecar.store.queries.projects import Project
from sidecar.text.analysis import AS_NEEDED, Analysis
from sidecar.text.terms import ASKS, asks
from sidecar.text.values import dumps

_LONG_CHARS = 4000
_VERSIONS_TRIED = 3
_TIME_BITS = 48
_PLAIN = [field.name for field in fields(Record)][:-2]
RECORD_COLUMNS = ", ".join(f"r.{name}" for name in (*_PLAIN, "fields", "seq"))

_plain_values = attrgetter(*_PLAIN)
_DERIVED = ["type", "agent", "session", "importance", "confidence", "expires", "digest", "size", "terms", "fields"]
_WRITTEN = ["project_id", "change", *_PLAIN, *_DERIVED]
_INSERT = f"INSERT INTO records ({', '.join(_WRITTEN)}) VALUES ({slots(_WRITTEN)}) RETURNING seq"


def read_record(row: Row) -> Record:
    return Record(*row[:-2], json.loads(row[-2]), row[-1])  # type: ignore[call-arg]


def _searched(record: Record) -> tuple[list[str], str]:
    """What is searched beside the heading: its content and value, which may be long, and its tags and paths."""
    value = [dumps(record.fields["value"])] if "value" in record.fields else []
    return [record.content, *value], " ".join([*record.tags, *record.paths])


def _urgency(record: Record, now: int) -> int:
    """Orders the texts that wait to be embedded: pins, then what was not imported, and within each the most recent."""
    return (2 * record.pinned + (record.origin != "imported")) << _TIME_BITS | max(min(record.at, now), 0)


class Timeline:
    def __init__(self, tx: Tx, project: Project, analysis: Analysis = AS_NEEDED) -> None:
        self.tx = tx
        self.project = project
        self._analysis = analysis

    def insert(self, record: Record) -> Record:
        """Write a version with its keywords and, if its text is new, the job that will embed it."""
        project, given, digest = self.project, record.fields, record.digest
        searchable = record.kind != STATE.name
        written = dumps(given)
        size = len(written.encode(errors="replace"))
        self._spend(record, size)
        projects.add_bytes(self.tx, project, size)
        [(seq,)] = self.tx.all(
            _INSERT,
            [
                project.id,
                project.change,
                *_plain_values(record),
                given.get("type"),
                record.agent,
                record.session,
                record.importance,
                record.confidence,
                record.expires,
                digest,
                size,
                self._keywords(record) if searchable else "",
                written,
            ],
        )
        if marks := record.marks:
            self.tx.many("INSERT INTO marks VALUES (?, ?, ?)", [(project.id, mark, seq) for mark in marks])
        # A pin moves its text up the queue, if that is still waiting.
        if_known = "(project_id, digest) DO UPDATE SET change = excluded.change" if record.pinned else "DO NOTHING"
        new_text = searchable and self.tx.run(
            f"INSERT INTO vectors (project_id, digest, change) VALUES (?, ?, ?) ON CONFLICT {if_known}",
            [project.id, digest, _urgency(record, project.now)],
        )
        if new_text:
            projects.queue_embedding(self.tx, project)
        return Record(*_plain_values(record), given, seq)  # type: ignore[call-arg]

    def _spend(self, record: Record, size: int) -> None:
        if self.project.may_write is None:
            return
        self.project.may_write -= size
        # The first release stored larger memories, and those must stay editable.
        was_larger = "SELECT 1 FROM records WHERE uid = ? AND size > ? LIMIT 1"
        if size > limits.RECORD_BYTES and not self.tx.all(was_larger, [record.uid, limits.RECORD_BYTES]):
            raise TooLarge("data: with this, the memory's fields would come to 8 MiB or more; split it into several")
        if self.project.may_write < 0:
            most = limits.WRITTEN_BYTES // 2**20
            raise TooLarge(f"the memories that this request changes come to over {most} MiB; change fewer at once")

    def _keywords(self, record: Record) -> str:
        """The heading's terms on the first line, and the rest on the second."""
        terms, (text, labels) = self._analysis.terms, _searched(record)
        of_text = self._stored_terms(record, text) if record.version > 1 and sum(map(len, text)) > _LONG_CHARS else None
        rest = " ".join(filter(None, (terms(*text) if of_text is None else of_text, terms(labels))))
        return f"{terms(record.heading)}\n{rest} {ASKS * asks(record.content)}"

    def _stored_terms(self, record: Record, text: list[str]) -> str | None:
        """The terms of this text, if a recent version has it too. Analysing a megabyte again would take a second."""
        sql = f"SELECT r.terms, {RECORD_COLUMNS} FROM records r WHERE r.uid = ? AND r.version = ?"
        for version in range(record.version - 1, record.version - 1 - _VERSIONS_TRIED, -1):
            for stored, *row in self.tx.all(sql, [record.uid, version]):
                earlier, labels = _searched(read_record(tuple(row)))
                rest, tail = stored.partition("\n")[2].rpartition(" ")[0], self._analysis.terms(labels)
                if earlier == text and rest.endswith(tail):
                    return str(rest.removesuffix(tail).rstrip())
        return None

    def append(self, record: Record, version: int | None = None) -> Record:
        """Add the next version, and shorten the versions that it overlaps.

        Its span must not end in the middle of an existing version, because the remainder of that version would be lost.
        """
        start, end = record.valid_from, record.valid_until
        # Found by id, whose index is ordered by `valid_to`, so that a long history costs nothing.
        unended = "project_id = ? AND id = ? AND uid || '' = ? AND valid_to > valid_from"
        memory = [self.project.id, record.id, record.uid]
        last = f"SELECT valid_to FROM records WHERE {unended} AND valid_to >= ? ORDER BY valid_to LIMIT 1"
        self.tx.run(
            "UPDATE records SET change = ?, valid_to = CASE WHEN valid_from > ? THEN valid_from ELSE ? END "
            f"WHERE {unended} AND valid_from < ? AND valid_to > ? AND valid_to <= COALESCE(({last}), ?)",
            [self.project.change, start, start, *memory, end, start, *memory, end, end],
        )
        return self.insert(replace(record, version=version or self.latest_version(record.uid) + 1, valid_to=end))

    def latest_version(self, uid: str) -> int:
        return int(self.tx.all("SELECT MAX(version) FROM records WHERE uid = ?", [uid])[0][0])

    def move_history(self, uid: str, scope: str) -> None:
        self.tx.run("UPDATE records SET scope = ?, change = ? WHERE uid = ?", [scope, self.project.change, uid])

    def written_since(self, since: int, *, session: str | None, key: str | None, owner: str | None) -> list[str]:
        """The uids that may have a version by this author, in the order first written. None matches any."""
        tests = {"? IN (by_session, session)": session, "by_key = ?": key, "by_owner = ?": owner}
        given = {test: value for test, value in tests.items() if value is not None}
        where = " AND ".join(given)
        rows = self.tx.all(
            f"SELECT uid FROM records WHERE project_id = ? AND recorded_at >= ? AND {where} "
            "GROUP BY uid ORDER BY MIN(seq)",
            [self.project.id, since, *given.values()],
        )
        return [uid for (uid,) in rows]

    def is_taken(self, uid: str) -> bool:
        """Whether any project has a memory with this uid."""
        return bool(self.tx.all("SELECT 1 FROM records WHERE uid = ? LIMIT 1", [uid]))
