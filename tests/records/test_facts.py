"""Facts, supersession, time travel and undo."""

import pytest
from support.replies import contents, ids, ok, refused
from support.samples import ago, moment


def held(api, **when):
    return contents(api.recall_at("facts", **when))


def test_values_land_in_order_of_effect(api):
    values = {"middle": 10, "future": -5, "oldest": 20, "present": 2, "between": 6}
    uids = {api.store("fact", key="db", content=v, effective_at=ago(days=d))["uid"] for v, d in values.items()}
    assert len(uids) == 1
    assert held(api) == ["present"]
    assert held(api, as_of=ago(days=21)) == []
    for value, days in values.items():
        assert held(api, as_of=ago(days=days - 1)) == [value]
        assert bool(api.search(value)) == (value == "present")


def test_a_subject_makes_a_separate_fact(api):
    for subject in ("api", "web"):
        api.store("fact", key="port", subject=subject, content=subject)
    assert sorted(held(api)) == ["api", "web"]


def test_known_at_leaves_out_a_later_correction(api):
    api.store("fact", key="db", content="believed", effective_at=ago(days=9))
    then = moment()
    api.store("fact", key="db", content="corrected", effective_at=ago(days=5))
    assert held(api, as_of=then) == held(api, as_of=ago(days=3)) == ["corrected"]
    assert held(api, known_at=then) == held(api, as_of=ago(days=3), known_at=then) == ["believed"]
    assert held(api, known_at=ago(days=3)) == []


@pytest.mark.parametrize("clock", ["as_of", "known_at"])
def test_every_read_travels_in_time(either, clock):
    either.store(id="a", title="walrus")
    either.set_state("walrus")
    when = {clock: moment()}
    either.update("a", title="quokka")
    either.set_state("quokka")
    either.forget("a")
    assert either.search("walrus") == either.recall() == []
    for seen in (
        either.search("walrus", **when),
        either.recall_at("events", **when),
        either.state(**when),
        ok(either.request("GET", "session", **when)),
    ):
        assert "walrus" in str(seen)
        assert "quokka" not in str(seen)


def test_what_is_superseded_leaves_and_sources_read_both_ways(api):
    old = api.store(id="old", title="walrus")
    new = api.store("fact", id="new", content="walrus", supersedes=["old"], sources=["old"])
    assert ids(api.search("walrus")) == ["new"]
    assert api.recall() == api.briefing()["hot_events"] == []
    assert api.get("new")["sources"] == [old["uid"]]
    assert api.get("old")["cited_by"] == [new["uid"]]


def test_the_second_of_two_racing_updates_gets_409_and_history_names_authors(api):
    api.using(agent="ada").store(id="a", content="first")
    api.using(agent="bob").update("a", content="second", expected_version=1)
    refused(api.memory("PATCH", "a", {"content": "third", "expected_version": 1}), 409, "expected_version")
    versions = api.get("a", history=True)["versions"]
    assert [(v["content"], v["by"]["agent"]) for v in versions] == [("first", "ada"), ("second", "bob")]


def test_expired_memories_vanish_and_archived_ones_come_back(api):
    api.store(id="expired", title="walrus", expires_at=ago(seconds=1))
    api.store(id="a", title="walrus")
    ok(api.post("memories/a/archive"))
    assert api.search("walrus") == api.recall() == []
    refused(api.memory("GET", "expired"), 404)
    api.restore("a")
    assert ids(api.search("walrus")) == ["a"]


def test_undo_removes_restores_and_keeps(api):
    bad = api.using(session="bad")
    api.store(id="overwritten", content="good")
    for id in ("added", "overwritten", "edited"):
        bad.store(id=id, content="junk")
    api.update("edited", content="mended")
    before, then = api.recall(), moment()
    expected = {"removed": ["added"], "restored": ["overwritten"], "kept": ["edited"]}
    assert api.undo(session="bad", dry_run=True) == expected
    assert api.recall() == before
    refused(api.server.client(api.project, role="write").post("undo", {"session": "bad"}), 403)
    assert api.undo(session="bad") == expected
    assert sorted(contents(api.recall())) == ["good", "mended"]
    assert api.recall_at("events", as_of=then) == before


def test_an_admin_undoes_a_key_from_a_time_on(api):
    key = ok(api.server.admin.post("/v1/keys", {"label": "leaked", "projects": [api.project]}))
    api.using(key=key["key"]).store(id="early")
    since = moment()
    api.using(key=key["key"]).store(id="late")
    api.store(id="others")
    refused(api.post("undo", {"key": key["id"], "since": since}), 403)
    assert api.as_admin().undo(key=key["id"], since=since)["removed"] == ["late"]
    assert ids(api.recall()) == ["others", "early"]


def test_undoing_a_backdated_fact_removes_it_from_the_past(api):
    api.store("fact", key="db", content="right", effective_at=ago(days=9))
    api.using(session="bad").store("fact", key="db", content="wrong", effective_at=ago(days=5))
    api.undo(session="bad")
    assert held(api) == held(api, as_of=ago(days=3)) == ["right"]


def test_undo_does_not_revive_a_value_that_was_undone_before(api):
    api.store("fact", key="db", content="right")
    for session in ("bad", "worse"):
        moment()
        api.using(session=session).store("fact", key="db", content=session)
        api.undo(session=session)
        assert held(api) == ["right"]


def test_undo_falls_back_on_a_value_that_was_backdated_meanwhile(api):
    api.store("fact", key="db", content="oldest", effective_at=ago(days=9))
    api.using(session="bad").store("fact", key="db", content="wrong")
    api.store("fact", key="db", content="newer", effective_at=ago(days=5))
    api.undo(session="bad")
    assert held(api) == ["newer"]
