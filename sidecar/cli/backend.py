"""Where a command's operations run: on the database itself, or on a server."""

import json
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import quote

from sidecar.client.failures import Failure, Refusal, no_answer, not_agentmem, read_reply
from sidecar.client.repository import repository
from sidecar.client.resolver import Target, choose_project, find_server
from sidecar.client.wire import project_path
from sidecar.errors import Invalid, Problem, Unauthorized, Unavailable
from sidecar.memory.caller import LOCAL
from sidecar.memory.inputs import validate
from sidecar.operations import OPERATIONS
from sidecar.operations.invoke import Claims, invoke
from sidecar.operations.registry import Page
from sidecar.runtime.process import Runtime, open_runtime
from sidecar.settings import Settings, load
from sidecar.text.values import Json, clean, dumps

if TYPE_CHECKING:
    import httpx2

_NO_PROJECT = "name a project with --project (or --user, -u), or set AGENTMEM_PROJECT"
# A trial run of a write must not call a model, which the real run would then pay for again.
_WITHOUT_MODELS = {"llm_api_url": None, "llm_command": None, "embedding_api_url": None, "embedding_model": "none"}


class Backend(Protocol):
    async def call(self, name: str, arguments: Json) -> Any: ...

    async def place(self) -> tuple[str | None, str]:
        """The server's URL, or None for a database, and the project."""


class Local:
    """Opens the database at the first call that needs it.

    Once `~/.agentmem/memory.db` exists, commands prefer it to the server that `install` saved. So only a write that
    succeeds creates it. Until then reads run on an empty temporary database, and each write is tried there first.
    """

    def __init__(self, settings: Settings, claims: Json, stack: AsyncExitStack) -> None:
        self._settings = settings
        self._claims = claims
        self._stack = stack
        self._runtime: Runtime | None = None

    async def call(self, name: str, arguments: Json) -> Any:
        operation = OPERATIONS[name]
        if operation.in_project and not self._claims["project"]:
            raise Invalid(_NO_PROJECT)
        if self._runtime is None:
            if self._is_first_use():
                if not operation.changes_data or arguments.get("dry_run") or name == "preview_import":
                    return await self._call_on_empty_database(name, arguments, {})
                await self._call_on_empty_database(name, arguments, _WITHOUT_MODELS)
            self._runtime = await self._stack.enter_async_context(open_runtime(self._settings))
        return await invoke(self._runtime, operation, LOCAL, self._claims, arguments)

    async def place(self) -> tuple[str | None, str]:
        if not self._claims["project"]:
            raise Invalid(_NO_PROJECT)
        return None, self._claims["project"]

    def _is_first_use(self) -> bool:
        # A log or marker without its database is not a first use: opening the database reports the loss.
        path = self._settings.db_path
        return not names_database(self._settings) and not any(path.parent.glob(f"*{path.name}*"))

    async def _call_on_empty_database(self, name: str, arguments: Json, overrides: Json) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            settings = self._settings.model_copy(update={"db_path": Path(folder, "empty.db"), **overrides})
            async with open_runtime(settings) as runtime:
                return await invoke(runtime, OPERATIONS[name], LOCAL, self._claims, arguments)


