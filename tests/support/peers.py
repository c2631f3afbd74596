"""Stores of other memory tools, built from descriptions of their formats.

Each holds LIVE for the project `shop` or the user `alice`. Those that can also hold OTHER for another, and DELETED.
"""

import gzip
import json
import sqlite3
import zipfile
from contextlib import closing

LIVE = "Refunds wait for the nightly ledger run"
OTHER = "Tiles expire after nine days"
DELETED = "The walrus mails receipts"
WHEN, PLAIN_WHEN, EPOCH = "2026-03-02T09:15:00.000Z", "2026-03-02 09:15:00", 1772442900.0


def fill(db, **tables):
    for table, rows in tables.items():
        columns = dict.fromkeys(name for row in rows for name in row)
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(columns)})")
        for row in rows:
            db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])
    db.commit()


def database(path, **tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode=WAL")
        db.execute("PRAGMA synchronous=OFF")
        fill(db, **tables)
    return path


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return folder


def claude_mem(folder, host="content_session_id", own="memory_session_id"):
    row = {own: "m1", "project": "shop", "created_at": WHEN}
    fix = {"type": "bugfix", "title": "Early refunds", "subtitle": "Paid twice", "narrative": LIVE}
    fix |= {"facts": '["It runs at 02:00"]', "concepts": '["money"]', "files_modified": '["/home/a/shop/src/pay.py"]'}
    observations = [
        fix,
        {"type": "discovery", "text": "Tax is rounded on each line", "project": "shop/fix-tax"},
        {"type": "change", "title": "Renamed", "project": "old", "merged_into_project": "shop"},
        {"type": "sensitive", "title": "A ferry company is a customer"},
        {"type": "decision", "title": "Tiles", "narrative": OTHER, "project": "atlas"},
        {"type": "change", "title": "Watched a session", "project": "observer-sessions"},
    ]
    return database(
        folder / "claude-mem.db",
        sdk_sessions=[{"id": 1, host: "s1", own: "m1", "project": "shop"}],
        observations=[row | {"id": number} | each for number, each in enumerate(observations, 1)],
        session_summaries=[row | {"id": 1, "request": "Stop double charges", "next_steps": "Tell support"}],
        user_prompts=[{"id": 1, host: "s1", "prompt_text": "Why twice?", "created_at": WHEN}],
    )


def claude_mem_7(folder):
    return claude_mem(folder, "claude_session_id", "sdk_session_id")


def mem0(folder):
    row = {"user_id": "alice", "metadata": None, "created_at": "2026-03-02T01:15:00-08:00", "updated_at": None}
    rows = [
        {"memory": LIVE, "agent_id": "coder", "metadata": {"tags": ["money"]}, "expiration_date": "2999-03-01"},
        {"memory": "Release steps\n1. Tag it", "metadata": {"memory_type": "procedural_memory"}},
        {"memory": DELETED, "expiration_date": "2026-03-03"},
        {"memory": OTHER, "user_id": "bob"},
    ]
    results = [row | {"id": f"a-{number}"} | each for number, each in enumerate(rows)]
    return lay_out(folder, {"mem0.json": {"results": results}}) / "mem0.json"


def mem0_history(folder):
    rows = [("a", "ADD", "Refunds are instant"), ("b", "ADD", DELETED), ("a", "UPDATE", LIVE), ("b", "DELETE", None)]
    history = [{"memory_id": id_, "event": event, "new_memory": text, "created_at": WHEN} for id_, event, text in rows]
    return database(folder / "history.db", history=history)


_OPENMEMORY = [
    {"id": "aa11", "content": LIVE, "state": "active", "deleted_at": PLAIN_WHEN},
    {"id": "bb22", "content": "Staging sleeps at night", "state": "paused"},
    {"id": "cc33", "content": DELETED, "state": "deleted"},
]


def openmemory(folder):
    rows = [*_OPENMEMORY, {"id": "dd44", "content": OTHER, "state": "active", "user_id": "u2"}]
    return database(
        folder / "openmemory.db",
        users=[{"id": "u1", "user_id": "alice"}, {"id": "u2", "user_id": "bob"}],
        apps=[{"id": "p1", "name": "cursor"}],
        categories=[{"id": "c1", "name": "money"}],
        memory_categories=[{"memory_id": "aa11", "category_id": "c1"}],
        memories=[{"user_id": "u1", "app_id": "p1", "created_at": PLAIN_WHEN} | row for row in rows],
    )


def openmemory_zip(folder):
    common = {"app": "cursor", "created_at": WHEN}
    rows = [row | common | {"id": f"{row['id'][:2]}-{row['id'][2:]}"} for row in _OPENMEMORY]
    rows[0]["categories"] = ["money"]
    with zipfile.ZipFile(path := folder / "export.zip", "w") as archive:
        archive.writestr("export/memories.json", json.dumps({"user": {"user_id": "alice"}}))
        archive.writestr("export/memories.jsonl.gz", gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    return path


def graph(folder):
    rows = [
        {"type": "entity", "name": "billing/api", "entityType": "service", "observations": [LIVE, "One\u2028two"]},
        {"type": "entity", "name": "Billing/API", "entityType": "service", "observations": []},
        {"type": "relation", "from": "Zoë", "to": "billing/api", "relationType": "looks_after"},
        {"type": "relation", "from": "billing/api", "to": "ledger", "relationType": "depends_on"},
    ]
    (path := folder / "memory.json").write_text("\n".join(json.dumps(row, ensure_ascii=False) for row in rows))
    return path


def _service_rows(tags):
    rows = [
        {"content": LIVE, "tags": "proj:shop,money", "memory_type": "decision"},
        {"content": "Floats lost a cent", "tags": "shop", "memory_type": "error"},
        {"content": "Refunds are instant", "tags": "proj:shop", "metadata": '{"superseded_by": "h0"}'},
        {"content": "Two memories are alike", "tags": "proj:shop,association"},
        {"content": "Of no project", "tags": "untagged"},
        {"content": OTHER, "tags": "proj:atlas"},
    ]
    common = {"created_at": EPOCH, "created_at_iso": WHEN}
    return [row | common | {"id": n, "content_hash": f"h{n}", "tags": tags(row["tags"])} for n, row in enumerate(rows)]


def memory_service(folder):
    gone = {"id": 9, "content_hash": "h9", "content": DELETED, "tags": "proj:shop", "deleted_at": EPOCH}
    return database(folder / "sqlite_vec.db", memories=[*_service_rows(str), gone])


def memory_service_json(folder):
    export = {"export_metadata": {}, "memories": _service_rows(lambda tags: tags.split(","))}
    return lay_out(folder, {"service.json": export}) / "service.json"


def _engram_rows():
    rows = [
        {
            "type": "bugfix",
            "title": "Early refunds",
            "content": f"**What**: {LIVE}\n**Where**: `src/pay.py:12`, the job.",
        },
        {"type": "preference", "title": "Indentation", "content": "Prefers tabs", "scope": "personal"},
        {"type": "config", "title": "Tiles", "content": OTHER, "project": "atlas", "topic_key": "config/tiles"},
        {"type": "manual", "title": "Mailer", "content": DELETED, "deleted_at": PLAIN_WHEN},
    ]
    common = {"session_id": "s1", "tool_name": None, "created_at": PLAIN_WHEN}
    return {
        "sessions": [{"id": "s1", "project": "shop", "started_at": PLAIN_WHEN, "summary": "Stopped double charges"}],
        "observations": [common | {"id": number} | row for number, row in enumerate(rows, 1)],
        "prompts": [common | {"id": 1, "content": "Why twice?"}],
    }


def engram(folder):
    rows = _engram_rows()
    return database(folder / "engram.db", user_prompts=rows.pop("prompts"), **rows)


def engram_json(folder):
    return lay_out(folder, {"engram.json": {"version": "0.1.0", **_engram_rows()}}) / "engram.json"


def engram_chunks(folder):
    """The chunk whose name sorts last holds the older version of the deleted observation."""
    rows = _engram_rows()
    older = {"sessions": None, "observations": [rows["observations"][-1] | {"deleted_at": None}], "prompts": None}
    (chunks := folder / ".engram/chunks").mkdir(parents=True)
    for name, chunk in {"a": rows, "b": older}.items():
        (chunks / f"{name}.jsonl.gz").write_bytes(gzip.compress(json.dumps(chunk).encode()))
    return chunks.parent


def claude_code(folder, slug="-home-a-shop"):
    files = {
        "MEMORY.md": "# Memory\n\n## Feedback\n- [Refunds](refunds.md) — timing\n\n## Build\nRun make twice.\n",
        "refunds.md": "---\nname: refunds\ndescription: Refunds: never early\nmetadata:\n  type: feedback\n"
        f"  originSessionId: s1\n  modified: {WHEN}\n---\n{LIVE}\n\n## Why\nThe bank settles once a day.\n",
        "role.md": '---\nname: "Her "role"\nand more\ntype: user\n---\nPrefers tabs\n',
        "boards.md": "---\nname: boards\ndescription: Where latency is charted\ntype: reference\n---\ngrafana/d/api\n",
    }
    return lay_out(folder / "projects" / slug / "memory", files)


def codex(folder, shop="/home/a/shop"):
    handbook = f"""# Task Group: Shop refunds
scope: refunds
applies_to: cwd={shop}; reuse_rule=this checkout

## Task 1: Fix failures of refunds

### rollout_summary_files
- rollout_summaries/a.md (cwd={shop}, updated_at=2026-03-02T09:15:00+00:00, thread_id=t1)

## User\u00a0preferences
### Failure handling
- Prefers tabs [Task 1]

## Reusable knowledge
- {LIVE} [Task 1]
  - It runs at 02:00

## Failures and how to do differently
- Floats lost a cent

## Task Group: Tiles
applies_to: cwd=C:\\work\\atlas and its worktrees

### Reusable knowledge
- {OTHER}
"""
    files = {
        "MEMORY.md": handbook,
        "memory_summary.md": f"## User Profile\nWorks in Oslo.\n\n## What's in Memory\n### Failures\n- {DELETED}\n",
        "rollout_summaries/a.md": f"thread_id: t1\nupdated_at: {WHEN}\ncwd: {shop}\n\n# Stopped double charges\nDone.",
        "skills/ship/SKILL.md": "---\nname: ship\ndescription: When releasing\n---\n1. Tag it\n",
        "raw_memories.md": DELETED,
    }
    return lay_out(folder / "memories", files)
