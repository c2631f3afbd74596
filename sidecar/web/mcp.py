"""`/mcp`: stateless streamable HTTP on the MCP SDK."""

import contextlib
import re
from functools import partial
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from sidecar import __version__, limits
from sidecar.errors import Forbidden, GateClosed, NotFound, Problem, Unauthorized, quoted
from sidecar.memory.caller import Caller
from sidecar.operations import OPERATIONS
from sidecar.operations.hooks import corrections_for
from sidecar.operations.invoke import authorise, invoke
from sidecar.runtime.process import Runtime
from sidecar.store.queries.grants import TOKEN_PREFIX
from sidecar.text.values import dumps
from sidecar.web import tools
from sidecar.web.bodies import Bodies
from sidecar.web.http import authenticate, bearer, charge, header_claims, problem_response
from sidecar.web.oauth.provider import provider_of
from sidecar.web.oauth.routes import challenge

# One JSON escape at a time, so that an escaped backslash is not misread. Group 1 is a lone surrogate.
_ESCAPE = re.compile(rb"\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)|\\.", re.IGNORECASE)
_GEMINI_REVISION = "2025-11-25"
# How other hosts name themselves, in our bridge's X-Agent or at the start of their own User-Agent.
_OTHER_HOSTS = (
    "claude-code",
    "codex",
    "codex-mcp-client",
    "copilot",
    "cursor",
    "grok",
    "hermes",
    "opencode",
    "openclaw",
)


class McpEndpoint:
    def __init__(self, runtime: Runtime, bodies: Bodies) -> None:
        self._runtime = runtime
        self._bodies = bodies
        self._oauth = provider_of(runtime)
        server: Server[Any] = Server(
            "agentmem",
            version=__version__,
            instructions=tools.INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        # Our middleware checks Origin on every route. Host is not checked, because every call needs an API key.
        self.manager = StreamableHTTPSessionManager(
            server, stateless=True, json_response=True, max_request_body_size=limits.BODY_BYTES
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            caller = scope["agentmem.caller"] = await self._authenticate(request)
        except Unauthorized as problem:
            await self._ask_to_sign_in(request, problem, send)
            return
        with contextlib.ExitStack() as held:
            body = await self._bodies.read(request, held)
            if caller.is_grant and not caller.has_role("write") and _calls_a_writing_tool(body):
                await self._ask_to_sign_in(
                    request, Forbidden("this sign-in may only read; sign in again to write"), send
                )
            else:
                await self._answer(body, scope, receive, send)

    async def _ask_to_sign_in(self, request: Request, problem: Problem, send: Send) -> None:
        response = problem_response(problem)
        if self._oauth:
            response.headers["WWW-Authenticate"] = challenge(self._oauth, problem, had_token=bool(bearer(request)))
        await response(request.scope, request.receive, send)

    async def _authenticate(self, request: Request) -> Caller:
        """Only this route takes OAuth's tokens, since it is the resource that they were issued for."""
        if self._oauth and (token := bearer(request)).startswith(TOKEN_PREFIX):
            return charge(self._runtime, request, await self._oauth.authenticate(token))
        return await authenticate(self._runtime, request)

    async def _answer(self, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        # The SDK's parser rejects lone surrogates. Replace them with U+FFFD, as we would when storing them.
        if b"\\ud" in body.lower():
            body = _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], body)
        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.manager.handle_request(scope, replay, send)

    async def _list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        request = _request(context)
        listed = tools.listed(request.scope["agentmem.caller"], request.query_params.get("tools") == "all")
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in listed])

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            texts, failed = await self._run(_request(context), params.name, params.arguments or {}), False
        except Problem as problem:
            texts, failed = [problem.message if isinstance(problem, GateClosed) else dumps(problem.body())], True
            await self._runtime.fairness.delay_refusal(_request(context).scope["agentmem.key"])
        blocks: list[types.ContentBlock] = [types.TextContent(type="text", text=text) for text in texts]
        # Gemini CLI fills a missing structuredContent with the text's JSON, and then fails unless that is an object.
        # Other hosts would show the model our object instead of the text, or both, so they do not get it.
        if _may_be_gemini(_request(context)) and (structured := tools.as_structured(texts)):
            return types.CallToolResult(content=blocks, structured_content=structured, is_error=failed)
        return types.CallToolResult(content=blocks, is_error=failed)

    async def _run(self, request: Request, name: str, given: dict[str, Any]) -> list[str]:
        if not (operation := OPERATIONS.get(name)):
            raise NotFound(f"no tool {quoted(name)}; valid are {', '.join(OPERATIONS)}")
        # Hosts add arguments of their own, and models send null for one that they leave out.
        given = tools.DEFAULTS.get(name, {}) | {key: value for key, value in given.items() if value is not None}
        arguments = {key: given.pop(key) for key in operation.input.model_fields if key in given}
        claims = header_claims(request) | {key: given[key] for key in ("project", "session") if given.get(key)}
        # keep misplaced fields, so that validation rejects them
        arguments |= {key: value for key, value in given.items() if key in tools.MEANINGFUL}
        caller, retry = request.scope["agentmem.caller"], request.headers.get("idempotency-key")
        render = partial(tools.render, operation)
        texts = [await invoke(self._runtime, operation, caller, claims, arguments, retry, render)]
        if operation.in_project and claims["session"]:
            # The call has succeeded, so do not fail it if the notices cannot be read, as when the policy has turned
            # reading off. They will come with a later call.
            with contextlib.suppress(Problem):
                texts += filter(None, [await corrections_for(authorise(self._runtime, operation, caller, claims))])
        return texts


def _calls_a_writing_tool(body: bytes) -> bool:
    """OAuth wants too narrow a scope refused by HTTP status, so this is decided before the SDK reads the call."""
    try:
        operation = OPERATIONS.get(types.CallToolRequest.model_validate_json(body).params.name)
    except ValueError:
        return False
    return operation is not None and operation.role == "write"


def _may_be_gemini(request: Request) -> bool:
    """A stateless server does not know who sent `initialize`, so it goes by the headers of this request."""
    names = [request.headers.get(header, "").lower().partition("/")[0] for header in ("x-agent", "user-agent")]
    if any("gemini" in name for name in names):
        return True
    revision = request.headers.get("mcp-protocol-version")
    return revision in (None, _GEMINI_REVISION) and not any(name in _OTHER_HOSTS for name in names)


def _request(context: ServerRequestContext[Any]) -> Request:
    assert isinstance(context.request, Request)
    return context.request
