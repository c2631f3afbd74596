"""The route at which an invitation becomes a key. It is no operation, because its caller has no key yet."""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sidecar.errors import Unauthorized
from sidecar.operations.invitations import join
from sidecar.runtime.process import Runtime
from sidecar.web.http import authenticate, json_response

PATH = "/join"
HEADER = "X-Invitation"


def route(runtime: Runtime) -> Route:
    async def endpoint(request: Request) -> Response:
        present = None
        with suppress(Unauthorized):  # someone whose old key was revoked simply gets a new one
            present = await authenticate(runtime, request)
        joined = await join(runtime, request.headers.get(HEADER, "").strip(), present)
        return json_response(joined, headers={"Cache-Control": "no-store"})

    return Route(PATH, endpoint, methods=["POST"], name=PATH)
