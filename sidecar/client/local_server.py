"""The server that `agentmem up` runs on this machine: whether it is running, and starting it on demand."""

import os
import sys
import time
from contextlib import suppress

from sidecar.client import home
from sidecar.files import try_lock

COMMAND = [sys.executable, "-P", "-m", "sidecar.cli.daemon"]
# After a start that failed, hooks wait this long before they try again. Each try costs a second of CPU.
_RETRY_SECONDS = 30
START_SECONDS, POLL_SECONDS = 20, 0.3


def path(suffix: str) -> str:
    """One of the server's files: `lock`, which it holds while it runs, `pid`, `log`, or `failed`."""
    return os.path.join(home.folder(), f"server.{suffix}")


def enabled() -> home.LocalServer | None:
    """Its settings, unless `down` has stopped it or this machine now uses another server."""
    saved = home.read_saved()
    server = saved.get("server")
    return server if server and server["enabled"] and server["url"] == saved.get("url") else None


def is_running() -> bool:
    try:
        with open(path("lock"), "rb") as file:
            return not try_lock(file.fileno())
    except FileNotFoundError:
        return False


def failure() -> str | None:
    """Why the last start failed, if it did so lately."""
    with suppress(OSError):
        if abs(time.time() - os.path.getmtime(path("failed"))) < _RETRY_SECONDS:
            return home.read_text(path("failed"))
    return None


def wake(url: str | None) -> bool:
    """Call this when `url` does not answer. Returns whether it is the local server, and is now on its way up."""
    if not (server := enabled()) or server["url"] != url or failure():
        return False
    if not is_running():
        spawn()
    return True


def wait_until_listening(url: str | None) -> None:
    """For a caller that can wait: start the local server if `url` is its address and nothing listens there."""
    if not (url and (server := enabled()) and server["url"] == url):
        return None
    import socket

    host, _, port = url.removeprefix("http://").rpartition(":")
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        try:
            return socket.create_connection((host.strip("[]"), int(port)), START_SECONDS).close()
        except OSError:
            if not wake(url):
                return None
            time.sleep(POLL_SECONDS)
    return None


def spawn() -> None:
    from sidecar.client.detached import start

    # A repository can set a hook's variables, so the server takes its own only from what `up` saved.
    start(COMMAND, {name: value for name, value in os.environ.items() if not name.startswith("AGENTMEM_")})
