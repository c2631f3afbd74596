"""Reading what agentmem answers, and waiting for it."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx2

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")


def ids(records: list[dict[str, Any]]) -> list[str]:
    return [record["id"] for record in records]


def contents(records: list[dict[str, Any]]) -> list[str]:
    return [record["content"] for record in records]


def eventually(check: Callable[[], Any], what: str, timeout: float = 60) -> Any:
    """Polls `check` and returns its first true result."""
    deadline, pause = time.monotonic() + timeout, 0.03
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(2 * pause, 0.2)  # each poll takes the processor from the work that it waits for
    return result


def ok(reply: httpx2.Response) -> Any:
    """The JSON of a reply that must be a success."""
    assert reply.is_success, f"{reply.status_code}: {reply.text[:500]}"
    return reply.json()


def refused(reply: httpx2.Response, status: int, *naming: str) -> str:
    """Asserts an error of this status whose message holds each of `naming`, and returns the message."""
    assert reply.status_code == status, f"{reply.status_code}: {reply.text[:500]}"
    error = reply.json()["error"]
    assert error["code"]
    for word in naming:
        assert word in error["message"]
    return error["message"]


@dataclass(frozen=True)
class Run:
    """A finished command."""

    code: int
    out: str
    err: str

    @property
    def text(self) -> str:
        assert self.code == 0, self.err
        return self.out

    @property
    def json(self) -> Any:
        return json.loads(self.text)

    @property
    def error(self) -> str:
        """The message of a command that must have failed cleanly."""
        assert (self.code, self.out) == (1, ""), self
        assert self.err.startswith("Error: "), self.err
        assert "Traceback" not in self.err
        return self.err
