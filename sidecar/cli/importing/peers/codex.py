"""Codex's memory folder, which holds the memories of all projects."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from markdown_it import MarkdownIt

from sidecar.cli.importing import sections
from sidecar.cli.importing.peers import notes
from sidecar.cli.importing.peers.entry import Container, Entry, Product, Store, project_at, setting, text
from sidecar.cli.importing.peers.notes import Note
from sidecar.text.values import one_line

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_GROUP = re.compile(r"^#{1,3} +Task Group\b:?", re.IGNORECASE | re.MULTILINE)
# The kind, type and privacy of the bullets under a heading that holds this word.
_SECTIONS = {
    "preference": ("fact", "preference", True),
    "profile": ("fact", "user", True),
    "failure": ("lesson", "failure", False),
    "knowledge": ("fact", "note", False),
    "tips": ("fact", "note", False),
}
_INDEX = re.compile("what.s in memory", re.IGNORECASE)
_TASK = re.compile(r"task \d", re.IGNORECASE)
_TASKS_CITED = re.compile(r" ?\[Task \d+\]")
_BULLET = re.compile(r"\A\s*(?:[-*+]|\d+[.)])\s+")
_ABSOLUTE = re.compile(r"[/~\\]|[A-Za-z]:[/\\]")
_WORKTREE = re.compile(r"[/\\]\.codex[/\\]worktrees[/\\][^/\\]+[/\\]([^/\\]+)")


def _read(folder: Container) -> Store | None:
    if not isinstance(folder, Path):
        return None
    if not ((folder / "rollout_summaries").is_dir() or (folder / "memory_summary.md").is_file() or _has_groups(folder)):
        return None
    return Store([replace(entry, agent="codex") for entry in notes.entries(folder, _note)])


def _has_groups(folder: Path) -> bool:
    if folder.resolve().name != "memories" or not (path := folder / "MEMORY.md").is_file():
        return False
    return bool(_GROUP.search(notes.load(path, folder).body))


def _note(note: Note) -> Iterator[Entry]:
    if note.name in ("MEMORY.md", "memory_summary.md"):
        yield from _handbook(note)
    elif note.name.startswith("rollout_summaries/"):
        yield _rollout(note)
    elif note.name.startswith("skills/") and note.path.name == "SKILL.md":
        name, trigger = text(note.fields.get("name")) or note.path.parent.name, text(note.fields.get("description"))
        fields = {"trigger": one_line(trigger, 2000)} if trigger else {}
        # A skill names no project, so it may be about any of its owner's.
        yield Entry(
            str(note.path),
            note.name,
            "skill",
            title=name,
            content=note.body.strip(),
            at=note.saved_at,
            fields=fields,
            private=True,
        )
    else:
        yield Entry(str(note.path), skip="one of Codex's working files")


def _rollout(note: Note) -> Entry:
    header, _, body = note.body.strip().partition("\n\n")
    if not (thread := (fields := notes.labelled_lines(header)).get("thread_id", "")):
        fields, body = note.fields, note.body
    entry = Entry(
        str(note.path),
        thread or note.name,
        type="work_session",
        content=re.sub(r"\A#+\s", "", body.strip()),
        at=notes.time_or(text(fields.get("updated_at")), note.saved_at),
        session=thread,
        metadata={"git_branch": branch} if (branch := text(fields.get("git_branch"))) else {},
    )
    return _placed(entry, [text(fields.get("cwd"))])


def _handbook(note: Note) -> Iterator[Entry]:
    # Every group gets a first-level heading, so that a stray level cannot put it under another project's.
    found = sections.split(_GROUP.sub("# Task Group:", note.body.replace("\xa0", " ")))
    for heading, parts in groupby(found, _Groups()):
        group = list(parts)
        whole = "\n".join(section.content for section in group)
        topic = heading[1].removeprefix("Task Group:").strip()
        dates = [notes.time_or(each, "") for each in re.findall(r"updated_at=([\w:.+-]+)", whole)]
        common = _placed(Entry("", at=max(dates, default="") or note.saved_at), _folders(whole))
        for section in group:
            place = f"{note.path}, line {note.offset + section.line}"
            yield from _bullets(section, topic, replace(common, place=place, private=note.name != "MEMORY.md"))


class _Groups:
    """Gives each section the number and heading of the task group that it follows."""

    def __init__(self) -> None:
        self._group = (0, "")

    def __call__(self, section: sections.Section) -> tuple[int, str]:
        top = section.headings[0] if section.headings else ""
        if top.startswith("Task Group:") and (top != self._group[1] or len(section.headings) == 1):
            self._group = (section.line, top)
        return self._group


def _bullets(section: sections.Section, topic: str, common: Entry) -> Iterator[Entry]:
    headings = [each for each in section.headings if not each.startswith("Task Group:")]
    meanings = [
        meaning
        for heading in headings
        for word, meaning in _SECTIONS.items()
        if word in heading.lower() and not _TASK.match(heading)
    ]
    if not headings or any(map(_INDEX.match, headings)) or (not meanings and any(map(_TASK.match, headings))):
        yield replace(common, skip="an index or a header")
        return
    kind, type_, private = meanings[0] if meanings else ("fact", "note", False)
    lines = section.content.split("\n")
    for token in _BLOCKS.parse(section.content):
        is_item = token.type == "list_item_open" and token.level == 1
        if token.map and (is_item or (token.level == 0 and "list" not in token.type)):
            block = "\n".join(lines[slice(*token.map)])
            said = _TASKS_CITED.sub("", _BULLET.sub("", block) if is_item else block).strip()
            yield replace(
                common,
                key=f"{common.projects} {type_} {one_line(said)}",
                kind=kind,
                type=type_,
                content=f"{said}\n(About: {topic})" if topic else said,  # it may make sense only with its topic
                private=private or common.private,
                skip="it holds no text" if said in ("", *section.headings) else "",
            )


def _folders(group: str) -> list[str]:
    """A group's `cwd` may be a list or prose. Failing that, those of the sessions that it cites are used."""
    line = notes.labelled_lines(group).get("applies_to", "").partition(";")[0]
    named = [each.strip("`\"' ") for each in re.split(r"cwd=|,| and | or | plus ", line)]
    return list(filter(_ABSOLUTE.match, named)) or re.findall(r"\(cwd=([^,)\n]+)", group)


def _placed(entry: Entry, folders: list[str]) -> Entry:
    projects = sorted({project_at(each.strip("`\"' ")) for each in folders if each})
    # Codex deletes its worktrees, but names each after the repository's folder.
    hints = [found[1] for each in projects if (found := _WORKTREE.search(each))]
    return replace(entry, projects=projects, hints=hints)


def _places(root: Path) -> list[Path]:
    return [setting("CODEX_HOME", "~/.codex") / name for name in ("memories", "memories_v2")]


PRODUCT = Product("codex", _read, _places)
