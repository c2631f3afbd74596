"""Drives agentmem from outside, as its users do: a process, a socket and a command line."""

from __future__ import annotations

import asyncio
import json
import os
import re
import signal
import socket
import sqlite3
import ssl
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2
import launcher
import psycopg
import pytest
from postgres import Postgres
from prometheus_client.parser import text_string_to_metric_families
from schemas import Contract, contract

CHECKOUT = Path(__file__).resolve().parent.parent
AGENTMEM = launcher.AGENTMEM
MCP_MODES = ("auto", "legacy")
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
MIB = 1024 * 1024

# The least that each kind must be given.
REQUIRED = {
    "event": {"type": "decision", "title": "A title", "content": "Some content"},
    "entity": {"type": "service", "name": "billing", "content": "Some content"},
    "lesson": {"type": "failure", "title": "A title", "content": "Some content"},
    "principle": {"name": "keep-notes", "content": "Some content"},
    "summary": {"type": "week", "period": "2026-W10", "content": "Some content"},
}
PLURAL = {
    "event": "events",
    "entity": "entities",
    "lesson": "lessons",
    "principle": "principles",
    "summary": "summaries",
}
KINDS = list(REQUIRED)  # those of the original tool
REQUIRED |= {"fact": {"content": "Some content"}, "skill": {"name": "deploy", "content": "Some content"}}
PLURAL |= {"fact": "facts", "skill": "skills"}
ALL_KINDS = list(REQUIRED)

# Nothing here speaks TLS, but a client given no context spends its time loading the trust store.
_HTTP = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False, "timeout": 60}


