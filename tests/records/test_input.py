"""Bad input is refused by name and writes nothing; odd input and input at a limit work."""

import json

import pytest
from support.mcp_client import rpc
from support.replies import ids, ok, refused
from support.samples import KINDS, MIB, REQUIRED, item


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


@pytest.mark.parametrize(("kind", "field"), [(kind, field) for kind in KINDS for field in REQUIRED[kind]])
def test_a_missing_required_field_is_named(api, kind, field):
    data = {name: value for name, value in REQUIRED[kind].items() if name != field}
    refused(api.post("store", {"type": kind, "data": data}), 400, field)
    assert api.stats()["total"] == 0


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("title", None),
        ("title", ["a"]),
        ("content", {"a": 1}),
        ("timestamp", "yesterday-ish"),
        ("timestamp", "09/07/2026"),
        ("timestamp", "2026-02-30"),
        ("timestamp", "0001-01-01T00:00:00+14:00"),
        ("timestamp", "9999-12-31T23:59:59-14:00"),
        ("expires_at", "never"),
        ("metadata", [1]),
        ("tags", [{"a": 1}]),
        ("importance", 1.1),
        ("confidence", -0.1),
        ("visibility", "secret"),
        ("files", [{"sha256": "ab" * 32}]),
        ("colour", "red"),
        ("period", "2026-W10"),
    ],
    ids=str,
)
def test_a_bad_field_is_named_on_creation_and_on_update(api, field, value):
    refused(api.post("store", item(**{field: value})), 400, field)
    api.store(id="e")
    refused(api.memory("PATCH", "e", {field: value}), 400, field)
    assert [record["version"] for record in api.recall()] == [1]


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("store", {"data": REQUIRED["event"]}, "type"),
        ("store", {"type": "event"}, "data"),
        ("store", {"type": "event", "data": [1]}, "data"),
        ("store", item() | {"colour": 1}, "colour"),
        ("store", item("summary", event_count="lots"), "event_count"),
        ("store", item("principle", source_lessons=7), "source_lessons"),
        ("store/batch", {"items": 7}, "items"),
        ("recall", {}, "type"),
        ("recall", {"type": ","}, "type"),
        ("recall", {"type": "[events"}, "type"),
        ("recall", {"type": "events", "limit": "many"}, "limit"),
        ("recall", {"type": "events", "limit": -1}, "limit"),
        ("recall", {"type": "events", "limit": 1001}, "limit"),
        ("recall", {"type": "events", "cursor": "nonsense"}, "cursor"),
        ("recall", {"type": "events", "filters": [1]}, "filters"),
        ("recall", {"type": "events", "filters": {"since": "09/07/2026"}}, "since"),
        ("recall", {"type": "events", "filters": {"tier": "tepid"}}, "tier"),
        ("search", {}, "query"),
        ("search", {"query": ["a"]}, "query"),
        ("search", {"query": "a", "limit": 1001}, "limit"),
        ("search", {"query": "a", "min_relevance": 2}, "min_relevance"),
        ("search", {"query": "a", "filters": {"colour": 1}}, "colour"),
    ],
)
def test_a_bad_argument_is_named(api, path, body, field):
    refused(api.post(path, body), 400, field)


def test_a_bad_query_parameter_or_state_is_named(api):
    refused(api.request("GET", "session", format="yaml"), 400, "format")
    refused(api.request("GET", "export/markdown", since="soon"), 400, "since")
    refused(api.request("GET", "export/markdown", cursor="nonsense"), 400, "cursor")
    refused(api.request("PUT", "state", {}), 400, "content")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("store", {"type": "memo", "data": {}}),
        ("recall", {"type": "memo"}),
        ("search", {"query": "a", "types": ["memo"]}),
    ],
)
def test_an_unknown_kind_lists_the_valid_ones(api, path, body):
    refused(api.post(path, body), 400, "event", "entit", "lesson", "principle", "summar")


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"null", b"7", b'{"type": "\xff"}', b"[" * 100_000, b'{"type": ' + b"9" * 5000 + b"}"],
    ids=lambda body: repr(body[:12]),
)
def test_a_body_that_is_not_a_json_object_is_refused(api, body):
    refused(api.post("store", body), 400)


