"""Follows the renames in this checkout, whether committed, staged or made with `mv`. Nobody else is affected.

A hook runs at most one git command, and only if git's own files show that the saved answer may be out of date.
"""

import json
import os
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress

from sidecar.client import home
from sidecar.client.repository import Repo
from sidecar.hosts import spool
from sidecar.hosts.git import renames
from sidecar.hosts.git.program import Git, GitError

# This module is loaded as a hook starts, and the hook must answer within 1.5 s.
DEADLINE = time.monotonic() + 1.35
MOST_FORMER = 4

_GIT_SECONDS = 0.4
_COMMITS = 100
_MOST_SAVED = 2000
_MOST_COMPARED = 200
_MOST_COMPARED_BYTES = 2**20


class Renames:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._file = os.path.join(home.folder(), "renames", f"{zlib.crc32(os.fsencode(repo.root)):08x}.json")
        saved = home.read_json(self._file)
        self._moves = _texts(saved.get("moves"))  # the new path of each old one
        self._asked = _texts(saved.get("asked"))  # for each question to git, the state of its files at the time
        self._may_ask = True

    def exists(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self._repo.root, path))

    def now(self, missing: str) -> str | None:
        """Where a file that is no longer at this path has gone."""
        if not self._follow(missing):
            self._refresh(list(self._chain(missing))[-1], unstaged_if_tracked=True)
        found = self._follow(missing)
        return self._repo.relative(found, self._repo.root) if found else None

    def formerly(self, path: str) -> list[str]:
        """The earlier paths of a file that has just been opened."""
        if not self.exists(path):
            return []
        self._refresh(path, unstaged_if_tracked=False)
        return list(filter(renames.can_send, self.known_as(path)))[-MOST_FORMER:]

    def known_as(self, path: str) -> list[str]:
        """The file's earlier paths, as far as they are known without asking git."""
        if path not in self._moves.values():
            return []
        return [old for old in self._moves if old != path and path in self._chain(old) and self._follow(old) == path]

    def note_move(self) -> None:
        """Call after a command that moved files, while they can still be recognised by their content."""
        if self._stamp("index"):
            self._ask("mv", str(time.time()), self._unstaged)

    def _chain(self, path: str) -> dict[str, None]:
        chain = {path: None}
        while (path := self._moves.get(path, path)) not in chain:
            chain[path] = None
        return chain

    def _follow(self, path: str) -> str | None:
        return next(filter(self.exists, self._chain(path)), None)

    def _refresh(self, path: str, *, unstaged_if_tracked: bool) -> None:
        """Asks the first question whose answer is out of date. The others wait for a later hook."""
        if not self._may_ask or not (index := self._stamp("index")):
            return
        repo = self._repo
        is_tracked, has_staged = _read_index(os.path.join(repo._git_dir, "index"), path)
        if is_tracked is unstaged_if_tracked:
            # A folder's time changes when a file enters or leaves it.
            folder = os.path.dirname(os.path.join(repo.root, path))
            stamp = self._stamp(folder) if is_tracked else "untracked"
            self._ask(f"file {path}", stamp, lambda git: self._unstaged(git, path))
        if has_staged:
            self._ask("staged", index, lambda git: _pairs(renames.staged(git)))
        self._ask("committed", repo.commit or index, self._committed)

    def _committed(self, git: Git) -> list[tuple[str, str]]:
        """Reads only the commits that HEAD has gained since the last time."""
        known = self._asked.get("commit", "")
        _add(self._asked, [("commit", self._repo.commit or "")])
        return _pairs(renames.committed(git, "HEAD", _COMMITS, known))

    def _stamp(self, *names: str) -> str:
        found = []
        for name in names:
            with suppress(OSError):
                status = os.stat(os.path.join(self._repo._git_dir, name))
                found.append(f"{status.st_mtime_ns} {status.st_size}")
        return " ".join(found)

    def _ask(self, question: str, stamp: str, find: Callable[[Git], Iterable[tuple[str, str]]]) -> None:
        seconds = min(_GIT_SECONDS, DEADLINE - time.monotonic())
        if not self._may_ask or self._asked.get(question) == stamp or seconds < _GIT_SECONDS / 4:
            return
        self._may_ask = False
        _add(self._asked, [(question, stamp)])
        # If git fails, the hook still gives its memories, and does not wait for git again until something changes.
        try:
            _add(self._moves, find(Git(self._repo.root, deadline=time.monotonic() + seconds)))
        except (GitError, OSError) as error:
            with suppress(OSError):
                spool.note("git", f"renames were not followed: {error}")
        with suppress(OSError):  # then git is asked again next time
            home.write_private(self._file, json.dumps({"moves": self._moves, "asked": self._asked}))

    def _unstaged(self, git: Git, first: str = "") -> Iterable[tuple[str, str]]:
        """Pairs missing files with untracked ones that have the same content or, failing that, the same name."""
        missing, untracked = renames.unstaged(git)
        by_blob = _grouped((blob, path) for path, blob in missing.items())
        by_name = _grouped((os.path.basename(path), path) for path in missing)
        rivals = _grouped((os.path.basename(path), path) for path in untracked)
        found = {
            olds[0]: rivals[name][0] for name, olds in by_name.items() if len(olds) == len(rivals.get(name, ())) == 1
        }
        endings = tuple({os.path.splitext(path)[1] for path in missing})
        likely = sorted(untracked, key=lambda path: (path != first, not path.endswith(endings)))
        for new in likely[:_MOST_COMPARED] if missing else ():
            if git.deadline and time.monotonic() > git.deadline:
                break
            olds = [old for blob in _blob_ids(os.path.join(self._repo.root, new)) for old in by_blob.get(blob, ())]
            if len(olds) > 1:
                olds = [old for old in olds if os.path.basename(old) == os.path.basename(new)]
            if len(olds) == 1:
                found[olds[0]] = new
        return found.items()


