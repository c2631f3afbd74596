"""Private memories, within one project."""

import pytest
from support.replies import ids, ok, refused
from support.samples import fresh_name, item


@pytest.fixture(scope="module")
def keys(server):
    return {
        "ada": server.key("*", owner="ada"),
        "ada's other": server.key("*", owner="ada"),
        "bob": server.key("*", owner="bob"),
    }


@pytest.fixture
def ada(hybrid, keys):
    return hybrid.using(key=keys["ada"], agent="coder", session="s1")


def sees(client, id):
    """Whether a record about a walrus is visible. Every way of reading must agree."""
    ways = {
        "get": client.memory("GET", id).is_success,
        "history": client.memory("GET", id, history=True).is_success,
        "recall": id in ids(client.recall()),
        "keyword": id in ids(client.search("walrus")),
        "meaning": id in ids(client.search("walrus tusked arctic sea mammal")),
        "briefing": id in ids(client.briefing()["hot_events"]),
        "export": f"events/{id}.md" in client.export(),
    }
    assert len(set(ways.values())) == 1, ways
    return ways["get"]


@pytest.mark.parametrize(
    ("visibility", "expected"),
    [
        ("shared", {"self", "same owner", "other session", "other agent", "unnamed", "other owner"}),
        ("agent", {"self", "same owner", "other session"}),
        ("session", {"self", "same owner"}),
    ],
)
def test_visibility_decides_who_reads_a_record(ada, keys, visibility, expected):
    ada.store(id="e", content="walrus", visibility=visibility)
    ada.settle()
    readers = {
        "self": ada,
        "same owner": ada.using(key=keys["ada's other"]),
        "other session": ada.using(session="s2"),
        "other agent": ada.using(agent="reviewer", session="s2"),
        "unnamed": ada.using(agent=None, session=None),
        "other owner": ada.using(key=keys["bob"]),
    }
    assert {name for name, reader in readers.items() if sees(reader, "e")} == expected


def test_an_admin_does_not_stumble_on_private_records(ada):
    ada.store(id="e", content="walrus", visibility="agent")
    admin = ada.using(key=ada.server.admin.key)
    assert admin.recall() == admin.search("walrus") == admin.briefing()["hot_events"] == []
    refused(admin.memory("GET", "e"), 404)


def test_each_key_is_its_own_owner_by_default(api):
    first, second = (api.server.client(api.project, agent="coder") for _ in range(2))
    first.store(id="e", content="walrus", visibility="agent")
    assert (sees(first, "e"), sees(second, "e")) == (True, False)


def test_a_write_never_meets_another_owners_private_record(ada, keys):
    bob = ada.using(key=keys["bob"])
    uid = ada.store(id="e", content="Ada's", visibility="agent")["uid"]
    for id in ("e", uid):
        refused(bob.memory("PATCH", id, {"content": "Bob's"}), 404)
        refused(bob.memory("DELETE", id), 404)
        refused(bob.post(f"memories/{id}/restore"), 404)
    assert bob.store(id="e", content="Bob's", visibility="agent")["uid"] != uid
    assert (ada.get("e")["content"], bob.get("e")["content"]) == ("Ada's", "Bob's")


def test_a_principle_does_not_consolidate_another_owners_private_lesson(ada, keys):
    lesson = ada.store("lesson", visibility="agent")
    ada.using(key=keys["bob"]).post("store", item("principle", source_lessons=[lesson["id"], lesson["uid"]]))
    assert ada.get(lesson["uid"]).items() >= {"consolidated_to": None, "version": 1}.items()


def test_an_update_that_omits_visibility_keeps_the_record_private(ada, keys):
    ada.store(id="e", content="walrus", visibility="agent")
    ada.store(id="e", content="walrus again")
    assert not sees(ada.using(key=keys["bob"]), "e")
    assert ada.get("e")["content"] == "walrus again"


def test_a_private_record_can_be_shared(ada, keys):
    bob = ada.using(key=keys["bob"])
    ada.store(id="e", content="walrus", visibility="agent")
    assert not sees(bob, "e")
    ada.update("e", visibility="shared")
    assert sees(bob, "e")


