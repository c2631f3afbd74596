"""What the real hook sends to a server, and what it makes of the reply. The server here only records."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest
from support.workstation import Workstation, prompt, tool

from sidecar.client.repository import repository
from sidecar.hosts import transcripts

START = {"hook_event_name": "SessionStart", "source": "startup"}
STOP = {"hook_event_name": "Stop", "last_assistant_message": "Done."}
SUBAGENT = {"agent_id": "a7", "agent_type": "Explore"}


@pytest.fixture
def recorder():
    """`bodies` are the requests that it took. `status` and `reply` are what it answers."""
    made = SimpleNamespace(bodies=[], status=200, reply={"stored": 0, "text": "", "items": []})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            made.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            made.session = self.headers["X-Session"]
            self.wfile.write(b"HTTP/1.1 %d X\r\n\r\n%s" % (made.status, json.dumps(made.reply).encode()))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        made.url = f"http://127.0.0.1:{server.server_port}"
        made.events = lambda: [event for body in made.bodies for event in body["events"]]
        yield made
        server.shutdown()


@pytest.fixture
def desk(recorder, tmp_path):
    return Workstation(SimpleNamespace(server=recorder, key="key", project="demo"), tmp_path)


def test_a_prompt_with_nothing_typed_is_only_a_chance_to_inject(desk, recorder):
    recorder.reply["text"] = "News"
    assert "News" in desk.hook("claude-code", prompt("<task-notification>done</task-notification>"))
    (body,) = recorder.bodies
    assert set(body) == {"events", "inject"}, "an older server refuses any other field here"
    assert (body["events"][0]["kind"], body["events"][0].get("text")) == ("tool", None)


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_subagents_events_belong_to_its_parents_session(desk, recorder, host):
    recorder.reply |= {"text": "News", "message": "Shared"}
    out = desk.hook(host, {"hook_event_name": "SubagentStart"} | SUBAGENT)
    assert json.loads(out) == {"hookSpecificOutput": {"hookEventName": "SubagentStart", "additionalContext": "News"}}
    ends = [STOP | {"hook_event_name": name} for name in ("Stop", "SubagentStop", "SessionEnd")]
    for payload in (prompt("Find the tax code"), tool("Read", {"file_path": "tax.py"}), *ends):
        desk.hook(host, payload | SUBAGENT)
    assert [event["kind"] for event in recorder.events()] == ["start", "prompt", "file"]
    assert {(event["subagent"], event.get("notify")) for event in recorder.events()} == {("a7", None)}
    assert recorder.session == "s1"


@pytest.mark.parametrize(("subagent", "task"), [("a7", "Task 3"), ("background", "Task 2")])
def test_a_claude_code_subagents_task_is_read_from_its_parents_transcript(desk, recorder, subagent, task):
    def asked(n):
        block = {"type": "tool_use", "id": f"t{n}", "name": "Agent", "input": {"prompt": f"Task {n}"}}
        return {"message": {"content": [block]}}

    def answered(n, by):
        return {"message": {"content": [{"tool_use_id": f"t{n}"}]}, "toolUseResult": {"agentId": by}}

    rows = [asked(1), answered(1, "finished"), asked(2), answered(2, "background"), asked(3)]
    (path := desk.home / "s1.jsonl").write_text("\n".join(map(json.dumps, rows)))
    desk.hook("claude-code", {"hook_event_name": "SubagentStart", "agent_id": subagent, "transcript_path": str(path)})
    assert [(event["kind"], event.get("text")) for event in recorder.events()] == [("start", None), ("prompt", task)]


@pytest.mark.parametrize(
    ("host", "payload", "is_shown"),
    [
        ("claude-code", START, True),
        ("claude-code", STOP, True),
        ("codex", prompt("Fix it"), True),
        ("codex", tool("Bash", {"command": "make"}), True),
        ("gemini", {"hook_event_name": "AfterAgent", "prompt_response": "Done."}, True),
        ("claude-code", {"hook_event_name": "SessionEnd"}, False),
        ("claude-code", {"hook_event_name": "PreCompact"}, False),
        ("claude-code", prompt("Fix it") | {"cursor_version": "3"}, False),
        ("copilot", prompt("Fix it"), False),
        ("opencode", {"events": [{"kind": "prompt", "text": "Fix it", "notify": True}], "inject": True}, False),
    ],
)
def test_a_line_for_the_user_is_asked_for_only_where_it_is_shown(desk, recorder, host, payload, is_shown):
    recorder.reply["message"] = "Shared:\n\x1b[2Ja note"
    out = desk.hook(host, payload)
    assert [event.get("notify", False) for event in recorder.events()] == [is_shown]
    assert json.loads(out) == {"systemMessage": "Shared: a note"} if is_shown else "Shared" not in out


def test_the_line_stands_beside_injected_text_and_may_be_absent(desk, recorder):
    assert desk.hook("codex", STOP) == ""
    recorder.reply |= {"text": "News", "message": "Shared"}
    assert set(json.loads(desk.hook("codex", START))) == {"systemMessage", "hookSpecificOutput"}
    assert set(json.loads(desk.hook("codex", STOP))) == {"systemMessage"}


def test_a_spooled_event_asks_for_no_line_and_a_delegated_task_is_not_spooled(desk, recorder):
    recorder.status = 503
    desk.hook("codex", prompt("Fix it"))
    desk.hook("codex", prompt("Find the tax code") | SUBAGENT)
    recorder.status, recorder.bodies[:] = 200, []
    desk.hook("codex", STOP)
    assert [(event["text"], event.get("notify")) for event in recorder.events()] == [("Fix it", None), ("Done.", True)]


def test_a_repository_has_one_name_in_its_worktrees_and_clones(desk, recorder):
    desk.hook("codex", START)
    assert recorder.events()[0]["repository"] == "team-work"
    assert repository(str(desk.clone("again", "https://ada:pw@example.com/Team/work"))).name == "team-work"
    for name in ("alone", "other"):
        desk.git(desk.home, "init", name)
    desk.git(desk.home / "alone", "commit", "--allow-empty", "-m", "First")
    desk.git(desk.home / "alone", "worktree", "add", "../tree")
    desk.git(desk.home, "clone", "alone", "copy")
    alone, tree, copy, other = (repository(str(desk.home / n)).name for n in ("alone", "tree", "copy", "other"))
    assert alone == tree == copy != other
    assert "alone" not in alone


def test_an_item_whose_file_changed_is_marked_where_it_stands(desk, recorder):
    (desk.repo / "tax.py").write_text("changed")
    blocks = {"tax.py": "- Ana said:\n  - round half-even", "gone.py": "- Ben said so", "../outside": "- Cy too"}
    text = "\n".join(["<agentmem-context>", "## Notes", *blocks.values(), "</agentmem-context>"])
    items = [{"line": block, "files": [{"path": path, "sha256": "0" * 64}]} for path, block in blocks.items()]
    recorder.reply |= {"text": text, "items": items}
    shown = json.loads(desk.hook("codex", START))["hookSpecificOutput"]["additionalContext"]
    assert shown == text.replace("- Ana", "- (file changed since) Ana").replace("- Ben", "- (file gone) Ben")


def test_a_command_left_running_has_no_outcome_yet(desk, recorder):
    desk.hook("claude-code", tool("Bash", {"command": "make"}, tool_response={"stdout": "", "backgroundTaskId": "b1"}))
    assert "ok" not in recorder.events()[0]


def imported(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    transcript = transcripts.recognise(str(path))
    return transcript.session, [(event["kind"], event["text"]) for event in transcript.events()]


def test_import_keeps_only_what_the_user_typed(tmp_path):
    def row(content, **fields):
        return {"type": "user", "sessionId": "s", "cwd": str(tmp_path), "message": {"content": content}} | fields

    rows = [
        row("<command-name>/clear</command-name>\n<command-args></command-args>"),
        row("<task-notification><status>completed</status></task-notification>"),
        row([{"text": "<ide_opened_file>plan.txt is open</ide_opened_file>"}, {"text": "Rename the coupon table"}]),
        row("<command-name>/fix</command-name>\n<command-args>the refunds</command-args>"),
        row("Carry on", rowSource="harness"),
        row("This session is being continued from a previous conversation.\nSummary:\nRenamed.", isCompactSummary=True),
    ]
    expected = [("prompt", "Rename the coupon table"), ("prompt", "the refunds"), ("compact", "Renamed.")]
    assert imported(tmp_path / "s.jsonl", rows) == ("s", expected)


def test_a_codex_subagents_transcript_gives_only_its_work_to_the_parents_session(tmp_path):
    header = {"id": "child", "cwd": str(tmp_path), "thread_source": "subagent", "parent_thread_id": "parent"}
    call = {"type": "function_call", "call_id": "c", "name": "exec_command", "arguments": '{"cmd": "make"}'}
    rows = [
        ("session_meta", header),
        ("event_msg", {"type": "user_message", "message": "Never touch the tax code"}),
        ("response_item", call),
        ("response_item", {"type": "function_call_output", "call_id": "c", "output": "Exit code: 0"}),
        ("event_msg", {"type": "task_complete", "last_agent_message": "Built."}),
    ]
    found = imported(tmp_path / "c.jsonl", [{"type": kind, "payload": payload} for kind, payload in rows])
    assert found == ("parent", [("command", "make")])
