"""Reading a request and writing a reply, the same way for every route."""

import asyncio
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from sidecar.memory import limits
from sidecar.memory.caller import Caller
from sidecar.memory.errors import Invalid, Problem, TooLarge, TooSlow, Unauthorized
from sidecar.memory.values import Json, dumps
from sidecar.operations.runtime import Runtime

BODY_SECONDS = 30


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(dumps(value).encode(errors="replace"), status, headers, "application/json")


def problem_response(problem: Problem) -> Response:
    headers = {}
    if problem.retry_after is not None or problem.status == 503:
        headers["Retry-After"] = str(problem.retry_after or 1)
    if isinstance(problem, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    return json_response(problem.body(), problem.status, headers)


async def authenticate(runtime: Runtime, request: Request) -> Caller:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthorized("send a key as `Authorization: Bearer am_...`; `agentmem key create` makes one")
    caller = await runtime.keyring.authenticate(token.strip())
    request.scope["agentmem.key"] = caller.key_id
    return caller


def header_claims(request: Request) -> Json:
    return {name: _text(request.headers.get(f"x-{name}", "")) for name in ("project", "agent", "session")}


def _text(header: str) -> str:
    """Clients send a name as UTF-8 or as Latin-1; the server hands both over as Latin-1."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeDecodeError:
        return header


async def read_body(request: Request) -> bytes:
    too_large = TooLarge(f"the request body is over {limits.BODY_BYTES // 2**20} MiB; send it in parts")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limits.BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limits.BODY_BYTES:
                    raise too_large
    except TimeoutError:
        raise TooSlow(f"the request body did not arrive within {BODY_SECONDS} seconds") from None
    except ClientDisconnect:
        raise Invalid("the request body was cut off") from None
    return bytes(body)
