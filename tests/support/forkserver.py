"""Imports agentmem once, and forks a process that runs its entry point for each caller. `launcher.py` is the client.

A caller sends its three standard streams and a line of JSON. It is sent the process's id, and later its exit code.

A fork differs from a new process in that the word classifier is already fitted, and keys are hashed at a lower cost.
"""

import atexit
import gc
import importlib
import io
import json
import os
import pkgutil
import select
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress


def load() -> None:
    # The entry point sets this before numpy loads. A thread pool would not survive a fork either.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import sidecar

    for module in pkgutil.walk_packages(sidecar.__path__, "sidecar."):
        if not module.name.endswith("__main__") and ".plugins." not in module.name:
            importlib.import_module(module.name)
    for name in ("httpx2", "httpcore2", "uvloop", "anyio._backends._asyncio", "encodings.idna"):
        with suppress(ImportError):
            importlib.import_module(name)

    from argon2 import PasswordHasher

    from sidecar.runtime import keyring
    from sidecar.web import openapi

    # It depends on the source alone, and every server would work it out again.
    openapi.document()
    # Still argon2, at its lowest cost: a run makes over a thousand keys.
    keyring._HASHER = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
    gc.freeze()


def become(request: dict, streams: list[int]) -> None:
    """Gives this process what a new one would have started with."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The old objects remember what kind of file they were opened on.
    sys.stdin = io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)), "utf-8")
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(io.FileIO(1, "w", closefd=False)), "utf-8")
    errors = io.BufferedWriter(io.FileIO(2, "w", closefd=False))
    sys.stderr = io.TextIOWrapper(errors, "utf-8", "backslashreplace", line_buffering=True)
    os.chdir(request["cwd"])
    loaded_with = os.environ.get("PYTHONPATH")
    os.environ.clear()
    os.environ.update(request["env"])
    time.tzset()
    sys.argv = request["argv"]
    if (folder := os.environ.get("PYTHONPATH")) and folder != loaded_with:
        prefer_version_in(folder)


def prefer_version_in(folder: str) -> None:
    """Forgets this checkout's modules, and keeps the libraries."""
    from prometheus_client import REGISTRY
    from prometheus_client.metrics import MetricWrapperBase

    for metric in vars(sys.modules["sidecar.telemetry"]).values():
        if isinstance(metric, MetricWrapperBase):
            REGISTRY.unregister(metric)
    for name in [name for name in sys.modules if name.partition(".")[0] == "sidecar"]:
        del sys.modules[name]
    sys.path[:0] = folder.split(os.pathsep)


def run_entry_point() -> int:
    from sidecar.cli import main

    try:
        main()
        code = 0
    except SystemExit as stop:
        code = stop.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    # What the interpreter does on its way out, short of freeing every module.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    return code


def serve(listener: socket.socket) -> None:
    """Until standard input closes, which it does however the test run ends."""
    callers: dict[int, socket.socket] = {}
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while 0 not in (ready := select.select([0, listener, woken], [], [])[0]):
        if woken in ready:
            woken.recv(4096)
            while callers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with callers.pop(ended[0]) as caller, suppress(OSError):
                    caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
        if listener in ready:
            caller, _ = listener.accept()
            if pid := os.fork():
                callers[pid] = caller
                continue
            try:
                signal.set_wakeup_fd(-1)
                for other in (listener, woken, wake, *callers.values()):
                    other.close()
                caller.sendall(b"%d\n" % os.getpid())
                streams = socket.recv_fds(caller, 1, 3)[1]
                with caller, caller.makefile("rb") as lines:
                    request = json.loads(lines.readline())
                become(request, streams)
                os._exit(run_entry_point())
            finally:
                traceback.print_exc()
                os._exit(70)
    for pid in callers:
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    load()
    serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
