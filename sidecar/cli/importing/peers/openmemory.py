"""OpenMemory's database, or the zip file that it exports."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sidecar.cli.importing.peers import mem0
from sidecar.cli.importing.peers.containers import each_object
from sidecar.cli.importing.peers.entry import DELETED, Container, Entry, Product, Store, keyword, mapping, text
from sidecar.store.sqlite.foreign import Tables
from sidecar.text.values import Json


def _read(container: Container) -> Store | None:
    if isinstance(container, Tables):
        return Store(list(_database(container))) if container.has("memories", "app_id", "state") else None
    user = ""
    if isinstance(container, dict) and "memories.jsonl.gz" in container:
        user = text(mapping(mapping(container.get("memories.json")).get("user")).get("user_id"))
        container = container["memories.jsonl.gz"]
    rows = container if isinstance(container, list) else [container]
    if user or any(isinstance(row, dict) and {"content", "state", "app"} <= row.keys() for row in rows):
        return Store(list(each_object(rows, "memory", lambda place, row: _memory(place, row, user))))
    return None


def _database(tables: Tables) -> Iterator[Entry]:
    def column(table: str, name: str) -> dict[object, str]:
        return {row.get("id"): text(row.get(name)) for row in tables.rows(table)}

    users, apps, categories = column("users", "user_id"), column("apps", "name"), column("categories", "name")
    tags = defaultdict(list)
    for link in tables.rows("memory_categories"):
        tags[link.get("memory_id")].append(categories.get(link.get("category_id")))
    for row in tables.rows("memories"):
        joined = row | {"app": apps.get(row["app_id"]), "categories": tags[row.get("id")]}
        yield _memory(f"memory {row.get('id')}", joined, users.get(row.get("user_id")) or text(row.get("user_id")))


def _memory(place: str, row: Json, user: str) -> Entry:
    state = keyword(row.get("state"))  # not `deleted_at`, which stays set when a memory is brought back
    return replace(
        mem0.fact(place, row, text(row.get("content"))),
        user=user,
        agent=text(row.get("app")),
        archived=state not in ("active", ""),
        skip=DELETED if state == "deleted" else "",
    )


PRODUCT = Product("openmemory", _read, file="openmemory.db", id_prefix="mem0")
