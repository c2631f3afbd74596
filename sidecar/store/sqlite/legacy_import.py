"""Reads a database of the original `agentmem` tool, keeping every row, id and timestamp text."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sidecar import limits
from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.memory.caller import LOCAL, SHARED
from sidecar.memory.kinds import ENTITY, EVENT, LESSON, PRINCIPLE, STATE, SUMMARY, Kind
from sidecar.memory.record import Record
from sidecar.store import migrations
from sidecar.store.database import Tx
from sidecar.store.queries import projects
from sidecar.store.queries.timeline import Timeline
from sidecar.store.sqlite.engine import SqliteTx, table_names
from sidecar.telemetry import log
from sidecar.text.values import CONTROL, Json, clean

_COLUMNS = {
    EVENT.plural: "id type timestamp title content metadata",
    ENTITY.plural: "id type name content updated_at metadata",
    LESSON.plural: "id type timestamp title content source_event_id consolidated_to metadata",
    PRINCIPLE.plural: "id name content source_lessons created_at updated_at metadata",
    SUMMARY.plural: "id type period content event_count created_at",
    STATE.plural: "content updated_at",
}


def recognised(tx: Tx) -> bool:
    def columns(table: str) -> set[str]:
        return {name for (name,) in tx.all("SELECT name FROM pragma_table_info(?)", [table])}

    return "id" in columns("agents") and all(
        {"agent_id", *wanted.split()} <= columns(table) for table, wanted in _COLUMNS.items()
    )


def users(tx: Tx) -> list[str]:
    """Rows may name a user that `agents` lacks."""
    sql = " UNION ".join(["SELECT id FROM agents", *(f"SELECT agent_id FROM {table}" for table in _COLUMNS)])
    return sorted({_text(name) for (name,) in tx.all(sql)})


def records(tx: Tx, user: str) -> Iterator[Record]:
    now = time.now()
    for kind in (EVENT, ENTITY, LESSON, PRINCIPLE, SUMMARY, STATE):
        names, last = _COLUMNS[kind.plural].split(), -(2**63)
        sql = (
            f"SELECT rowid, {', '.join(names)} FROM {kind.plural} "
            "WHERE rowid > ? AND CAST(COALESCE(+agent_id, '') AS TEXT) = ? ORDER BY rowid LIMIT 500"
        )
        while rows := tx.all(sql, [last, user]):
            for last, *values in rows:
                yield _record(kind, dict(zip(names, values, strict=True)), f"row-{last}", user, now)


def convert(tx: SqliteTx) -> None:
    """Replace the original's tables with ours, inside the caller's transaction. Other tables stay."""
    ours = table_names()
    for (name,) in tx.all("SELECT name FROM sqlite_master WHERE type = 'table'"):
        if name.lower() in ours:
            tx.run(f"ALTER TABLE {name} RENAME TO original_{name}")
    migrations.create(tx)
    everyone = users(tx)
    taken = set(everyone)
    for user in everyone:
        timeline = Timeline(tx, projects.lock(tx, _project_name(user, taken)))
        for record in records(tx, user):
            timeline.insert(replace(record, recorded_at=timeline.project.now))
    indexes = [f"{table}_fts" for table in _COLUMNS]
    for table in (*indexes, *_COLUMNS, "agents"):
        tx.run(f"DROP TABLE IF EXISTS {table}")


def _project_name(user: str, taken: set[str]) -> str:
    name = re.sub("[/,*]", "-", CONTROL.sub("-", user))
    if name == user and user.strip(". ") and len(user) <= limits.PROJECT_CHARS:
        return user
    name = name[: limits.PROJECT_CHARS - 8].strip(". ") or "unnamed"
    name = next(new for n in range(len(taken) + 1) if (new := f"{name}-{n + 1}" if n else name) not in taken)
    taken.add(name)
    log.warning("project_renamed", user=user, project=name)
    return name


def _record(kind: Kind, row: Json, spare_id: str, user: str, now: int) -> Record:
    id_ = STATE.name if kind is STATE else _text(row.pop("id")) or spare_id
    fields = {name: _field(name, value) for name, value in row.items() if value is not None}
    for name in (*kind.required, kind.clock):
        fields.setdefault(name, "")
    # A time that cannot be parsed, such as "last week", keeps its text. The record is then sorted by the date in its id
    # or, failing that, as very old.
    at = next((t for text in (fields[kind.clock], id_[:10]) if (t := _instant(text)) is not None), 0)
    for name in ("created_at", "updated_at"):
        fields.setdefault(name, time.iso(at))
    # The uid is deterministic, so that importing the same file again adds no duplicates.
    uid = "m" + hashlib.sha256(json.dumps([user, kind.name, id_]).encode()).hexdigest()[:25]
    return Record(
        uid=uid,
        version=1,
        kind=kind.name,
        id=id_,
        scope=SHARED,
        owner=LOCAL.owner,
        origin="imported",
        lifecycle="active",
        at=at,
        valid_from=min(at, now),
        valid_until=time.FOREVER,
        valid_to=time.FOREVER,
        recorded_at=now,
        by_key=LOCAL.key_id,
        by_owner=LOCAL.owner,
        by_agent=None,
        by_session=None,
        by_import=1,
        fields=fields,
    )


def _field(name: str, value: Any) -> Any:
    if name == "event_count" and isinstance(value, int):
        return value
    text = _text(value)
    if name not in ("metadata", "source_lessons"):
        return text
    try:
        parsed = clean(json.loads(text))
    except (ValueError, RecursionError, Invalid):
        parsed = text or None
    if name == "metadata":
        return {} if parsed is None else parsed
    return [_text(item) for item in (parsed if isinstance(parsed, list) else [parsed]) if item is not None]


def _text(value: Any) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)
    return str(clean(text))


def _instant(text: str) -> int | None:
    try:
        return time.parse(text)
    except ValueError:
        return None
