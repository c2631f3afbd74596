"""Hooks, run as hosts run them: a process, JSON on standard input, and a home of their own."""

import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from support.replies import eventually
from support.samples import ago, fresh_name
from support.workstation import Workstation, prompt, tool

from sidecar.client.links import Links
from sidecar.client.repository import repository
from sidecar.client.resolver import Target, choose_project, find_server
from sidecar.client.variables import Sourced
from sidecar.hosts import spool

pytestmark = pytest.mark.sqlite_only

SECRET = "ghp_" + "a1B2" * 9
START = {"hook_event_name": "SessionStart", "source": "startup"}


@pytest.fixture
def desk(api, tmp_path, monkeypatch):
    made = Workstation(api, tmp_path)
    monkeypatch.setenv("HOME", str(made.home))
    return made


def nested(event, **outer):
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": "TEXT"}, **outer}


@contextmanager
def proxy(desk):
    """Points the desk at a proxy, which fails with each status in its list before it passes a request on."""
    failures = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, data = failures.pop() if failures else 0, b'{"error": {"message": "out of order"}}'
            if not status:
                reply = desk.api.server.http.post(self.path, content=body, headers=dict(self.headers))
                status, data = reply.status_code, reply.content
            head = b"HTTP/1.1 %d X\r\nTransfer-Encoding: chunked\r\n\r\n" % status
            self.wfile.write(head + b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        desk.configure(url=f"http://127.0.0.1:{server.server_port}")
        try:
            yield failures
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("host", "payload", "shape"),
    [
        ("claude-code", START, nested("SessionStart")),
        ("codex", prompt("Hello"), nested("UserPromptSubmit")),
        ("gemini-cli", {"hook_event_name": "BeforeAgent", "prompt": "Hello"}, nested("BeforeAgent")),
        ("copilot", START, nested("SessionStart", additionalContext="TEXT")),
        ("cursor", {"hook_event_name": "beforeSubmitPrompt"}, {"continue": True, "additional_context": "TEXT"}),
        ("claude-code", {"hook_event_name": "sessionStart", "cursor_version": "3"}, {"additional_context": "TEXT"}),
        ("antigravity PreInvocation", {}, {"injectSteps": [{"ephemeralMessage": "TEXT"}]}),
        ("hermes", {"events": [{"kind": "start"}], "inject": True}, "TEXT"),
    ],
)
def test_each_host_is_briefed_in_its_own_format(desk, host, payload, shape):
    desk.api.set_state("Migrating the ledger")
    out = desk.hook(host, payload)
    assert "Migrating the ledger" in out
    out = re.sub(r"(?s)<agentmem-context>.*?</agentmem-context>", "TEXT", out)
    assert (out if host == "hermes" else json.loads(out)) == shape


def test_grok_is_briefed_at_its_first_tool_call_and_captured_once(desk):
    desk.api.set_state("Migrating the ledger")
    for host in ("claude-code", "grok"):
        assert desk.hook(host, prompt("Fix the build"), GROK_HOOK_EVENT="user_prompt_submit") == ""
    call = {"hookEventName": "post_tool_use", "toolName": "grep", "toolInput": {}}
    assert "Migrating the ledger" in desk.hook("grok", call)
    assert desk.hook("grok", call) == ""
    assert desk.captured("grok") == ["Fix the build"]
    assert desk.captured("claude-code") == []


def test_work_is_captured_but_not_ours_nor_outside_paths(desk):
    for payload in (
        prompt("<agentmem-context>Old news</agentmem-context>Fix the build"),
        tool("Bash", {"command": "cd ../agentmem && make"}, tool_response={"stdout": "Exit code: 3"}),
        tool("Bash", {"command": "pytest"}, "PostToolUseFailure", error="1 failed"),
        tool("Edit", {"file_path": str(desk.repo / "src" / "app.py")}),
        tool("Edit", {"file_path": str(desk.home / "diary.txt")}),
        tool("Read", {"file_path": "README.md"}),
        tool("Bash", {"command": "cd src && /opt/bin/agentmem search ledger"}),
        tool("mcp__agentmem__search", {"query": "ledger"}),
        {"hook_event_name": "Stop", "last_assistant_message": "It builds."},
    ):
        desk.hook("claude-code", payload)
    expected = ["Fix the build", "cd ../agentmem && make\nIt succeeded.", "pytest\nIt failed.\n1 failed"]
    assert desk.captured("claude-code") == sorted([*expected, "Edited src/app.py", "It builds."])
    assert spool.status("claude-code")["last_ok"]


