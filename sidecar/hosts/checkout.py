"""Hashes the files that memories name, and checks them later. Nothing outside the repository is read."""

import os

from sidecar.client.home import Json
from sidecar.client.repository import Repo

CHANGED = "(file changed since)"
GONE = "(file gone)"
_MOST_BYTES = 20 * 2**20
_MOST_FILES = 50


def _sha256(path: str) -> str | None:
    import hashlib

    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _MOST_BYTES:
            return None
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def add_hashes(data: object, repo: Repo) -> None:
    """Fill in the `files` of a record that is about to be sent. What is malformed is left for the server to refuse."""
    if isinstance(data, dict) and isinstance(data.get("files"), list):
        data["files"] = [_hashed(each, repo) for each in data["files"]]


def _hashed(given: object, repo: Repo) -> object:
    named: Json = given if isinstance(given, dict) else {"path": given}
    if isinstance(named.get("path"), str) and not named.get("sha256"):
        path = repo.relative(named["path"], repo.root)
        if path and (digest := _sha256(os.path.join(repo.root, path))):
            return named | {"path": path, "sha256": digest}
    return given


def _verdict(repo: Repo, file: Json) -> str | None:
    if not (path := repo.relative(file["path"], repo.root)):
        return None
    if not os.path.lexists(whole := os.path.join(repo.root, path)):
        return GONE
    return None if _sha256(whole) in (None, file["sha256"]) else CHANGED


def checked(text: str, items: list[Json], repo: Repo) -> str:
    """Marks the items whose files have changed. They are not removed, since a decision often survives an edit."""
    marks: dict[str, str] = {}
    hashed = [(item["line"], file) for item in items for file in item["files"] if isinstance(file, dict)]
    for line, file in hashed[:_MOST_FILES]:
        if marks.get(line) != GONE and (verdict := _verdict(repo, file)):
            marks[line] = verdict
    for block, mark in marks.items():
        text = text.replace(f"\n{block}\n", f"\n- {mark} {block.removeprefix('- ')}\n", 1)
    return text