def data_file(name: str) -> Path:
    """A file of the data sets kept outside the repository. Skips the test when it is absent."""
    path = Path(os.environ.get("AGENTMEM_TEST_DATA", CHECKOUT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"{name} is not in AGENTMEM_TEST_DATA")
    return path


def fresh_name() -> str:
    return f"p{uuid.uuid4().hex[:12]}"


def ago(**delta: float) -> str:
    """A past time, written as the server writes times."""
    return (datetime.now(UTC) - timedelta(**delta)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def moment() -> str:
    """A time strictly after every write so far, and before the next."""
    time.sleep(0.003)
    now = ago()
    time.sleep(0.003)
    return now


def item(kind: str = "event", /, **data: Any) -> dict[str, Any]:
    """A `store` body, with the required fields that `data` omits filled in."""
    return {"type": kind, "data": REQUIRED[kind] | data}


def ids(records: list[dict[str, Any]]) -> list[str]:
    return [record["id"] for record in records]


def contents(records: list[dict[str, Any]]) -> list[str]:
    return [record["content"] for record in records]


def eventually(check: Callable[[], Any], what: str, timeout: float = 60) -> Any:
    """Polls `check` and returns its first true result."""
    deadline, pause = time.monotonic() + timeout, 0.03
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(2 * pause, 0.2)  # each poll takes the processor from the work that it waits for
    return result


def ok(reply: httpx2.Response) -> Any:
    """The JSON of a reply that must be a success."""
    assert reply.is_success, f"{reply.status_code}: {reply.text[:500]}"
    return reply.json()


def refused(reply: httpx2.Response, status: int, *naming: str) -> str:
    """Asserts an error of this status whose message holds each of `naming`, and returns the message."""
    assert reply.status_code == status, f"{reply.status_code}: {reply.text[:500]}"
    error = reply.json()["error"]
    assert error["code"]
    for word in naming:
        assert word in error["message"]
    return error["message"]


@dataclass(frozen=True)
class Run:
    """A finished command."""

    code: int
    out: str
    err: str

    @property
    def text(self) -> str:
        assert self.code == 0, self.err
        return self.out

    @property
    def json(self) -> Any:
        return json.loads(self.text)

    @property
    def error(self) -> str:
        """The message of a command that must have failed cleanly."""
        assert (self.code, self.out) == (1, ""), self
        assert self.err.startswith("Error: "), self.err
        assert "Traceback" not in self.err
        return self.err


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
        self.http = httpx2.Client(base_url=self.url, **_HTTP)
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
        url = self.env.get("AGENTMEM_DATABASE_URL")
        with closing(psycopg.connect(url) if url else sqlite3.connect(self.db_path, timeout=30)) as db, db:
            db.execute(f"UPDATE jobs SET due_at = 0 WHERE status = '{status}'")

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


@dataclass(frozen=True)
class Client:
    """A REST caller. A path without a leading slash is relative to its project.

    `request`, `post` and `memory` return the reply as it came; the other methods insist on success.
    """

    server: Server
    key: str | None
    project: str
    agent: str | None = None
    session: str | None = None

    def using(self, **changes: str | None) -> Client:
        """The same caller with another key, project, agent or session."""
        return replace(self, **changes)

    @property
    def headers(self) -> dict[str, str]:
        headers = {"Authorization": self.key and f"Bearer {self.key}", "X-Agent": self.agent, "X-Session": self.session}
        return {name: value for name, value in headers.items() if value}

    def request(
        self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None, **params: Any
    ) -> httpx2.Response:
        """Sends `body` as JSON, or as it is if it is bytes. `params` are the query string."""
        if not path.startswith("/"):
            path = f"/v1/projects/{quote(self.project, safe='')}/{path}"
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        sent = {**({} if body is None else {"Content-Type": "application/json"}), **self.headers}
        reply = self.server.http.request(
            method, path, content=body, headers=sent | (headers or {}), params=params or None
        )
        assert reply.status_code != 500, self.server.log()[-4000:]
        self.server.check_reply(method, path, reply)
        return reply

    def post(self, path: str, body: Any = None, headers: dict[str, str] | None = None) -> httpx2.Response:
        return self.request("POST", path, body, headers)

    def memory(self, method: str, id: str, body: Any = None, **params: Any) -> httpx2.Response:
        return self.request(method, f"memories/{quote(id, safe='')}", body, **params)

    def store(self, kind: str = "event", /, **data: Any) -> dict[str, Any]:
        """Stores a record, filling in the required fields that `data` omits."""
        return ok(self.post("store", item(kind, **data)))

    def batch(self, items: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return ok(self.post("store/batch", {"items": items}))

    def recall(
        self, kind: str | list[str] = "events", limit: int | None = None, **filters: Any
    ) -> list[dict[str, Any]]:
        body = {"type": kind, "filters": filters} | ({} if limit is None else {"limit": limit})
        return ok(self.post("recall", body))

    def search(self, query: str, **options: Any) -> list[dict[str, Any]]:
        return ok(self.post("search", {"query": query, **options}))

    def get(self, id: str, **params: Any) -> dict[str, Any]:
        return ok(self.memory("GET", id, **params))

    def update(self, id: str, /, **fields: Any) -> dict[str, Any]:
        return ok(self.memory("PATCH", id, fields))

    def forget(self, id: str) -> dict[str, Any]:
        return ok(self.memory("DELETE", id))

    def restore(self, id: str) -> dict[str, Any]:
        return ok(self.post(f"memories/{quote(id, safe='')}/restore"))

    def state(self, **params: Any) -> dict[str, Any]:
        return ok(self.request("GET", "state", **params))

    def set_state(self, content: str, **fields: Any) -> dict[str, Any]:
        return ok(self.request("PUT", "state", {"content": content, **fields}))

    def briefing(self) -> dict[str, Any]:
        return ok(self.request("GET", "session"))

    def compact_briefing(self) -> str:
        reply = self.request("GET", "session", format="compact")
        assert reply.is_success, reply.text
        return reply.text

    def export(self, **params: Any) -> dict[str, str]:
        """The Markdown export, from every page, as path -> content."""
        files: dict[str, str] = {}
        while True:
            page = ok(self.request("GET", "export/markdown", **params))
            for file in page["files"]:
                assert file["path"] not in files, "two records share a file"
                files[file["path"]] = file["content"]
            if not page.get("next_cursor"):
                return files
            params["cursor"] = page["next_cursor"]

    def recall_at(self, kind: str | list[str], **when: str) -> list[dict[str, Any]]:
        return ok(self.post("recall", {"type": kind, "limit": 1000, **when}))

    def undo(self, **which: Any) -> dict[str, list[str]]:
        """The ids that were removed, restored and kept."""
        reply = ok(self.post("undo", which))
        return {name: ids(reply[name]) for name in ("removed", "restored", "kept")}

    def set_policy(self, **changes: Any) -> dict[str, Any]:
        return ok(self.request("PATCH", "policy", changes))

    def audit(self) -> list[dict[str, Any]]:
        return ok(self.request("GET", "audit"))

    def export_lines(self, **params: Any) -> list[dict[str, Any]]:
        reply = self.request("GET", "export", **params)
        assert reply.is_success, reply.text
        return [json.loads(line) for line in reply.content.splitlines()]

    def import_lines(self, lines: list[Any]) -> httpx2.Response:
        body = "".join(json.dumps(line) + "\n" for line in lines).encode()
        return self.post("import", body, {"Content-Type": "application/x-ndjson"})

    def queue(self, kind: str, **fields: Any) -> str:
        return ok(self.post("jobs", {"kind": kind, **fields}))["id"]

    def job(self, id: str) -> dict[str, Any]:
        return ok(self.request("GET", f"jobs/{id}"))

    def jobs(self, **params: Any) -> list[dict[str, Any]]:
        """Without embedding, which every write queues."""
        return [job for job in ok(self.request("GET", "jobs", **params)) if job["kind"] != "embed"]

    def finish(self, job: str) -> Any:
        """Waits for a job to succeed, and returns its result."""
        eventually(lambda: self.job(job)["status"] in ("done", "failed"), "the job")
        ended = self.job(job)
        assert ended["status"] == "done", ended
        return ended["result"]

    def run(self, kind: str, **fields: Any) -> Any:
        """Queues a job and returns its result."""
        return self.finish(self.queue(kind, **fields))

    def inbox(self, **params: Any) -> list[dict[str, Any]]:
        return ok(self.request("GET", "review", **params))

    def accept(self, proposal: str, **fields: Any) -> dict[str, Any]:
        """Accepts a proposal, and returns the memory that came of it."""
        return self.get(ok(self.post(f"review/{proposal}/accept", fields))["memory"]["uid"])

    def reject(self, proposal: str) -> None:
        ok(self.post(f"review/{proposal}/reject"))

    def capture(self, **data: Any) -> str:
        """Leaves a private event as a hook would, by way of an admin's import, and returns its uid."""
        scratch = self.using(project=fresh_name())
        scratch.store(id=fresh_name(), visibility="agent", **data)
        (line,) = scratch.export_lines()
        assert ok(self.as_admin().import_lines([line | {"origin": "captured"}]))["errors"] == []
        return self.get(line["data"]["id"])["uid"]

    def as_admin(self) -> Client:
        """The server's admin, on this project."""
        return self.server.admin.using(project=self.project)

    def stats(self) -> dict[str, Any]:
        return ok(self.request("GET", "stats"))

    def metrics(self) -> dict[tuple[str, ...], float]:
        """Each of our samples, by its name and its labels' sorted values."""
        reply = self.request("GET", "/metrics")
        assert reply.is_success
        return {
            (sample.name, *sorted(sample.labels.values())): sample.value
            for family in text_string_to_metric_families(reply.text)
            for sample in family.samples
            if sample.name.startswith("agentmem_")
        }

    def settle(self) -> None:
        """Waits until background work owes this project nothing."""
        eventually(lambda: self.stats()["pending"] == 0, "background work")

    def mcp(self, mode: str = "auto", path: str = "/mcp", *, name_project: bool = True) -> Mcp:
        """The same caller over MCP, to be used in a `with`. It names its project in `X-Project`."""
        headers = self.headers | ({"X-Project": self.project} if name_project else {})
        return Mcp(self.server.url + path, headers, mode)

    def cli(self, *args: str | Path, stdin: bytes = b"") -> Run:
        """Runs the CLI as a remote client with this key and project, away from the database."""
        return self.server.cli(
            *args,
            stdin=stdin,
            **dict.fromkeys(["AGENTMEM_DB_PATH", "AGENTMEM_DATABASE_URL"]),
            AGENTMEM_URL=self.server.url,
            AGENTMEM_API_KEY=self.key,
            AGENTMEM_PROJECT=self.project,
        )


class Mcp:
    """The SDK's client over a real socket, behind a blocking interface."""

    def __init__(self, url: str, headers: dict[str, str], mode: str) -> None:
        self._url, self._headers, self._mode = url, headers, mode

    def __enter__(self) -> Mcp:
        # Importing the SDK takes over a second, which a run without MCP tests need not pay.
        from anyio.from_thread import start_blocking_portal
        from mcp import Client as SdkClient
        from mcp.client.streamable_http import streamable_http_client

        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            http = httpx2.AsyncClient(headers=self._headers, **_HTTP)
            stack.enter_context(self._portal.wrap_async_context_manager(http))
            sdk = SdkClient(streamable_http_client(self._url, http_client=http), mode=self._mode)
            self.sdk = stack.enter_context(self._portal.wrap_async_context_manager(sdk))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        # The SDK would wrap a failed assertion in exception groups, so it is not told of one.
        self._stack.close()

    def _run(self, call: Awaitable[Any]) -> Any:
        return self._portal.call(asyncio.wait_for, call, 60)

    def tools(self) -> dict[str, Any]:
        return {tool.name: tool for tool in self._run(self.sdk.list_tools()).tools}

    def attempt(self, tool: str, /, **arguments: Any) -> tuple[bool, str]:
        """Whether the call failed, and its one block of text."""
        result = self._run(self.sdk.call_tool(tool, arguments))
        (block,) = result.content
        return bool(result.is_error), block.text

    def text(self, tool: str, /, **arguments: Any) -> str:
        failed, text = self.attempt(tool, **arguments)
        assert not failed, text
        return text

    def call(self, tool: str, /, **arguments: Any) -> Any:
        return json.loads(self.text(tool, **arguments))

    def error(self, tool: str, /, **arguments: Any) -> str:
        failed, text = self.attempt(tool, **arguments)
        assert failed, text[:500]
        assert "Traceback" not in text
        return text


def rpc(method: str, **params: Any) -> dict[str, Any]:
    """A JSON-RPC request, for what the SDK's client hides or cannot send."""
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
