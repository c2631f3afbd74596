"""A scripted stand-in for a model on loopback, in the Anthropic, OpenAI and Gemini wire formats."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

Json = dict[str, Any]


class Call(NamedTuple):
    name: str
    arguments: Json
    namespace: str = ""  # Codex offers the tools of an MCP server under one


def _objects(value: object) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)


@dataclass
class Request:
    body: Json

    @property
    def text(self) -> str:
        return json.dumps(self.body)

    @property
    def tools(self) -> dict[str, Json]:
        """The schema of each tool on offer, by name."""
        return {
            tool["name"]: tool[key]
            for tool in _objects(self.body.get("tools"))
            for key in ("input_schema", "parameters", "parametersJsonSchema")
            if key in tool and isinstance(tool.get("name"), str)
        }

    @property
    def results(self) -> list[Json]:
        """What the tools called so far returned."""
        return [
            part
            for part in _objects([self.body.get(key) for key in ("messages", "input", "contents")])
            if part.get("type") in ("tool_result", "function_call_output")
            or part.get("role") == "tool"
            or "functionResponse" in part
        ]


def _anthropic(request: Request, answer: Call | str) -> list[Json]:
    turn = len(request.results)
    if isinstance(answer, Call):
        block = {"type": "tool_use", "id": f"toolu_{turn}", "name": answer.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
        stop_reason = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": answer}
        stop_reason = "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message | {"model": request.body["model"]}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _function(call: Call) -> Json:
    return {"name": call.name, "arguments": json.dumps(call.arguments)}


def _responses(request: Request, answer: Call | str) -> list[Json]:
    turn = len(request.results)
    if isinstance(answer, Call):
        item = {"type": "function_call", "call_id": f"call_{turn}", **_function(answer)}
        item |= {"namespace": answer.namespace} if answer.namespace else {}
    else:
        content = [{"type": "output_text", "text": answer}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{turn}", "content": content}
    return [
        {"type": "response.created", "response": {"id": f"resp_{turn}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{turn}"}},
    ]


def _gemini(request: Request, answer: Call | str) -> list[Json]:
    if isinstance(answer, Call):
        part: Json = {"functionCall": {"name": answer.name, "args": answer.arguments}}
    else:
        part = {"text": answer}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def _chat(request: Request, answer: Call | str) -> list[Json]:
    turn = len(request.results)
    if isinstance(answer, Call):
        call = {"index": 0, "id": f"call_{turn}", "type": "function", "function": _function(answer)}
        message, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    else:
        message, reason = {"role": "assistant", "content": answer}, "stop"
    if request.body.get("stream"):
        kind = "chat.completion.chunk"
        choices = [{"delta": message, "finish_reason": None}, {"delta": {}, "finish_reason": reason}]
    else:
        kind = "chat.completion"
        choices = [{"message": message, "finish_reason": reason}]
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    common = {"id": f"chat_{turn}", "object": kind, "created": 0, "model": request.body["model"], "usage": usage}
    return [common | {"choices": [{"index": 0} | choice]} for choice in choices]


_ROUTES = {
    "/v1/messages": _anthropic,
    "/v1/responses": _responses,
    "/v1/chat/completions": _chat,
    ":streamGenerateContent": _gemini,
}


@contextmanager
def serve(script: Callable[[Request], Call | str], port: int = 0) -> Iterator[tuple[str, list[Request]]]:
    """Gives the model's URL, and a list that gathers the requests that offer tools.

    The others are a host's side calls, such as for a title, which `script` does not see.
    """
    requests: list[Request] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            path = self.path.partition("?")[0]
            encode = next((encode for end, encode in _ROUTES.items() if path.endswith(end)), None)
            if not encode:
                self.send_error(404)
                return
            request = Request(json.loads(body))
            if request.tools:
                requests.append(request)
            events = encode(request, script(request) if request.tools else "Done.")
            if encode is _chat and not request.body.get("stream"):
                self.reply("application/json", json.dumps(events[0]))
                return
            stream = "".join(
                (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
                for event in events
            )
            self.reply("text/event-stream", stream + ("data: [DONE]\n\n" if encode is _chat else ""))

        def reply(self, content_type: str, text: str) -> None:
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            with suppress(ConnectionError):  # a host that is exiting abandons its side calls
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
