"""Fills in the content hash of the files that a memory names."""

import hashlib
from pathlib import Path
from typing import Any


def with_hashes(data: Any) -> Any:
    if isinstance(data, dict) and isinstance(data.get("files"), list):
        here = Path.cwd().resolve()
        root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
        data["files"] = [_hashed(root, file) if isinstance(file, str) else file for file in data["files"]]
    return data


def _hashed(root: Path, name: str) -> Any:
    try:
        path = (root / name).resolve()
        if not path.is_relative_to(root) or not path.is_file():
            return name
        with path.open("rb") as file:
            return {"path": name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    except (OSError, ValueError):
        return name