def test_session_visibility_needs_a_session(ada):
    refused(ada.using(session=None).post("store", item(visibility="session")), 400, "session")


def test_headers_label_a_record_and_the_key_names_its_owner(ada):
    record = ada.get(ada.store()["id"])
    assert (record["owner"], record["agent"], record["session"]) == ("ada", "coder", "s1")


def test_a_keys_agent_outranks_a_claimed_name(api):
    owner = fresh_name()
    coder = api.server.client(api.project, owner=owner, agent="coder")
    reviewer = api.server.client(api.project, owner=owner, agent="reviewer").using(agent="coder")
    coder.store(id="e", content="walrus", visibility="agent")
    assert not sees(reviewer, "e")
    assert api.get(reviewer.store(agent="coder")["id"])["agent"] == "reviewer"


def test_over_mcp_the_session_is_an_argument(ada):
    with ada.using(session=None).mcp() as mcp:
        mcp.call("store", **item(id="e", visibility="session"), session="s1")
        assert ids(mcp.call("recall", type="events", session="s1")) == ["e"]
        assert mcp.call("recall", type="events", session="s2") == []
    assert ids(ada.recall()) == ["e"]


def test_storing_a_private_entity_again_does_not_publish_it(ada, api):
    ada.store("entity", content="first", visibility="agent")
    ada.store("entity", content="second")
    assert [(each["content"], each["visibility"]) for each in ada.recall("entities")] == [("second", "agent")]
    assert api.using(project=ada.project).recall("entities") == []


def test_a_misplaced_visibility_is_refused_over_mcp(api):
    with api.mcp() as mcp:
        assert "visibility" in mcp.error("store", **item(), visibility="agent")
    assert api.recall() == []


def test_an_admin_cannot_become_an_owner_that_it_does_not_govern(api):
    api.server.key(api.project, "elsewhere", owner=api.project)
    admin = api.server.client(api.project, role="admin")
    refused(admin.post("/v1/keys", {"label": "x", "projects": [api.project], "owner": api.project}), 403, "owner")


def test_owner_visibility_spans_one_owners_agents_and_sessions(api):
    ada, bob = (api.server.client(api.project, owner=name) for name in ("ada", "bob"))
    ada.using(agent="codex", session="s1").store(id="mine", content="walrus", visibility="owner")
    assert ada.using(agent="cursor", session="s2").search("walrus")[0]["id"] == "mine"
    assert bob.using(agent="codex", session="s1").search("walrus") == []
    copy = api.as_admin().using(project=api.project + "-copy")
    assert ok(copy.import_lines(ada.export_lines()))["added"] == 1


@pytest.mark.parametrize("visibility", ["agent", "session", "owner"])
@pytest.mark.parametrize("looks_captured", [{"title": "Task: pay"}, {"metadata": {"source_path": "a.log"}}])
def test_a_scripts_event_that_is_made_private_stays_out_of_the_summary(api, visibility, looks_captured):
    ada = api.server.client(api.project, owner="ada").using(agent="a", session="s")
    ada.store(content="Adopt Postgres for the ledger")
    ada.store(id="x", content="Pay the walrus in herring", **looks_captured)
    ada.update("x", visibility=visibility)
    summary = ada.run("summarize", session="s")["content"]
    assert ("Postgres" in summary, "walrus" in summary) == (True, False)


def test_a_held_write_that_is_private_is_shown_only_to_its_author_and_admins(api):
    ada, admin = api.server.client(api.project, owner="ada").using(agent="a"), api.as_admin()
    admin.set_policy(require_review=True)
    admin.accept(ada.store("principle", id="rule")["review"])
    held = ada.update("rule", visibility="agent", content="A private walrus")["review"]
    assert ["walrus" in str(each.inbox()) for each in (api, ada, admin)] == [False, True, True]
    ok(admin.post(f"review/{held}/accept"))
    assert "walrus" not in str([api.inbox(status="accepted"), api.export_lines()])
    assert ada.get("rule")["content"] == "A private walrus"
