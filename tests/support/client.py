"""A caller of the REST API."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from support.mcp_client import Mcp
from support.replies import Run, eventually, ids, ok
from support.samples import fresh_name, item

if TYPE_CHECKING:
    from support.server import Server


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
