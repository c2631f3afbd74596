"""The MCP endpoint, through the SDK's client and as raw JSON-RPC."""

import json

import pytest
from jsonschema import Draft202012Validator
from support.mcp_client import MCP_MODES, rpc
from support.replies import ids, ok
from support.samples import REQUIRED, item

from sidecar.operations import OPERATIONS

EVERYDAY_TOOLS = {"session", "get_state", "set_state", "store", "recall", "search", "get", "update", "forget"}
EVERYDAY_TOOLS |= {"context", "remember"}


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from objects_in(child)


@pytest.mark.parametrize("mode", MCP_MODES)
def test_an_agent_stores_a_memory_and_finds_it_in_its_own_words(hybrid, mode):
    with hybrid.mcp(mode) as mcp:
        stored = mcp.call("store", **item(content="The standby database lives in Oslo"))
        mcp.call("store", **item(content="Lunch is served at noon"))
        hybrid.settle()
        assert ids(mcp.call("search", query="where is the failover replica"))[0] == stored["id"]


def test_a_result_is_the_rest_reply_as_compact_json(api, mcp):
    mcp.call("store", **item(id="e", content="温室 walrus"))
    mcp.call("set_state", content="busy")
    assert mcp.call("get_state") == api.state()
    assert ids(mcp.call("search", query="walrus")) == ["e"]
    assert mcp.call("recall", type="events") == api.recall()
    assert mcp.text("get", id="e") == json.dumps(api.get("e"), ensure_ascii=False, separators=(",", ":"))


@pytest.mark.parametrize(
    ("headers", "gets_object"),
    [
        ({}, True),
        ({"MCP-Protocol-Version": "2025-11-25"}, True),
        ({"MCP-Protocol-Version": "2025-06-18", "X-Agent": "gemini"}, True),
        ({"MCP-Protocol-Version": "2025-06-18"}, False),
        ({"MCP-Protocol-Version": "2025-11-25", "X-Agent": "hermes"}, False),
        ({"MCP-Protocol-Version": "2025-11-25", "User-Agent": "claude-code/2.1.0"}, False),
    ],
    ids=str,
)
def test_a_list_also_comes_as_an_object_where_the_client_may_be_gemini(api, headers, gets_object):
    def result(name, **arguments):
        body = rpc("tools/call", name=name, arguments=arguments | {"project": api.project})
        return ok(api.request("POST", "/mcp", body, headers))["result"]

    api.store(id="e", content="walrus")
    for found in (result("search", query="walrus"), result("recall", type="events")):
        (block,) = found["content"]
        assert ids(listed := json.loads(block["text"])) == ["e"]
        assert found.get("structuredContent") == ({"result": listed} if gets_object else None)
    assert "structuredContent" not in result("get", id="e") | result("session")


def test_session_is_compact_text_unless_json_is_asked_for(api, mcp):
    api.store()
    assert mcp.text("session") == api.compact_briefing()
    assert mcp.call("session", format="json")["counts"] == api.briefing()["counts"]


def test_a_memory_is_updated_and_forgotten(api, mcp):
    api.store(id="e")
    assert mcp.call("update", id="e", data={"content": "Newer"}).items() <= api.get("e").items()
    assert api.get("e")["content"] == "Newer"
    mcp.call("forget", id="e")
    assert api.recall() == []
    assert "forgotten" in mcp.error("get", id="e")


def test_the_default_tool_list_is_small_and_described(api, mcp):
    tools = mcp.tools()
    assert set(tools) >= EVERYDAY_TOOLS
    assert len(tools) <= 11
    assert all(len(tool.description) > 20 for tool in tools.values())
    assert tools["search"].annotations.read_only_hint
    assert not tools["store"].annotations.read_only_hint
    assert all(name in mcp.sdk.instructions for name in ("session", "search", "store", "remember"))
    assert all(tool.annotations.open_world_hint is False for tool in tools.values())
    listing = ok(api.post("/mcp", rpc("tools/list")))["result"]["tools"]
    assert len(json.dumps(listing, ensure_ascii=False, separators=(",", ":"))) <= 8000


@pytest.mark.parametrize(
    ("role", "roles"), [("read", {"read"}), ("write", {"read", "write"}), ("admin", {"read", "write", "admin"})]
)
def test_the_full_list_has_every_operation_that_the_key_may_call(api, role, roles):
    with api.using(key=api.server.key("*", role=role)).mcp(path="/mcp?tools=all") as mcp:
        assert set(mcp.tools()) == {name for name, op in OPERATIONS.items() if op.role in roles}


