"""Privacy on every path, policies, gates, `also` and the audit log."""

import pytest
from support.replies import ids, ok, refused
from support.samples import item, moment


@pytest.fixture(scope="module")
def other_key(plain_server):
    return plain_server.key("*")


@pytest.mark.parametrize("visibility", ["agent", "session"])
def test_no_path_shows_a_private_memory_to_one_who_claims_its_names(api, other_key, visibility):
    ada = api.using(agent="ada", session="s")
    other = ada.using(key=other_key)
    ada.store(id="open")
    uid = ada.store(id="mine", title="walrus", sources=["open"], visibility=visibility)["uid"]
    then = moment()
    for read in (
        lambda c: c.search("walrus"),
        lambda c: c.search("walrus", as_of=then),
        lambda c: c.using(project=f"{c.project}x").search("walrus", also=[c.project]),
        lambda c: c.recall_at("events", known_at=then),
        lambda c: c.memory("GET", "mine", history=True).text,
        lambda c: c.get("open"),
        lambda c: c.briefing(),
        lambda c: c.export(),
        lambda c: c.export_lines(),
    ):
        for client, sees in ((ada, True), (other, False)):
            text = str(read(client))
            assert ("walrus" in text or uid in text) == sees, text
    assert other.stats()["total"] == 1
    refused(other.memory("DELETE", uid), 404)
    refused(other.post(f"memories/{uid}/archive"), 404)
    refused(other.post("store", item(supersedes=[uid])), 400)


def test_default_visibility_and_owner_only_edits(api, other_key):
    other = api.using(key=other_key)
    api.store(id="shared")
    api.as_admin().set_policy(default_visibility="agent", owner_only_edits=True)
    api.store(id="private")
    assert ids(other.recall()) == ["shared"]
    refused(other.memory("PATCH", "shared", {"content": "x"}), 403, "owner_only_edits")
    refused(other.memory("DELETE", "shared"), 403)
    refused(other.post("store", item(supersedes=["shared"], visibility="shared")), 403)
    assert api.update("shared", content="x")["version"] == 2
    assert api.as_admin().update("shared", content="y")["version"] == 3


def test_excluded_terms_refuse_a_write_and_stay_out_of_the_audit_log(api):
    api.as_admin().set_policy(excluded_terms=["Walrus"])
    for data in ({"content": "a WALRUS"}, {"tags": ["walrus"]}, {"metadata": {"a": ["wAlrus"]}}):
        refused(api.post("store/batch", {"items": [item(), item(**data)]}), 400, "excluded_terms")
    refused(api.request("PUT", "state", {"content": "walrus"}), 400)
    assert api.stats()["total"] == 0
    (entry,) = api.as_admin().audit()
    assert entry["action"] == "policy"
    assert "Walrus" not in str(entry)


def test_also_needs_the_key_to_cover_the_project_and_its_gate_open(api):
    team = api.server.client()
    for client in (api, team):
        client.store(title="walrus")
    assert {hit["project"] for hit in api.search("walrus", also=[team.project])} == {api.project, team.project}
    narrow, body = api.server.client(api.project, role="read"), {"query": "walrus", "also": [team.project]}
    refused(narrow.post("search", body), 403)
    assert any("key" in entry["action"] for entry in api.as_admin().audit())
    team.as_admin().set_policy(read_enabled=False)
    refused(api.post("search", body), 403, "read_enabled")


def test_gates_survive_a_restart(new_server):
    server = new_server().start()
    closed, other = server.client(), server.client()
    closed.as_admin().set_policy(read_enabled=False)
    ok(server.admin.request("PATCH", "/v1/policy", {"write_enabled": False}))
    server.restart()
    for path in ("session", "state", "export", "export/markdown", "memories/a"):
        refused(closed.request("GET", path), 403, "this project")
    refused(other.post("store", item()), 403, "this server")
    refused(other.import_lines([item()]), 403)
    assert other.recall() == []
    with closed.mcp() as mcp:
        assert "switched off" in mcp.attempt("search", query="walrus")[1]
    ok(server.admin.request("PATCH", "/v1/policy", {"write_enabled": True}))
    closed.store(id="a")
    closed.as_admin().set_policy(read_enabled=True)
    assert ids(closed.recall()) == ["a"]
