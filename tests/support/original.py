"""A database of the original tool, with the oddities that real ones have."""

import sqlite3
from contextlib import closing

from support.samples import ago

ORIGINAL_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
CREATE TABLE agents (id TEXT PRIMARY KEY, created_at TEXT NOT NULL, metadata TEXT);
CREATE TABLE events (id TEXT PRIMARY KEY, agent_id TEXT, type TEXT, timestamp TEXT, title TEXT,
    content TEXT, metadata TEXT, tier TEXT DEFAULT 'hot');
CREATE TABLE entities (id TEXT PRIMARY KEY, agent_id TEXT, type TEXT, name TEXT, content TEXT,
    updated_at TEXT, metadata TEXT);
CREATE TABLE lessons (id TEXT PRIMARY KEY, agent_id TEXT, type TEXT, timestamp TEXT, title TEXT,
    content TEXT, source_event_id TEXT, consolidated_to TEXT, metadata TEXT);
CREATE TABLE principles (id TEXT PRIMARY KEY, agent_id TEXT, name TEXT, content TEXT,
    source_lessons TEXT, created_at TEXT, updated_at TEXT, metadata TEXT);
CREATE TABLE summaries (id TEXT PRIMARY KEY, agent_id TEXT, type TEXT, period TEXT, content TEXT,
    event_count INTEGER, created_at TEXT);
CREATE TABLE state (agent_id TEXT PRIMARY KEY, content TEXT, updated_at TEXT);
CREATE VIRTUAL TABLE events_fts USING fts5(title, content, content=events, content_rowid=rowid);
CREATE TABLE someone_elses (note TEXT);
"""
THEN = "2024-03-05T09:15:00.000Z"
TODAY = ago(seconds=0)[:10]
TIMESTAMPS = {
    "offset": "2024-03-05T08:30:00+09:00",
    "date": "2024-03-05",
    "seconds": "1709640000",
    "milliseconds": "1709647200000",
    "words": "last Tuesday",
}
METADATA = {"array": "[1, 2]", "string": '"loose"', "number": "7", "broken": "{oops", "absent": None}
ROWS = {
    "agents": [(name, THEN, None) for name in ("times", "mess", "idle", "next")],
    "events": [
        *((id, "times", "decision", time, id, "walrus", "{}", "hot") for id, time in TIMESTAMPS.items()),
        *((id, "mess", "decision", THEN, id, "text", value, "hot") for id, value in METADATA.items()),
        ("twin", "mess", "decision", THEN, "The event", "nul \0 inside", "{}", "hot"),
        (f"{TODAY}-001", "next", "decision", THEN, "Kept", "text", "{}", "hot"),
        ("stray", "unlisted", "decision", THEN, "No row in agents", "text", "{}", "hot"),
    ],
    "entities": [("mess/tools/scale", "mess", "tool", "scale", "text", THEN, None)],
    "lessons": [
        ("twin", "mess", "failure", THEN, "The lesson", "text", "twin", "mess/rule", "{}"),
        ("dangling", "mess", "failure", THEN, "Dangling", "text", "no-event", "no-principle", "{}"),
    ],
    "principles": [
        ("mess/rule", "mess", "rule", "text", '["twin", "no-lesson"]', THEN, "2024-04-01T00:00:00.000Z", "{}"),
        ("mess/bare", "mess", "bare", "text", None, THEN, THEN, None),
    ],
    "summaries": [("mess/sprints/seven", "mess", "sprint", "seven", "text", None, THEN)],
    "state": [("mess", "Old focus", THEN)],
}


def write_original(path):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(ORIGINAL_SCHEMA)
        for table, rows in ROWS.items():
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
