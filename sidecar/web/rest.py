"""One REST route for each operation."""

from collections import defaultdict
from contextlib import ExitStack
from functools import partial

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from sidecar.errors import Invalid
from sidecar.fairness import encoded
from sidecar.operations import OPERATIONS, Operation
from sidecar.operations.invoke import authorise, invoke
from sidecar.runtime.process import Runtime
from sidecar.text.values import Json, dumps, loads
from sidecar.web import streams
from sidecar.web.bodies import Bodies
from sidecar.web.http import authenticate, header_claims, page_headers, text_as_json


def routes(runtime: Runtime, bodies: Bodies) -> list[Route]:
    by_path: defaultdict[str, dict[str, Operation]] = defaultdict(dict)
    for operation in OPERATIONS.values():
        by_path[operation.path][operation.method] = operation
    # An id may hold slashes, so the routes that add a word after it must be tried first.
    paths = sorted(by_path, key=lambda path: path.endswith("{id}"))
    return [_route(runtime, bodies, path, by_path[path]) for path in paths]


def _route(runtime: Runtime, bodies: Bodies, path: str, by_method: dict[str, Operation]) -> Route:
    async def endpoint(request: Request) -> Response:
        operation = by_method["GET" if request.method == "HEAD" else request.method]
        caller = await authenticate(runtime, request)
        claims = header_claims(request) | {"project": request.path_params.get("project")}
        run = partial(invoke, runtime, operation, caller, claims)
        if operation.stream == "in":
            return await streams.receive(run, request, bodies)
        with ExitStack() as held:
            try:
                raw = b"" if operation.method == "GET" else await bodies.read(request, held)
                arguments = _arguments(request, operation, raw)
            except Invalid:
                authorise(runtime, operation, caller, claims)  # a 403 comes before a 400
                raise
            if operation.stream == "out":
                return await streams.send(run, arguments)
            retry = request.headers.get("idempotency-key")
            # Once a body has been read, the only message left to receive is that the client has gone.
            response: Response = await run(arguments, retry, partial(_respond, operation), request.receive)
            return response

    return Route(path.replace("{id}", "{id:path}"), endpoint, methods=list(by_method), name=path)


async def _respond(operation: Operation, reply: object, tenant: str) -> Response:
    if isinstance(reply, str):
        return PlainTextResponse(reply)
    return text_as_json(await encoded(reply, tenant), operation.status, page_headers(reply))


def _arguments(request: Request, operation: Operation, raw: bytes) -> Json:
    arguments: Json = {}
    if request.scope["query_string"]:
        for name in request.query_params:
            values = request.query_params.getlist(name)
            arguments[name] = values[0] if len(values) == 1 else dumps(values)
    if raw and not raw.isspace():
        body = loads(raw, "body")
        if not isinstance(body, dict):
            raise Invalid("body: must be a JSON object")
        if body.get("project", ...) == request.path_params.get("project"):
            del body["project"]
        arguments |= {operation.body: body} if operation.body else body
    return arguments | {name: value for name, value in request.path_params.items() if name != "project"}
