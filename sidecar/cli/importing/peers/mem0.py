"""mem0: the reply of `get_all` saved as JSON, or its history database. Its vector store is never unpickled."""

from collections.abc import Iterator
from dataclasses import replace

from sidecar.cli.importing.peers.containers import each_object
from sidecar.cli.importing.peers.entry import (
    DELETED,
    Container,
    Entry,
    Product,
    Store,
    keyword,
    mapping,
    names,
    setting,
    text,
)
from sidecar.dates import time
from sidecar.store.sqlite.foreign import Tables
from sidecar.text.values import Json

_FILE = "history.db"
_DEFAULT_PAGE = 20


def fact(place: str, row: Json, content: str) -> Entry:
    """What mem0 and OpenMemory, which is built on it, have in common."""
    metadata = mapping(row.get("metadata"))
    is_procedure = metadata.get("memory_type") == "procedural_memory"
    return Entry(
        place,
        keyword(row.get("id")).replace("-", ""),  # the same UUID is written with and without dashes
        kind="skill" if is_procedure else "fact",
        content=content,
        at=next(filter(None, map(row.get, ("updated_at", "updatedAt", "created_at", "createdAt"))), None),
        tags=names(row.get("categories")) + names(metadata.get("tags")),
        files=names(metadata.get("files")),
        metadata=metadata,
        hints=names(metadata.get("project")),
    )


def _read(container: Container) -> Store | None:
    if isinstance(container, Tables):
        if not container.has("history", "memory_id", "new_memory", "event"):
            return None
        warning = "mem0's history names no users, so it holds everyone's memories; the output of get_all names them"
        return Store(list(_history(container)), [warning])
    page = container if isinstance(container, dict) else {"results": container}
    rows = [page] if "memory" in page else page.get("results")
    if not isinstance(rows, list):
        return None
    if not (
        any(isinstance(row, dict) and {"id", "memory"} <= row.keys() for row in rows) or container == {"results": []}
    ):
        return None
    entries = list(each_object(rows, "memory", _memory))
    warnings = []
    if page.get("next"):
        warnings.append("this is one page of several; save and import the others too")
    elif len(entries) == _DEFAULT_PAGE:
        warnings.append(f"get_all returns {_DEFAULT_PAGE} memories unless it is given top_k, so there may be more")
    return Store(entries, warnings)


def _memory(place: str, row: Json) -> Entry:
    entry = fact(place, row, text(row.get("memory")))
    entry.user = text(row.get("user_id") or row.get("userId"))
    entry.agent = text(row.get("agent_id") or row.get("agentId"))
    entry.session = text(row.get("run_id") or row.get("runId"))
    entry.metadata |= {name: row[name] for name in ("actor_id", "role") if row.get(name)}
    if last_day := text(row.get("expiration_date")):
        try:
            end = time.parse(last_day, end_of_day=True)
        except ValueError as error:
            return replace(entry, fault=f"expiration_date: {error}")
        entry.fields, entry.skip = {"expires_at": time.iso(end)}, "expired" if end < time.now() else ""
    return entry


def _history(tables: Tables) -> Iterator[Entry]:
    for number, row in enumerate(tables.rows("history"), 1):
        entry = fact(f"row {number}", row | {"id": row["memory_id"]}, text(row["new_memory"]))
        yield replace(entry, skip=DELETED) if keyword(row["event"]) == "delete" or row.get("is_deleted") else entry


PRODUCT = Product("mem0", _read, lambda root: [setting("MEM0_DIR", "~/.mem0") / _FILE], _FILE)
