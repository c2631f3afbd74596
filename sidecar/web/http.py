"""Reading a request and writing a reply, the same way for every route."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from sidecar.errors import Forbidden, Problem, Unauthorized
from sidecar.memory.caller import Caller
from sidecar.replies import Page
from sidecar.runtime.process import Runtime
from sidecar.text.values import Json, dumps


def text_as_json(text: str, status: int, headers: dict[str, str] | None) -> Response:
    return Response(text.encode(errors="replace"), status, headers, "application/json")


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return text_as_json(dumps(value), status, headers)


def page_headers(reply: object) -> dict[str, str]:
    if not isinstance(reply, Page):
        return {}
    values = {"X-Next-Cursor": reply.next_cursor, "X-Total-Count": reply.total}
    return {name: str(value) for name, value in values.items() if value is not None}


def problem_response(problem: Problem) -> Response:
    headers = {}
    if problem.retry_after is not None or problem.status == 503:
        headers["Retry-After"] = str(problem.retry_after or 1)
    if isinstance(problem, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    return json_response(problem.body(), problem.status, headers)


def bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def authenticate(runtime: Runtime, request: Request) -> Caller:
    if not (token := bearer(request)):
        raise Unauthorized("send a key as `Authorization: Bearer am_...`; `agentmem key create` makes one")
    return charge(runtime, request, await runtime.keyring.authenticate(token))


def charge(runtime: Runtime, request: Request, caller: Caller) -> Caller:
    """Count the request against the caller's rate limit. The key id is noted first, so that a 429 is logged with it."""
    # A key's grants share a limit of their own, so that a runaway program cannot stop its person from revoking it.
    request.scope["agentmem.key"] = charged = f"{caller.key_id}/oauth" if caller.is_grant else caller.key_id
    runtime.fairness.count_request(charged)
    if caller.role == "metrics" and request.scope["path"] != "/metrics":
        raise Forbidden("this key has the metrics role, so it reads /metrics and nothing else")
    return caller


def header_claims(request: Request) -> Json:
    names = ("project", "agent", "session", "branch", "commit")
    return {name: _text(request.headers.get(f"x-{name}", "")) for name in names}


def _text(header: str) -> str:
    """Clients send a name as UTF-8 or as Latin-1; the server hands both over as Latin-1."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeDecodeError:
        return header
