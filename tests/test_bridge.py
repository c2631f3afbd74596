"""`agentmem mcp`, on standard input and output."""

import asyncio
import hashlib
import json

import pytest
from harness import AGENTMEM, MCP_MODES, item, rpc
from workstation import Workstation

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def desk(api, tmp_path):
    return Workstation(api, tmp_path)


def relay(desk, *messages):
    lines = "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in messages)
    return [json.loads(line) for line in desk.run("mcp", stdin=lines.encode()).splitlines()]


@pytest.mark.parametrize("mode", MCP_MODES)
def test_a_client_stores_in_the_linked_project_with_hashes(desk, mode):
    from mcp import Client, StdioServerParameters, stdio_client

    (desk.repo / "app.py").write_text("pass")
    (desk.home / "diary").write_text("Dear diary")
    (desk.repo / "outside").symlink_to(desk.home / "diary")

    async def store():
        program = StdioServerParameters(command=AGENTMEM, args=["mcp", "--host=codex"], env=desk.env, cwd=desk.repo)
        with (desk.home / "errors").open("w") as errors:
            async with Client(stdio_client(program, errors), mode=mode) as client:
                return await client.call_tool("store", item(files=["app.py", "outside"]))

    assert not asyncio.run(asyncio.wait_for(store(), 30)).is_error
    (record,) = desk.api.recall()
    assert record["agent"] == "codex"
    assert record["files"] == [{"path": "app.py", "sha256": hashlib.sha256(b"pass").hexdigest()}, "outside"]


def test_only_outside_a_repository_does_the_key_choose_the_project(desk):
    desk.configure(key=desk.api.server.key(desk.api.project))
    store = rpc("tools/call", name="store", arguments=item())
    desk.repo = desk.clone("diary", "git@example.com:me/diary.git")
    assert "agentmem link" in relay(desk, store)[0]["result"]["content"][0]["text"]
    assert desk.api.recall() == []
    desk.repo = desk.home
    relay(desk, store)
    assert len(desk.api.recall()) == 1


def test_every_request_is_answered_and_no_notification(desk):
    desk.configure(key="wrong")
    replies = relay(desk, "{", {"jsonrpc": "2.0", "method": "notifications/initialized"}, rpc("tools/list"))
    errors = {reply["id"]: reply["error"] for reply in replies}
    assert len(replies) == 2
    assert errors[None]["code"] == -32700
    assert "401" in errors[1]["message"]
