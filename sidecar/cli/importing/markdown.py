"""Markdown files and folders: each section of a note becomes an event, and exported files become their records."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sidecar import limits
from sidecar.cli.importing import front_matter, git, sections
from sidecar.cli.importing.source import Advanced, Item, Line, Skipped, Source
from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.files import decode
from sidecar.records import markdown
from sidecar.text.redaction import redact
from sidecar.text.values import Json, clean, normalised, one_line

FILE_BYTES = 4 * 2**20

_SUFFIXES = {".md", ".markdown", ".mdc", ".mdx"}
_NAMES = {".cursorrules", ".windsurfrules", ".clinerules"}
_AGENT_FOLDERS = {".claude", ".clinerules", ".codex", ".cursor", ".github", ".windsurf"}
_DEPENDENCIES = {"node_modules", "site-packages", "vendor", "venv"}
_KEPT = ("description", "type", "globs", "paths", "alwaysApply")


def is_note(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES or path.name in _NAMES


def read(path: Path) -> Source:
    return Source("markdown", _items(path), sum(1 for _ in _walk(path)))


def _items(path: Path) -> Iterator[Item]:
    for found in _walk(path):
        yield from [found] if isinstance(found, Skipped) else _file(found)
        yield Advanced(1)


def _walk(path: Path) -> Iterator[Path | Skipped]:
    try:
        if path.is_symlink():
            yield Skipped(str(path), "a symbolic link; import what it points to instead")
        elif path.is_dir():
            yield from (found for child in sorted(path.iterdir()) if _wanted(child) for found in _walk(child))
        else:
            yield path if path.is_file() else Skipped(str(path), "not a regular file")
    except OSError as error:
        yield Skipped(str(path), error.strerror or "unreadable")


def _wanted(path: Path) -> bool:
    if not os.path.isdir(path):
        return is_note(path) and not path.name.startswith("._")  # macOS leaves these beside copied files
    return path.name in _AGENT_FOLDERS or not (path.name.startswith(".") or path.name in _DEPENDENCIES)


def _file(path: Path) -> list[Item]:
    """The items of one file, or a single `Skipped` if any part of it cannot be read."""
    try:
        with path.open("rb") as file:
            data = file.read(FILE_BYTES + 1)
        if len(data) > FILE_BYTES:
            raise Invalid("larger than 4 MiB; split it")
        if "\0" in (text := decode(data).rstrip("\0\x1a")):
            raise Invalid("not a text file")
        if exported := markdown.parse(text):
            return [Line(str(path), exported)]
        return list(_notes(path, redact(text)[0]))  # before the split: a secret may span headings, or end up in an id
    except OSError as error:
        return [Skipped(str(path), error.strerror or "unreadable")]
    except Invalid as problem:
        return [Skipped(str(path), problem.message)]


def _notes(path: Path, text: str) -> Iterator[Line]:
    fields, body, offset = front_matter.split(text)
    home, relative = _locate(path)
    prefix = f"{_slug(path.stem)}-{_digest(f'{home}/{relative}')}"
    name = _text(fields, "title") or _text(fields, "name")
    kept = {key: value for key in _KEPT if (value := _text(fields, key))}
    common: Json = {"type": "note", "tags": _tags(fields), "metadata": {"source_path": relative, **kept}}
    with suppress(ValueError):  # a date that cannot be read without guessing is left out
        common["timestamp"] = time.iso(time.parse(_text(fields, "date")))
    found = list(sections.split(body))
    if not found and "description" in kept:
        found = [sections.Section(1, (), kept["description"])]
    seen: Counter[str] = Counter()
    for section in found:
        if len(section.content.encode()) > limits.CONTENT_BYTES:
            raise Invalid(f"the section at line {offset + section.line} is larger than 1 MiB; add headings")
        # Only its own heading names a section, so that it keeps its id when moved or when a parent is renamed.
        slug = _slug(section.headings[-1]) if section.headings else "top"
        seen[slug] += 1
        title = " > ".join(dict.fromkeys(filter(None, (name, *section.headings))))
        data = {
            "id": f"{prefix}/{slug}" + (f"~{seen[slug]}" if seen[slug] > 1 else ""),
            "title": one_line(title or kept.get("description") or path.name, 300),
            "content": section.content,
        }
        yield Line(f"{path}, line {offset + section.line}", {"type": "event", "data": data | common})


def _locate(path: Path) -> tuple[str, str]:
    """The file's repository or folder, and its path within. Clones give the same answer, which avoids duplicates."""
    path = path.resolve()
    root = next((folder for folder in path.parents if os.path.exists(folder / ".git")), None)
    if root is None:
        return path.parent.as_posix(), path.name
    return _origin(root) or root.as_posix(), path.relative_to(root).as_posix()


_origin = lru_cache(maxsize=64)(git.origin)


def _digest(text: str) -> str:
    return hashlib.sha256(normalised("NFC", text).encode(errors="replace")).hexdigest()[:10]


def _slug(text: str) -> str:
    return "-".join(re.findall(r"\w+", normalised("NFC", text).casefold()))[:80] or _digest(text)


def _text(fields: Json, key: str) -> str:
    value = fields.get(key)
    values = value[:100] if isinstance(value, list) else [value]
    return ", ".join(one_line(clean(each[: limits.TITLE_CHARS])) for each in values if isinstance(each, str))


def _tags(fields: Json) -> list[str]:
    tags = (one_line(tag, limits.LABEL_CHARS) for tag in _text(fields, "tags").split(","))
    return list(dict.fromkeys(filter(None, tags)))[:100]
