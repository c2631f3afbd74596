"""Turns an operation's arguments into an HTTP request, and the response into its reply or a typed error."""

import json
from collections.abc import Iterator, Mapping
from datetime import date
from os import PathLike, fspath
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

import httpx2

from sidecar.client.failures import Failure, Refusal, read_reply
from sidecar.errors import Invalid, Problem, Unavailable
from sidecar.replies import Page


class Route(NamedTuple):
    method: str
    path: str
    changes_data: bool = False
    body: str | None = None  # the argument that is the whole body; None if the body holds the arguments
    stream: Literal["in", "out"] | None = None
    paged: bool = False

    def request(self, project: str, arguments: Mapping[str, Any]) -> tuple[str, dict[str, str], bytes | None]:
        """The path, the query and the body."""
        rest = dict(arguments)
        if "{id}" in self.path and not rest.get("id"):
            raise Invalid("id: required")
        names = {"project": project, "id": str(rest.pop("id")) if "{id}" in self.path else ""}
        # Escape dots too, or an id of `..` would be read as the parent path.
        path = self.path.format_map({name: quote(value, safe="").replace(".", "%2E") for name, value in names.items()})
        body = None
        if self.stream == "in":
            body, rest = "".join(_dumps(line) + "\n" for line in rest["lines"]), {}
        elif self.body:
            body = _dumps(rest.pop(self.body, {}))
        elif self.method not in ("GET", "DELETE"):
            body, rest = _dumps(rest), {}
        plain = json.loads(_dumps(rest))
        query = {name: value if isinstance(value, str) else _dumps(value) for name, value in plain.items()}
        return path, query, None if body is None else body.encode(errors="replace")

    def reply(self, url: str, response: httpx2.Response) -> Any:
        content_type = response.headers.get("content-type", "") if response.is_success else ""
        if content_type.startswith("text/plain"):
            return response.text
        try:
            if content_type.startswith("application/x-ndjson"):
                reply = [read_reply(url, response.status_code, line) for line in response.content.split(b"\n") if line]
            else:
                reply = read_reply(url, response.status_code, response.content)
        except Refusal as refusal:
            raise _problem(refusal, response.headers.get("retry-after", "")) from None
        except Failure as failure:
            raise Unavailable(f"{failure}; check AGENTMEM_URL") from None
        if not self.paged:
            return reply
        page, total = Page[Any](reply), response.headers.get("x-total-count")
        page.next_cursor, page.total = response.headers.get("x-next-cursor"), int(total) if total else None
        return page


def _dumps(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"the arguments cannot be sent as JSON: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _kinds(kind: type[Problem]) -> Iterator[type[Problem]]:
    yield kind
    for narrower in kind.__subclasses__():
        yield from _kinds(narrower)


def _problem(refusal: Refusal, retry_after: str) -> Problem:
    """The class that the server raised. For a code that only a later server knows, the class of its status."""
    details = dict(refusal.error)
    code, message = details.pop("code", None), details.pop("message")
    found = [each for each in _kinds(Problem) if each.code == code]
    found += [each for each in _kinds(Problem) if each.status == refusal.status]
    return (found or [Problem])[0](
        message, retry_after=int(retry_after) if retry_after.isdecimal() else None, **details
    )
