"""The Python client, against a real server."""

import asyncio
import re
import socket
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from support.files import CHECKOUT
from support.people import UPLOAD_TASK, UPLOADS
from support.proxies import listening, relay

from sidecar.cli.client_source import method_name
from sidecar.client import AsyncClient, Client, Conflict, Forbidden, Invalid, NotFound, Unauthorized, Unavailable
from sidecar.operations import OPERATIONS

pytestmark = pytest.mark.sqlite_only


@pytest.fixture(autouse=True)
def _own_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("URL", "API_KEY", "PROJECT"):
        monkeypatch.delenv(f"AGENTMEM_{name}", raising=False)


@pytest.fixture
def memory(api):
    with Client(api.server.url, api.key, api.project) as client:
        yield client


def event(content, **more):
    return {"type": "note", "title": content, "content": content, **more}


def test_importing_it_loads_no_server_or_model_code():
    code = "import sys; from sidecar.client import AsyncClient, Client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    heavy = re.compile(r"(numpy|starlette|mcp|fastembed|sqlite3|sidecar\.(web|store|operations|models|cli))\b")
    assert "sidecar.client.methods" in loaded
    assert list(filter(heavy.match, loaded)) == []


def test_every_operation_is_a_method_that_takes_its_fields(memory):
    for operation in OPERATIONS.values():
        method = getattr(memory, method_name(operation))
        assert set(operation.schema["properties"]) <= set(method.__annotations__)


def test_calls_pages_and_typed_errors(memory):
    memory.store_batch([{"type": "event", "data": event(f"walrus {n}")} for n in range(5)])
    stored = memory.store("event", event("odd", id="../a b?#", timestamp=datetime(2020, 1, 2, tzinfo=UTC)))
    assert memory.get("../a b?#")["timestamp"] == stored["timestamp"] == "2020-01-02T00:00:00.000Z"
    assert len(memory.search(query="walrus", limit=None)) == 5
    assert len(list(memory.paginate(memory.recall, type="events", limit=2))) == 6
    assert memory.log(limit=2).total == 6
    assert memory.session(format="compact").startswith("=STATE")
    assert memory.import_(list(memory.export()))["unchanged"] == 6
    with pytest.raises(NotFound, match="absent"):
        memory.get("absent")
    with pytest.raises(Conflict):
        memory.update(stored["uid"], {"content": "x", "expected_version": 7})
    with pytest.raises(Forbidden, match="admin"):
        memory.list_keys()
    with pytest.raises(Invalid, match="limit"):
        memory.search("walrus", limit=0)
    with pytest.raises(Unauthorized), Client(memory.url, "am_wrong") as stranger:
        stranger.stats()


def test_the_async_client_finds_its_arguments_as_the_command_does(api, monkeypatch):
    monkeypatch.setenv("AGENTMEM_URL", api.server.url)
    monkeypatch.setenv("AGENTMEM_API_KEY", api.server.key(api.project))

    async def use():
        async with AsyncClient(agent="bot") as memory:
            await asyncio.gather(*(memory.store(type="event", data=event(f"walrus {n}")) for n in range(3)))
            return [each["agent"] async for each in memory.paginate(memory.recall, type="events", limit=2)]

    assert asyncio.run(use()) == ["bot"] * 3


def test_a_write_whose_reply_is_lost_happens_once(api):
    connections = []

    def lose_the_first_reply(client):
        connections.append(client)
        if len(connections) > 1:
            return relay(client, api.server.port)
        request = b""
        while b"walrus" not in request:
            request += client.recv(2**16)
        with socket.create_connection(("127.0.0.1", api.server.port)) as server:
            server.sendall(request)
            return server.recv(2**16)

    with listening(lose_the_first_reply) as port, Client(f"http://127.0.0.1:{port}", api.key, api.project) as memory:
        stored = memory.store("event", event("walrus"))
    assert (len(connections), [each["uid"] for each in api.recall()]) == (2, [stored["uid"]])
    with pytest.raises(Unavailable, match=str(port)), Client(memory.url, api.key, "x", retries=0) as gone:
        gone.stats()


def test_context_takes_the_filters_of_search(memory):
    memory.set_state("Busy with the walrus")
    memory.store("event", event("The walrus bills monthly", tags=["billing"]))
    memory.store("event", event("The walrus sleeps", pinned=True))
    memory.store("principle", {"name": "cents", "content": "Count in cents", "tags": ["billing"]})

    def given(**narrowing):
        return {item["kind"] for item in memory.context(query="walrus", **narrowing)["items"]}

    assert given() == {"state", "event", "principle"}
    assert given(types=["principles"]) == {"principle"}
    text = memory.context(query="walrus", filters={"tags": ["billing"]})["text"]
    assert [each in text for each in ("monthly", "cents", "sleeps", "Busy")] == [True, True, False, False]
    with pytest.raises(Invalid, match="colour"):
        given(filters={"colour": "red"})


def test_the_manuals_agent_loop_hands_a_decision_over(hybrid, monkeypatch):
    loop, paging = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.DOTALL)
    exec(loop, names := {})
    monkeypatch.setenv("AGENTMEM_URL", hybrid.server.url)
    monkeypatch.setenv("AGENTMEM_API_KEY", hybrid.server.key(hybrid.project, owner="Ada"))
    replies = iter([UPLOADS[1], "Done."])
    list(names["chat"](UPLOADS[::2], lambda prompt: next(replies)))
    hybrid.settle()
    monkeypatch.setenv("AGENTMEM_API_KEY", hybrid.server.key(hybrid.project, owner="Bob"))
    assert "exactly 8 MB" in next(iter(list(names["chat"]([UPLOAD_TASK], lambda prompt: prompt))))
    with Client() as memory:
        exec(paging, {"memory": memory, "print": (printed := []).append})
    assert "exactly 8 MB" in printed[0]
