"""Where a command's operations run: on the database itself, or on the server at AGENTMEM_URL."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import quote

from sidecar.errors import Invalid, Problem, Unauthorized, Unavailable
from sidecar.memory.caller import LOCAL
from sidecar.memory.inputs import validate
from sidecar.operations import OPERATIONS
from sidecar.operations.invoke import Claims, invoke
from sidecar.operations.registry import Page
from sidecar.runtime.process import Runtime, open_runtime
from sidecar.settings import Settings
from sidecar.text.values import Json, clean, dumps

if TYPE_CHECKING:
    import httpx2

_NO_PROJECT = "name a project with --project (or --user, -u), or set AGENTMEM_PROJECT"


class Backend(Protocol):
    async def call(self, name: str, arguments: Json) -> Any: ...


class Local:
    def __init__(self, runtime: Runtime, claims: Json) -> None:
        self._runtime = runtime
        self._claims = claims

    async def call(self, name: str, arguments: Json) -> Any:
        operation = OPERATIONS[name]
        if operation.in_project and not self._claims["project"]:
            raise Invalid(_NO_PROJECT)
        return await invoke(self._runtime, operation, LOCAL, self._claims, arguments)


class Remote:
    def __init__(self, client: "httpx2.AsyncClient", project: str | None) -> None:
        self._client = client
        self._project = project

    async def _only_project(self) -> str:
        covered = await self.call("whoami", {})
        if len(covered["projects"]) != 1 or covered["projects"] == ["*"]:
            raise Invalid(_NO_PROJECT)
        return str(covered["projects"][0])

    async def call(self, name: str, arguments: Json) -> Any:
        import httpx2

        operation, rest = OPERATIONS[name], clean(arguments)
        if operation.in_project:
            self._project = self._project or await self._only_project()
        names = {"project": self._project or "", "id": rest.pop("id") if "{id}" in operation.path else ""}
        # Dots too, or an id of `..` would be taken for a step up.
        path = operation.path.format_map({k: quote(v, safe="").replace(".", "%2E") for k, v in names.items()})
        body: Any = None
        content = None
        if operation.stream == "in":
            content, rest = "".join(dumps(line) + "\n" for line in rest["lines"]).encode(), {}
        elif operation.body:
            body = rest.pop(operation.body, {})
        elif operation.method not in ("GET", "DELETE"):
            body, rest = rest, {}
        query = {key: value if isinstance(value, str) else json.dumps(value) for key, value in rest.items()}
        try:
            response = await self._client.request(operation.method, path, params=query, json=body, content=content)
        except httpx2.HTTPError as error:
            raise Unavailable(
                f"no answer from {self._client.base_url} ({error or type(error).__name__}); "
                "start the server, or correct AGENTMEM_URL"
            ) from None
        return _reply(response)


def _reply(response: "httpx2.Response") -> Any:
    if response.is_success and response.headers.get("content-type", "").startswith("text/plain"):
        return response.text
    try:
        if response.is_success and response.headers.get("content-type", "").startswith("application/x-ndjson"):
            page = Page(json.loads(line) for line in response.content.split(b"\n") if line)
            page.next_cursor = response.headers.get("x-next-cursor")
            return page
        if response.is_success:
            return response.json()
        error = response.json()["error"]
        if "errors" in error:  # an import of which no line went in is reported like any other
            return {name: value for name, value in error.items() if name not in ("code", "message")}
        raise Problem(error["message"])
    except (ValueError, LookupError, TypeError):
        raise Unavailable(
            f"{response.url.host} answered HTTP {response.status_code}, but not as agentmem; check AGENTMEM_URL"
        ) from None


@asynccontextmanager
async def connect(settings: Settings, claims: Json) -> AsyncIterator[Backend]:
    claims = clean(claims | {"project": claims.get("project") or settings.project})
    validate(Claims, claims)
    if not settings.url:
        async with open_runtime(settings) as runtime:
            yield Local(runtime, claims)
        return
    import httpx2

    key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
    if not key.replace("_", "").isalnum():
        raise Unauthorized("AGENTMEM_URL is set, so AGENTMEM_API_KEY must hold a key for that server")
    headers = {f"X-{name}": value.strip() for name in ("agent", "session") if (value := claims.get(name))}
    encoded = {name.encode(): value.encode() for name, value in {**headers, "Authorization": f"Bearer {key}"}.items()}
    timeout = httpx2.Timeout(120, connect=5)
    async with httpx2.AsyncClient(base_url=settings.url, headers=encoded, timeout=timeout) as client:
        yield Remote(client, claims["project"])
