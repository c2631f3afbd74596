"""The memories about a file that an agent has just opened, or a command that it has just run."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sidecar.memory.filters import Condition, active
from sidecar.memory.kinds import EVENT, FACT, LESSON, PRINCIPLE
from sidecar.memory.record import Record
from sidecar.records.anchors import with_former
from sidecar.search.index import Index
from sidecar.search.keywords import may_hold_phrases
from sidecar.search.query import Query
from sidecar.sessions import speech
from sidecar.sessions.fixes import ONLY_LOOKS
from sidecar.sessions.observations import Observation
from sidecar.sessions.relevance import MOST_ITEMS, QUERY_CHARS, Finder
from sidecar.sessions.reports import NOT_CAPTURED, is_commit
from sidecar.store.queries import renames
from sidecar.store.queries.memories import Memories
from sidecar.text.values import one_line

_MOST_READ = 60
# If more than this many commits or mentions match, keep only those relevant to the task.
_FEW = 2
_SWEEPING_COMMIT_FILES = 12
_EXPLANATION_CHARS = 30
_MOST_COMMANDS = 3
_NEAR = 0.85  # of the relevance of the task's best match
_SEPARATOR = re.compile(r"&&|\|\||[;|\n]")
_PREFIX = re.compile(
    r"^(?:(?:\w++=\S*+|sudo|env|time|npx|bash|sh|(?:uv|poetry|pipx) run|bundle exec|python3? -m|python3?) ++)*+"
)
_WORD = re.compile(r"[A-Za-z][\w:-]*")
_EVERYDAY = re.compile(r"(?:cd|echo|mkdir|git (?:add|commit|checkout|switch|branch|stash|fetch|pull))\b")
_KINDS = [
    *active(EVENT.name, LESSON.name, PRINCIPLE.name, FACT.name),
    Condition("origin", "in", NOT_CAPTURED),
    Condition("type", "in", ["decision", "finding", "commit"], EVENT.name),
]


def subjects(event: Observation) -> list[str]:
    """The file's path and former paths, or the name of each command run, such as `make deploy` or `scripts/seed.sh`."""
    if event.kind == "file":
        return [event.path, *event.former_paths] if event.path else []
    parts = _SEPARATOR.split(event.said[:2000]) if event.kind == "command" else []
    return list(dict.fromkeys(filter(None, map(_command_name, parts))))[:_MOST_COMMANDS]


def _command_name(command: str) -> str:
    command = _PREFIX.sub("", one_line(command), 1)
    if not command or ONLY_LOOKS.match(command) or _EVERYDAY.match(command):
        return ""
    program, *arguments = command.split()
    if "." in program.rpartition("/")[2] or program.startswith("./"):
        return program.removeprefix("./")
    named = [each for each in arguments[: 1 + (arguments[:1] == ["run"])] if _WORD.fullmatch(each)]
    return " ".join([program.rpartition("/")[2], *named])


async def about(finder: Finder, subject: str, is_file: bool, task: Callable[[Memories], str]) -> list[Record]:
    """Memories that list `subject` in their files, then commits and mentions if they are few or match the task."""

    def read(memories: Memories, index: Index) -> tuple[set[str], list[Record]]:
        # A checkout that lacks a rename still has the file at its old path.
        paths = {subject, (is_file and renames.present_path(memories, subject)) or subject}
        return paths, _candidates(memories, index, subject, paths, is_file)

    paths, found = await finder.searcher.using(finder.project, finder.read, read)
    found = [_also_at(each, paths - {subject}, subject) for each in found]
    tied = [each for each in found if paths.intersection(each.paths) and not is_commit(each)]
    loose = [each for each in found if each not in tied]
    relevance: dict[str, float] = {}
    if (len(tied) > MOST_ITEMS or len(loose) > _FEW) and (prompt := await finder.read(task)):
        hits = await finder.relevant(speech.split(prompt).own_words[:QUERY_CHARS], limit=_MOST_READ // 2)
        relevance = {hit.record.uid: hit.relevance for hit in hits if hit.relevance >= _NEAR * hits[0].relevance}
    if len(loose) > _FEW:
        decisions = [each for each in loose if not is_commit(each)]
        loose = [each for each in loose if each.uid in relevance or (each in decisions and len(decisions) <= _FEW)]

    def weight(record: Record) -> tuple[float, float, int]:
        return relevance.get(record.uid, 0), record.importance, record.at

    return [*sorted(tied, key=weight, reverse=True), *sorted(loose, key=weight, reverse=True)[:_FEW]][:MOST_ITEMS]


def _also_at(record: Record, paths: set[str], former: str) -> Record:
    """Tells the hook where to look for these files, even for a memory that was stored after the rename."""
    if paths.isdisjoint(record.paths):
        return record
    files = [with_former(f, former) if not isinstance(f, str) and f["path"] in paths else f for f in record.files]
    return replace(record, fields=record.fields | {"files": files})


def _candidates(memories: Memories, index: Index, subject: str, paths: set[str], is_file: bool) -> list[Record]:
    name = subject.rpartition("/")[2]
    allowed = index.in_effect(memories) & index.meeting(memories, _KINDS)
    tied = index.meeting(memories, [Condition("mark", "in", [f"file:{path}" for path in paths])])
    mentioning = may_hold_phrases(index, Query("", [], [], [name]))
    commits = index.named("type", ["commit"])
    groups = (tied & ~commits, tied & commits, mentioning & ~tied & ~commits, mentioning & ~tied & commits)
    rows = np.concatenate([np.flatnonzero(allowed & group)[-_MOST_READ:] for group in groups])
    return [
        each
        for each in memories.by_seq(index["seq"][rows].tolist())
        if each.branch_status != "dropped"
        and _explains(each)
        and (paths.intersection(each.paths) or _mentions(each, subject, name, is_file))
    ]


def _explains(record: Record) -> bool:
    """Whether the record is informative. A commit is not if it has hardly any body, or touches many files."""
    if not is_commit(record):
        return record.type != "observed_fix" or bool(record.paths)
    return (
        len(record.content.partition("\n")[2].strip()) >= _EXPLANATION_CHARS
        and len(record.paths) <= _SWEEPING_COMMIT_FILES
    )


def _mentions(record: Record, subject: str, name: str, is_file: bool) -> bool:
    """`tax.py` and `billing/tax.py` both mention `src/billing/tax.py`, and `shop/tax.py` does not."""
    if any(subject in file.get("former_paths", ()) for file in record.files if not isinstance(file, str)):
        return False  # it means the file that had this path before
    text = record.titled_content
    if not is_file and not {" ", "."} & set(name):  # a program's name alone may be an ordinary word
        return f"`{name}" in text
    for match in re.finditer(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text):
        folders = (
            text[max(match.start() - 200, 0) : match.start()].rpartition(" ")[2].lstrip("`'\"(").removeprefix("./")
        )
        if not folders.endswith("/") or f"/{subject}".endswith(f"/{folders}{name}"):
            return "." in name or " " in name or folders.endswith("/") or name[0].isupper()
    return False
