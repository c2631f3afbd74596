"""Hashes the files that memories name, and checks them later. Nothing outside the repository is read."""

import os
import re
import time
from collections.abc import Iterator
from functools import cache

from sidecar.client.home import Json
from sidecar.client.repository import Repo
from sidecar.hosts import local_renames, paths

CHANGED = "(file changed since)"
GONE = "(file gone)"
MOST_PARTS = 200

_MOST_BYTES = 20 * 2**20
_MOST_PARSED_BYTES = 2**19
_MOST_FILES = 50
_MOST_NAMED = 2
_BOM = b"\xef\xbb\xbf"
_TEXT_FIELDS = ("title", "name", "trigger", "content", "text")


def _sha256(data: bytes) -> str:
    import hashlib

    return hashlib.sha256(data).hexdigest()


def _read(repo: Repo, path: str) -> bytes | None:
    try:
        whole = os.path.join(repo.root, path)
        if not os.path.isfile(whole) or os.path.getsize(whole) > _MOST_BYTES:
            return None
        with open(whole, "rb") as file:
            return file.read()
    except OSError:
        return None


def _plain(raw: bytes) -> bytes:
    """Text as UTF-8 with LF and no BOM. Binary data stays as it is."""
    if raw.startswith((b"\xff\xfe", b"\xfe\xff")):
        raw = raw.decode("utf-16", "replace").encode()
    return raw if b"\0" in raw else raw.removeprefix(_BOM).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _spellings(plain: bytes) -> Iterator[bytes]:
    """The bytes that this text may have had in another checkout."""
    for ending in () if b"\0" in plain else (b"\n", b"\r\n", b"\r"):
        yield (spelled := plain.replace(b"\n", ending))
        yield _BOM + spelled


def _is_same(raw: bytes, file: Json) -> bool:
    known = (file["sha256"], file.get("text_sha256"))
    return _sha256(raw) in known or any(_sha256(each) in known for each in _spellings(_plain(raw)))


def _parts(path: str, raw: bytes) -> dict[str, str] | None:
    """The hash of each definition, or None if the file is too large to look for them."""
    from sidecar.hosts import definitions

    return definitions.hashes(path, _plain(raw).decode(errors="replace")) if len(raw) <= _MOST_PARSED_BYTES else None


def add_hashes(data: object, repo: Repo) -> None:
    """Fill in the `files` of a record that is about to be sent. What is malformed is left for the server to refuse."""
    if isinstance(data, dict) and isinstance(files := data.get("files"), list | str) and files:
        text = None
        if "content" in data or "text" in data:
            text = "\n".join(value for name in _TEXT_FIELDS if isinstance(value := data.get(name), str))
        data["files"] = [_hashed(each, text, repo) for each in (files if isinstance(files, list) else [files])]


def _hashed(given: object, text: str | None, repo: Repo) -> object:
    from sidecar.hosts import definitions

    file: Json = given if isinstance(given, dict) else {"path": given}
    path = repo.relative(paths.native(file["path"]), repo.root) if isinstance(file.get("path"), str) else None
    if not path or (raw := _read(repo, path)) is None:
        return given
    if not file.get("sha256"):
        file = file | {"path": path, "sha256": _sha256(raw)}
    elif not _is_same(raw, file):  # the caller means another state of the file
        return given
    file = {name: value for name, value in file.items() if name != "parts"}
    if raw != (plain := _plain(raw)) and raw not in _spellings(plain):  # mixed line endings, or UTF-16
        file["text_sha256"] = _sha256(plain)
    parts = _parts(path, raw) or {}
    # An update may leave the text out. Then all parts are sent, and the check picks those that the text names.
    names = list(parts) if text is None else definitions.named(text, path, parts)
    if 0 < len(names) <= MOST_PARTS:
        file["parts"] = [{"name": name, "hash": parts[name]} for name in names]
    return file


def checked(text: str, items: list[Json], repo: Repo) -> str:
    """Marks the items whose files have changed. They are not removed, since a decision often survives an edit."""
    checkout, left = _Checkout(repo), _MOST_FILES
    for item in items:
        block = line = item["line"]
        files = [each if isinstance(each, dict) else {"path": each} for each in item["files"]]
        hashed: list[tuple[Json, str | None]] = []
        for file in files:
            # Better an item without its mark than a hook that runs out of time and gives nothing.
            if time.monotonic() > local_renames.DEADLINE or not (path := repo.relative(file["path"], repo.root)):
                continue
            here, others = checkout.locate(path, file.get("former_paths", []))
            for other in others if here else ():
                line = _citing(line, other, str(here), checkout.renames.exists(other))
            if "sha256" in file and (left := left - 1) >= 0:
                hashed.append((file, here))
        if mark := checkout.mark(block, hashed):
            line = f"- {mark} {line.removeprefix('- ')}"
        text = text.replace(f"\n{block}\n", f"\n{line}\n", 1)
    return text


def _citing(line: str, old: str, new: str, old_exists: bool) -> str:
    """The item with `new` in place of `old`. Its words stay if they may mean the other file, or name both."""
    if old not in line:
        return line
    head, separator, body = line.partition("]:")
    pattern = rf"(?<![\w./\[-]){re.escape(old)}(?![\w/-]|\.\w)"
    if not old_exists and not re.search(rf"(?<![\w./-]){re.escape(new)}", body):
        body = re.sub(pattern, lambda _: new, body)
    return re.sub(pattern, lambda _: new, head) + separator + body


class _Checkout:
    """Reads and parses each file once, however many items name it."""

    def __init__(self, repo: Repo) -> None:
        self.renames = local_renames.of(repo)
        self._read = cache(lambda path: _read(repo, path))
        self._parts = cache(lambda path: _parts(path, self._read(path) or b""))

    def locate(self, path: str, former: list[str]) -> tuple[str | None, list[str]]:
        """Where the file is in this checkout, if anywhere, and the other paths that it has had."""
        known = [path, *reversed(former)]
        here = next(filter(self.renames.exists, known), None) or next(filter(None, map(self.renames.now, known)), None)
        return here, [each for each in dict.fromkeys([*known, *self.renames.known_as(here or path)]) if each != here]

    def mark(self, line: str, files: list[tuple[Json, str | None]]) -> str | None:
        if any(here is None for _, here in files):
            return GONE
        gone: list[str] = []
        changed: list[str] = []
        # If the text names a part of any file, the memory is about that part, and edits to its other files are noise.
        with_parts = [each for each in files if self._named(line, each[0], set())]
        for file, here in with_parts or files:
            if time.monotonic() > local_renames.DEADLINE or (raw := self._read(here)) is None or _is_same(raw, file):
                continue
            if not with_parts or (now := self._parts(here)) is None:
                return CHANGED
            then = {part["name"]: part["hash"] for part in file["parts"]}
            names = self._named(line, file, set(now))
            gone += [name for name in names if name not in now]
            changed += [name for name in names if name in then and now.get(name, then[name]) != then[name]]
            if not (gone or changed) and set(names) - set(then):  # the text was edited to name a part with no hash
                return CHANGED
        said = [f"{_listed(names)} {what}" for names, what in ((gone, "gone"), (changed, "changed since")) if names]
        return f"({'; '.join(said)})" if said else None

    @staticmethod
    def _named(line: str, file: Json, also: set[str]) -> list[str]:
        """The parts that the item names, among those that the file had when it was stored and `also`."""
        if not file.get("parts"):
            return []
        from sidecar.hosts import definitions

        return definitions.named(line, file["path"], {part["name"] for part in file["parts"]} | also)


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"`{name}`" for name in names[:_MOST_NAMED]) + more
