"""A decision typed into one real agent program reaches a teammate's, and its speaker can be told so."""

import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from host_bench import PORT, TEAM_NOTE, Bench, soon
from mock_model import Call, Request

DECISION = "We decided that refunds round half-even to 2 decimals, not half-up, because the ledger does."
TASK = "Implement the rounding of partial refunds."
MESSAGE = "agentmem: a line about the pangolin, for the user alone"
# Grok shows its model nothing until a tool has been called.
_FIRST_CALLS = {"grok": Call("run_terminal_command", {"command": "true", "description": "A check"})}
_SUBTASK = "Check the rounding of refunds."
DELEGATING_CALLS = {
    "claude-code": Call("Agent", {"description": "A job", "prompt": _SUBTASK, "subagent_type": "general-purpose"}),
    "codex": Call("spawn_agent", {"message": _SUBTASK}, "multi_agent_v1"),
    "opencode": Call("task", {"description": "A job", "prompt": _SUBTASK, "subagent_type": "general"}),
}


def decide(speaker: Bench, host: str) -> dict[str, bool]:
    speaker.talk(host, "decision", DECISION, lambda _: "Understood.")

    def is_shared() -> bool:
        found = speaker.ask("/recall", {"type": ["events", "principles"]}, "another-agent")
        return any(DECISION in each["content"] and each["visibility"] == "shared" for each in found)

    return {"it is shared within a minute": soon(is_shared, 60)}


def check_arrival(teammate: Bench, host: str) -> dict[str, bool]:
    def script(request: Request) -> Call | str:
        return "Done." if request.results else _FIRST_CALLS.get(host, "Done.")

    requests, _ = teammate.talk(host, f"{host}.teammate", TASK, script)
    return {"the decision reaches the model, whole": any(DECISION in request.text for request in requests)}


def check_subagent(teammate: Bench, host: str) -> dict[str, bool]:
    prompt = "Hand the axolotl job to a helper."
    delegated: list[str] = []

    def script(request: Request) -> Call | str:
        if _SUBTASK in request.text and not request.results:
            delegated.append(request.text)
            return "Done."
        if not request.results:
            return DELEGATING_CALLS[host]
        # Codex would exit without waiting for its subagent.
        soon(lambda: bool(delegated))
        return "Done."

    earlier = teammate.sessions()
    teammate.talk(host, f"{host}.subagent", prompt, script)
    new = [id_ for id_ in teammate.sessions() if id_ not in earlier]
    filters = {"type": "prompt", "session": new[0] if new else "none"}
    prompts = teammate.ask("/recall", {"type": "events", "filters": filters}, host)
    return {
        "the subagent is given the decision": any(DECISION in text for text in delegated),
        "it has no session of its own": len(new) == 1,
        "only the user's prompt is captured": [prompt in each["content"] for each in prompts] == [True],
    }


def check_message(speaker: Bench, host: str) -> dict[str, bool]:
    """Gives the host a line for its user at every event that asks for one."""
    shell = {"claude-code": "Bash", "codex": "exec_command", "gemini": "run_shell_command"}[host]

    def script(request: Request) -> Call | str:
        return "Done." if request.results else Call(shell, {"cmd" if host == "codex" else "command": "echo hello"})

    # Headless, Claude Code prints such a line only in this format, Gemini CLI only at the start, and Codex never.
    flags = ["--output-format=stream-json", "--verbose"] if host == "claude-code" else []
    with adding_messages() as (port, kinds):
        requests, output = replace(speaker, port=port).talk(host, f"{host}.message", "Say hello.", script, *flags)
    results = {
        "asked for at the start, prompt, command and reply": kinds == ["start", "prompt", "command", "reply"],
        "no further turn": len(requests) == 2,
        "the model does not see it": not any(MESSAGE in request.text for request in requests),
        "injected text still arrives": TEAM_NOTE in requests[0].text,
    }
    return results | ({"no hook failed": "Failed" not in output} if host == "codex" else {"shown": MESSAGE in output})


@contextmanager
def adding_messages() -> Iterator[tuple[int, list[str]]]:
    """A proxy of our server that adds MESSAGE wherever it is asked for. Gives its port, and the kinds that asked."""
    kinds: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection("127.0.0.1", PORT, timeout=30)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                response = connection.getresponse()
                data = response.read()
            events = json.loads(body)["events"] if self.path.endswith("/observe") else []
            if asking := [event["kind"] for event in events if event.get("notify")]:
                kinds.extend(asking)
                data = json.dumps(json.loads(data) | {"message": MESSAGE}).encode()
            self.send_response(response.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = relay

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port, kinds
        finally:
            server.shutdown()
