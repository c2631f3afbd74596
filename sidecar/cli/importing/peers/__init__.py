"""The stores of other memory tools. Each tool's module turns its records into entries; the rest is shared."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sidecar.cli.importing import git
from sidecar.cli.importing.peers import (
    choosing,
    claude_code,
    claude_mem,
    codex,
    engram,
    knowledge_graph,
    mcp_memory_service,
    mem0,
    openmemory,
)
from sidecar.cli.importing.peers.containers import opened
from sidecar.cli.importing.peers.entry import Entry, Product, Store, project_at
from sidecar.cli.importing.peers.lines import line_of
from sidecar.cli.importing.source import Advanced, Choice, Item, Refused, Skipped, Source
from sidecar.errors import Invalid, Problem

PRODUCTS = [
    module.PRODUCT
    for module in (claude_code, codex, claude_mem, engram, mcp_memory_service, openmemory, mem0, knowledge_graph)
]


def read(path: Path, choice: Choice) -> Source | None:
    """None if the path is no known tool's store."""
    if not (recognised := _recognise(path)):
        return None
    product, store = recognised
    reasons = choosing.reasons_to_skip(store.entries, choice, path)
    items = _items(product, store.entries, reasons)
    return Source(product.name, items, len(store.entries), records=len(store.entries), warnings=store.warnings)


@dataclass(frozen=True)
class Found:
    product: str
    path: Path
    project: str | None = None  # the store's name for the repository
    is_scoped: bool = True  # false if the store cannot tell this repository's memories from others'

    @property
    def arguments(self) -> list[str]:
        """What follows `agentmem import`."""
        return [str(self.path), *([f"--from-project={self.project}"] if self.project else [])]

    @property
    def choice(self) -> Choice:
        return Choice(project=self.project)


def found(repository: Path) -> list[Found]:
    """The stores in their usual places, except those that hold only other repositories' memories."""
    root = Path(project_at(str(repository.resolve())))
    names = [str(root), root.name, repository.resolve().name, (git.origin(root) or "").rpartition("/")[2]]
    places = {path.resolve(): product for product in PRODUCTS for path in product.places(root)}
    return [share for path, product in places.items() if (share := _share(product, path, names))]


def _share(product: Product, path: Path, names: list[str]) -> Found | None:
    with suppress(Problem, OSError):
        if not path.exists() or not (recognised := _recognise(path)):
            return None
        if not (entries := [each for each in recognised[1].entries if not each.skip]):
            return None
        if product is claude_code.PRODUCT:  # its folder is the repository's own
            return Found(product.name, path)
        if project := choosing.first_present(entries, names):
            # Codex names projects by path, and there a bare name could choose another folder of that name.
            project = names[0] if product is codex.PRODUCT else project
            return Found(product.name, path, project)
        return None if any(each.projects for each in entries) else Found(product.name, path, is_scoped=False)
    return Found(product.name, path, is_scoped=False)  # it is unreadable, and importing it will say why


def _recognise(path: Path) -> tuple[Product, Store] | None:
    if path.is_dir():  # a tool's data folder stands for the database in it
        path = next((path / each.file for each in PRODUCTS if each.file and (path / each.file).is_file()), path)
    with opened(path) as container:
        for product in PRODUCTS if container is not None else ():
            if (store := product.read(container)) is not None:
                return product, store
    return None


def _items(product: Product, entries: list[Entry], reasons: list[str]) -> Iterator[Item]:
    for entry, reason in zip(entries, reasons, strict=True):
        try:
            yield Skipped(entry.place, reason) if reason else line_of(entry, product)
        except Invalid as problem:
            yield Refused(entry.place, problem.message)
        yield Advanced(1)
