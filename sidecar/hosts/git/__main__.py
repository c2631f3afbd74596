"""The process that `background.start` spawns, with a repository's folder and its project as arguments."""

import os
import signal
import sys
import threading
import time
from typing import Any

from sidecar.client import wire
from sidecar.client.home import Json
from sidecar.client.repository import repository
from sidecar.client.resolver import find_server
from sidecar.hosts.git import sync
from sidecar.hosts.git.status import Status

_REQUEST_SECONDS = 30
_MOST_SECONDS = 300


def main(folder: str, project: str) -> None:
    if not (repo := repository(folder)):
        return
    target = find_server()
    status = Status(repo, target.url.value, project)

    def call(name: str, arguments: Json) -> Any:
        path = f"{wire.project_path(project)}/repository/{name.removeprefix('repository_')}"
        return wire.call(target, path, arguments, {}, time.monotonic() + _REQUEST_SECONDS)

    def give_up() -> None:
        try:
            status.note(error=f"stopped after {_MOST_SECONDS} seconds")
        finally:
            if sys.platform != "win32" and os.getpgrp() == os.getpid():
                os.killpg(0, signal.SIGKILL)  # this process and the git that it is waiting for
            os._exit(1)

    timer = threading.Timer(_MOST_SECONDS, give_up)
    timer.daemon = True
    timer.start()
    # A process that finds the lock taken just exits, so look for its request after letting go of the lock.
    while (request := status.wanted().get("request")) != status.done().get("request"):
        with sync.locked(status, wait=False) as is_ours:
            if not is_ours:
                return
            try:
                sync.run(repo, call, status)
            finally:
                status.note(request=request)


main(*sys.argv[1:])
