"""Finds the git repository of a folder. Only git's own files are read, never one that a repository can ship."""

import os
import re
from contextlib import suppress
from functools import cached_property


class Repo:
    def __init__(self, root: str, git_dir: str) -> None:
        self.root = root
        self._git_dir = git_dir
        self.common_dir = os.path.realpath(os.path.join(git_dir, _read(git_dir, "commondir")))

    @property
    def branch(self) -> str | None:
        head = _read(self._git_dir, "HEAD")
        if not head.startswith("ref: "):  # a rebase detaches HEAD, but the work is still the branch's
            head = _read(self._git_dir, "rebase-merge/head-name") or _read(self._git_dir, "rebase-apply/head-name")
        name = head.partition("refs/heads/")[2]
        return name if name and name != ".invalid" else None  # the placeholder of a reftable repository

    @property
    def commit(self) -> str | None:
        """HEAD's commit. None before the first one."""
        value = _read(self._git_dir, "HEAD")
        if value.startswith("ref: refs/"):
            ref = value.removeprefix("ref: ")
            value = _read(self.common_dir, ref) or self._packed(ref)
        return value if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", value) else None

    def _packed(self, ref: str) -> str:
        ending = f" {ref}\n".encode()
        try:
            with open(os.path.join(self.common_dir, "packed-refs"), "rb") as file:
                return next((line.split()[0].decode("latin-1") for line in file if line.endswith(ending)), "")
        except OSError:
            return ""

    @property
    def claims(self) -> dict[str, str]:
        """The branch and commit, for the headers `X-Branch` and `X-Commit`."""
        found = {"branch": self.branch, "commit": self.commit}
        return {name: value[:200] for name, value in found.items() if value and value.isprintable()}

    def refs_stamp(self) -> str:
        """A value that changes whenever a branch does, local or remote. Empty before the first commit.

        Git updates a ref by renaming a file, which changes the time of its folder. So no ref has to be read.
        """
        paths = [os.path.join(self.common_dir, name) for name in ("packed-refs", "reftable")]
        has_refs = any(map(os.path.exists, paths))
        for top in ("heads", "remotes"):
            for folder, _, files in os.walk(os.path.join(self.common_dir, "refs", top)):
                paths.append(folder)
                has_refs |= bool(files)
        times = [0]
        for path in paths:
            with suppress(OSError):
                times.append(os.stat(path).st_mtime_ns)
        return f"{len(times)}-{sum(times)}" if has_refs else ""

    @property
    def was_cloned(self) -> bool:
        return "\tclone: from " in _read(self.common_dir, "logs/HEAD").partition("\n")[0]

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

    @property
    def remote(self) -> str | None:
        """`origin`, or else the first remote."""
        return "origin" if "origin" in self._remote_urls else next(iter(self._remote_urls), None)

    @property
    def _remote_url(self) -> str:
        return self._remote_urls.get(self.remote or "", "")

    @cached_property
    def _remote_urls(self) -> dict[str, str]:
        urls: dict[str, str] = {}
        remote = None
        for line in _read(self.common_dir, "config").splitlines():
            name, _, value = (part.strip() for part in line.partition("="))
            if name.startswith("["):
                remote = name.split('"')[1] if name.lower().startswith('[remote "') else None
            elif remote and name.lower() == "url" and value:
                urls.setdefault(remote, value.split()[0].strip('"'))
        return urls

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
