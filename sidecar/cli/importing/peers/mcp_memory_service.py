"""mcp-memory-service's SQLite database, or its JSON export."""

from pathlib import Path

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
from sidecar.errors import Invalid
from sidecar.store.sqlite.foreign import Tables
from sidecar.text.values import Json

_FILE = "sqlite_vec.db"
_LESSONS = {"error", "bug", "failure", "mistake", "gotcha", "learning"}
_EVENT_TYPES = {"decision": "decision", "architecture": "decision", "session": "work_session"}
# The service's bookkeeping. Some of it changes at every search, which would make each import an update.
_NOT_KEPT = ("access_", "last_accessed", "quality_", "relevance_", "superseded_by")


def _read(container: Container) -> Store | None:
    if isinstance(container, Tables) and container.has("memories", "content_hash", "created_at_iso"):
        return Store([_memory(f"memory {row.get('id')}", row) for row in container.rows("memories")])
    if isinstance(container, dict) and container.keys() & {"export_metadata", "export_date"}:
        rows = container.get("memories")
        return Store(list(each_object(rows, "memory", _memory))) if isinstance(rows, list) else None
    if isinstance(container, Path) and (container / "chroma.sqlite3").is_file():
        raise Invalid(f"{container} is a ChromaDB store, which cannot be imported; export its memories as JSON")
    return None


def _memory(place: str, row: Json) -> Entry:
    tags, metadata, type_ = names(row.get("tags")), mapping(row.get("metadata")), keyword(row.get("memory_type"))
    projects = [name for tag in tags if tag.startswith(("proj:", "project:")) and (name := tag.partition(":")[2])]
    partition = [name] if (name := text(row.get("store"))) not in ("", "default") else []
    return Entry(
        place,
        text(row.get("content_hash")),
        "lesson" if type_ in _LESSONS else "event",
        type_ if type_ in _LESSONS else _EVENT_TYPES.get(type_, "note"),
        content=text(row.get("content")),
        at=row.get("created_at") or row.get("created_at_iso"),
        tags=[tag for tag in tags if tag != "untagged"],
        files=names(metadata.get("files")),
        metadata={key: value for key, value in metadata.items() if not key.startswith(_NOT_KEPT)},
        archived=bool(row.get("superseded_by") or metadata.get("superseded_by")),
        projects=projects,
        hints=[] if projects else tags + partition,
        skip=DELETED if row.get("deleted_at") else "a link that the service made" if "association" in tags else "",
    )


def _places(root: Path) -> list[Path]:
    homes = ("~/.local/share", "~/Library/Application Support", setting("LOCALAPPDATA", "~/AppData/Local"))
    return [setting("MCP_MEMORY_SQLITE_PATH", f"{home}/mcp-memory/{_FILE}") for home in homes]


PRODUCT = Product("mcp-memory-service", _read, _places, _FILE, id_prefix="mcp-service")
