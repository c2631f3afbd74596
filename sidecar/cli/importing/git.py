"""A repository's history: one event a commit, with the paths that it changed."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import IO

from sidecar import limits
from sidecar.cli.importing.source import Advanced, Item, Line, Source
from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.files import decode
from sidecar.text.values import CONTROL, one_line

# No path is empty, so the empty field in front marks where a commit begins. The flags overrule the user's settings.
_LOG = ["log", "-z", "--format=%x00%H%x00%aN%x00%at%x00%B", "--name-only", "--root", "--encoding=UTF-8"]
_PLAIN = ["--no-renames", "--no-relative", "--no-show-signature", "--no-color"]


def read(folder: Path, limit: int | None, since: str | None) -> Source:
    chosen = ["--no-merges", "--ignore-missing", "HEAD"]
    if limit:
        chosen.append(f"--max-count={limit}")
    if since:
        try:
            chosen.append(f"--max-age={max(0, time.parse(since) // 1000)}")
        except ValueError as error:
            raise Invalid(f"since: {error}") from None
    try:
        counted = _run(folder, "rev-list", "--count", *chosen, "--")
    except FileNotFoundError:
        raise Invalid("--git needs the git program; install it") from None
    if counted.returncode:
        raise _failure(folder, counted.stderr)
    total = int(counted.stdout)
    return Source("git", _commits(folder, chosen) if total else iter(()), total)


def origin(folder: Path) -> str | None:
    """Where the repository was cloned from, spelled the same for SSH and HTTPS, and without credentials."""
    try:
        url = decode(_run(folder, "config", "--get", "remote.origin.url").stdout).strip()
    except FileNotFoundError:
        return None
    return re.sub(r"^(\w+://)?([^/]*@)?", "", url).replace(":", "/").rstrip("/").removesuffix(".git") or None


def _run(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", "-C", folder, *arguments], stdin=subprocess.DEVNULL, capture_output=True)


def _failure(folder: Path, message: bytes) -> Invalid:
    return Invalid(f"git cannot read {folder}: {one_line(decode(message), 500).removeprefix('fatal: ')}")


def _commits(folder: Path, chosen: list[str]) -> Iterator[Item]:
    command = ["git", "-C", str(folder), *_LOG, *_PLAIN, *chosen, "--"]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as git:
            assert git.stdout
            fields = _fields(git.stdout)
            next(fields, None)
            while len(head := list(islice(fields, 4))) == 4:
                yield _commit(head, takewhile(bool, fields))
                yield Advanced(1)
        if git.returncode:
            errors.seek(0)
            raise _failure(folder, errors.read())


def _fields(stream: IO[bytes]) -> Iterator[str]:
    rest = b""
    while chunk := stream.read(2**16):
        *whole, rest = (rest + chunk).split(b"\0")
        yield from map(decode, whole)


def _commit(head: list[str], changed: Iterator[str]) -> Line:
    sha, author, seconds, message = head
    files: list[str] = []
    for field in changed:
        path = field.removeprefix("\n")
        if len(files) < limits.ITEMS and path.strip() and len(path) <= limits.ID_CHARS and not CONTROL.search(path):
            files.append(path)
    message = message.strip().encode()[: limits.CONTENT_BYTES].decode(errors="ignore")
    author = one_line(author, limits.LABEL_CHARS) or "unknown"
    data = {
        "id": f"commit-{sha[:12]}",
        "type": "commit",
        "title": one_line(message.partition("\n")[0], 300) or sha[:12],
        "content": message,
        "timestamp": time.iso(int(seconds or 0) * 1000),
        "agent": author,
        "files": files,
        "metadata": {"commit": sha, "author": author},
    }
    return Line(f"commit {sha[:12]}", {"type": "event", "data": data})
