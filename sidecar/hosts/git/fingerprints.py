"""Recognises a branch's changes after a rebase or squash, even in a clone that never had the branch.

A fingerprint is a sample of hashes of the changed lines. Unlike a patch id, it survives a resolved conflict and small
corrections made in review.
"""

import hashlib
import heapq
import os
from collections.abc import Iterable, Iterator

from sidecar.client.home import Json
from sidecar.hosts.git.program import PLAIN, Git

_SAMPLE = 32
_MOST_COMMITS = 5000
_PATH_DIGITS = 8
_PATCH = [
    *PLAIN,
    "--patch",
    "--unified=0",
    "--inter-hunk-context=0",
    "--diff-algorithm=myers",
    "--full-index",
    "--no-prefix",
]


def take(git: Git, tip: str, main: str) -> Json:
    """The fields of `Work` in `operations/repositories.py`, for what `tip` has and `main` lacks."""
    work: Json = {"tip": tip, "base": None, "samples": [], "subjects": []}
    if not (own := git.lines("rev-list", "--no-merges", tip, f"^{main}", "--")):
        return work
    if not git.lines("rev-list", "--max-parents=0", tip, f"^{main}", "--"):  # else they may have no common ancestor
        work["base"] = base = git.lines("merge-base", tip, main)[0]
        whole = set(_changes(git.stream("diff", *_PATCH, base, tip, "--")))
        last = set(_changes(git.stream("show", "--format=", *_PATCH, own[0], "--")))
        # Each sample must match by itself. So it is not enough that `main` replaced the same lines with others, or took
        # all but a small last commit.
        parts = [{each for each in whole if each[0] == sign} for sign in "+-"] + [last & whole]
        work["samples"] = [heapq.nsmallest(_SAMPLE, part, key=lambda each: each[::-1]) for part in parts if part]
        subjects = git.lines("log", "--no-merges", "--format=%s", f"--max-count={_SAMPLE}", tip, f"^{main}", "--")
        work["subjects"] = sorted(set(map(_subject, subjects)))
    return work


def is_in(git: Git, work: Json, head: str | None) -> bool:
    """Whether `head` has the work: the very commit, or its changes."""
    if git.contains(head, work["tip"]):
        return True
    if not (head and work["samples"] and git.contains(head, work["base"])):
        return False
    since = ["--no-merges", "--full-history", f"--max-count={_MOST_COMMITS}", head, f"^{work['base']}", "--"]
    wanted = {change[1 : 1 + _PATH_DIGITS] for sample in work["samples"] for change in sample}
    touched = git.stream("log", "-z", "--format=", "--name-only", *PLAIN, *since, separator=b"\0")
    if not (paths := {os.fsdecode(path) for path in touched if _digest(path) in wanted}):
        return False
    sampled = {change for sample in work["samples"] for change in sample}
    found = sampled.intersection(_changes(git.stream("log", "--format=", *_PATCH, *since, *paths)))
    share = min(len(found.intersection(sample)) / len(sample) for sample in work["samples"])
    if share >= 0.75:
        return True
    # A rebase keeps the commits' subjects, and a squash usually lists them.
    return share >= 0.5 and set(work["subjects"]) <= set(map(_subject, git.lines("log", "--format=%B", *since, *paths)))


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:_PATH_DIGITS]


def _subject(line: str) -> str:
    """Ignores the bullet and the pull request's number that a squash adds."""
    return _digest(line.strip(" *\t").partition(" (#")[0].encode())


def _changes(patch: Iterable[bytes]) -> Iterator[str]:
    """For each changed line: its sign, a hash of its file's path and a hash of its text."""
    path, blobs, in_hunks = "", b"", False
    for line in patch:
        if line.startswith(b"diff --git "):
            both = line.removeprefix(b"diff --git ")
            path, in_hunks = _digest(_unquoted(both[: len(both) // 2])), False
        elif line.startswith(b"@@"):
            in_hunks = True
        elif in_hunks:
            # Blank lines and lone brackets would match by chance.
            if line[:1] in (b"+", b"-") and line[1:].strip(b" \t\r()[]{};,"):
                yield line[:1].decode() + path + _digest(line[1:].rstrip(b"\r"))
        elif line.startswith(b"index "):
            blobs = line.split()[1]
        elif line.startswith(b"Binary files "):
            yield "+" + path + _digest(blobs.partition(b"..")[2])
        elif line.startswith((b"new file mode", b"deleted file mode", b"new mode")):
            yield ("-" if line.startswith(b"deleted") else "+") + path + _digest(line)


def _unquoted(path: bytes) -> bytes:
    return path[1:-1].decode("unicode_escape").encode("latin-1") if path.startswith(b'"') else path
