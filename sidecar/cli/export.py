"""Writes exported Markdown into a folder, and never outside it."""

import os
import unicodedata
from pathlib import Path

from sidecar.cli.backend import Backend
from sidecar.memory.errors import Invalid
from sidecar.memory.values import Json


async def write_markdown(backend: Backend, target: Path, arguments: Json) -> Json:
    root = target.expanduser().resolve()
    written: set[str] = set()
    while True:
        page = await backend.call("export_markdown", arguments)
        root.mkdir(parents=True, exist_ok=True)
        for file in page["files"]:
            name = file["path"]
            if _spelling(name) in written:
                name = f"{name.removesuffix('.md')}-{file['uid']}.md"
            written.add(_spelling(name))
            _write(root, name, file["content"])
        if not page["next_cursor"]:
            return {"files_written": len(written), "path": str(root)}
        arguments = arguments | {"cursor": page["next_cursor"]}


def _spelling(name: str) -> str:
    """Some file systems take names that differ only in case or composition for one."""
    return unicodedata.normalize("NFC", name).casefold()


def _write(root: Path, name: str, content: str) -> None:
    path = root / name
    if not path.resolve().is_relative_to(root):
        raise Invalid(f"{path} leads outside the target, perhaps through a symbolic link; remove it")
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
        file.write(content.encode())