@pytest.mark.parametrize(
    ("host", "payload", "start"),
    [
        ("codex", tool("Bash", {"command": "make"}, tool_response="Exit code: 2\nOutput:"), "make\nIt failed."),
        ("codex", tool("apply_patch", {"command": "*** Begin Patch\n*** Add File: a.py\n+1"}), "Edited a.py"),
        ("gemini", tool("run_shell_command", {"command": "make"}, "AfterTool"), "make\nIt succeeded."),
        ("cursor", tool("Shell", {"command": "make"}, "postToolUse", tool_output='{"exitCode":1}'), "make\nIt failed."),
        ("antigravity PostToolUse", {"toolCall": {"name": "run_command", "args": {"CommandLine": "make"}}}, "make"),
        ("opencode", {"events": [{"kind": "file", "path": "./a.py", "edited": True}, {"kind": "?"}]}, "Edited a.py"),
    ],
)
def test_the_tools_of_other_hosts(desk, host, payload, start):
    desk.hook(host, payload)
    (content,) = desk.captured(host.split()[0])
    assert content.startswith(start)


def injected(out):
    return json.loads(out or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")


def test_what_the_host_wrote_is_neither_a_prompt_nor_the_goal(desk):
    for text in (
        "<task-notification><status>completed</status></task-notification>",
        "<command-name>/model</command-name>",
        "/clear",
        "<ide_opened_file>plan.txt is open</ide_opened_file>\nFix the rounding of refunds",
    ):
        desk.hook("claude-code", prompt(text))
    assert desk.captured("claude-code") == ["Fix the rounding of refunds"]
    desk.hook("claude-code", tool("Edit", {"file_path": "refunds.py"}))
    desk.hook("claude-code", {"hook_event_name": "SessionEnd"})
    (summary,) = eventually(lambda: desk.api.using(agent="claude-code").recall("summaries"), "a summary")
    assert re.search(r"Goal\W+Fix the rounding of refunds", summary["content"])


def test_a_failures_output_is_plain_and_can_be_searched(desk):
    output = "<persisted-output>\nFAIL \x1b[1mcoupon\x1b[22m.test.js\n</persisted-output>"
    desk.hook("claude-code", tool("Bash", {"command": "npm test"}, "PostToolUseFailure", error=output))
    assert desk.captured("claude-code") == ["npm test\nIt failed.\nFAIL coupon.test.js"]
    assert len(desk.api.using(agent="claude-code").search("coupon")) == 1


def test_a_checkpoint_holds_the_summary_and_not_the_analysis(desk):
    summary = f"<analysis>{'Thinking. ' * 270}</analysis><summary>Coupons now expire at midnight UTC.</summary>"
    desk.hook("claude-code", {"hook_event_name": "PostCompact", "compact_summary": summary})
    assert desk.captured("claude-code") == ["Coupons now expire at midnight UTC."]


@pytest.mark.parametrize(("before", "after"), [(120, 0), (0, 120), (5000, 5000)])
def test_a_question_beside_a_pasted_log_is_captured_and_answered(desk, before, after):
    def log(lines):
        return "".join(f"2026-03-01T10:{n % 60:02}:00Z INFO worker {n} handled a request\n" for n in range(lines))

    desk.hook("claude-code", START)
    desk.api.store(title="Backups", content="The nightly backup goes to the Oslo bucket")
    out = desk.hook("claude-code", prompt(f"{log(before)}Where does the nightly backup go?\n{log(after)}"))
    assert "Oslo bucket" in injected(out)
    assert "Where does the nightly backup go?" in desk.captured("claude-code")[0]


def test_what_a_subagent_was_shown_is_shown_to_the_main_agent_too(desk):
    desk.hook("claude-code", START)
    desk.hook("claude-code", prompt("Tidy the imports"))
    teammate = desk.api.server.client(desk.api.project, role="write")
    teammate.store(type="decision", title="Tax", content="Tax is rounded per line", files=["tax.py"])
    for call in (tool("Read", {"file_path": "tax.py"}, agent_id="a7"), tool("Edit", {"file_path": "tax.py"})):
        assert "rounded per line" in injected(desk.hook("claude-code", call))


def test_a_delegated_task_is_searched_with_but_not_stored(desk):
    desk.api.store(title="Backups", content="The nightly backup goes to the Oslo bucket")
    assert "Oslo" in injected(desk.hook("codex", prompt("Check where the nightly backup goes") | {"agent_id": "a7"}))
    assert desk.captured("codex") == []


def test_a_read_key_is_briefed_and_captures_nothing(desk):
    desk.api.set_state("Migrating the ledger")
    desk.configure(key=desk.api.server.key(desk.api.project, role="read"))
    assert "Migrating the ledger" in desk.hook("codex", prompt("Hello"))
    assert (spool.waiting(), spool.status("codex")["last_error"]) == (0, None)


@pytest.mark.parametrize("stdin", [b"", b"{", b"[]", b"\xff" * 9, b"[" * 10**5], ids=range(5))
def test_bad_input_is_harmless_and_noted(desk, stdin):
    assert desk.hook("claude-code", stdin) == ""
    assert spool.status("claude-code")["last_error"]


def test_a_huge_prompt_is_redacted_before_it_is_cut_and_spooled_while_the_server_hangs(desk):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        desk.configure(url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert desk.hook("codex", prompt("a " * 2990 + SECRET + " b" * 10**6)) == ""
    (file,) = (desk.home / ".agentmem" / "spool").iterdir()
    assert "ghp_" not in file.read_text()
    assert file.stat().st_size < 13_000
    assert (file.stat().st_mode | file.parent.stat().st_mode) & 0o077 == 0
    assert "timed out" in spool.status("codex")["last_error"]


@pytest.mark.parametrize("status", [401, 500])
def test_what_was_spooled_is_delivered_later_once(desk, status):
    def together(numbers):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda number: desk.hook("codex", prompt(f"Step {number}")), numbers))

    with proxy(desk) as failures:
        failures += [status] * 99
        together(range(3))
        assert spool.waiting() == 3
        assert "out of order" in spool.status("codex")["last_error"]
        failures.clear()
        together(range(3, 6))
        desk.hook("codex", START)
    assert desk.captured("codex") == [f"Step {number}" for number in range(6)]
    assert (spool.waiting(), spool.status("codex")["last_error"]) == (0, None)


