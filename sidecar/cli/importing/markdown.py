"""Documents and folders of them: each section becomes an event, and exported files become their records."""

import hashlib
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sidecar import limits
from sidecar.cli.importing import folders, front_matter, git, includes, rst, sections, status
from sidecar.cli.importing.source import Advanced, Item, Line, Refused, Skipped, Source
from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.files import decode
from sidecar.hosts.host_text import without_escape_codes
from sidecar.records import markdown
from sidecar.text.redaction import redact
from sidecar.text.values import Json, clean, normalised, one_line

FILE_BYTES = 4 * 2**20

_KEPT = ("description", "type", "globs", "paths", "alwaysApply")


def read(path: Path) -> Source:
    found = list(folders.walk(path))
    documents = [each for each in found if isinstance(each, Path)]
    left_out = [each for each in found if isinstance(each, Skipped)]
    return Source("markdown", _items(path, documents, left_out), len(documents))


def _items(path: Path, documents: list[Path], left_out: list[Skipped]) -> Iterator[Item]:
    empty = True
    for item in _documents(documents, path.resolve() if path.is_dir() else path.resolve().parent):
        empty = empty and not isinstance(item, Line)
        yield item
    yield from left_out  # last, so that a cut list of skipped files still shows the broken documents
    if empty and path.is_dir():
        yield Refused(str(path), "nothing in this folder could be imported")


def _documents(documents: list[Path], folder: Path) -> Iterator[Item]:
    """Reads the documents and those that they import, nearest first. Each is stored once, however it is reached."""
    queue = deque((path, 0) for path in documents)
    followed = {path.resolve() for path in documents if includes.applies_to(path)}
    done: set[Path] = set()
    while queue:
        path, hops = queue.popleft()
        items, text = _file(path)
        if (real := path.resolve()) not in done:
            done.add(real)
            yield from items
        if not hops:
            yield Advanced(1)
        if hops or includes.applies_to(path):
            for target in includes.find(path, text, folders.repository_of(real) or folder):
                if isinstance(target, Skipped):
                    yield target
                elif target not in followed:
                    followed.add(target)
                    if hops < includes.MOST_HOPS:
                        queue.append((target, hops + 1))
                    elif target not in done:
                        yield Skipped(str(target), f"more than {includes.MOST_HOPS} @imports deep")


def text_of(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise Invalid("larger than 4 MiB; split it")
    if "\0" in (text := decode(data).rstrip("\0\x1a")):
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Invalid(f"not a text file: line {line} holds a NUL character")
    return text


def _file(path: Path) -> tuple[list[Item], str]:
    """The items of one file and its redacted text, or a single `Skipped` if any part of it cannot be read."""
    try:
        text = text_of(path)
        if exported := markdown.parse(text):
            return [Line(str(path), exported)], ""
        # Redact before the split: a secret may span headings, or end up in an id.
        text = redact(without_escape_codes(text))[0]
        return [*_notes(path, text)] or [Skipped(str(path), "it holds no text")], text
    except OSError as error:
        return [Skipped(str(path), error.strerror or "unreadable")], ""
    except Invalid as problem:
        return [Skipped(str(path), problem.message)], ""


def _notes(path: Path, text: str) -> Iterator[Line]:
    fields, body, offset = front_matter.split(text)
    home, relative = _locate(path)
    prefix = f"{_slug(path.stem)}-{_digest(f'{home}/{relative}')}"
    name = _text(fields, "title") or _text(fields, "name")
    kept = {key: value for key in _KEPT if (value := _text(fields, key))}
    common: Json = {"type": "note", "tags": _tags(fields), "metadata": {"source_path": relative, **kept}}
    with suppress(ValueError):  # a date that cannot be read without guessing is left out
        common["timestamp"] = time.iso(time.parse(_text(fields, "date")))
    found = list(rst.split(body) if {".rst", ".rest"} & {*map(str.lower, path.suffixes)} else sections.split(body))
    if not found and (properties := _properties(fields, text.strip().strip("-\n"))):
        found = [sections.Section(1, (), properties)]
    declared = next((_text(fields, key) for key in fields if key.lower() == "status"), "")
    seen: Counter[str] = Counter()
    for section, state in zip(found, status.of_each(found, declared), strict=True):
        if len(section.content.encode()) > limits.CONTENT_BYTES:
            raise Invalid(f"the section at line {offset + section.line} is larger than 1 MiB; add headings")
        # Only its own heading names a section, so that it keeps its id when moved or when a parent is renamed.
        slug = _slug(section.headings[-1]) if section.headings else "top"
        seen[slug] += 1
        lead = name or (path.stem if section.headings and not section.titled else "")
        title = " > ".join(dict.fromkeys(filter(None, (lead, *section.headings))))
        title = title or kept.get("description") or path.name
        data = {
            "id": f"{prefix}/{slug}" + (f"~{seen[slug]}" if seen[slug] > 1 else ""),
            # The status comes first, where no cut of a long title can remove it.
            "title": one_line(f"[{state}] {title}" if state else title, 300),
            "content": section.content,
        }
        yield Line(f"{path}, line {offset + section.line}", {"type": "event", "data": data | common})


def _properties(fields: Json, written: str) -> str:
    """Front matter as text, for a file that has nothing else."""
    lines = [f"{key}: {value}" for key in fields if key != "description" and (value := _text(fields, key))]
    # Nested values are kept as they were written. Walking them could repeat a YAML alias without end.
    return "\n".join([_text(fields, "description"), *lines]).strip() if all(map(_is_flat, fields.values())) else written


def _is_flat(value: object) -> bool:
    return all(isinstance(each, str) for each in (value if isinstance(value, list) else [value]))


def _locate(path: Path) -> tuple[str, str]:
    """The file's repository or folder, and its path within. Clones give the same answer, which avoids duplicates."""
    path = path.resolve()
    root = folders.repository_of(path)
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