def test_tool_schemas_are_plain_enough_for_every_host(plain_server):
    with plain_server.admin.mcp(path="/mcp?tools=all") as mcp:
        tools = mcp.tools()
    assert tools
    for name, tool in tools.items():
        Draft202012Validator.check_schema(tool.input_schema)
        assert tool.input_schema["type"] == "object"
        for node in objects_in(tool.input_schema):
            assert not {"$ref", "$defs", "anyOf", "oneOf", "allOf"} & set(node), name
            assert node.get("type") != "array" or "items" in node, name


def test_arguments_sent_as_strings_mean_the_same(api, mcp):
    api.batch([item(content=f"port 8080 walrus {n}") for n in range(6)] + [item("lesson", content="walrus")])
    hits = mcp.call("search", query="walrus", types='["events"]', limit="4")
    assert [hit["type"] for hit in hits] == ["event"] * 4
    assert len(mcp.call("recall", type='["events", "lessons"]')) == 7
    assert mcp.call("recall", type="events", filters='{"event_type": "none"}') == []
    stored = mcp.call("store", type="entity", data=json.dumps(REQUIRED["entity"]))
    assert api.get(stored["id"])["name"] == "billing"


def test_text_that_looks_like_json_stays_text(api, mcp):
    api.store(id="e", content="Listens on 8080")
    assert ids(mcp.call("search", query="8080")) == ["e"]
    mcp.call("set_state", content="{}")
    assert api.state()["content"] == "{}"


def test_bad_arguments_are_tool_errors_that_name_the_field(api, mcp):
    assert "limit" in mcp.error("search", query="a", limit="many")
    assert "query" in mcp.error("search")
    assert "data" in mcp.error("store", type="event", data="{not json")
    assert "title" in mcp.error("store", type="event", data={"type": "x", "content": "x"})
    assert "colour" in mcp.error("store", **item(colour="red"))
    assert "project" in mcp.error("store", **item(), project=["a"])
    assert api.stats()["total"] == 0


def test_arguments_that_a_host_adds_or_leaves_null_are_ignored(api, mcp):
    api.store(id="e", content="walrus")
    assert ids(mcp.call("search", query="walrus", wait_for_previous=True, types=None, limit=None)) == ["e"]


def test_an_unknown_tool_is_named(api):
    reply = api.post("/mcp", rpc("tools/call", name="memorise", arguments={})).json()
    assert "error" in reply or reply["result"]["isError"]
    assert "memorise" in str(reply)


def test_the_project_is_the_argument_then_the_header_then_the_keys_only_one(api):
    other = api.server.client(role="write")
    with api.mcp() as mcp:
        mcp.call("store", **item(id="header"))
        mcp.call("store", **item(id="argument"), project=other.project)
    with other.mcp(name_project=False) as mcp:
        mcp.call("store", **item(id="only"))
    assert (set(ids(api.recall())), set(ids(other.recall()))) == ({"header"}, {"argument", "only"})


@pytest.mark.parametrize("projects", [["*"], ["one", "two"]], ids=str)
def test_a_key_on_several_projects_must_name_one(api, projects):
    with api.using(key=api.server.key(*projects)).mcp(name_project=False) as mcp:
        assert "project" in mcp.error("get_state")


def test_default_replies_are_bounded_and_say_how_to_get_the_rest(api):
    content = "The walrus report goes on. ".ljust(100) * 200
    api.batch([item(title=f"Report {n}", content=content) for n in range(200)])
    with api.mcp() as mcp:
        assert len(mcp.text("search", query="walrus")) < 15_000
        assert len(mcp.text("session")) < 15_000
        recalled = mcp.text("recall", type="events")
        assert len(recalled) < 60_000
        record = json.loads(recalled)[0]
        assert "get" in record["truncated"]
        assert mcp.call("get", id=record["id"])["content"] == content
    assert api.recall()[0]["content"] == content


@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_older_revisions_initialize_without_a_redirect_or_a_session(api, path, revision):
    hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    reply = api.post(path, rpc("initialize", **hello))
    assert ok(reply)["result"]["protocolVersion"] == revision
    assert "Mcp-Session-Id" not in reply.headers


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"[" * 100_000], ids=lambda body: repr(body[:4]))
def test_a_malformed_message_is_refused(api, body):
    assert api.post("/mcp", body).status_code == 400


@pytest.mark.sqlite_only
def test_a_restart_between_two_calls_goes_unnoticed(new_server):
    client = new_server().start().client()
    with client.mcp("auto") as new, client.mcp("legacy") as old:
        new.call("store", **item(id="new"))
        old.call("store", **item(id="old"))
        client.server.restart()
        for mcp in (new, old):
            assert set(ids(mcp.call("recall", type="events"))) == {"new", "old"}
