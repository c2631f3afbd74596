"""An installation, driven from outside as its users do: a process, a socket and a command line."""

from __future__ import annotations

import signal
import socket
import sqlite3
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx2
import psycopg

from support import launcher
from support.client import Client
from support.network import HTTP_OPTIONS
from support.postgres import Postgres
from support.replies import Run, eventually, ok
from support.samples import fresh_name
from support.schemas import Contract, contract


class Server:
    """One installation: a home, a database, and a server process that may or may not be running.

    Keyword arguments are environment variables. The model is off unless `model` is true.
    """

    def __init__(self, folder: Path, postgres: Postgres | None = None, *, model: bool = False, **env: str) -> None:
        self.folder = folder
        self._postgres = postgres
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            **launcher.base_env(),
            "HOME": str(self.home),
            "AGENTMEM_PORT": str(self.port),
            "AGENTMEM_DB_PATH": str(folder / "data" / "memory.db"),
            **({"AGENTMEM_DATABASE_URL": postgres.new_database()} if postgres else {}),
            **({} if model else {"AGENTMEM_EMBEDDING_MODEL": "none"}),
            **env,
        }
        self.process: launcher.Process | None = None
        self.http = httpx2.Client(base_url=self.url, **HTTP_OPTIONS)
        self._log = folder / "server.log"

    @property
    def db_path(self) -> Path:
        """The database file, for tests about the file itself."""
        return Path(self.env["AGENTMEM_DB_PATH"])

    def on_disk(self) -> bytes:
        """The bytes of the database's files."""
        if self._postgres:
            return self._postgres.table_files(self.env["AGENTMEM_DATABASE_URL"])
        return b"".join(file.read_bytes() for file in self.db_path.parent.glob(f"{self.db_path.name}*"))

    def skip_waits(self, status: str = "queued") -> None:
        """Stands in for the clock: ends every backoff or, given "running", every lease."""
        self.query("UPDATE jobs SET due_at = 0 WHERE status = ?", status)

    def query(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        """Runs a statement on the database itself."""
        url = self.env.get("AGENTMEM_DATABASE_URL")
        with closing(psycopg.connect(url) if url else sqlite3.connect(self.db_path, timeout=30)) as db, db:
            cursor = db.execute(sql.replace("?", "%s") if url else sql, params)
            return cursor.fetchall() if cursor.description else []

    def start(self, **env: str) -> Server:
        """Serves, with `env` added to the settings, and waits until the model has loaded or failed."""
        self.env |= env
        with self._log.open("ab") as log:
            self.process = launcher.start("serve", env=self.env, cwd=self.home, stderr=log)
        eventually(self._is_ready, "the server to start", timeout=180)
        return self

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, f"the server exited:\n{self.log()}"
        try:
            reply = self.http.get("/ready")
        except httpx2.TransportError:
            return False
        return reply.is_success and reply.json()["embeddings"]["status"] != "loading"

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Signals the server and returns its exit code. Fails if it does not exit."""
        process, self.process = self.process, None
        process.send_signal(how)
        try:
            return process.wait(30)
        finally:
            process.kill()
            process.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self, **env: str) -> Server:
        self.stop()
        return self.start(**env)

    def close(self) -> None:
        self.http.close()
        if self.process:
            self.kill()

    def log(self) -> str:
        """Everything the server has written to stderr, across restarts."""
        return self._log.read_text(encoding="utf-8", errors="replace")

    def cli(self, *args: str | Path, stdin: bytes = b"", **env: str | None) -> Run:
        """Runs `agentmem` on this installation. A variable given as None is unset."""
        given = {name: value for name, value in (self.env | env).items() if value is not None}
        code, out, err = launcher.run(*args, env=given, cwd=self.home, stdin=stdin)
        return Run(code, out.decode(), err.decode(errors="replace"))

    @cached_property
    def admin(self) -> Client:
        """A client with an admin key on every project."""
        key = self.cli("key", "create", "--label=tests", "--projects=*", "--role=admin").text.strip()
        return Client(self, key, fresh_name())

    def key(self, *projects: str, **fields: Any) -> str:
        """A new key on `projects`; `fields` are role, owner, agent and expires."""
        return ok(self.admin.post("/v1/keys", {"label": "tests", "projects": projects, **fields}))["key"]

    @cached_property
    def _writer(self) -> str:
        return self.key("*")

    def client(self, project: str | None = None, **key_fields: Any) -> Client:
        """A client on `project`, by default a fresh one.

        With `key_fields` it has a new key for that project alone. Without, it shares one write key
        on `*`, which saves two argon2 runs a test.
        """
        project = project or fresh_name()
        return Client(self, self.key(project, **key_fields) if key_fields else self._writer, project)

    @cached_property
    def openapi(self) -> dict[str, Any]:
        return ok(self.http.get("/openapi.json"))

    @cached_property
    def _contract(self) -> Contract:
        return contract(self.http.get("/openapi.json").raise_for_status().content)

    def check_reply(self, method: str, path: str, reply: httpx2.Response) -> None:
        """Holds a JSON reply to the schema that the server publishes for it."""
        if reply.headers.get("content-type", "").startswith("application/json"):
            self._contract.check(method, path, reply)
