"""Finds the git repository of a folder. Only git's own files are read, never one that a repository can ship."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from sidecar.client import home
from sidecar.client.links import Links, covered_as
from sidecar.files import same_path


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
        return _remote_name(self._remote_url)

    @property
    def marks(self) -> list[str]:
        """Signs of this repository. Another one at the same path shares none, unless it has the same remote."""
        try:  # git writes this file when it makes a repository, and never again
            made = f"made {os.stat(os.path.join(self.common_dir, 'description')).st_mtime_ns}"
        except OSError:
            made = f"folder {os.stat(self.common_dir).st_ino}"
        remotes = {_remote_name(url) or url for url in self._remote_urls.values()}
        return [made, *(f"remote {name}" for name in sorted(remotes))]

    @property
    def parent(self) -> "Repo | None":
        """The repository of which this one is a submodule. A clone that merely lies inside another has none."""
        above = os.path.dirname(self.root)
        if above == self.root or not (outer := innermost(above)):
            return None
        modules = os.path.join(os.path.realpath(outer._git_dir), "modules", "")
        section = f'[submodule "{outer.relative(self.root, above)}"]'  # for one that keeps its own git folder
        return outer if self.common_dir.startswith(modules) or section in _read(outer.common_dir, "config") else None

    def with_parents(self) -> Iterator["Repo"]:
        repo: Repo | None = self
        while repo:
            yield repo
            repo = repo.parent

    def relative(self, path: str, cwd: str) -> str | None:
        """The path from the root, with forward slashes, or None if it leads outside."""
        try:
            full = os.path.realpath(os.path.join(cwd, os.path.expanduser(path)))
            start = os.sep.join(full.split(os.sep)[: self.root.count(os.sep) + 1])
            steps = os.path.relpath(full, start if same_path(start, self.root) else self.root)
        except ValueError:  # another drive, or not a path at all
            return None
        return None if steps.split(os.sep)[0] in (".", "..", ".git") else steps.replace(os.sep, "/")


def _remote_name(url: str) -> str | None:
    if not (found := re.fullmatch(r"(?:[\w+]+://[^/]+/|[^/:]{2,}:(?!//))(.+)", url)):
        return None
    steps = [step for step in found[1].lower().rstrip("/").removesuffix(".git").split("/") if step != "_git"]
    return re.sub(r"[^\w.-]+", "-", "-".join(steps)).strip("-.")[:128] or None


def repository(cwd: str) -> Repo | None:
    """The repository that work in this folder belongs to.

    A submodule that takes its parent's project counts as a folder of the parent, so that a file has one path and a
    session one branch, wherever the session starts.
    """
    repo = innermost(cwd)
    if not (repo and repo.parent):
        return repo
    saved = home.read_saved()
    links, projects = Links.of(saved), saved.get("projects") or []
    for each in repo.with_parents():
        if links.project(each.common_dir, each.marks) or covered_as(projects, each.remote_name):
            return each
    return repo


def innermost(cwd: str) -> Repo | None:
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