def test_the_spool_is_bounded_and_a_killed_hooks_claim_lapses(desk, monkeypatch):
    monkeypatch.setattr(spool, "MOST_FILES", 2)
    for number in range(5):
        spool.add("codex", {"url": "here", "number": number})
    assert spool.waiting() == 0
    monkeypatch.setattr(spool, "_CLAIM_SECONDS", -1)
    spool.trim()
    assert list(spool.claim("elsewhere")) == []
    assert [entry["number"] for _, entry in spool.claim("here")] == [3, 4]
    assert spool.status("codex")["dropped"] == 3


def test_remotes_name_projects_and_worktrees_share_them(desk):
    one, two = (
        desk.clone("one/api", "git@example.com:One/api.git"),
        desk.clone("two/api", "https://example.com/two/api"),
    )
    desk.git(one, "commit", "--allow-empty", "-m", "First")
    desk.git(one, "worktree", "add", "../api-fix")
    (inner := one.with_name("api-fix") / "src").mkdir()
    anywhere = Target(Sourced(), Sourced(), Sourced(), covered=["*"], links=Links({}, {}))
    assert [choose_project(anywhere, str(each)).value for each in (one, inner, two)] == [
        "one-api",
        "one-api",
        "two-api",
    ]
    assert repository(str(inner)).branch == "api-fix"
    linked = anywhere._replace(covered=["team"], links=Links({str(one / ".git"): "team"}, {}))
    assert [choose_project(linked, str(each)).value for each in (inner, two, desk.home)] == ["team", None, None]


