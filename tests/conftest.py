"""Two servers serve the whole run, and each test has a project of its own on them.

A test that uses a server runs on both engines, unless it is marked `sqlite_only`.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import launcher  # noqa: E402
from support.client import Client  # noqa: E402
from support.mcp_client import MCP_MODES, Mcp  # noqa: E402
from support.postgres import Postgres  # noqa: E402
from support.samples import fresh_name  # noqa: E402
from support.server import Server  # noqa: E402

FORK_SERVER = pytest.StashKey[str | None]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--quick", action="store_true", help="SQLite only, one case of each server test, and nothing slow")
    parser.addoption("--cold-start", action="store_true", help="start every agentmem process from the executable")


def pytest_configure(config: pytest.Config) -> None:
    """One fork server does for all the workers."""
    address = None
    if hasattr(config, "workerinput"):
        address = config.workerinput["fork_server"]
    elif not (config.option.cold_start or config.option.collectonly or config.option.help):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        address = stack.enter_context(launcher.fork_server())
    launcher.address = config.stash[FORK_SERVER] = address


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node) -> None:
    node.workerinput["fork_server"] = node.config.stash[FORK_SERVER]


def pytest_collection_finish() -> None:
    # Or the collector goes through every module and test, over and over.
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_runtest_call(item: pytest.Item) -> None:
    if item.get_closest_marker("cold_start"):
        launcher.address = None


def pytest_runtest_teardown(item: pytest.Item) -> None:
    launcher.address = item.config.stash[FORK_SERVER]


def _keep_last_case(items: list[pytest.Item], among: Callable[[pytest.Item], object]) -> None:
    """The last, because of `either`'s two cases that is the one with the model."""
    last = {item.function: item for item in items if among(item)}
    items[:] = [item for item in items if not among(item) or item is last[item.function]]


def _is_slow(item: pytest.Item) -> bool:
    needs_a_program = {"browser", "postgres"} & set(item.fixturenames)
    return bool(needs_a_program or item.get_closest_marker("slow"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    def on_postgres(item: pytest.Item) -> bool:
        return hasattr(item, "callspec") and item.callspec.params.get("engine") == "postgres"

    items[:] = [item for item in items if not (on_postgres(item) and item.get_closest_marker("sqlite_only"))]
    _keep_last_case(items, lambda item: on_postgres(item) and item.get_closest_marker("postgres_once"))
    if config.option.quick:
        items[:] = [item for item in items if not (on_postgres(item) or _is_slow(item))]
        _keep_last_case(items, lambda item: "engine" in item.fixturenames)
    # A worker that changes engine has to start its shared servers again.
    items.sort(key=on_postgres)


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def engine(request: pytest.FixtureRequest) -> Iterator[Postgres | None]:
    """What to pass to `Server`."""
    with ExitStack() as stack:
        yield stack.enter_context(closing(Postgres())) if request.param == "postgres" else None


def _shared(folder: Path, engine: Postgres | None, *, model: bool) -> Iterator[Server]:
    # A zone far from UTC, so that any use of local time shows.
    with closing(Server(folder, engine, model=model, TZ="NZT-13")) as server:
        # OAuth is on for one of the two, since keys must work the same either way.
        yield server.start() if model else server.start(AGENTMEM_PUBLIC_URL=server.url)


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory, engine: Postgres | None) -> Iterator[Server]:
    """The shared server with the real embedding model."""
    yield from _shared(tmp_path_factory.mktemp("server"), engine, model=True)


@pytest.fixture(scope="session")
def plain_server(tmp_path_factory: pytest.TempPathFactory, engine: Postgres | None) -> Iterator[Server]:
    """The shared server that searches by keyword alone."""
    yield from _shared(tmp_path_factory.mktemp("plain"), engine, model=False)


@pytest.fixture
def new_server(tmp_path: Path, engine: Postgres | None) -> Iterator[Callable[..., Server]]:
    """Makes private servers, not yet started. Starting one takes seconds, so prefer the shared two."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(Server(tmp_path / fresh_name(), engine, **options)))


@pytest.fixture
def api(plain_server: Server) -> Client:
    """A writer on a fresh project, without embeddings."""
    return plain_server.client()


@pytest.fixture
def hybrid(server: Server) -> Client:
    """A writer on a fresh project, with embeddings."""
    return server.client()


@pytest.fixture(params=["plain_server", "server"], ids=["keywords", "hybrid"])
def either(request: pytest.FixtureRequest, engine: Postgres | None) -> Client:
    """Runs the test without embeddings and with them."""
    return request.getfixturevalue(request.param).client()


@pytest.fixture(params=MCP_MODES)
def mcp(request: pytest.FixtureRequest, api: Client) -> Iterator[Mcp]:
    """The caller `api` over MCP. Runs the test on the newest protocol revision and on the older one."""
    with api.mcp(request.param) as client:
        yield client