@pytest.mark.parametrize("number", ["NaN", "Infinity", "1e999"])
def test_a_number_that_json_cannot_carry_back_is_refused(api, number):
    body = json.dumps(item(metadata={"n": "?"})).replace('"?"', number)
    refused(api.post("store", body.encode()), 400)
    assert api.recall() == []


@pytest.mark.parametrize("bad", ["\ud800", "\udfff", "\0"], ids=ascii)
def test_a_lone_surrogate_or_nul_becomes_the_replacement_character(either, bad):
    text, clean = f"walrus {bad} tusk", "walrus \ufffd tusk"
    either.store(id="e", title=text, content=text, metadata={text: [text]})
    either.set_state(text)
    either.settle()
    record = either.get("e")
    assert (record["title"], record["content"], record["metadata"]) == (clean, clean, {clean: [clean]})
    assert either.state()["content"] == clean
    assert ids(either.search(text)) == ["e"]
    assert clean in either.export()["events/e.md"]
    assert clean in either.compact_briefing()


@pytest.mark.parametrize("bad", ["\ud800", "\0"], ids=ascii)
def test_the_same_repair_is_made_over_mcp(api, bad):
    arguments = item(id="e", content=f"a{bad}b") | {"project": api.project}
    reply = ok(api.post("/mcp", rpc("tools/call", name="store", arguments=arguments)))
    assert not reply["result"].get("isError"), reply
    assert api.get("e")["content"] == "a\ufffdb"


@pytest.mark.slow
def test_content_may_be_one_mebibyte(api):
    content = "word ".ljust(64) * (MIB // 64)
    assert api.get(api.store(content=content)["id"])["content"] == content
    refused(api.post("store", item(content=content + "x")), 413, "content")
    refused(api.post("store", item(content="北" * (MIB // 3 + 1))), 413, "content")
    refused(api.request("PUT", "state", {"content": content + "x"}), 413, "content")


def test_a_body_may_be_eight_mebibytes_however_it_is_sent(api):
    body = json.dumps(item()).encode().ljust(8 * MIB)
    ok(api.post("store", body))
    refused(api.post("store", body + b" "), 413)
    refused(api.post("store", iter([body, b" "])), 413)
    assert api.stats()["total"] == 1


def test_mcp_has_the_same_body_limit(api):
    body = json.dumps(rpc("tools/list")).encode().ljust(8 * MIB)
    assert ok(api.post("/mcp", body))["result"]["tools"]
    refused(api.post("/mcp", body + b" "), 413)


def test_a_query_may_be_8192_characters(either):
    either.store(id="e", content="walrus")
    query = " ".join(["walrus", *(f"w{n}" for n in range(2000))])[:8192]
    assert ids(either.search(query)) == ["e"]
    refused(either.post("search", {"query": query + "x"}), 400, "query")


def test_json_may_nest_64_deep(api):
    """The body and its `data` are the first two levels."""
    assert api.get(api.store(metadata=nested(62))["id"])["metadata"] == nested(62)
    refused(api.post("store", item(metadata=nested(63))), 400, "64")


@pytest.mark.slow
def test_a_batch_and_a_limit_may_be_1000(api):
    refused(api.post("store/batch", {"items": [item()] * 1001}), 400, "items")
    api.batch([item(content=f"walrus {n}") for n in range(1000)])
    assert len(api.recall(limit=1000)) == len(api.search("walrus", limit=1000)) == 1000


@pytest.mark.parametrize("name", ["x" * 129, "a,b", "*", "a*", "a\nb", "a\x7fb"], ids=lambda n: repr(n[:9]))
def test_a_bad_project_name_is_refused(api, name):
    refused(api.using(project=name).post("store", item()), 400, "project")


def test_a_project_name_cannot_hold_a_slash(api):
    refused(api.using(project="a/b").post("store", item()), 404)
    with api.mcp() as mcp:
        assert "project" in mcp.error("store", **item(), project="a/b")


@pytest.mark.parametrize("suffix", ["x" * 115, " Zoë 北", "%2F'\"?#"], ids=lambda n: repr(n[:9]))
def test_any_other_project_name_works(api, suffix):
    client = api.server.client(api.project + suffix, role="write")
    assert client.store("principle", content="walrus")["id"] == f"{client.project}/keep-notes"
    assert len(client.search("walrus")) == 1
    assert api.search("walrus") == []
