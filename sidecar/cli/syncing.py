"""`agentmem sync`, and the settling of branches that comes before a briefing or search, and after a write."""

import asyncio
import os
import sys
from typing import Any

from sidecar.cli import shell
from sidecar.cli.backend import Backend
from sidecar.client.failures import Failure
from sidecar.client.repository import Repo, repository
from sidecar.errors import Invalid, Problem
from sidecar.hosts.git import sync as syncing
from sidecar.hosts.git.status import Status
from sidecar.text.values import Json

_SETTLED_BEFORE = ("session", "context", "search")
# Teammates recognise a squash by what this clone reports of the new memory's branch.
_SETTLED_AFTER = ("store", "store_batch", "remember")


def sync() -> None:
    if not (repo := repository(os.getcwd())):
        raise Invalid("run this in a git repository")
    shell.show(shell.execute(lambda backend: _run(backend, repo, branches_only=False)))


def call(name: str, arguments: Json) -> Any:
    """Like `shell.call`, but also settles the branches where that matters. Without hooks, nothing else would."""

    async def work(backend: Backend) -> Any:
        failure = await _settle(backend) if name in _SETTLED_BEFORE else None
        reply = await backend.call(name, {key: value for key, value in arguments.items() if value is not None})
        if name in _SETTLED_AFTER:
            failure = await _settle(backend)
        if failure:
            print(f"Warning: what is said of branches may be out of date: {failure}", file=sys.stderr)
        return reply

    return shell.execute(work)


async def _settle(backend: Backend) -> Exception | None:
    if (repo := repository(os.getcwd())) and repo.refs_stamp():
        try:
            await _run(backend, repo, branches_only=True)
        except (Problem, Failure, OSError) as error:
            return error
    return None


async def _run(backend: Backend, repo: Repo, *, branches_only: bool) -> Json:
    status, loop = Status(repo, *await backend.place()), asyncio.get_running_loop()

    def send(name: str, arguments: Json) -> Any:
        return asyncio.run_coroutine_threadsafe(backend.call(name, arguments), loop).result()

    def run() -> Json:
        with syncing.locked(status, wait=True):
            return syncing.run(repo, send, status, branches_only=branches_only)

    return await asyncio.to_thread(run)
