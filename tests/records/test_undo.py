"""Undo takes back exactly what one owner's session did."""

import pytest
from support.replies import contents, ok, refused
from support.samples import ago


@pytest.fixture
def ada(api):
    return api.server.client(api.project, owner="ada").using(session="s1")


@pytest.fixture(params=["event", "fact"])
def memory(request, api):
    """The uid of a memory that says "good"."""
    return api.store(request.param, content="good")["uid"]


def undo(client, **which):
    return ok(client.post("undo", which))


def test_a_name_that_two_owners_used_needs_the_owner(api, ada):
    bob = api.server.client(api.project, owner="bob").using(session="s1")
    ada.store(content="hers")
    bob.store(content="his")
    refused(api.as_admin().post("undo", {"session": "s1"}), 409, "ada", "bob")
    assert undo(api.as_admin(), session="s1", owner="bob")["owner"] == "bob"
    assert contents(api.recall()) == ["hers"]


def test_it_says_when_nothing_changed(api):
    never = undo(api, session="never")
    assert (never["changed"], "Nothing matched" in never["message"]) == (False, True)
    own = api.using(session="s1")
    own.store()
    assert undo(own, session="s1")["changed"]
    again = undo(own, session="s1")
    assert (again["changed"], "Nothing changed" in again["message"], api.recall()) == (False, True, [])


def test_the_preview_lists_by_title_all_that_the_undo_then_changes(api, ada):
    edited, forgotten = (api.store(title=title)["uid"] for title in ("Edited", "Forgotten"))
    api.set_state("before")
    api.as_admin().set_policy(require_review=True)
    ada.store(title="Added", content="We chose the zebra library")
    ada.update(edited, content="bad")
    ada.forget(forgotten)
    ada.set_state("after")
    ada.store("principle", name="Held")
    api.run("digest")
    before = api.export_lines()
    preview = undo(ada, session="s1", dry_run=True)
    assert (api.export_lines(), len(api.inbox())) == (before, 1)
    listed = {name: [(each["title"], *each["fields"]) for each in preview[name]] for name in ("removed", "restored")}
    assert listed == {
        "removed": [("Added",)],
        "restored": [("Edited", "content"), ("Forgotten", "lifecycle"), ("The state", "content")],
    }
    assert (preview["left_inbox"], [each["kind"] for each in preview["withdrawn"]]) == (["Held"], ["summary"])
    done = undo(ada, session="s1")
    assert done | {"dry_run": True, "message": ""} == preview | {"message": ""}
    assert (api.inbox(), api.state()["content"]) == ([], "before")


def test_a_memory_that_names_the_session_in_its_data_is_taken_back(api):
    api.store(session="s1")
    assert len(api.undo(session="s1")["removed"]) == 1
    assert api.recall(session="s1") == []


def test_someone_elses_later_forget_stands(api, ada, memory):
    ada.forget(memory)
    api.restore(memory)
    api.forget(memory)
    assert not undo(ada, session="s1")["changed"]
    refused(api.memory("GET", memory), 404)


def test_an_edit_is_undone_around_someone_elses_tag(api, ada, memory):
    ada.update(memory, content="bad")
    api.update(memory, tags=["theirs"])
    ada.update(memory, importance=0.9)
    assert undo(ada, session="s1")["restored"][0]["fields"] == ["content", "importance"]
    now = api.get(memory)
    assert (now["content"], now["importance"], now["tags"]) == ("good", 0.5, ["theirs"])


def test_an_edit_is_undone_although_the_memory_was_forgotten(api, ada, memory):
    ada.update(memory, content="bad")
    api.forget(memory)
    undo(ada, session="s1")
    refused(api.memory("GET", memory), 404)
    api.restore(memory)
    assert api.get(memory)["content"] == "good"


@pytest.mark.postgres_once
@pytest.mark.parametrize("order", [("s1", "s2"), ("s2", "s1")])
def test_two_sessions_edits_are_undone_in_either_order(api, memory, order):
    for session in ("s1", "s2"):
        api.using(session=session).update(memory, content=f"by {session}")
    first = api.undo(session=order[0])
    assert (bool(first["kept"]), api.get(memory)["content"]) == (order[0] == "s1", f"by {order[1]}")
    api.undo(session=order[1])
    assert api.get(memory)["content"] == "good"


def test_an_undo_can_be_undone_again_and_again(api, memory):
    api.using(session="u0").update(memory, content="bad")
    for step, expected in enumerate(["good", "bad", "good", "bad"]):
        api.using(session=f"u{step + 1}").undo(session=f"u{step}")
        assert api.get(memory)["content"] == expected


def test_a_value_that_was_backdated_later_goes_on_once_its_successor_is_undone(api):
    api.store("fact", key="db", content="March", effective_at=ago(days=90))
    api.using(session="s1").store("fact", key="db", content="June", effective_at=ago(days=10))
    api.store("fact", key="db", content="April", effective_at=ago(days=60))
    api.undo(session="s1")
    assert contents(api.recall("facts")) == contents(api.recall_at("facts", as_of=ago(days=5))) == ["April"]


@pytest.mark.parametrize("first", ["shared", "owner"])
def test_it_never_shares_what_was_written_in_private(api, ada, first):
    later = ada.using(session="s2")
    if first == "shared":
        uid = later.store(content="harmless")["uid"]
        ada.update(uid, visibility="owner")
        later.update(uid, content="secret zebra")
    else:
        uid = later.store(content="secret zebra", visibility="owner")["uid"]
        ada.update(uid, content="harmless")
        later.update(uid, visibility="shared")
    assert len(ada.undo(session="s1")["kept"]) == 1
    assert "zebra" not in str(api.export_lines())


def test_a_conflict_is_open_again_once_its_decision_is_undone(api, ada):
    for port in (8080, 9090):
        api.store(title="Port", content=f"The api port is {port}")
    api.run("consolidate")
    ada.accept(api.inbox()[0]["id"])
    ada.undo(session="s1")
    api.run("consolidate")
    assert (len(api.recall()), len(api.inbox(kind="conflict"))) == (2, 1)
