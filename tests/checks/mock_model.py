"""A scripted stand-in for the Anthropic Messages API, for driving the real Claude Code binary.

Usage: mock_model.py COMMAND...

It runs COMMAND against a model that stores a memory, searches for it and stops, then checks what
the client showed to that model.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

NOTE = {"type": "decision", "title": "Release day", "content": "Releases ship on Tuesdays."}
SCRIPT = [
    ("mcp__agentmem__store", {"type": "event", "data": NOTE}),
    ("mcp__agentmem__search", {"query": "when do we ship"}),
]

conversations: list[dict[str, Any]] = []


def tool_results(request: dict[str, Any]) -> list[dict[str, Any]]:
    contents = [message["content"] for message in request["messages"]]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    return [block for block in blocks if block["type"] == "tool_result"]


def reply_to(request: dict[str, Any]) -> list[dict[str, Any]]:
    turn = len(tool_results(request))
    if request.get("tools") and turn < len(SCRIPT):
        name, arguments = SCRIPT[turn]
        block = {"type": "tool_use", "id": f"toolu_{turn}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        stop_reason = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "Done."}
        stop_reason = "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message | {"model": request["model"]}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.partition("?")[0] != "/v1/messages":
            self.send_error(404)
            return
        request = json.loads(body)
        if request.get("tools"):
            conversations.append(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in reply_to(request):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def main() -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        model = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}", "ANTHROPIC_API_KEY": "dummy"}
        subprocess.run(sys.argv[1:], env=os.environ | model, check=True, timeout=120)
        server.shutdown()

    results = tool_results(conversations[-1]) if conversations else []
    if len(results) != len(SCRIPT) or any(result.get("is_error") for result in results):
        sys.exit(f"The tool calls did not all succeed: {results}")
    if NOTE["content"] not in json.dumps(results[-1]):
        sys.exit(f"The model was not shown the memory that it stored: {results[-1]}")
    print("The model stored a memory and was shown it again.")


if __name__ == "__main__":
    main()
