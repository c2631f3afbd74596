"""Versions as rows. A version covers a span of time, and cuts short whatever it lands on."""

import json
from dataclasses import fields, replace
from operator import attrgetter

from sidecar.memory.kinds import STATE
from sidecar.memory.record import COMMON_DEFAULTS, Record
from sidecar.store.database import Row, Tx, slots
from sidecar.store.queries import jobs, quota
from sidecar.store.queries.projects import Project
from sidecar.text.analysis import AS_NEEDED, Analysis
from sidecar.text.terms import ASKS, asks
from sidecar.text.values import dumps

_PLAIN = [field.name for field in fields(Record)][:-2]
RECORD_COLUMNS = ", ".join(f"r.{name}" for name in (*_PLAIN, "fields", "seq"))

_plain_values = attrgetter(*_PLAIN)
_DERIVED = ["type", "agent", "session", "importance", "confidence", "expires", "digest", "size", "terms", "fields"]
_WRITTEN = ["project_id", "change", *_PLAIN, *_DERIVED]
_INSERT = f"INSERT INTO records ({', '.join(_WRITTEN)}) VALUES ({slots(_WRITTEN)}) RETURNING seq"


def read_record(row: Row) -> Record:
    return Record(*row[:-2], json.loads(row[-2]), row[-1])  # type: ignore[call-arg]


def _keywords(record: Record, analysis: Analysis) -> str:
    """The heading's terms on the first line, and the rest on the second."""
    value = [dumps(record.fields["value"])] if "value" in record.fields else []
    rest = analysis.terms(record.content, " ".join([*value, *record.fields.get("tags", []), *record.paths]))
    return f"{analysis.terms(record.heading)}\n{rest} {ASKS * asks(record.content)}"


class Timeline:
    def __init__(self, tx: Tx, project: Project, analysis: Analysis = AS_NEEDED) -> None:
        self.tx = tx
        self.project = project
        self._analysis = analysis
        self._embedding_queued = False

    def insert(self, record: Record) -> Record:
        """Write a version with its keywords and, if its text is new, the job that will embed it."""
        project, given, digest = self.project, record.fields, record.digest
        searchable = record.kind != STATE.name
        written = dumps(given)
        size = len(written.encode(errors="replace"))
        quota.count(self.tx, project, size)
        [(seq,)] = self.tx.all(
            _INSERT,
            [
                project.id,
                project.change,
                *_plain_values(record),
                given.get("type"),
                given.get("agent"),
                given.get("session"),
                given.get("importance", COMMON_DEFAULTS["importance"]),
                given.get("confidence"),
                record.expires,
                digest,
                size,
                _keywords(record, self._analysis) if searchable else "",
                written,
            ],
        )
        if marks := record.marks:
            self.tx.many("INSERT INTO marks VALUES (?, ?, ?)", [(project.id, mark, seq) for mark in marks])
        new_text = searchable and self.tx.run(
            "INSERT INTO vectors (project_id, digest, change) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [project.id, digest, project.change],
        )
        if new_text and not self._embedding_queued:
            jobs.enqueue(self.tx, project.id, jobs.EMBED, dedupe=jobs.EMBED)
            self._embedding_queued = True
        return Record(*_plain_values(record), given, seq)  # type: ignore[call-arg]

    def append(self, record: Record, version: int | None = None) -> Record:
        """Add the next version. It must end where another begins, so that none is split in two."""
        start, end = record.valid_from, record.valid_until
        self.tx.run(
            "UPDATE records SET change = ?, valid_to = CASE WHEN valid_from > ? THEN valid_from ELSE ? END "
            "WHERE uid = ? AND valid_from < ? AND valid_to > ? AND valid_to > valid_from",
            [self.project.change, start, start, record.uid, end, start],
        )
        return self.insert(replace(record, version=version or self.latest_version(record.uid) + 1, valid_to=end))

    def latest_version(self, uid: str) -> int:
        return int(self.tx.all("SELECT MAX(version) FROM records WHERE uid = ?", [uid])[0][0])

    def move_history(self, uid: str, scope: str) -> None:
        self.tx.run("UPDATE records SET scope = ?, change = ? WHERE uid = ?", [scope, self.project.change, uid])
