"""Proves a setup the way a host will use it: by starting the bridge in the repository, and calling its tools."""

import json
import secrets
import subprocess
import time

from sidecar.errors import Unavailable
from sidecar.hosts.install.table import program
from sidecar.text.values import Json, dumps

_SECONDS = 60


def _tool(folder: str, name: str, **arguments: object) -> str:
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    try:
        done = subprocess.run(
            [*program(), "mcp"], cwd=folder, input=dumps(request).encode(), capture_output=True, timeout=_SECONDS
        )
        reply = json.loads(done.stdout)
    except (subprocess.TimeoutExpired, ValueError):
        raise Unavailable(f"`agentmem mcp` gave no answer to `{name}`") from None
    if "error" in reply or reply["result"].get("isError"):
        reason = reply["error"]["message"] if "error" in reply else reply["result"]["content"][0]["text"]
        raise Unavailable(f"the tool `{name}` failed: {reason}")
    return str(reply["result"]["content"][0]["text"])


def prove(folder: str, *, writing: bool) -> Json:
    """With `writing`, store a private memory, find it and forget it. Otherwise only search."""
    began, word = time.monotonic(), f"roundtrip{secrets.token_hex(4)}"
    if writing:
        data = {"type": "check", "title": "Setup check", "content": word, "visibility": "owner", "expires_at": "5m"}
        uid = json.loads(_tool(folder, "store", type="event", data=data))["uid"]
        found = _tool(folder, "search", query=word)
        _tool(folder, "forget", id=uid)
        if uid not in found:
            raise Unavailable("a memory was stored, but a search did not find it")
    else:
        _tool(folder, "search", query=word)
    return {"ok": True, "wrote": writing, "seconds": round(time.monotonic() - began, 2)}
