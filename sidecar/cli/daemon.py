"""The process behind `agentmem up`: it serves with the settings that `up` saved, unless another already does."""

import os
import sys
import time
from contextlib import suppress

from sidecar.cli import tune_libraries
from sidecar.client import home, local_server
from sidecar.files import try_lock

_LOG_BYTES = 5 * 2**20
# Whoever asks whether the server is running holds the lock for an instant.
_LOCK_TRIES, _LOCK_SECONDS = 10, 0.03


def _take(lock: int) -> bool:
    for _ in range(_LOCK_TRIES):
        if try_lock(lock):
            return True
        time.sleep(_LOCK_SECONDS)
    return False


def _log_to_file() -> None:
    log = local_server.path("log")
    if os.path.exists(log) and os.path.getsize(log) > _LOG_BYTES:
        os.replace(log, f"{log}.1")
    file = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.dup2(file, sys.stdout.fileno())
    os.dup2(file, sys.stderr.fileno())


def _serve(environment: dict[str, str]) -> None:
    os.environ.update(environment)
    tune_libraries()
    from sidecar import settings
    from sidecar.console.routes import routes
    from sidecar.telemetry import configure_logging
    from sidecar.web import server

    loaded = settings.load()
    # A line for each request would fill the disk of a machine whose log nobody rotates.
    configure_logging(loaded.log_level if "log_level" in loaded.model_fields_set else "warning")
    server.run(server.serve(loaded, routes))


def main() -> None:
    # The lock comes before any slow import, since several hooks may start this process at once.
    lock = os.open(local_server.path("lock"), os.O_RDWR | os.O_CREAT, 0o600)
    if not _take(lock) or not (saved := local_server.enabled()):
        return
    home.write_private(local_server.path("pid"), str(os.getpid()))
    _log_to_file()
    try:
        _serve(saved["environment"])
    except Exception as error:
        home.write_private(local_server.path("failed"), str(error) or type(error).__name__)
        raise
    finally:
        with suppress(OSError):
            os.unlink(local_server.path("pid"))


if __name__ == "__main__":
    main()
