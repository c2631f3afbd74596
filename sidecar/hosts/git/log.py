"""Reads commits, for `sync` and `import --git`."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from sidecar import limits
from sidecar.client.home import Json
from sidecar.files import decode
from sidecar.hosts.git.program import PLAIN, Git

# No path is empty, so the empty field in front marks where a commit begins.
_LOG = ["log", "-z", "--format=%x00%H%x00%aN%x00%at%x00%B", "--name-only", "--root", "--encoding=UTF-8", *PLAIN]
# What `git revert` writes. For a merge it also names the parent that it went back to.
_REVERT = r"(?m)^[^\S\n]*This reverts commit ([0-9a-f]{7,64})\b(?:, reversing\s+changes made to ([0-9a-f]{7,64})\b)?"


def commits(git: Git, chosen: list[str]) -> Iterator[Json]:
    """The commits that these arguments of `git log` choose, with the fields of `records.commits.Commit`."""
    fields = map(decode, git.stream(*_LOG, *chosen, "--", separator=b"\0"))
    next(fields, None)
    while len(head := list(islice(fields, 4))) == 4:
        sha, author, seconds, message = head
        paths = (field.removeprefix("\n") for field in takewhile(bool, fields))
        files = list(islice(paths, limits.ITEMS))
        for _ in paths:  # read on to the next commit
            pass
        yield {
            "sha": sha,
            "author": author,
            "seconds": int(seconds or 0),
            "message": message.strip().encode()[: limits.CONTENT_BYTES].decode(errors="ignore"),
            "files": files,
            "reverts": _reverted(git, message),
        }


def _reverted(git: Git, message: str) -> list[str]:
    found: list[str] = []
    for commit, parent in re.findall(_REVERT, message)[: limits.ITEMS]:
        chosen = [commit, f"^{parent}"] if parent and git.has(parent) else ["--no-walk", commit]
        known = git.lines("rev-list", "--ignore-missing", f"--max-count={limits.ITEMS if parent else 1}", *chosen, "--")
        found += known or ([commit] if len(commit) in (40, 64) else [])  # a shallow clone may lack it
    return found[: limits.ITEMS]
