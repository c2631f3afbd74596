"""`agentmem mcp`: relays MCP from standard input to the server, in the project that hooks would choose here."""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from sidecar import __version__
from sidecar.client import local_server, wire
from sidecar.client.failures import Failure
from sidecar.client.home import Json
from sidecar.client.repository import Repo, repository
from sidecar.client.resolver import choose_project, find_server
from sidecar.hosts import checkout, live_sessions, overlap
from sidecar.hosts.calls import as_object, first
from sidecar.hosts.git import background

USAGE = (
    "Usage: agentmem mcp [--host=NAME]\n\nRelay MCP between standard input and the server. NAME is the agent's name."
)

_TIMEOUT = 120
_STORING_TOOLS = ("remember", "store", "store_batch")
_SYNC_SECONDS = 2
_REVISION = "io.modelcontextprotocol/protocolVersion"
_UNLINKED = "This repository belongs to no agentmem project. The user can tie it to one with `agentmem link`."


def main(arguments: list[str]) -> int:
    match [part for argument in arguments if argument != overlap.FLAG for part in argument.split("=", 1)]:
        case []:
            host = ""
        case ["--host", host]:
            pass
        case ["-h" | "--help"]:
            print(USAGE)
            return 0
        case _:
            print(f"Error: unknown arguments. {USAGE}", file=sys.stderr)
            return 1
    gives_way = overlap.FLAG in arguments and overlap.has_tools(host)
    bridge = _Bridge("gemini" if host == "gemini-cli" else host, gives_way)
    # Several at once, so that a slow call does not hold up a ping.
    with suppress(KeyboardInterrupt), ThreadPoolExecutor(8) as pool:
        for line in sys.stdin.buffer:
            if line.strip():
                pool.submit(bridge.handle, line)
    return 0


class _Bridge:
    def __init__(self, host: str, gives_way: bool) -> None:
        self._host = host
        self._answer = _without_tools if gives_way else self._relay
        self._revision = ""  # as agreed in `initialize`
        self._writing = threading.Lock()

    def handle(self, line: bytes) -> None:
        try:
            message = json.loads(line.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return self._write(None, _error(-32700, "not valid JSON"))
        if not isinstance(message, dict):
            return self._write(None, _error(-32600, "a message must be one JSON object"))
        try:
            reply = self._answer(message)
        except Exception as error:  # the client waits for an answer, whatever went wrong
            reply = _error(-32603, f"agentmem: {error}. `agentmem doctor` tells what to do.")
        if "id" in message and "method" in message:
            self._write(message["id"], reply)
        return None

    def _relay(self, message: Json) -> Json:
        # Read anew each time, so that `link` and a new key take effect without a restart.
        target, cwd, deadline = find_server(), os.getcwd(), time.monotonic() + _TIMEOUT
        local_server.wait_until_listening(target.url.value)
        method, params = first(message, "method"), as_object(message.get("params"), "")
        meta = as_object(params.get("_meta"), "")
        revision = first(meta, _REVISION) or self._revision
        headers = {"X-Agent": self._host, "Mcp-Method": method, "Mcp-Name": first(params, "name", "uri")}
        if method != "initialize":
            headers["MCP-Protocol-Version"] = revision
        sync = None
        if method == "tools/call":
            arguments, repo = as_object(params.get("arguments"), ""), repository(cwd)
            headers["X-Project"] = choose_project(target, cwd, lambda: wire.covered(target, deadline)).value or ""
            # The server would fall back on the key's only project, which is right only where there is no repository.
            if repo and not headers["X-Project"] and not arguments.get("project"):
                result = {"content": [{"type": "text", "text": _UNLINKED}], "isError": True, "resultType": "complete"}
                return {"result": result}
            headers["X-Session"] = live_sessions.of_call(self._host, meta, repo)
            if repo:
                _add_hashes(first(params, "name"), arguments, repo)
            # This repository's branch means nothing in another project.
            if repo and (project := headers["X-Project"]) and arguments.get("project") in (None, "", project):
                headers |= {f"X-{name.title()}": value for name, value in repo.claims.items()}
                sync = partial(background.start, repo, target, project)
                sync(wait_until=time.monotonic() + _SYNC_SECONDS)
        headers = {name: value for name, value in headers.items() if value}
        status, body = wire.exchange(target, "/mcp", message, headers, deadline, repeatable=method != "tools/call")
        if sync and first(params, "name") in _STORING_TOOLS:
            sync(always=True)  # teammates recognise a squash by what this clone reports of the new memory's branch
        reply = as_object(body.decode(errors="replace"), "")
        if "jsonrpc" not in reply:
            reason = first(as_object(reply.get("error"), "message"), "message") or "not an MCP reply"
            raise Failure(f"HTTP {status}: {reason}", status)
        if method == "initialize":
            self._revision = first(as_object(reply.get("result"), ""), "protocolVersion")
        return reply

    def _write(self, id_: Any, reply: Json) -> None:
        with self._writing, suppress(BrokenPipeError):
            sys.stdout.buffer.write(json.dumps(reply | {"jsonrpc": "2.0", "id": id_}).encode() + b"\n")
            sys.stdout.buffer.flush()


def _without_tools(message: Json) -> Json:
    """Answers as a server that offers nothing. If it exited instead, the host would report a failure."""
    match message:
        case {"method": "initialize", "params": {"protocolVersion": revision}}:
            about = {"name": "agentmem", "version": __version__}
            return {"result": {"protocolVersion": revision, "capabilities": {}, "serverInfo": about}}
        case {"method": "ping"}:
            return {"result": {}}
    return _error(-32601, "the tools are offered by the agentmem server in your own settings")


def _error(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}


def _add_hashes(tool: str, arguments: Json, repo: Repo) -> None:
    if tool == "remember":
        checkout.add_hashes(arguments, repo)
    elif tool in ("store", "update", "store_batch"):
        items = arguments.get("items")
        for item in items if isinstance(items, list) else [arguments]:
            checkout.add_hashes(as_object(item, "").get("data"), repo)
