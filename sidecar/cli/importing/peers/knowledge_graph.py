"""The knowledge graph of the MCP reference memory server."""

import os
from collections.abc import Iterator
from pathlib import Path

from sidecar.cli.importing.peers.containers import each_object
from sidecar.cli.importing.peers.entry import Container, Entry, Product, Store, bullets, setting, text
from sidecar.text.values import Json, dumps

_IN_NPX_CACHE = "_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*"


def _read(container: Container) -> Store | None:
    rows = container if isinstance(container, list) else [container]
    if any(isinstance(row, dict) and row.keys() & {"entityType", "relationType"} for row in rows):
        return Store(list(each_object(rows, "line", _entry)))
    return None


def _entry(place: str, row: Json) -> Entry:
    if all(ends := [text(row.get(name)) for name in ("from", "relationType", "to")]):
        sentence = f"{ends[0]} {ends[1].replace('_', ' ')} {ends[2]}"
        return Entry(place, dumps(ends), "fact", "relation", content=sentence)
    if not (name := text(row.get("name"))):
        return Entry(place, fault="neither an entity with a name, nor a relation with from, to and relationType")
    type_, seen = text(row.get("entityType")) or "entity", row.get("observations")
    observations = filter(None, map(text, seen if isinstance(seen, list) else [seen]))
    return Entry(place, dumps([name]), "entity", type_, name, f"{name} ({type_})\n{bullets(observations)}".strip())


def _places(root: Path) -> Iterator[Path]:
    if named := os.environ.get("MEMORY_FILE_PATH"):
        yield Path(named)
    cache = setting("LOCALAPPDATA", "~/AppData/Local") / "npm-cache" if os.name == "nt" else Path.home() / ".npm"
    yield from sorted(cache.glob(_IN_NPX_CACHE))


PRODUCT = Product("mcp-memory", _read, _places)
