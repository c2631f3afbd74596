"""Starts a sync for a hook or the bridge, which cannot wait for git."""

import os
import sys
import time
from contextlib import suppress

from sidecar.client.repository import Repo
from sidecar.client.resolver import Target
from sidecar.client.variables import hooks_are_off
from sidecar.hosts.git.status import Status

_POLL_SECONDS = 0.01
_RETRY_SECONDS = 30


def start(repo: Repo, target: Target, project: str, *, always: bool = False, wait_until: float = 0) -> None:
    """Syncs if the refs have changed, and then waits for that sync to end, at most until `wait_until`."""
    if hooks_are_off() or not (refs := repo.refs_stamp()):
        return
    status = Status(repo, target.url.value, project)
    wanted = status.wanted()
    # The last process may have been killed, or have found a command holding the lock.
    is_lost = status.done().get("refs") != refs and abs(time.time() - wanted.get("at", 0)) > _RETRY_SECONDS
    if always or is_lost or wanted.get("refs") != refs:
        try:
            status.want(refs)
            _spawn(repo, project)
        except OSError as error:
            with suppress(OSError):  # the home folder cannot be written, which the spool reports
                status.note(refs=refs, error=f"cannot start a sync: {error}")
            return
    while time.monotonic() < wait_until and status.done().get("refs") != refs:
        time.sleep(_POLL_SECONDS)


def _spawn(repo: Repo, project: str) -> None:
    from sidecar.client import detached

    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    detached.start([sys.executable, "-P", "-m", "sidecar.hosts.git", repo.root, project], environment)
