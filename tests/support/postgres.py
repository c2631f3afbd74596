"""A real PostgreSQL server of the test's own, on loopback."""

import glob
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest


class Postgres:
    def __init__(self, *, durable: bool = False) -> None:
        self._durable = durable
        initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
        if not initdb:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's server is not installed")
        self._programs, self._folder = os.path.dirname(os.path.realpath(initdb)), tempfile.mkdtemp()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self._port = probe.getsockname()[1]
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()

    def _run(self, program: str, *arguments: str) -> None:
        command = [f"{self._programs}/{program}", "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        # No test cuts the power, so nothing need wait for the disk.
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder}"
        options += "" if self._durable else " -c fsync=off -c full_page_writes=off"
        self._run("pg_ctl", "-w", "-l", f"{self._folder}/log", "-o", options, "start")

    def stop(self, mode: str = "fast") -> None:
        """With the mode `immediate` it is a crash, and the next start has to recover."""
        self._run("pg_ctl", "-w", "-m", mode, "stop")

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its processes stand still, while the kernel keeps their connections alive."""
        parent = int(Path(self._folder, "data", "postmaster.pid").read_text().split()[0])
        os.kill(parent, signal.SIGSTOP)
        table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
        children = [int(pid) for pid, of in map(str.split, table.splitlines()) if int(of) == parent]
        try:
            for pid in children:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in (*children, parent):
                os.kill(pid, signal.SIGCONT)

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self, encoding: str = "UTF8") -> str:
        server, name = f"postgresql://postgres@127.0.0.1:{self._port}", f"d{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
        return f"{server}/{name}"

    def table_files(self, url: str) -> bytes:
        """The bytes of a database's tables and indexes, without the write-ahead log."""
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CHECKPOINT")
            [(number,)] = connection.execute("SELECT oid FROM pg_database WHERE datname = current_database()")
        found = []
        for file in Path(self._folder, "data", "base", str(number)).iterdir():
            with suppress(FileNotFoundError):
                found.append(file.read_bytes())
        return b"".join(found)

    def dump(self, url: str, *options: str) -> bytes:
        text = subprocess.check_output([f"{self._programs}/pg_dump", "--no-owner", "--no-privileges", *options, url])
        # Older clients do not know these two commands.
        return re.sub(rb"(?m)^\\(un)?restrict .*", b"", text)

    def load(self, url: str, dump: bytes) -> None:
        command = [f"{self._programs}/psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url]
        subprocess.run(command, input=dump, check=True, stdout=subprocess.DEVNULL)
