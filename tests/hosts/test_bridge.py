"""`agentmem mcp`, on standard input and output."""

import asyncio
import hashlib
import json
import os

import pytest
from support.launcher import AGENTMEM
from support.mcp_client import MCP_MODES, rpc
from support.samples import fresh_name, item
from support.workstation import Workstation, prompt, tool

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


def call_tool(desk, host, name, arguments, meta=None, **env):
    message = rpc("tools/call", name=name, arguments=arguments, _meta=meta or {})
    out = desk.run("mcp", f"--host={host}", stdin=json.dumps(message).encode(), **env)
    return desk.api.get(json.loads(json.loads(out)["result"]["content"][0]["text"])["id"])


def session_of_call(desk, host, meta=None, **env):
    return call_tool(desk, host, "store", item(content=fresh_name()), meta, **env).get("session")


def fire(desk, host, event, session):
    desk.hook(host, {"hook_event_name": event, "session_id": session})


def test_remember_gets_hashes_too(desk):
    (desk.repo / "tax.py").write_text("pass")
    record = call_tool(desk, "codex", "remember", {"text": "Tax is rounded per line.", "files": ["tax.py"]})
    assert record["files"] == [{"path": "tax.py", "sha256": hashlib.sha256(b"pass").hexdigest()}]


def test_codex_names_its_session(desk):
    fire(desk, "codex", "SessionStart", "other")
    assert session_of_call(desk, "codex", {"sessionId": "parent", "threadId": "child"}) == "parent"


def test_two_claude_code_sessions_in_one_folder_keep_their_own_calls(desk):
    for session in ("one", "two"):
        announced = tool("mcp__agentmem__store", {}, "PreToolUse", tool_use_id=f"use-{session}", session_id=session)
        assert desk.hook("claude-code", announced) == ""
    by_id = {"claudecode/toolUseId": "use-one"}
    assert session_of_call(desk, "claude-code", by_id, CLAUDE_CODE_SESSION_ID="two") == "one"
    # An earlier installation has no PreToolUse hook.
    unknown = {"claudecode/toolUseId": "use-three"}
    assert session_of_call(desk, "claude-code", unknown, CLAUDE_CODE_SESSION_ID="one") == "one"


def test_after_clear_the_inherited_session_is_not_used(desk):
    for event, session in (("SessionStart", "old"), ("SessionEnd", "old"), ("SessionStart", "new")):
        fire(desk, "claude-code", event, session)
    assert session_of_call(desk, "claude-code", CLAUDE_CODE_SESSION_ID="old") == "new"


def test_otherwise_a_call_joins_its_hosts_latest_session_in_this_repository(desk):
    desk.hook("gemini", prompt("Fix it") | {"session_id": "one"})
    fire(desk, "gemini", "SessionStart", "two")
    fire(desk, "copilot", "SessionStart", "another host")
    elsewhere = {"hook_event_name": "SessionStart", "cwd": str(desk.clone("other", "git@example.com:team/other.git"))}
    desk.hook("gemini", elsewhere, AGENTMEM_PROJECT=desk.api.project)
    assert session_of_call(desk, "gemini") == "two"
    desk.hook("gemini", tool("mcp_agentmem_store", {}, "BeforeTool", session_id="one"))
    assert session_of_call(desk, "gemini") == "one"


def test_notes_of_sessions_go_at_their_end_or_with_age(desk):
    notes = desk.home / ".agentmem" / "sessions"
    fire(desk, "claude-code", "SessionStart", "../killed")
    (note,) = notes.iterdir()
    assert (note.stat().st_mode | notes.stat().st_mode) & 0o077 == 0
    os.utime(note, (0, 0))
    assert session_of_call(desk, "claude-code") is None
    desk.hook("claude-code", tool("mcp__agentmem__store", {}, "PreToolUse", tool_use_id="denied"))
    fire(desk, "claude-code", "SessionEnd", "s1")
    assert list(notes.iterdir()) == []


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
