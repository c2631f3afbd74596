"""OAuth's endpoints. They are the SDK's handlers, with the checks that it leaves to a server."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from urllib.parse import urlencode

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.provider import construct_redirect_uri
from mcp.server.auth.routes import build_metadata, cors_middleware
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from pydantic import AnyHttpUrl
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message

from sidecar.errors import Forbidden, Invalid, Problem
from sidecar.text.values import Json
from sidecar.web.bodies import Bodies
from sidecar.web.http import json_response
from sidecar.web.oauth.clients import SCOPES
from sidecar.web.oauth.provider import Provider, TokenHolders

Handler = Callable[[Request], Awaitable[Response]]

_RESOURCE_PATH = "/.well-known/oauth-protected-resource"
# They take no cookie and no key, so a client that runs in a browser may call them from anywhere.
OPEN_PATHS = ("/.well-known/", "/register", "/token", "/revoke")


def challenge(provider: Provider, problem: Problem, *, had_token: bool) -> str:
    """The WWW-Authenticate header, which tells a client where to sign in."""
    error = f'error="{"insufficient_scope" if isinstance(problem, Forbidden) else "invalid_token"}", ' * had_token
    return f'Bearer {error}resource_metadata="{provider.issuer}{_RESOURCE_PATH}/mcp", scope="{" ".join(SCOPES)}"'


def _server_metadata(provider: Provider) -> Json:
    registration, revocation = ClientRegistrationOptions(enabled=True), RevocationOptions(enabled=True)
    standard = build_metadata(AnyHttpUrl(provider.issuer), None, registration, revocation)
    return standard.model_dump(mode="json", exclude_none=True) | {
        "issuer": provider.issuer,  # the SDK's has gained a slash, and clients compare it exactly
        "scopes_supported": SCOPES,
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": provider.runtime.settings.oauth_documents,
        "authorization_response_iss_parameter_supported": True,
    }


def _with_body(request: Request, body: bytes) -> Request:
    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    return Request(request.scope, replay)


def routes(provider: Provider, bodies: Bodies) -> list[Route]:
    authenticator = ClientAuthenticator(TokenHolders(provider.runtime, provider.issuer))

    def bounded(handler: Handler) -> Handler:
        """Reads the body first, within our limits of size and time."""

        async def handle(request: Request) -> Response:
            if request.headers.get("content-type", "").lower().startswith("multipart/"):
                raise Invalid("body: send a URL-encoded form")
            with ExitStack() as held:
                return await handler(_with_body(request, await bodies.read(request, held)))

        return handle

    def constant(document: Json) -> Handler:
        async def handle(request: Request) -> Response:
            return json_response(document)

        return handle

    async def authorize(request: Request) -> Response:
        response: Response = await AuthorizationHandler(provider).handle(request)
        target = response.headers.get("location", "")
        if target and not target.startswith(f"{provider.issuer}/admin#"):  # an error, on its way back to the client
            response.headers["location"] = construct_redirect_uri(target, iss=provider.issuer)
        return response

    async def token(request: Request) -> Response:
        form = await request.form()
        if not all(provider.is_ours(str(each)) for each in form.getlist("resource")):
            refusal = {"error": "invalid_target", "error_description": f"the only resource here is {provider.resource}"}
            return json_response(refusal, 400, {"Cache-Control": "no-store"})
        # A client may repeat the scopes that it first asked for, though it was given fewer. It keeps what it has.
        body = urlencode([each for each in form.multi_items() if each[0] != "scope"]).encode()
        response: Response = await TokenHandler(provider, authenticator).handle(_with_body(request, body))
        return response

    resource = {
        "resource": provider.resource,
        "authorization_servers": [provider.issuer],
        "scopes_supported": SCOPES,
        "bearer_methods_supported": ["header"],
        "resource_name": "agentmem",
    }
    open_routes: dict[str, tuple[str, Handler]] = {
        _RESOURCE_PATH: ("GET", constant(resource)),
        f"{_RESOURCE_PATH}/mcp": ("GET", constant(resource)),
        "/.well-known/oauth-authorization-server": ("GET", constant(_server_metadata(provider))),
        "/register": ("POST", bounded(RegistrationHandler(provider, ClientRegistrationOptions(enabled=True)).handle)),
        "/token": ("POST", bounded(token)),
        "/revoke": ("POST", bounded(RevocationHandler(provider, authenticator).handle)),
    }
    return [
        Route("/authorize", bounded(authorize), methods=["GET", "POST"], name="/authorize"),
        *(
            Route(path, cors_middleware(handler, [method, "OPTIONS"]), methods=[method, "OPTIONS"], name=path)
            for path, (method, handler) in open_routes.items()
        ),
    ]
