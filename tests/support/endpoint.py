"""A scripted OpenAI-compatible endpoint on loopback, for the faults that a real one will not show on demand."""

import json
import random
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic
from typing import Any

# All that the stand-in model knows about meaning.
SYNONYMS = {"automobile": "car", "physician": "doctor"}


@dataclass(frozen=True)
class Call:
    path: str
    body: dict[str, Any]
    authorization: str | None
    headers: dict[str, str] = field(default_factory=dict)
    at: float = field(default_factory=monotonic)

    def mentions(self, text: str) -> bool:
        return text in json.dumps(self.body, ensure_ascii=False)


@dataclass(frozen=True)
class Reply:
    """`body` is sent as JSON, or as it is if it is bytes."""

    status: int = 200
    body: Any = b""
    headers: dict[str, str] = field(default_factory=dict)


HANG_UP = Reply(0)
Script = Callable[[Call], Reply | None]


def _vector(text: str, model: str, dimensions: int) -> list[float]:
    """The sum of a random vector for each word. Two models have nothing in common."""
    words = [SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.lower())] or [""]
    sources = [random.Random(f"{model} {word}") for word in words]
    return [sum(source.random() - 0.5 for source in sources) for _ in range(dimensions)]


def _embeddings(body: dict[str, Any]) -> Reply:
    vectors = [_vector(text, body["model"], body.get("dimensions", 128)) for text in body["input"]]
    # Last first, because `index` and not the order says which text a vector belongs to.
    return Reply(body={"data": [{"index": i, "embedding": vector} for i, vector in enumerate(vectors)][::-1]})


def claims(*said: tuple[str, str, list[str]]) -> str:
    """What a model should answer, from the section, text and sources of each claim."""
    return json.dumps({"claims": [dict(zip(("section", "text", "sources"), each, strict=True)) for each in said]})


def completion(text: str | None, finish_reason: str = "stop", tokens: int = 100) -> Reply:
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return Reply(body={"choices": [choice], "usage": {"total_tokens": tokens}})


def _chat(body: dict[str, Any]) -> Reply:
    """One claim for each source, which repeats its end, in the first section on offer."""
    instructions, data = (message["content"] for message in body["messages"])
    if not (section := re.search(r"^- (\w+): ", instructions, re.MULTILINE)):
        return completion('{"ok": true}')
    return completion(claims(*((section[1], f"Model: {s['text'][-80:]}", [s["id"]]) for s in json.loads(data))))


ROUTES = {"/v1/embeddings": _embeddings, "/v1/chat/completions": _chat}


class Endpoint:
    """`script` sees each call first. It may wait, and may return a reply to send in place of the usual one."""

    def __init__(self, port: int = 0) -> None:
        self.calls: list[Call] = []
        self.script: Script | None = None
        self._released = threading.Event()
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                reply = endpoint._answer(Call(self.path, body, self.headers["Authorization"], dict(self.headers)))
                if reply is HANG_UP:
                    return
                data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                headers = {"Content-Type": "application/json", "Content-Length": str(len(data))} | reply.headers
                with suppress(ConnectionError):  # the caller gave up waiting
                    self.send_response(reply.status)
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

            def log_message(self, *args: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def _answer(self, call: Call) -> Reply:
        self.calls.append(call)
        if (script := self.script) and (reply := script(call)):
            return reply
        return ROUTES[call.path](call.body) if call.path in ROUTES else Reply(404)

    def about(self, text: str) -> list[Call]:
        return [call for call in self.calls if call.mentions(text)]

    def hold(self, when: Callable[[Call], bool] = lambda call: True) -> None:
        """Leaves these calls unanswered until `recover`."""
        released = self._released

        def wait(call: Call) -> None:
            if when(call):
                released.wait()

        self.script = wait

    def recover(self) -> None:
        """Drops the script, and answers the calls that were held."""
        self.script = None
        self._released.set()
        self._released = threading.Event()

    def close(self) -> None:
        self.recover()
        self._server.shutdown()
        self._server.server_close()
