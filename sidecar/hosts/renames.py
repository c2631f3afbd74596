"""Asks git which files were renamed.

For the renames on the default branch, `sync` must call, whenever that branch has moved:

    found = renames.on_branch(repo, "refs/remotes/origin/main")  # the default branch's ref, or its commit

and send the list unchanged to the server, which gives it to `records.anchors.follow`. It needs no bookmark, since the
server applies each rename once. `on_branch` raises `OSError` if git is missing, fails or takes too long.
"""

import os
from collections.abc import Iterator

from sidecar.client.home import Json
from sidecar.client.repository import Repo
from sidecar.text.redaction import redact

MOST_REPORTED = 1000

_REPORTED_COMMITS = 500
_MOST_PATH_CHARS = 500
# Git's comparison of edited files is quadratic, so limit it. Files that were only moved are always found.
_RENAMES = ["-z", "--name-status", "--diff-filter=R", "-M", "-l400", "--no-ext-diff", "--no-textconv"]


def _git(repo: Repo, arguments: list[str], seconds: float) -> list[str]:
    """The fields of git's output. No caller compares working files, as git would run the repository's filters."""
    import subprocess

    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # With no protocol allowed, a partial clone cannot start a program to fetch what it lacks.
    env = inherited | {
        "GIT_ALLOW_PROTOCOL": "none",
        "GIT_OPTIONAL_LOCKS": "0",
        "NoDefaultCurrentDirectoryInExePath": "1",
    }
    command = ["git", "-C", repo.root, "-c", "core.fsmonitor=", *arguments]
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"git {arguments[0]} took over {seconds:.1f} s") from None
    if done.returncode:
        raise OSError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()[:300]}")
    return os.fsdecode(done.stdout).split("\0")


def can_send(path: str) -> bool:
    """Whether the server would accept this path, and it holds no secret."""
    return bool(path.strip(" .\\")) and len(path) <= _MOST_PATH_CHARS and path.isprintable() and not redact(path)[1]


def _parse(output: list[str]) -> Iterator[Json]:
    fields = iter(output)
    commit: Json = {}
    for field in fields:
        if field.strip().startswith("R"):
            yield commit | {"old": next(fields), "new": next(fields)}
        elif field.strip():
            name, at = field.split()
            commit = {"commit": name, "at": at}


def committed(repo: Repo, ref: str, commits: int, seconds: float, known: str = "") -> list[Json]:
    """The renames in the latest commits of `ref`, oldest first, less those of `known`. A merge is one commit."""
    log = ["log", "--first-parent", "--diff-merges=first-parent", "--reverse", "--format=%H %cI", "--no-show-signature"]
    span = ["--no-color", "--ignore-missing", "--end-of-options", ref, f"^{ref}~{commits}"]
    span += [f"^{known}", "--"] if known else ["--"]
    return list(_parse(_git(repo, [*log, *_RENAMES, *span], seconds)))


def on_branch(repo: Repo, ref: str, seconds: float = 30) -> list[Json]:
    """The latest renames of `ref`, oldest first, as `{commit, at, old, new, reused}`.

    `reused` says that the branch now has a file at the old path again.
    """
    found = [each for each in committed(repo, ref, _REPORTED_COMMITS, seconds) if can_send(each["old"])]
    found = [each for each in found if can_send(each["new"])][-MOST_REPORTED:]
    listing = ["ls-tree", "-r", "-z", "--name-only", "--end-of-options", ref]
    present = set(_git(repo, listing, seconds)) if found else set()
    return [each | {"reused": each["old"] in present} for each in found]


def staged(repo: Repo, seconds: float) -> list[Json]:
    return list(_parse(_git(repo, ["diff-index", "--cached", *_RENAMES, "HEAD", "--"], seconds)))


def unstaged(repo: Repo, seconds: float) -> tuple[dict[str, str], list[str]]:
    """The tracked files that are missing, each with its blob's id, and the untracked files."""
    entries = _git(repo, ["ls-files", "-z", "-t", "--stage", "--deleted", "--others", "--exclude-standard"], seconds)
    missing = {each.partition("\t")[2]: each.split()[2] for each in entries if each.startswith("R ")}
    return missing, [each[2:] for each in entries if each.startswith("? ")]
