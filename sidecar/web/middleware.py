"""What every request passes through: an id, the Origin check, errors, a log line and metrics."""

import asyncio
import contextlib
import re
import secrets
import time
from collections.abc import Sequence

import structlog
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sidecar.errors import Forbidden, Problem
from sidecar.fairness import Fairness
from sidecar.telemetry import REQUEST_SECONDS, REQUESTS, fault, log
from sidecar.web.http import problem_response

_DISCARD_SECONDS = 2
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_PROBES = {"/health", "/ready", "/metrics"}
_LOOPBACK = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_REQUEST_ID = re.compile(r"(?!.*am[io]?_)[\w.-]{1,64}", re.ASCII)


class RequestMiddleware:
    def __init__(
        self, app: ASGIApp, allowed_origins: Sequence[str], fairness: Fairness, open_paths: Sequence[str]
    ) -> None:
        # The console does its own, stricter, same-origin check.
        self._unchecked = ("/admin", *open_paths)
        self._app = app
        self._fairness = fairness
        self._origins = {origin.lower().rstrip("/") for origin in allowed_origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        # when this is set, Starlette's router raises on 404 and 405, so that we can format the error
        scope["app"] = self
        headers, started, status = Headers(scope=scope), time.perf_counter(), 0
        given = headers.get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        structlog.contextvars.bind_contextvars(request_id=request_id)

        unread = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers

        async def receiving() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if 400 <= status < 500:
                    await self._fairness.delay_refusal(scope.get("agentmem.key"))
                ours = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message.get("headers", ()), *ours]
            elif unread and not message.get("more_body"):
                # Answer now, then discard the rest of the request. Closing on it would reset the
                # connection, and the client might never read why it was refused.
                await send({**message, "more_body": True})
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_DISCARD_SECONDS):
                        while unread:
                            await receiving()
                message = {"type": "http.response.body"}
            await send(message)

        try:
            if not scope["path"].startswith(self._unchecked):
                self._check_origin(headers.get("origin"))
            await self._app(scope, receiving, sending)
        except Exception as error:
            if status and isinstance(error, TimeoutError):  # from the socket: the client stopped reading
                log.info("client_dropped")
                return
            if not isinstance(error, Problem):
                log.error("request_failed", **fault(error))
            if status:  # too late for an error reply; a broken stream must not look complete
                raise
            problem = error if isinstance(error, Problem) else Problem("internal error; see the server's log")
            await problem_response(problem)(scope, receive, sending)
        finally:
            _record(scope, status, time.perf_counter() - started)

    def _check_origin(self, origin: str | None) -> None:
        if origin and not (_LOOPBACK.fullmatch(origin) or {origin.lower(), "*"} & self._origins):
            raise Forbidden("this browser Origin is not allowed; add it to AGENTMEM_ALLOWED_ORIGINS")


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Log the route's template and never the real path, because an id can contain a memory's text.
    route = getattr(scope.get("route"), "name", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    REQUESTS.labels(method, route, status).inc()
    REQUEST_SECONDS.labels(route).observe(seconds)
    write = log.debug if route in _PROBES and status == 200 else log.info
    key = scope.get("agentmem.key")
    write("request", method=method, route=route, status=status, ms=round(seconds * 1000, 1), key_id=key)
