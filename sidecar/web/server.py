"""Runs the application on Hypercorn until a signal stops it."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, cast

from hypercorn.asyncio import serve as hypercorn_serve
from hypercorn.asyncio.tcp_server import TCPServer
from hypercorn.config import Config

from sidecar import __version__
from sidecar.errors import Unavailable
from sidecar.runtime.process import open_runtime
from sidecar.settings import Settings
from sidecar.store.sqlite import database_file
from sidecar.telemetry import log
from sidecar.web.app import MoreRoutes, application

GRACE_SECONDS = 2
# This long after a signal, the process exits even if work is still running. Every acknowledged write is already on
# disk.
LAST_SECONDS = 6


# Hypercorn keeps the socket of a client that has disconnected until the keep-alive timer runs out, so many short
# connections could use up our file descriptors. It has no setting or hook for this, so we wrap its private
# `_read_data`.
_read_data = TCPServer._read_data


async def _read_until_closed(self: TCPServer) -> None:
    """Read as Hypercorn does, then stop the keep-alive timer so that the socket is closed at once."""
    await _read_data(self)
    await self.idle_task.stop()


TCPServer._read_data = _read_until_closed  # type: ignore[method-assign]


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(
            f"cannot listen on {host}:{port}: {error.strerror}. Change AGENTMEM_HOST or AGENTMEM_PORT."
        ) from None


def configure(listener: socket.socket, client_timeout: float) -> Config:
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Connections inherit it. Hypercorn would wait for ever on a client that stops reading its reply.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(client_timeout * 1000))
    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.backlog = 1024
    config.errorlog = logging.getLogger("hypercorn")
    config.graceful_timeout = GRACE_SECONDS
    config.include_server_header = False
    # This also limits the wait for a request's headers. It is meant to be longer than a proxy's idle timeout.
    config.keep_alive_timeout = 2.5 * client_timeout
    config.keep_alive_max_requests = 2**31
    return config


def on_signal() -> Callable[[], Awaitable[Any]]:
    """Return a function that waits for SIGTERM or SIGINT."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def stopping(*_: object) -> None:
        loop.call_soon_threadsafe(stop.set)
        watchdog = threading.Timer(LAST_SECONDS, os._exit, [0])
        watchdog.daemon = True
        watchdog.start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stopping)
    return stop.wait


def run(main: Coroutine[Any, Any, None]) -> None:
    # A search releases the GIL hundreds of times. While a job is running, it would wait a whole switch interval (5 ms
    # by default) each time to get it back.
    sys.setswitchinterval(0.0002)
    if sys.platform == "win32":
        asyncio.run(main)
    else:
        import resource

        import uvloop

        # Raise the limit on open files. At the usual 1,024, idle connections could leave none for the database.
        with contextlib.suppress(ValueError, OSError):
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        uvloop.run(main)


async def work(settings: Settings) -> None:
    stopped = on_signal()
    async with open_runtime(settings) as runtime, runtime.background():
        log.info("working", version=__version__)
        await stopped()


async def serve(settings: Settings, more_routes: MoreRoutes) -> None:
    stopped = on_signal()
    # First, so that a port in use is reported plainly and not from inside the task groups below.
    listener = listen(settings.host, settings.port)
    if not settings.database_url:
        await asyncio.to_thread(database_file.verify_before_serving, settings.db_path)
    async with (
        open_runtime(settings) as runtime,
        runtime.background(working=settings.worker),
        application(runtime, more_routes) as app,
    ):
        gc.freeze()  # what start-up loaded is permanent, and full collections would rescan it under load
        gc.set_threshold(20_000)
        log.info("serving", host=settings.host, port=listener.getsockname()[1], version=__version__)
        config = configure(listener, settings.client_timeout)
        serving = asyncio.create_task(hypercorn_serve(cast(Any, app), config, shutdown_trigger=stopped))
        signalled = asyncio.ensure_future(stopped())
        await asyncio.wait([serving, signalled], return_when=asyncio.FIRST_COMPLETED)
        # From Python 3.12, Hypercorn waits for a stalled client without limit.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(serving, GRACE_SECONDS + 0.5)
    log.info("stopped")
