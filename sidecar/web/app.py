"""The ASGI application."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from sidecar.errors import Invalid, NotFound, Problem, WrongMethod
from sidecar.runtime.process import Runtime
from sidecar.web import joining, rest, service
from sidecar.web.bodies import Bodies
from sidecar.web.http import problem_response
from sidecar.web.mcp import McpEndpoint
from sidecar.web.middleware import RequestMiddleware
from sidecar.web.oauth import routes as oauth
from sidecar.web.oauth.provider import provider_of

MoreRoutes = Callable[[Runtime, Bodies], list[Route]]


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, Problem):
        return problem_response(error)
    assert isinstance(error, HTTPException)
    if error.status_code == Invalid.status:  # a form that Starlette cannot read
        return problem_response(Invalid(f"body: {error.detail}"))
    if error.status_code != WrongMethod.status:
        return problem_response(NotFound("no such route; /openapi.json lists them"))
    allowed = (error.headers or {}).get("Allow", "")
    response = problem_response(WrongMethod(f"this route takes {allowed}"))
    response.headers["Allow"] = allowed
    return response


@asynccontextmanager
async def application(runtime: Runtime, more: MoreRoutes) -> AsyncIterator[ASGIApp]:
    bodies = Bodies(runtime.settings.client_timeout, runtime.fairness)
    mcp = McpEndpoint(runtime, bodies)
    provider = provider_of(runtime)
    routes = [
        *service.routes(runtime),
        *(Route(path, mcp, methods=["POST"], name="/mcp") for path in ("/mcp", "/mcp/")),
        joining.route(runtime),
        *(oauth.routes(provider, bodies) if provider else ()),
        *rest.routes(runtime, bodies),
        *more(runtime, bodies),
    ]
    router = Router(routes, redirect_slashes=False)
    app: ASGIApp = ExceptionMiddleware(router, {HTTPException: _refuse, Problem: _refuse})
    if origins := runtime.settings.allowed_origins:
        app = CORSMiddleware(
            app,
            origins,
            ["*"],
            ["*"],
            expose_headers=["X-Next-Cursor", "X-Total-Count", "X-Request-Id", "WWW-Authenticate"],
        )
    async with mcp.manager.run():
        yield RequestMiddleware(app, origins, runtime.fairness, oauth.OPEN_PATHS if provider else ())
