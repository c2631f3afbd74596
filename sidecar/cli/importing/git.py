"""A repository's history: one event a commit, with the paths that it changed."""

import re
from collections.abc import Iterator
from pathlib import Path

from sidecar.cli.importing.source import Advanced, Item, Line, Source
from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.hosts.git import log
from sidecar.hosts.git.program import Git, GitError
from sidecar.records.commits import Commit


def read(folder: Path, limit: int | None, since: str | None) -> Source:
    chosen = ["--no-merges", "--ignore-missing", "HEAD"]
    if limit:
        chosen.append(f"--max-count={limit}")
    if since:
        try:
            chosen.append(f"--max-age={max(0, time.parse(since) // 1000)}")
        except ValueError as error:
            raise Invalid(f"since: {error}") from None
    git = Git(str(folder), may_fetch=True)
    total = int(git.lines("rev-list", "--count", *chosen, "--")[0])
    return Source("git", _commits(git, chosen) if total else iter(()), total)


def origin(folder: Path) -> str | None:
    """Where the repository was cloned from, spelled the same for SSH and HTTPS, and without credentials."""
    try:
        url = "".join(Git(str(folder)).lines("config", "--get", "remote.origin.url")).strip()
    except GitError:
        return None
    return re.sub(r"^(\w+://)?([^/]*@)?", "", url).replace(":", "/").rstrip("/").removesuffix(".git") or None


def _commits(git: Git, chosen: list[str]) -> Iterator[Item]:
    for fields in log.commits(git, chosen):
        commit = Commit.model_construct(**fields)
        yield Line(f"commit {commit.sha[:12]}", {"type": "event", "data": commit.event()})
        yield Advanced(1)
