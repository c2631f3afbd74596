"""Starts a process that outlives its parent and the parent's terminal."""

import subprocess
import threading
from collections.abc import Mapping, Sequence

from sidecar.client import home


def start(command: Sequence[str], environment: Mapping[str, str]) -> None:
    # A host waits until a hook's pipes close, and may kill its process group. So the process shares neither.
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=home.folder(),
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    threading.Thread(target=process.wait, daemon=True).start()  # or a long-lived parent would collect zombies
