"""Where a command's operations run: on the database itself, or on a server."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from sidecar.cli.client_source import method_name
from sidecar.client import home, local_server
from sidecar.client.failures import Failure, Refusal, no_answer, not_agentmem, read_reply
from sidecar.client.repository import repository
from sidecar.client.resolver import NO_PROJECT, Target, choose_project, covers, find_server
from sidecar.client.variables import Sourced
from sidecar.client.wire import project_path
from sidecar.errors import Invalid, Unauthorized
from sidecar.memory.caller import LOCAL
from sidecar.memory.inputs import validate
from sidecar.operations import OPERATIONS
from sidecar.operations.invoke import Claims, invoke
from sidecar.runtime.process import Runtime, open_runtime
from sidecar.settings import Settings, load
from sidecar.store.sqlite import database_file
from sidecar.text.values import Json, clean

if TYPE_CHECKING:
    from sidecar.client import AsyncClient

# A trial run of a write must not call a model, which the real run would then pay for again.
_WITHOUT_MODELS = {"llm_api_url": None, "llm_command": None, "embedding_api_url": None, "embedding_model": "none"}


class Backend(Protocol):
    url: str | None  # None for a database

    async def call(self, name: str, arguments: Json) -> Any: ...

    async def place(self) -> tuple[str | None, str]:
        """The server's URL, or None for a database, and the project."""


class Local:
    """Opens the database at the first call that needs it.

    Once `~/.agentmem/memory.db` exists, commands prefer it to the server that `install` saved. So only a write that
    succeeds creates it. Until then reads run on an empty temporary database, and each write is tried there first.
    """

    url: str | None = None

    def __init__(self, settings: Settings, claims: Json, stack: AsyncExitStack) -> None:
        self._settings = settings
        self._claims = claims
        self._stack = stack
        self._runtime: Runtime | None = None

    async def call(self, name: str, arguments: Json) -> Any:
        operation = OPERATIONS[name]
        if operation.in_project and not self._claims["project"]:
            raise Invalid(NO_PROJECT)
        if self._runtime is None:
            if self._is_first_use():
                if not operation.changes_data or arguments.get("dry_run") or name == "preview_import":
                    return await self._call_on_empty_database(name, arguments, {})
                await self._call_on_empty_database(name, arguments, _WITHOUT_MODELS)
            self._runtime = await self._stack.enter_async_context(open_runtime(self._settings))
        return await invoke(self._runtime, operation, LOCAL, self._claims, arguments)

    async def place(self) -> tuple[str | None, str]:
        if not self._claims["project"]:
            raise Invalid(NO_PROJECT)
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
    def __init__(self, client: "AsyncClient", *, has_project: bool = True) -> None:
        self._client = client
        self._has_project = has_project
        self.url: str | None = client.url

    async def place(self) -> tuple[str | None, str]:
        if not self._has_project:
            raise Invalid(NO_PROJECT)
        return self.url, await self._client.find_project()

    async def call(self, name: str, arguments: Json) -> Any:
        if (operation := OPERATIONS[name]).in_project:
            await self.place()
        route = getattr(type(self._client), method_name(operation)).route
        try:
            return await self._client.send(route, clean(arguments))
        except Invalid as problem:
            if "errors" in problem.details:  # an import in which every line failed gets the usual report
                return problem.details
            raise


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


def names_same_database(settings: Settings, key: str) -> bool:
    """Whether the key was made in the SQLite file that these settings name."""
    return not settings.database_url and database_file.lists_key(settings.db_path, key.partition("_")[2][:12])


def url_of(settings: Settings) -> str:
    """The address, on this machine, of a server with these settings."""
    host = "127.0.0.1" if settings.host in ("0.0.0.0", "::") else settings.host
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"


def _own_server(settings: Settings, project: str | None) -> Target | None:
    """The server of `up` with the person's admin key, unless the settings name another database than its own.

    A named project must be one that their agents use. There it matters who acts: only its speaker can retract a note.
    """
    if not (server := local_server.enabled()) or not (key := server["admin_key"]):
        return None
    if url := settings.database_url:
        is_another = url.get_secret_value() != server["environment"].get("AGENTMEM_DATABASE_URL")
    else:
        is_another = names_database(settings) and not names_same_database(settings, key)
    if is_another:
        return None
    agents = find_server(project=project)
    if project and not covers(agents.covered or [], project):
        return None
    # The admin key covers every project, so the agents' key decides which one this folder has.
    here = choose_project(agents, os.getcwd(), or_only=not repository(os.getcwd()))
    return agents._replace(key=Sourced(key, home.saved_path()), named_project=here)


def server_for_commands(settings: Settings, project: str | None = None) -> Target | None:
    """The server that commands call, or None if they work on a database. docs/api.md gives the order."""
    if settings.url:
        return find_server(project=project)
    if own := _own_server(settings, project):
        return own
    if names_database(settings):
        return None
    if not ((target := find_server(project=project)).url.value and (key := target.key.value)):
        return None
    if not settings.db_path.exists():
        return target
    # With no project named, a link to another server's project would otherwise put its memories in this file.
    is_linked = not project and choose_project(target, os.getcwd()).value
    return target if is_linked and not names_same_database(settings, key) else None


@asynccontextmanager
async def connect(claims: Json) -> AsyncIterator[Backend]:
    settings = load()
    repo = repository(os.getcwd())
    claims = clean((repo.claims if repo else {}) | claims | {"project": claims.get("project") or settings.project})
    validate(Claims, claims)
    if not (target := server_for_commands(settings, claims["project"])):
        claims["project"] = claims["project"] or choose_project(find_server(), os.getcwd()).value
        async with AsyncExitStack() as stack:
            yield Local(settings, claims, stack)
        return
    from sidecar.client import AsyncClient

    if not (key := target.key.value):
        raise Unauthorized(f"AGENTMEM_API_KEY must hold a key for {target.url.value}, which {target.url.source} names")
    project = target.named_project.value
    is_own = key == (local_server.enabled() or {"admin_key": ""})["admin_key"]
    acting = {name: claims.get(name) for name in ("agent", "session", "branch", "commit")}
    # The URL is found again, so that messages can say where it came from. A person retries a command themselves.
    async with AsyncClient(None, key, project, **acting, retries=0) as client:
        yield Remote(client, has_project=bool(project) or not is_own)
