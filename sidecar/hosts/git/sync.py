"""One sync: settles the branches that memories were learned on, and then sends new commits and renames."""

import json
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sidecar.client import home
from sidecar.client.home import Json
from sidecar.client.repository import Repo
from sidecar.files import try_lock
from sidecar.hosts.git import log, renames
from sidecar.hosts.git.clone import Clone
from sidecar.hosts.git.program import GitError
from sidecar.hosts.git.status import Status
from sidecar.hosts.git.verdicts import Judge
from sidecar.text.redaction import redact

Call = Callable[[str, Json], Any]  # runs an operation, by name

FIRST_COMMITS = 200
MOST_COMMITS = 5000
_BATCH_ITEMS = 100
_BATCH_BYTES = 2**20
# The newest memories are judged first. Their verdicts must not wait for many old branches, as a briefing may be due.
_VERDICT_SECONDS = 0.05
_MOST_MAINS = 100
_LOCK_SECONDS = 0.02
_COUNTS = ("merged", "dropped", "unmerged", "imported", "refused", "renamed")


@contextmanager
def locked(status: Status, *, wait: bool) -> Iterator[bool]:
    """Yields whether this process has the lock. The system frees it if the process dies."""
    for folder in (home.folder(), os.path.dirname(status.lock)):
        os.makedirs(folder, 0o700, exist_ok=True)
    with open(status.lock, "ab") as file:
        while not (is_ours := try_lock(file.fileno())) and wait:
            time.sleep(_LOCK_SECONDS)
        yield is_ours


def run(repo: Repo, call: Call, status: Status, *, branches_only: bool = False) -> Json:
    """Says what was done. The caller holds the lock. A failure is saved for `doctor`, and raised."""
    refs = repo.refs_stamp()
    try:
        report = _Sync(repo, call, status).run(refs, branches_only)
    except Exception as error:
        status.note(refs=refs, error=redact((str(error) or type(error).__name__)[:5000])[0][:500])
        raise
    if not branches_only:
        status.note(error=None, note=report["note"])
    return report


class _Sync:
    def __init__(self, repo: Repo, call: Call, status: Status) -> None:
        self._repo, self._call, self._status = repo, call, status
        self._state = call("repository_status", {"name": repo.name})
        self._clock_ahead = time.time() - self._state["now"] / 1000
        self._clone = Clone(repo, self._state["default_branch"])
        self._counts = Counter[str]()
        self._failure: GitError | None = None

    def run(self, refs: str, branches_only: bool) -> Json:
        clone, state, note = self._clone, self._state, None
        if not state["writable"]:
            note = "nothing is synced, since this key may not write to the project"
        elif not clone.main:
            note = "the default branch is unknown; `git remote set-head origin --auto` finds it"
        else:
            self._settle()
            if not branches_only:
                note = self._send_history(clone.main)
                self._send_renames(clone.main)
        self._status.note(refs=refs)  # a hook may be waiting for this
        if self._failure:
            raise self._failure
        counts = {name: self._counts[name] for name in _COUNTS}
        return {"repository": self._repo.name, "default_branch": clone.default, **counts, "note": note}

    def _report(self, **news: object) -> None:
        named = {"name": self._repo.name, "default_branch": self._clone.default}
        self._counts.update(self._call("repository_report", named | news))

    def _settle(self) -> None:
        done, main = self._status.done(), self._clone.main
        clone_id, mains = done.get("clone") or os.urandom(8).hex(), done.get("mains", [])
        if not mains or mains[-1]["commit"] != main:
            mains = [*mains, {"commit": main, "at": self._state["now"]}][-_MOST_MAINS:]
            self._status.note(clone=clone_id, mains=mains)
        judge = Judge(self._clone, clone_id, self._state, self._clock_ahead, mains)
        for batch in batches(self._verdicts(judge), _VERDICT_SECONDS):
            tips = {each["tip"] for each in batch if each.get("tip")}
            self._report(verdicts=batch, work=[judge.work[tip] for tip in tips])

    def _verdicts(self, judge: Judge) -> Iterator[Json | None]:
        for memory in self._state["memories"]:
            try:
                yield judge.verdict(memory)
            except GitError as error:  # one branch that cannot be read must not hold up the rest
                self._failure = error

    def _send_history(self, main: str) -> str | None:
        """Returns the reason if commits are not imported."""
        state, git = self._state, self._clone.git
        if state["default_branch"] != self._clone.default:
            self._report()
        if not state["import_commits"]:
            return "commits are not imported, since the policy import_commits is off"
        if not self._clone.is_published:
            return "commits are imported once they are pushed"
        position = state["imported_commit"]
        if position and git.has(position):
            if git.contains(position, main):
                return None
            chosen = [f"--max-count={MOST_COMMITS}", main, f"^{position}"]
        elif position and git.time_of(main) < state["imported_seconds"]:
            return None  # this clone is behind
        else:  # the first import, or the history was rewritten
            chosen = [f"--max-count={FIRST_COMMITS}", main]
        for batch in batches(log.commits(git, ["--no-merges", "--reverse", *chosen])):
            self._report(commits=batch)
        self._report(position={"commit": main, "seconds": git.time_of(main)})
        return None

    def _send_renames(self, main: str) -> None:
        is_new_to_server = not self._state["default_branch"]
        if is_new_to_server or self._status.done().get("renames_at") != main:
            if found := renames.on_branch(self._clone.git, main):
                self._report(renames=found)
            self._status.note(renames_at=main)


def batches(items: Iterator[Json | None], seconds: float = math.inf) -> Iterator[list[Json]]:
    """Groups the items that are not None. A batch also ends once it has taken `seconds` to collect."""
    batch: list[Json] = []
    size, began = 0, time.monotonic()
    for item in items:
        if item:
            batch.append(item)
            size += len(json.dumps(item))
        if batch and (len(batch) == _BATCH_ITEMS or size > _BATCH_BYTES or time.monotonic() - began > seconds):
            yield batch
            batch, size, began = [], 0, time.monotonic()
    if batch:
        yield batch
