"""Turns a failed HTTP call into an exception, whichever HTTP client made it."""

import json
from typing import Any

from sidecar.client import network
from sidecar.client.home import Json


class Failure(Exception):
    """A call that did not succeed. `status` is 0 unless agentmem itself answered."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Refusal(Failure):
    """The server answered with an error. `error` is that object of its reply."""

    def __init__(self, status: int, error: Json) -> None:
        super().__init__(f"HTTP {status}: {error['message']}", status)
        self.error = error


def reason(error: Exception) -> str:
    return network.advice(error) or str(error) or type(error).__name__


def no_answer(url: str | None, error: Exception | str) -> Failure:
    return Failure(f"no answer from {url}{network.route(url)} ({error if isinstance(error, str) else reason(error)})")


def not_agentmem(url: str | None, status: int) -> Failure:
    return Failure(f"{url}{network.route(url)} answered HTTP {status}, but not as agentmem")


def read_reply(url: str | None, status: int, body: bytes) -> Any:
    """The JSON of a successful reply. Any other reply raises a `Failure`."""
    try:
        reply = json.loads(body)
        if status < 300:
            return reply
        raise Refusal(status, reply["error"])
    except (ValueError, LookupError, TypeError):
        raise not_agentmem(url, status) from None
