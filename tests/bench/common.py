"""What the benchmarks share: a throw-away server on loopback, and a light load generator."""

import asyncio
import http.client
import json
import os
import platform
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

AGENTMEM = Path(sys.executable).with_name("agentmem")
PROJECT = "/v1/projects/bench"


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    key: str
    ready_after: float = 0  # seconds from the start of its process
    idle: list[http.client.HTTPConnection] = field(default_factory=list)

    @contextmanager
    def _connection(self) -> Iterator[http.client.HTTPConnection]:
        """Kept alive between calls, as clients do, unless one fails."""
        connection = self.idle.pop() if self.idle else http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        yield connection
        self.idle.append(connection)

    def call(self, path: str, body: object = None, method: str = "GET") -> Any:
        with self._connection() as connection:
            headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
            if body is None:
                connection.request(method, path, headers=headers)
            else:
                connection.request("POST", path, json.dumps(body), headers)
            response = connection.getresponse()
            if response.status >= 300:
                raise RuntimeError(f"{path} answered {response.status}: {response.read()!r}")
            return json.load(response)

    def wire(self, path: str, body: object = None) -> bytes:
        """The bytes of one authenticated request, for `load`."""
        payload = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
        head = (
            f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n"
            f"Authorization: Bearer {self.key}\r\nAccept: */*\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(payload)}\r\n\r\n"
        )
        return head.encode() + payload

    def resident_mb(self) -> float:
        """Resident memory of the server and its children, in millions of bytes."""
        table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
        rows = [[int(cell) for cell in line.split()] for line in table.splitlines()]
        return sum(kib for pid, parent, kib in rows if self.pid in (pid, parent)) * 1024 / 1e6


def wait_until(what: str, done: Callable[[], bool], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.1)


@contextmanager
def serve(parent: Path | None = None, **settings: object) -> Iterator[Server]:
    """Run `agentmem serve` with its model loaded, by default on a new database in a folder under `parent`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(dir=parent) as home:
        env = {name: value for name, value in os.environ.items() if not name.startswith("AGENTMEM_")}
        env.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
        # One key sends all the load, which the rate limit is there to stop.
        env |= {"HOME": str(Path(home).resolve()), "AGENTMEM_PORT": str(port), "AGENTMEM_RATE_LIMIT": "0"}
        env |= {name: str(value) for name, value in settings.items()}
        create = [AGENTMEM, "key", "create", "--label=bench", "--projects=*", "--role=admin"]
        key = subprocess.check_output(create, env=env, text=True).strip()
        log = Path(home, "server.log")
        with log.open("w") as stderr, subprocess.Popen([AGENTMEM, "serve"], env=env, stderr=stderr) as process:
            server, began = Server(process.pid, port, key), time.monotonic()

            def model_is_ready() -> bool:
                try:
                    status = server.call("/ready")["embeddings"]["status"]
                except ConnectionError:
                    status = "loading"
                if process.poll() is not None or status not in ("loading", "ready", "off"):
                    raise RuntimeError(f"The server or its model did not start:\n{log.read_text()}")
                return status != "loading"

            try:
                wait_until("the model", model_is_ready)
                yield replace(server, ready_after=time.monotonic() - began)
            finally:
                process.terminate()


@dataclass(frozen=True)
class Load:
    seconds: float
    latencies: list[float]

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def percentile_ms(self, percent: int) -> float:
        return sorted(self.latencies)[len(self.latencies) * percent // 100] * 1000


def load(port: int, request: Callable[[], bytes], *, connections: int, seconds: float, expect: str = "2") -> Load:
    """Keep one request in flight on each connection. A status that does not start with `expect` stops the run.

    It speaks HTTP on bare streams because an HTTP client library costs more a request than the
    server does, and would be what is measured.
    """
    latencies: list[float] = []

    async def connect_and_send(deadline: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            while (sent := time.perf_counter()) < deadline:
                writer.write(request())
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                if not head.startswith(b"http/1.1 " + expect.encode()):
                    raise RuntimeError(f"The server answered {head.splitlines()[0]!r}: {body!r}")
                latencies.append(time.perf_counter() - sent)
                if b"connection: close" in head:
                    return

    async def keep_busy(deadline: float) -> None:
        # Hypercorn closes a connection after a set number of requests.
        while time.perf_counter() < deadline:
            await connect_and_send(deadline)

    async def run() -> float:
        start = time.perf_counter()
        async with asyncio.timeout(seconds + 60), asyncio.TaskGroup() as group:
            for _ in range(connections):
                group.create_task(keep_busy(start + seconds))
        return time.perf_counter() - start

    return Load(asyncio.run(run()), latencies)


def machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )
