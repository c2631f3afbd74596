"""Runs git, to read only. It starts no program that a repository's settings name, and by default never fetches."""

import os
import threading
import time
from collections.abc import Iterator
from functools import cache
from typing import IO

from sidecar.client.failures import Failure

# For `log` and `diff`. They overrule the user's settings, so that every clone gets the same output.
PLAIN = [
    "--no-renames",
    "--no-relative",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--submodule=short",
    "--ignore-submodules=none",
]
_SETTINGS = ["core.fsmonitor=", "core.quotePath=false", "log.showSignature=false", "log.follow=false"]
# A partial clone would fetch the objects that it lacks. An empty list of protocols stops older versions of git too.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0"}
# Inside one of git's own hooks these are set, and would point git at another repository.
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


class GitError(Failure):
    pass


def _pieces(output: IO[bytes], separator: bytes) -> Iterator[bytes]:
    piece = bytearray()
    while chunk := output.read(2**16):
        *ends, rest = chunk.split(separator)
        for end in ends:
            yield bytes(piece + end)
            piece.clear()
        piece += rest
    if piece:
        yield bytes(piece)


class Git:
    """One repository. Answers are cached, so make a new one after its refs have changed."""

    def __init__(self, folder: str, *, may_fetch: bool = False, deadline: float | None = None) -> None:
        """A command that is still running at `deadline`, on the monotonic clock, is stopped and fails."""
        # Windows would run a git.exe that the repository ships. It reads this from our environment, not the child's.
        os.environ["NoDefaultCurrentDirectoryInExePath"] = "1"  # noqa: SIM112
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        self._env = inherited | _READ_ONLY | ({} if may_fetch else _OFFLINE)
        self.deadline = deadline
        self._folder = folder
        self.lines = cache(self._lines)

    def stream(self, *arguments: str, separator: bytes = b"\n") -> Iterator[bytes]:
        """The output, a piece at a time."""
        import subprocess
        import tempfile

        settings = [word for each in _SETTINGS for word in ("-c", each)]
        command = ["git", "-C", self._folder, "--literal-pathspecs", *settings, *arguments]
        with tempfile.TemporaryFile() as errors:
            try:
                git = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, env=self._env
                )
            except FileNotFoundError:
                raise GitError("this needs the git program; install it") from None
            timer = threading.Timer((self.deadline or 0) - time.monotonic(), git.kill)
            if self.deadline:
                timer.start()
            try:
                with git:
                    assert git.stdout
                    yield from _pieces(git.stdout, separator)
            finally:
                timer.cancel()
            if git.returncode and self.deadline and time.monotonic() >= self.deadline:
                raise GitError(f"git {arguments[0]} took too long")
            if git.returncode:
                errors.seek(0)
                reason = " ".join(errors.read(500).decode(errors="replace").split()).removeprefix("fatal: ")
                raise GitError(f"git cannot read {self._folder}: {reason}")

    def _lines(self, *arguments: str) -> list[str]:
        return [line.decode(errors="replace") for line in self.stream(*arguments)]

    def resolve(self, commit: str) -> str | None:
        """The commit's full id, or None if this clone lacks it."""
        return next(iter(self.lines("rev-list", "--no-walk", "--ignore-missing", commit, "--")), None)

    def has(self, commit: str) -> bool:
        return bool(self.resolve(commit))

    def contains(self, head: str | None, commit: str) -> bool:
        """Whether `commit` is `head` or an ancestor of it. False if this clone lacks either."""
        if not (head and self.has(head) and self.has(commit)):
            return False
        return head == commit or not self.lines("rev-list", "--max-count=1", commit, f"^{head}", "--")

    def time_of(self, commit: str) -> int:
        """When it was committed, in seconds."""
        return int(self.lines("rev-list", "--no-walk", "--timestamp", commit, "--")[0].split()[0])
