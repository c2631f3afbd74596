"""The HTTP surface around the operations: probes, origins, logs and metrics."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from support.mcp_client import rpc
from support.replies import eventually, ok, refused
from support.samples import fresh_name, item

from sidecar.operations import OPERATIONS


@pytest.mark.parametrize("path", ["/health", "/ready", "/openapi.json"])
def test_probes_and_the_schema_need_no_key(api, path):
    assert ok(api.using(key=None).request("GET", path))


def test_ready_and_stats_say_whether_embeddings_are_on(api, hybrid):
    for client, status in [(api, "off"), (hybrid, "ready")]:
        assert ok(client.request("GET", "/ready"))["embeddings"]["status"] == status
        assert client.stats()["embeddings"]["status"] == status


def test_nothing_is_pending_with_embeddings_off(api):
    api.store()
    assert api.stats()["pending"] == 0


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_openapi_describes_every_operation(plain_server, operation):
    described = plain_server.openapi["paths"][operation.path][operation.method.lower()]
    in_path = {p["name"] for p in described.get("parameters", []) if p["in"] == "path"}
    assert in_path == set(re.findall(r"\{(\w+)\}", operation.path))
    assert operation.role in described["description"]


def test_openapi_schemas_are_valid_and_their_references_resolve(plain_server):
    schemas = plain_server.openapi["components"]["schemas"]
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    references = set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(plain_server.openapi)))
    assert references
    for reference in references:
        root, section, group, name = reference.split("/")
        assert root == "#"
        assert name in plain_server.openapi[section][group]


def test_unknown_routes_and_methods_have_the_error_shape(api):
    refused(api.request("GET", "nothing"), 404)
    refused(api.request("DELETE", "store"), 405)


@pytest.mark.parametrize("host", ["agentmem:8422", "localhost", "memory.example.test"])
def test_any_host_name_is_served(api, host):
    assert ok(api.request("GET", "stats", headers={"Host": host}))["total"] == 0
    assert ok(api.post("/mcp", rpc("tools/list"), {"Host": host}))["result"]["tools"]


@pytest.mark.parametrize("origin", ["https://app.example.test", "null", "http://localhost.example.test"])
def test_a_foreign_origin_is_refused_by_the_settings_name(api, origin):
    refused(api.post("store", item(), {"Origin": origin}), 403, "AGENTMEM_ALLOWED_ORIGINS")
    refused(api.post("/mcp", rpc("tools/list"), {"Origin": origin}), 403, "AGENTMEM_ALLOWED_ORIGINS")
    assert api.stats()["total"] == 0


def test_the_servers_own_origin_is_served(api):
    assert ok(api.post("store", item(), {"Origin": api.server.url}))["version"] == 1


@pytest.mark.sqlite_only
def test_listed_origins_are_served(new_server):
    client = new_server(AGENTMEM_ALLOWED_ORIGINS="https://a.example.test,https://b.example.test").start().admin
    ok(client.post("store", item(), {"Origin": "https://a.example.test"}))
    ok(client.post("/mcp", rpc("tools/list"), {"Origin": "https://b.example.test"}))
    refused(client.post("store", item(), {"Origin": "https://c.example.test"}), 403)


def test_every_log_line_is_json_and_a_request_is_found_by_its_id(either):
    replies = [either.post("store", item()), either.using(key=None).post("store", item())]
    request_ids = {reply.headers["X-Request-Id"] for reply in replies}
    assert len(request_ids) == 2
    eventually(lambda: all(id in either.server.log() for id in request_ids), "the log")
    lines = [json.loads(line) for line in either.server.log().split("\n")[:-1]]
    assert request_ids <= {line.get("request_id") for line in lines}


def test_logs_hold_neither_keys_nor_memory_text(either):
    text = fresh_name()
    client = either.server.client(role="write")
    entity = client.store("entity", name=text, content=text, metadata={text: text}, tags=[text])
    client.get(entity["id"])
    client.set_state(text)
    client.search(text)
    client.settle()
    refused(client.post("store", item(content=text, timestamp=text)), 400)
    refused(client.using(key=client.key + "x").post("store", item()), 401)
    with client.mcp() as mcp:
        mcp.call("search", query=text)
        mcp.error("store", type=text, data=text)
    client.post("/mcp", {"jsonrpc": "2.0", "id": 1, "params": text})
    last = client.request("GET", "stats").headers["X-Request-Id"]
    eventually(lambda: last in client.server.log(), "the log")
    for secret in (text, client.key[-16:], client.server.admin.key[-16:]):
        assert secret not in client.server.log()


def test_metrics_take_any_key_on_every_project(api):
    refused(api.using(key=None).request("GET", "/metrics"), 401)
    refused(api.server.client(role="admin").request("GET", "/metrics"), 403)
    assert api.using(key=api.server.key("*", role="read")).metrics()


def test_metrics_count_requests_operations_search_and_the_queue(hybrid):
    before = hybrid.metrics()
    hybrid.store()
    hybrid.settle()
    hybrid.search("title")
    grown = {key[0] for key, value in hybrid.metrics().items() if value > before.get(key, 0)}
    for subject in ("request", "operation", "search", "job"):
        assert any(subject in name for name in grown), subject


def test_callers_cannot_add_metric_labels(api):
    def call_with_new_names():
        client = api.server.client().using(agent=fresh_name(), session=fresh_name())
        client.get(client.store(id=fresh_name(), type=fresh_name())["id"])
        client.request("GET", f"/{fresh_name()}")
        client.request(fresh_name().upper(), "stats")
        client.post("/mcp", rpc("tools/call", name=fresh_name(), arguments={}))
        return set(api.metrics())

    api.metrics()
    assert call_with_new_names() == call_with_new_names()
