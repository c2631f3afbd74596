"""Claude Code's auto-memory: one repository's folder, or the `projects` folder that holds them all."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sidecar.cli.importing import sections
from sidecar.cli.importing.peers import notes
from sidecar.cli.importing.peers.entry import (
    Container,
    Entry,
    Product,
    Store,
    keyword,
    mapping,
    names,
    paragraphs,
    project_at,
    sentence,
    setting,
    text,
)
from sidecar.cli.importing.peers.notes import Note
from sidecar.errors import Invalid
from sidecar.files import decode
from sidecar.hosts.transcripts import recognise

_INDEX = "MEMORY.md"
_KINDS = {"feedback": "lesson", "user": "fact", "reference": "fact", "project": "event"}
_LINK_LINE = re.compile(r"\s*+(?:[-*+]|\d+\.)?\s*+\[[^\]]*\]\([^():]*\.md\)")
_SLUG_CHARS = 200  # a longer one is cut, and gets a hash


def _read(folder: Container) -> Store | None:
    if not isinstance(folder, Path):
        return None
    folder = folder.resolve()
    if folder.name == "projects":
        stores = [each for each in sorted(folder.glob("*/memory")) if _is_in_place(each)]
    else:
        stores = [each for each in (folder, folder / "memory") if _is_in_place(each)]
        stores = stores or ([folder] if _has_typed_notes(folder) else [])
    return Store([entry for each in stores for entry in _entries(each)]) if stores else None


def _is_in_place(folder: Path) -> bool:
    is_slug = re.fullmatch("(?:[A-Za-z]-)?-[A-Za-z0-9-]*", folder.parent.name)
    return folder.name == "memory" and bool(is_slug) and folder.is_dir()


def _has_typed_notes(folder: Path) -> bool:
    """Recognises a folder that was moved or copied."""
    if not (folder / _INDEX).is_file():
        return False
    others = [path for path in folder.iterdir() if path.name != _INDEX and not path.name.startswith(".")]
    typed = 0
    for path in others:
        with suppress(OSError, Invalid):
            typed += path.suffix == ".md" and path.is_file() and _declared_type(notes.load(path, folder)) in _KINDS
    return typed > 0 and typed * 2 >= len(others)


def _entries(folder: Path) -> Iterator[Entry]:
    slug = folder.parent.name if folder.name == "memory" else folder.name
    project = _project_of(folder.parent) if _is_in_place(folder) else None
    for entry in notes.entries(folder, _note):
        key = entry.key and f"{slug}/{entry.key}"
        yield replace(entry, key=key, agent="claude-code", projects=[project or slug], hints=[slug])


def _project_of(folder: Path) -> str | None:
    """The slug cannot be reversed, but the transcripts beside the memories name the repository."""
    for path in sorted(folder.glob("*.jsonl")):
        with suppress(OSError):
            if path.is_file() and (transcript := recognise(str(path))):
                return project_at(transcript.cwd)
    return None


def _declared_type(note: Note) -> str:
    return keyword(note.fields.get("type") or mapping(note.fields.get("metadata")).get("type"))


def _note(note: Note) -> Iterator[Entry]:
    type_ = _declared_type(note) or re.split("[-_.]", note.path.name.lower())[0]
    if note.name == _INDEX or not (note.fields or type_ in _KINDS):
        yield from _sections(note)
        return
    fields = note.fields | mapping(note.fields.get("metadata"))
    kind, name, description = _KINDS.get(type_, "event"), text(fields.get("name")), text(fields.get("description"))
    body = note.body.strip()
    yield Entry(
        str(note.path),
        note.name,
        kind,
        "note" if kind == "event" else type_,
        description or name,
        paragraphs(sentence(description or name), body) if kind == "fact" else body,  # a fact has no title
        notes.time_or(text(fields.get("modified")), note.saved_at),
        tags=names(fields.get("tags")),
        session=text(fields.get("originSessionId")),
        metadata={"name": name} if name else {},
        private=type_ == "user",
    )


def _sections(note: Note) -> Iterator[Entry]:
    """Early folders have no front matter, and keep memories among the links of the index."""
    lines = note.body.split("\n")
    if note.name == _INDEX and any(map(_LINK_LINE.match, lines)):
        yield Entry(str(note.path), skip="the index's links to the other files")
        lines = ["" if _LINK_LINE.match(line) else line for line in lines]
    seen: dict[tuple[str, ...], int] = {}
    for section in sections.split("\n".join(lines)):
        if note.name == _INDEX and section.headings[-1:] == (section.content,):
            continue  # a heading that stood over links
        seen[section.headings] = seen.get(section.headings, 0) + 1
        yield Entry(
            f"{note.path}, line {note.offset + section.line}",
            f"{note.name} {section.headings} {seen[section.headings]}",
            title=" > ".join(section.headings),
            content=section.content,
            at=note.saved_at,
        )


def _places(root: Path) -> Iterator[Path]:
    home, slug = setting("CLAUDE_CONFIG_DIR", "~/.claude"), re.sub("[^A-Za-z0-9]", "-", str(root))
    yield from home.glob(f"projects/{slug if len(slug) <= _SLUG_CHARS else slug[:_SLUG_CHARS] + '-*'}/memory")
    with suppress(OSError, RuntimeError):  # no settings, or a `~name` that is nobody's
        if moved := text(mapping(decode((home / "settings.json").read_bytes())).get("autoMemoryDirectory")):
            yield Path(moved).expanduser()


PRODUCT = Product("claude-code", _read, _places)
