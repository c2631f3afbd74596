"""Asks git which files were renamed. Nothing here compares working files, as git would run the repository's filters."""

import os
from collections.abc import Iterator

from sidecar.client.home import Json
from sidecar.hosts.git.program import Git
from sidecar.text.redaction import redact

MOST_REPORTED = 1000

_REPORTED_COMMITS = 500
_MOST_PATH_CHARS = 500
# Git's comparison of edited files is quadratic, so limit it. Files that were only moved are always found.
_RENAMES = ["-z", "--name-status", "--diff-filter=R", "-M", "-l400", "--no-ext-diff", "--no-textconv"]


def _fields(git: Git, *arguments: str) -> Iterator[str]:
    return map(os.fsdecode, git.stream(*arguments, separator=b"\0"))


def can_send(path: str) -> bool:
    """Whether the server would accept this path, and it holds no secret."""
    return bool(path.strip(" .\\")) and len(path) <= _MOST_PATH_CHARS and path.isprintable() and not redact(path)[1]


def _parse(fields: Iterator[str]) -> Iterator[Json]:
    commit: Json = {}
    for field in fields:
        if field.strip().startswith("R"):
            yield commit | {"old": next(fields), "new": next(fields)}
        elif field.strip():
            name, at = field.split()
            commit = {"commit": name, "at": at}


def committed(git: Git, ref: str, commits: int, known: str = "") -> list[Json]:
    """The renames in the latest commits of `ref`, oldest first, less those of `known`. A merge is one commit."""
    log = ["log", "--first-parent", "--diff-merges=first-parent", "--reverse", "--format=%H %cI"]
    span = ["--no-color", "--ignore-missing", "--end-of-options", ref, f"^{ref}~{commits}"]
    span += [f"^{known}", "--"] if known else ["--"]
    return list(_parse(_fields(git, *log, *_RENAMES, *span)))


def on_branch(git: Git, ref: str) -> list[Json]:
    """The latest renames of `ref`, oldest first, as `{commit, at, old, new, reused}`.

    `reused` says that the branch now has a file at the old path again.
    """
    found = [each for each in committed(git, ref, _REPORTED_COMMITS) if can_send(each["old"])]
    found = [each for each in found if can_send(each["new"])][-MOST_REPORTED:]
    listing = ["ls-tree", "-r", "-z", "--name-only", "--end-of-options", ref]
    present = set(_fields(git, *listing)) if found else set()
    return [each | {"reused": each["old"] in present} for each in found]


def staged(git: Git) -> list[Json]:
    return list(_parse(_fields(git, "diff-index", "--cached", *_RENAMES, "HEAD", "--")))


def unstaged(git: Git) -> tuple[dict[str, str], list[str]]:
    """The tracked files that are missing, each with its blob's id, and the untracked files."""
    entries = list(_fields(git, "ls-files", "-z", "-t", "--stage", "--deleted", "--others", "--exclude-standard"))
    missing = {each.partition("\t")[2]: each.split()[2] for each in entries if each.startswith("R ")}
    return missing, [each[2:] for each in entries if each.startswith("? ")]
