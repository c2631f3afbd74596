"""The knowledge graph of the MCP reference memory server."""

import os
from collections.abc import Iterator
from pathlib import Path

from sidecar.cli.importing.peers.containers import each_object
from sidecar.cli.importing.peers.entry import Container, Entry, Product, Store, bullets, setting, text
from sidecar.text.values import Json

_IN_NPX_CACHE = "_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*"


def _read(container: Container) -> Store | None:
    rows = container if isinstance(container, list) else [container]
    records = [row for row in rows if isinstance(row, dict)]
    if not any(row.keys() & {"entityType", "relationType"} for row in records):
        return None
    # An agent is given few memories at a time, so an entity comes with its relations.
    relations: dict[str, list[str]] = {text(row.get("name")): [] for row in records}
    for row in records:
        if sentence := _relation(row):
            relations.get(text(row["from"]), []).append(sentence)
    return Store(list(each_object(rows, "line", lambda place, row: _entry(place, row, relations))))


def _relation(row: Json) -> str:
    start, verb, end = (text(row.get(name)) for name in ("from", "relationType", "to"))
    return f"{start} {verb.replace('_', ' ')} {end}" if start and verb and end else ""


def _entry(place: str, row: Json, relations: dict[str, list[str]]) -> Entry:
    if sentence := _relation(row):
        if text(row["from"]) in relations:
            return Entry(place, skip="a relation, which is stored as part of its entity")
        return Entry(place, f"relation {sentence}", "fact", "relation", content=sentence)
    if not (name := text(row.get("name"))):
        return Entry(place, fault="neither an entity with a name, nor a relation with from, to and relationType")
    type_, seen = text(row.get("entityType")) or "entity", row.get("observations")
    said = [*filter(None, map(text, seen if isinstance(seen, list) else [seen])), *relations[name]]
    return Entry(place, f"entity {name}", "entity", type_, name, f"{name} ({type_})\n{bullets(said)}".strip())


def _places(root: Path) -> Iterator[Path]:
    if named := os.environ.get("MEMORY_FILE_PATH"):
        yield Path(named)
    cache = setting("LOCALAPPDATA", "~/AppData/Local") / "npm-cache" if os.name == "nt" else Path.home() / ".npm"
    yield from sorted(cache.glob(_IN_NPX_CACHE))


PRODUCT = Product("mcp-memory", _read, _places)
