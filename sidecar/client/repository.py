"""Finds the git repository of a folder. Only git's own files are read, never one that a repository can ship."""

import os
import re
from functools import cached_property


class Repo:
    def __init__(self, root: str, git_dir: str) -> None:
        self.root = root
        self._git_dir = git_dir
        self.common_dir = os.path.realpath(os.path.join(git_dir, _read(git_dir, "commondir")))

    @property
    def branch(self) -> str | None:
        name = _read(self._git_dir, "HEAD").partition("ref: refs/heads/")[2]
        return name if name and name != ".invalid" else None  # the placeholder of a reftable repository

    @cached_property
    def name(self) -> str:
        """A name that all worktrees and clones share: the remote's name, or a checksum of the original's path."""
        if name := self.remote_name:
            return name
        original = self.common_dir
        if os.path.isabs(path := self._remote_url.removeprefix("file://")):  # cloned from a folder
            inner = os.path.join(path, ".git")
            source = Repo(path, inner if os.path.isdir(inner) else path)
            if name := source.remote_name:
                return name
            original = source.common_dir
        import zlib

        return f"local-{zlib.crc32(os.fsencode(original)):08x}"

    @cached_property
    def _remote_url(self) -> str:
        """The URL of `origin`, or else of the first remote."""
        urls: dict[str, str] = {}
        remote = None
        for line in _read(self.common_dir, "config").splitlines():
            name, _, value = (part.strip() for part in line.partition("="))
            if name.startswith("["):
                remote = name.split('"')[1] if name.lower().startswith('[remote "') else None
            elif remote and name.lower() == "url" and value:
                urls.setdefault(remote, value.split()[0].strip('"'))
        return urls.get("origin") or next(iter(urls.values()), "")

    @property
    def remote_name(self) -> str | None:
        """`owner-repo`, in lower case. A remote on disk has no owner."""
        if not (found := re.fullmatch(r"(?:[\w+]+://[^/]+/|[^/:]{2,}:(?!//))(.+)", self._remote_url)):
            return None
        steps = [step for step in found[1].lower().rstrip("/").removesuffix(".git").split("/") if step != "_git"]
        return re.sub(r"[^\w.-]+", "-", "-".join(steps)).strip("-.")[:128] or None

    def relative(self, path: str, cwd: str) -> str | None:
        """The path from the root, with forward slashes, or None if it leads outside."""
        try:
            steps = os.path.relpath(os.path.realpath(os.path.join(cwd, os.path.expanduser(path))), self.root)
        except ValueError:  # another drive, or not a path at all
            return None
        return None if steps.split(os.sep)[0] in (".", "..", ".git") else steps.replace(os.sep, "/")


def repository(cwd: str) -> Repo | None:
    folder = os.path.realpath(cwd)
    while True:
        git_dir = os.path.join(folder, ".git")
        if pointer := _read(folder, ".git").partition("gitdir:")[2].strip():
            git_dir = os.path.join(folder, pointer)
        if os.path.isfile(os.path.join(git_dir, "HEAD")):
            return Repo(folder, git_dir)
        if (parent := os.path.dirname(folder)) == folder:
            return None
        folder = parent


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return file.read(2**20).decode(errors="replace").strip()
    except OSError:
        return ""
