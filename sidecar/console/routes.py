"""Serves the pages, signs a browser in, and passes its calls to `invoke`."""

from contextlib import ExitStack
from dataclasses import replace
from importlib.resources import files
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sidecar.errors import Forbidden, Invalid, NotFound, Unauthorized
from sidecar.memory.caller import Caller
from sidecar.memory.inputs import validate
from sidecar.operations import OPERATIONS
from sidecar.operations.invoke import authorise, invoke
from sidecar.runtime.process import Runtime
from sidecar.store.queries import signins
from sidecar.store.queries.projects import private_scopes
from sidecar.text.values import Json, clean, loads
from sidecar.web.bodies import Bodies
from sidecar.web.http import charge, json_response, page_headers
from sidecar.web.oauth import consent
from sidecar.web.oauth.provider import provider_of

COOKIE = "agentmem_console"
CSRF_HEADER = "x-agentmem-console"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def _assets() -> dict[str, bytes]:
    """Load the static files at startup, so that a request's path never reaches the file system."""
    static = files(__package__) / "static"
    folders = {"": static, "pages/": static / "pages"}
    return {at + file.name: file.read_bytes() for at in folders for file in folders[at].iterdir() if file.is_file()}


def _check_site(request: Request) -> None:
    # CSRF protection: another site cannot set our custom header without a CORS preflight, nor forge Sec-Fetch-Site or
    # Origin.
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    own = site == "same-origin" if site else not origin or urlsplit(origin).netloc == request.headers.get("host")
    if not own or CSRF_HEADER not in request.headers:
        raise Forbidden("only the console's own pages may send this request")


def _object(raw: bytes) -> Json:
    if not isinstance(body := loads(raw, "body"), dict):
        raise Invalid("body: must be a JSON object")
    return body


def routes(runtime: Runtime, bodies: Bodies) -> list[Route]:
    assets = _assets()

    async def asset(request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) not in assets:
            raise NotFound("no such file")
        return Response(assets[name], headers=_HEADERS, media_type=_TYPES.get(name.rpartition(".")[2]))

    async def caller_of(key_id: str | None, otherwise: str) -> Caller:
        """Check the key on every call, so that a browser session ends when its key is revoked or expires."""
        if key_id is None:
            raise Unauthorized(otherwise)
        return await runtime.keyring.caller_of(key_id)

    async def sign_in(request: Request) -> Response:
        _check_site(request)
        with ExitStack() as held:
            body = _object(await bodies.read(request, held))
        if "token" in body:
            key_id = await runtime.db.write(lambda tx: signins.spend(tx, "link", str(body["token"])))
            caller = await caller_of(key_id, "that link was used or has expired; `agentmem console` makes another")
        else:
            caller = await runtime.keyring.authenticate(str(body.get("key", "")).strip())
        charge(runtime, request, caller)
        token = await runtime.db.write(lambda tx: signins.issue(tx, "browser", caller.key_id))
        response = json_response({}, headers=_HEADERS)
        secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(COOKIE, token, path="/admin", secure=secure, httponly=True, samesite="strict")
        return response

    async def sign_out(request: Request) -> Response:
        _check_site(request)
        await runtime.db.write(lambda tx: signins.spend(tx, "browser", request.cookies.get(COOKIE, "")))
        response = json_response({}, headers=_HEADERS)
        response.delete_cookie(COOKIE, path="/admin")
        return response

    async def signed_in(request: Request) -> Caller:
        _check_site(request)
        key_id = await runtime.db.read(lambda tx: signins.holder(tx, request.cookies.get(COOKIE, "")))
        return charge(runtime, request, await caller_of(key_id, "sign in to continue"))

    async def ask_consent(request: Request) -> Response:
        caller = await signed_in(request)
        if not (provider := provider_of(runtime)):
            raise NotFound("OAuth is off here; AGENTMEM_PUBLIC_URL turns it on")
        with ExitStack() as held:
            asked = validate(consent.Consent, clean(_object(await bodies.read(request, held))))
        return json_response(await consent.answer(provider, caller, asked), headers=_HEADERS)

    async def call(request: Request) -> Response:
        caller = await signed_in(request)
        if not (operation := OPERATIONS.get(request.path_params["name"])):
            raise NotFound("no such operation")
        with ExitStack() as held:
            body = _object(await bodies.read(request, held))
            claims = {"project": body.pop("project", None), "agent": body.pop("as_agent", None)}
            # A key without an agent could claim any of its owner's agents and sessions, so it is shown them all.
            if operation.in_project and not caller.key_agent:
                project, owner = authorise(runtime, operation, caller, claims).project, caller.owner
                caller = replace(
                    caller, more_scopes=await runtime.db.read(lambda tx: private_scopes(tx, project, owner))
                )
            reply = await invoke(runtime, operation, caller, claims, body)
        return json_response(reply, headers=_HEADERS | page_headers(reply))

    return [
        *(Route(path, asset, name="/admin") for path in ("/admin", "/admin/", "/admin/static/{name:path}")),
        Route("/admin/signin", sign_in, methods=["POST"], name="/admin/signin"),
        Route("/admin/signout", sign_out, methods=["POST"], name="/admin/signout"),
        Route("/admin/consent", ask_consent, methods=["POST"], name="/admin/consent"),
        Route("/admin/api/{name}", call, methods=["POST"], name="/admin/api"),
    ]