def test_a_personal_repository_is_left_alone(desk):
    desk.api.set_state("Migrating the ledger")
    desk.repo = desk.clone("diary", "git@example.com:me/diary.git")
    (desk.repo / ".env").write_text(f"AGENTMEM_PROJECT={desk.api.project}")
    assert desk.hook("codex", prompt("Dear diary")) == ""
    assert (desk.captured("codex"), spool.waiting()) == ([], 0)


def test_the_saved_key_goes_only_to_the_saved_server(desk, monkeypatch):
    for name in ("API_KEY", "API_KEY_FILE", "PROJECT"):
        monkeypatch.delenv(f"AGENTMEM_{name}", raising=False)
    monkeypatch.setenv("AGENTMEM_URL", f"{desk.api.server.url}/other")
    assert find_server().key.value is None
    (desk.home / ".agentmem" / ".env").write_text("export AGENTMEM_API_KEY='k'\nAGENTMEM_PROJECT=p # ours\n")
    assert (find_server().key.value, find_server().named_project.value) == ("k", "p")


def test_hooks_import_nothing_heavy():
    code = "import sys; old = {*sys.modules}; import sidecar.hosts.hook; print(*{*sys.modules} - old)"
    loaded = {name.split(".")[0] for name in subprocess.check_output([sys.executable, "-c", code], text=True).split()}
    assert loaded - sys.stdlib_module_names == {"sidecar"}
    assert "ssl" not in loaded


@pytest.mark.slow
def test_past_transcripts_are_archived_once_and_only_this_repositorys(desk):
    def claude(cwd, *turns):
        common = {"sessionId": fresh_name(), "cwd": str(cwd), "timestamp": ago(days=2)}
        return [common | {"type": role, "message": {"content": content}} for role, content in turns]

    use = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "is_error": True, "content": "No rule"}
    turns = [("user", "Build it"), ("assistant", "Trying."), ("assistant", [use]), ("user", [result])]
    codex = [
        ("session_meta", {"id": "c1", "cwd": str(desk.repo)}),
        ("response_item", {"type": "message", "role": "developer", "content": [{"text": "Injected"}]}),
        ("event_msg", {"type": "item_completed", "item": {"type": "UserMessage", "content": [{"text": "Ship it"}]}}),
        ("event_msg", {"type": "task_complete", "last_agent_message": "Shipped."}),
    ]
    files = {
        ".claude/projects/a/1.jsonl": claude(desk.repo, *turns, ("assistant", "It is broken.")),
        ".claude/projects/b/2.jsonl": claude(desk.home, ("user", "Dear diary")),
        ".codex/sessions/3.jsonl": [{"timestamp": ago(days=1), "type": a, "payload": b} for a, b in codex],
    }
    for name, rows in files.items():
        (path := desk.home / name).parent.mkdir(parents=True)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"half')
    remote = {"AGENTMEM_URL": desk.api.server.url, "AGENTMEM_API_KEY": desk.api.key}
    report = json.loads(desk.run("import", "--transcripts", **remote))
    left_out = [str(desk.home), f"{desk.home}/.claude/projects/a/1.jsonl, line 6", f"{path}, line 5"]
    assert (report["sessions"], [each["path"] for each in report["skipped"]]) == (2, left_out)
    assert json.loads(desk.run("import", str(path), **remote))["duplicates"] == 2
    assert desk.captured("claude-code") == ["Build it", "It is broken.", "make\nIt failed.\nNo rule"]
    assert desk.captured("codex") == ["Ship it", "Shipped."]