class Remote:
    def __init__(self, client: "httpx2.AsyncClient", target: Target) -> None:
        self._client = client
        self._target = target
        self._project = target.named_project.value

    async def place(self) -> tuple[str | None, str]:
        self._project = self._project or await self._choose_project()
        return self._target.url.value, self._project

    async def _choose_project(self) -> str:
        target = self._target
        if target.covered is None:
            target = target._replace(covered=(await self.call("whoami", {}))["projects"])
        if not (project := choose_project(target, os.getcwd(), or_only=True).value):
            raise Invalid(_NO_PROJECT)
        return project

    async def call(self, name: str, arguments: Json) -> Any:
        import httpx2

        operation, rest = OPERATIONS[name], clean(arguments)
        if operation.in_project:
            await self.place()
        names = {"project": self._project or "", "id": rest.pop("id") if "{id}" in operation.path else ""}
        # Escape dots too, or an id of `..` would be read as the parent path.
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
        url = self._target.url.value
        try:
            response = await self._client.request(operation.method, path, params=query, json=body, content=content)
            return _reply(url, response)
        except httpx2.HTTPError as error:
            raise Unavailable(f"{no_answer(url, error)}; start the server, or correct AGENTMEM_URL") from None
        except Refusal as refusal:
            if "errors" in refusal.error:  # an import in which every line failed gets the usual report
                return {name: value for name, value in refusal.error.items() if name not in ("code", "message")}
            raise Problem(refusal.error["message"]) from None
        except Failure as failure:
            raise Unavailable(f"{failure}; check AGENTMEM_URL") from None


def _reply(url: str | None, response: "httpx2.Response") -> Any:
    content_type = response.headers.get("content-type", "") if response.is_success else ""
    if content_type.startswith("text/plain"):
        return response.text
    if content_type.startswith("application/x-ndjson"):
        page = Page(read_reply(url, response.status_code, line) for line in response.content.split(b"\n") if line)
        page.next_cursor = response.headers.get("x-next-cursor")
        return page
    return read_reply(url, response.status_code, response.content)


def ask(target: Target, path: str, project: str | None = None) -> Json:
    """One GET for `install`, `doctor` or `status`. With `project`, the path is within that project."""
    import httpx2

    from sidecar.client.transport import Transport

    url, key = target.url.value, target.key.value or "none"
    if project:
        path = f"{project_path(project)}/{path}"
    try:
        with httpx2.Client(transport=Transport(), timeout=5) as client:
            response = client.get(f"{url}{path}", headers={"Authorization": f"Bearer {key}"})
        reply = read_reply(url, response.status_code, response.content)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise no_answer(url, error) from None
    except Refusal as refusal:
        raise Failure(f"{url} refused: {refusal.error['message']}", refusal.status) from None
    if not isinstance(reply, dict):
        raise not_agentmem(url, response.status_code)
    return reply


def names_database(settings: Settings) -> bool:
    return bool(settings.database_url) or "db_path" in settings.model_fields_set


def server_for_commands(settings: Settings, project: str | None = None) -> Target | None:
    """The server that commands call, or None if they work on a database.

    The order is AGENTMEM_URL, a database that is named or exists, the server that `install` saved, a new database.
    """
    if not settings.url and (names_database(settings) or settings.db_path.exists()):
        return None
    target = find_server(project=project)
    return target if settings.url or (target.url.value and target.key.value) else None


@asynccontextmanager
async def connect(claims: Json) -> AsyncIterator[Backend]:
    settings = load()
    repo = repository(os.getcwd())
    claims = clean((repo.claims if repo else {}) | claims | {"project": claims.get("project") or settings.project})
    validate(Claims, claims)
    if not (target := server_for_commands(settings, claims["project"])):
        async with AsyncExitStack() as stack:
            yield Local(settings, claims, stack)
        return
    import httpx2

    from sidecar.client.transport import AsyncTransport

    key = target.key.value or ""
    if not key.replace("_", "").isalnum():
        raise Unauthorized(f"AGENTMEM_API_KEY must hold a key for {target.url.value}, which {target.url.source} names")
    headers = {
        f"X-{name}": value.strip() for name in ("agent", "session", "branch", "commit") if (value := claims.get(name))
    }
    encoded = {name.encode(): value.encode() for name, value in {**headers, "Authorization": f"Bearer {key}"}.items()}
    timeout = httpx2.Timeout(120, connect=5)
    async with httpx2.AsyncClient(
        base_url=target.url.value or "", headers=encoded, timeout=timeout, transport=AsyncTransport()
    ) as client:
        yield Remote(client, target)