_by_root: dict[str, Renames] = {}


def of(repo: Repo) -> Renames:
    """The same object for the whole hook, so that git runs only once."""
    if repo.root not in _by_root:
        _by_root[repo.root] = Renames(repo)
    return _by_root[repo.root]


def _read_index(index: str, path: str) -> tuple[bool | None, bool]:
    """Whether git's index lists the path (None if its format does not tell), and whether changes may be staged."""
    import mmap

    try:
        with open(index, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            name = os.fsencode(path)
            # A path follows its length and ends in a zero, except in version 4, which shortens paths.
            is_tracked = None if data[7] == 4 else data.find(bytes([len(name) % 256]) + name + b"\0") >= 0
            # Staging a change sets the number of entries in the cached tree to -1.
            tree = data.rfind(b"TREE\0")
            return is_tracked, tree < 0 or data[tree + 8 : tree + 11] == b"\0-1"
    except (OSError, ValueError, IndexError):
        return None, False


def _blob_ids(path: str) -> set[str]:
    """The ids that git could have given this file's content. An empty file resembles too many others to have any."""
    import hashlib

    try:
        if os.path.islink(path) or not os.path.isfile(path) or not 0 < os.path.getsize(path) <= _MOST_COMPARED_BYTES:
            return set()
        with open(path, "rb") as file:
            raw = file.read()
    except OSError:
        return set()
    blobs = {b"blob %d\0%b" % (len(each), each) for each in (raw, raw.replace(b"\r\n", b"\n"))}
    return {hashlib.new(name, blob, usedforsecurity=False).hexdigest() for blob in blobs for name in ("sha1", "sha256")}


def _pairs(found: list[home.Json]) -> list[tuple[str, str]]:
    return [(each["old"], each["new"]) for each in found]


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def _add(saved: dict[str, str], pairs: Iterable[tuple[str, str]]) -> None:
    """Adds at the end, and drops the oldest entries if there are too many."""
    for key, value in pairs:
        saved.pop(key, None)
        saved[key] = value
    for key in list(saved)[:-_MOST_SAVED]:
        del saved[key]


def _texts(saved: object) -> dict[str, str]:
    return {key: value for key, value in saved.items() if isinstance(value, str)} if isinstance(saved, dict) else {}
