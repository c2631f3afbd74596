"""Starts and stops the local server, and keeps its settings in `client.json`."""

import os
import re
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sidecar import __version__, settings
from sidecar.cli.backend import ask, url_of
from sidecar.cli.installing import saved_for_change
from sidecar.cli.setup import services
from sidecar.client import home, local_server
from sidecar.client.failures import Failure
from sidecar.client.resolver import find_server
from sidecar.client.variables import Sourced
from sidecar.errors import Invalid, Unavailable
from sidecar.files import try_lock
from sidecar.settings import Settings
from sidecar.text.values import Json

_START_SECONDS = 120
_STOP_SECONDS = 15
_PORTS_TRIED = 50
_FOR_CLIENTS = ("AGENTMEM_URL", "AGENTMEM_API_KEY", "AGENTMEM_API_KEY_FILE", "AGENTMEM_PROJECT", "AGENTMEM_HOOKS")
_PATHS = re.compile(r"AGENTMEM_(DB_PATH|BACKUP_DIR|\w+_FILE|EMBEDDING_MODEL)")
# A service starts without the shell's variables, and needs these to fetch its model and to run an LLM's command.
_AMBIENT = re.compile(r"HF_\w+|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|XDG_CACHE_HOME|PATH", re.I)


def _absolute(name: str, value: str) -> str:
    """The server runs in another folder than this command. A model's name is a path only if that folder exists."""
    is_path = value and _PATHS.fullmatch(name) and (not name.endswith("MODEL") or os.path.isdir(value))
    return os.path.abspath(os.path.expanduser(value)) if is_path else value


def _own(environment: dict[str, str]) -> dict[str, str]:
    ours = {name: value for name, value in environment.items() if name.startswith("AGENTMEM_")}
    return {name: _absolute(name, value) for name, value in ours.items() if name not in _FOR_CLIENTS}


def wanted_settings() -> tuple[Settings, dict[str, str]]:
    """The saved variables, changed by those that are set now. They become this process's too."""
    before = home.read_saved().get("server")
    environment = _own(before["environment"] if before else {}) | _own(dict(os.environ))
    os.environ.update(environment)
    if (loaded := settings.load()).port == 0:
        raise Invalid("AGENTMEM_PORT: agents need a fixed port, so it cannot be 0 here")
    return loaded, environment


def _is_free(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError:
        return False
    return True


def _ready(url: str) -> Json | None:
    with suppress(Failure):
        return ask(find_server(url)._replace(key=Sourced()), "/ready")
    return None


def _wait(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Setting up reads `client.json`, makes keys and saves it again, so two at once would lose a key or a link."""
    os.makedirs(home.folder(), 0o700, exist_ok=True)
    with open(os.path.join(home.folder(), "setup.lock"), "ab") as lock:
        if not _wait(lambda: try_lock(lock.fileno()), _START_SECONDS + _STOP_SECONDS):
            raise Unavailable("another `agentmem up`, `join` or `down` is still running; try again when it ends")
        yield


def _free_port(loaded: Settings) -> int:
    is_chosen = "port" in loaded.model_fields_set
    for port in range(loaded.port, loaded.port + (1 if is_chosen else _PORTS_TRIED)):
        if _is_free(loaded.host, port):
            return port
    raise Unavailable(f"cannot listen on {loaded.host}:{loaded.port}; stop what is there, or set AGENTMEM_PORT")


def start(loaded: Settings, environment: dict[str, str], *, is_adopted: bool) -> Json:
    """Returns once it is ready. `is_adopted` means that a server on this database may be running at the saved URL."""
    saved, service = saved_for_change(), services.available()
    before, url = saved.get("server"), url_of(loaded)
    ready = _ready(url) if (local_server.is_running() or is_adopted) and url == saved.get("url") else None
    is_current = bool(
        ready and before and ready["version"] == __version__ and _own(before["environment"]) == environment
    )
    if is_current and before and before["enabled"] and (not service or service.is_installed):
        return {"status": "running", "url": url, "started_by": before["started_by"]}

    stop(service)
    by_hand = is_adopted and _ready(url)
    if not by_hand and (port := _free_port(loaded)) != loaded.port:
        environment["AGENTMEM_PORT"] = os.environ["AGENTMEM_PORT"] = str(port)
        url = url_of(settings.load())
    ambient = {name: value for name, value in os.environ.items() if _AMBIENT.fullmatch(name)}
    server: home.LocalServer = {
        "url": url,
        "enabled": True,
        "started_by": service.manager if service and not by_hand else "hooks",
        "environment": ambient | environment,
        "admin_key": before["admin_key"] if before else "",
    }
    home.save(saved | {"url": url, "server": server})
    if by_hand:
        return {"status": "running", "url": url, "started_by": "hooks"}
    return {"status": "restarted" if ready else "started", "url": url, **_launch(server, service)}


def _launch(server: home.LocalServer, service: services.Service | None) -> Json:
    Path(local_server.path("failed")).unlink(missing_ok=True)
    report: Json = {}
    try:
        service.start() if service else local_server.spawn()
    except Unavailable as problem:
        server["started_by"], report["note"] = "hooks", problem.message
        home.save(home.read_saved() | {"server": server})
        local_server.spawn()
    _wait(lambda: local_server.failure() or _ready(server["url"]), _START_SECONDS)
    if not _ready(server["url"]):
        reason = local_server.failure() or f"it was not ready within {_START_SECONDS} seconds"
        switch_off()
        raise Unavailable(f"the server did not start: {reason} (its log is {local_server.path('log')})")
    return {"started_by": server["started_by"], **report}


def stop(service: services.Service | None) -> bool:
    """Returns whether it was running."""
    was_running = local_server.is_running()
    if service:
        service.remove()

    def has_stopped() -> bool:
        if not local_server.is_running():
            return True
        # The file is read only while the lock is held, so the id in it cannot have passed to another process.
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(home.read_text(local_server.path("pid"))), signal.SIGTERM)
        return False

    if not _wait(has_stopped, _STOP_SECONDS):
        raise Unavailable(f"the server did not stop; its process id is in {local_server.path('pid')}")
    return was_running


def switch_off() -> Json:
    """Stops the server, and keeps hooks from starting it again."""
    saved = saved_for_change()
    if not (server := saved.get("server")):
        return {"stopped": False, "url": None, "still_answers": False}
    home.save(saved | {"server": server | {"enabled": False}})
    stopped = stop(services.available())
    return {"stopped": stopped, "url": server["url"], "still_answers": bool(_ready(server["url"]))}
