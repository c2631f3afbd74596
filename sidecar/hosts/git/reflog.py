"""What a clone's reflogs say of its branches. A name can be used again, so each use of it is a separate `Branch`."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_ENTRY = re.compile(r"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t]*> (\d+) [+-]\d+\t?(.*)")
_MADE_A_COMMIT = re.compile(r"(commit(?! \(merge\))|cherry-pick(?!: fast)|revert|am)\b")
_REBASED = re.compile(r"[^:]*(?:\(finish\)|finished): (?:returning to refs/heads/(\S+)|\S+ onto (\w+))")
_RENAMED = re.compile(r"Branch: renamed refs/heads/(\S+) to refs/heads/(\S+)")
_FAST_FORWARDED = re.compile(r"merge (\S+): Fast-forward")
_FETCHED = re.compile(r"([0-9a-f]{40,64})\t[^\t]*\tbranch '(\S+)' of ")
_SWITCHED = re.compile(r"checkout: moving from (\S+) to (\S+)")


class _Entry(NamedTuple):
    old: str
    new: str
    seconds: int
    message: str


@dataclass
class Branch:
    names: set[str]  # more than one if it was renamed
    began: int  # in seconds; 0 if the log does not go back that far
    heads: list[str]  # every commit that it has pointed to, in order
    exists: bool = False
    made_here: set[str] = field(default_factory=set)  # the heads that were committed on it, in this clone

    def move(self, commit: str) -> None:
        if commit.strip("0") and self.heads[-1:] != [commit]:
            self.heads.append(commit)


def branches(common_dir: str, tips: dict[str, str]) -> list[Branch]:
    """Deleted branches, oldest first, and then those that exist. `tips` has the commit of each that exists."""
    head_logs = glob.glob(os.path.join(glob.escape(common_dir), "worktrees", "*", "logs", "HEAD"))
    past = [each for path in (os.path.join(common_dir, "logs", "HEAD"), *head_logs) for each in _checked_out(path)]
    present = [_existing(os.path.join(common_dir, "logs", "refs", "heads", name), name, tips[name]) for name in tips]
    return sorted(past, key=lambda each: each.began) + present


def first_branch(common_dir: str) -> str | None:
    """The branch that the repository began with, under its latest name."""
    name = None
    for entry in _entries(os.path.join(common_dir, "logs", "HEAD")):
        if found := _RENAMED.match(entry.message):
            name = found[2] if name in (None, found[1]) else name
        elif found := _SWITCHED.match(entry.message):
            name = name or found[1]
    return name


def fast_forwards(common_dir: str, branch: str) -> list[tuple[str, str]]:
    """The name and commit of each ref that was merged into this branch without a merge commit."""
    entries = _entries(os.path.join(common_dir, "logs", "refs", "heads", branch))
    return [(found[1], entry.new) for entry in entries if (found := _FAST_FORWARDED.match(entry.message))]


def last_fetched(common_dir: str) -> list[tuple[str, str]]:
    """The name and commit of each branch in the latest fetch. This outlives the remote-tracking refs."""
    try:
        with open(os.path.join(common_dir, "FETCH_HEAD"), encoding="utf-8", errors="replace") as file:
            return [(found[2], found[1]) for found in map(_FETCHED.match, file) if found]
    except FileNotFoundError:
        return []


def _entries(path: str) -> Iterator[_Entry]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            for found in filter(None, map(_ENTRY.match, file)):
                yield _Entry(found[1], found[2], int(found[3]), found[4])
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return


def _existing(path: str, name: str, tip: str) -> Branch:
    branch = Branch({name}, 0, [], exists=True)
    for entry in _entries(path):
        # `checkout -B` starts a branch afresh, and keeps its log.
        if entry.message.startswith(("branch: Created", "branch: Reset")) and branch.heads[-1:] != [entry.new]:
            branch = Branch({name}, entry.seconds, [], exists=True)
        else:
            branch.move(entry.old)
        branch.move(entry.new)
        if renamed := _RENAMED.match(entry.message):
            branch.names.add(renamed[1])
        rebased = _REBASED.match(entry.message)
        if _MADE_A_COMMIT.match(entry.message) or (rebased and rebased[2] != entry.new):
            branch.made_here.add(entry.new)
    branch.move(tip)
    return branch


def _checked_out(path: str) -> list[Branch]:
    """Git deletes a branch's log with the branch, but HEAD's log still shows what happened while it was checked out."""
    found: list[Branch] = []
    latest: dict[str, Branch] = {}
    current: Branch | None = None
    is_rebasing = False

    def enter(name: str, entry: _Entry, commit: str) -> Branch:
        if name not in latest or latest[name].heads[-1:] != [commit]:
            latest[name] = Branch({name}, entry.seconds, [commit])
            found.append(latest[name])
        return latest[name]

    rebased_onto = ""
    for entry in _entries(path):
        if switched := _SWITCHED.match(entry.message):
            current, is_rebasing = enter(switched[2], entry, entry.new), False
        elif renamed := _RENAMED.match(entry.message):
            if current:
                current.names.add(renamed[2])
                latest.pop(renamed[1], None)
                latest[renamed[2]] = current
        elif "(start): " in entry.message:
            is_rebasing, rebased_onto = True, entry.new
        elif "(abort): " in entry.message:
            is_rebasing = False
        elif (rebased := _REBASED.match(entry.message)) and rebased[1]:
            current, is_rebasing = latest.get(rebased[1]) or enter(rebased[1], entry, entry.new), False
            current.move(entry.new)
            if entry.new != rebased_onto:
                current.made_here.add(entry.new)
        elif current and not is_rebasing:
            current.move(entry.new)
            if _MADE_A_COMMIT.match(entry.message):
                current.made_here.add(entry.new)
    return found
