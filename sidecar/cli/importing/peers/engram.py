"""engram's database, its JSON export, or the chunks that it keeps in a repository."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sidecar.cli.importing.peers.containers import load
from sidecar.cli.importing.peers.entry import (
    DELETED,
    Container,
    Entry,
    Product,
    Store,
    keyword,
    mapping,
    objects,
    setting,
    text,
)
from sidecar.store.sqlite.foreign import Tables
from sidecar.text.values import Json

_FILE = "engram.db"
_TABLES = {"sessions": "sessions", "observations": "observations", "prompts": "user_prompts"}
_LESSONS = {"bugfix", "learning"}
_TYPES = {"architecture": "decision", "discovery": "finding", "session_summary": "work_session", "manual": "note"}
# engram asks agents to list the files that an observation is about on such a line.
_WHERE = re.compile(r"^\*\*Where\*\*:(.*)", re.MULTILINE)
_PATH = re.compile(r"[\w./@-]{1,500}\.[A-Za-z]\w{0,9}")


def _read(container: Container) -> Store | None:
    if isinstance(container, Tables):
        if not (container.has("sessions") and container.has("observations", "session_id", "tool_name")):
            return None
        parts = [{name: list(container.rows(table)) for name, table in _TABLES.items()}]
    elif isinstance(container, Path):
        chunks = container if container.name == "chunks" else container / "chunks"
        parts = [mapping(load(path)) for path in sorted(chunks.glob("*.jsonl.gz"))]
    else:
        parts = [container] if isinstance(container, dict) else []
    if not any({"sessions", "observations"} <= part.keys() for part in parts):
        return None
    return Store(list(_entries({name: [row for part in parts for row in objects(part.get(name))] for name in _TABLES})))


def _entries(rows: dict[str, list[Json]]) -> Iterator[Entry]:
    projects = {text(row.get("id")): row.get("project") for row in rows["sessions"]}

    def common(what: str, row: Json) -> Entry:
        session = text(row.get("session_id"))
        project = text(row.get("project") or projects.get(session))
        created = re.sub(r"\D", "", text(row.get("created_at")))  # row numbers alone collide across machines
        return Entry(
            f"{what} {text(row.get('id'))}",
            f"{what} {text(row.get('sync_id')) or (text(row.get('id')), session, created)}",
            content=text(row.get("content")),
            at=row.get("updated_at") or row.get("created_at"),
            session=session,
            projects=[project] if project else [],
            skip=DELETED if row.get("deleted_at") else "",
        )

    # Several chunks may hold versions of one observation, so the latest must come last.
    for row in sorted(
        rows["observations"],
        key=lambda row: (text(row.get("deleted_at") or row.get("updated_at")), bool(row.get("deleted_at"))),
    ):
        yield _observation(row, common("observation", row))
    for row in rows["sessions"]:
        if summary := text(row.get("summary")):
            entry = common("session", row | {"session_id": row.get("id"), "content": summary})
            yield replace(entry, type="work_session", at=row.get("ended_at") or row.get("started_at"))
    for row in rows["prompts"]:
        yield replace(common("prompt", row), type="prompt", private=True, opt_in="prompts")


def _observation(row: Json, common: Entry) -> Entry:
    type_, topic = keyword(row.get("type")), text(row.get("topic_key"))
    words = (word.rstrip(".") for line in _WHERE.findall(common.content) for word in re.split(r"[\s,;:`()]+", line))
    return replace(
        common,
        # A topic is overwritten in place, type and all. It stays an event, since a memory cannot change its kind.
        kind="lesson" if type_ in _LESSONS and not topic else "event",
        type=_TYPES.get(type_, type_),
        title=text(row.get("title")),
        files=[word for word in words if _PATH.fullmatch(word)],
        metadata={"topic_key": topic} if topic else {},
        private=keyword(row.get("scope")) not in ("", "project"),
        archived=bool(row.get("superseded_by_sync_id")),
    )


PRODUCT = Product(
    "engram", _read, lambda root: [setting("ENGRAM_DATA_DIR", "~/.engram") / _FILE, root / ".engram"], _FILE
)
