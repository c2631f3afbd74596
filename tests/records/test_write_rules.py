"""Writes that could lose or revive something by accident."""

from support.replies import ids, ok, refused
from support.samples import item


def test_two_memories_cannot_supersede_each_other(api):
    api.store(id="one")
    api.store(id="two", supersedes=["one"])
    refused(api.memory("PATCH", "one", {"supersedes": ["two"]}), 400, "supersedes")
    ok(api.post("store", {"type": "event", "data": {"id": "one", "tags": ["late"]}}))
    assert ids(api.recall()) == ["two"]


def test_a_renamed_entity_is_not_overwritten_through_its_old_name(api):
    id_ = api.store("entity", name="old")["id"]
    api.update(id_, name="new")
    refused(api.post("store", item("entity", name="old")), 409, "renamed")


def test_a_forgotten_principle_gives_back_its_lessons(api):
    api.store("lesson", id="lesson")
    principle = api.store("principle", source_lessons=["lesson"])
    assert api.briefing()["recent_lessons"] == []
    api.forget(principle["id"])
    assert ids(api.briefing()["recent_lessons"]) == ["lesson"]


def test_storing_over_a_forgotten_id_starts_afresh(api):
    api.forget(api.store("entity", tags=["junk"])["id"])
    assert api.get(api.store("entity")["id"])["tags"] == []


def test_a_record_can_be_sent_back_when_its_source_has_gone(api):
    source = api.store()
    made = api.store(sources=[source["id"]])
    api.update(source["id"], expires_at="2020-01-01")
    edited = ok(api.memory("PATCH", made["id"], api.get(made["id"]) | {"content": "edited"}))
    assert (edited["content"], edited["sources"]) == ("edited", [source["uid"]])


def test_a_uid_of_another_kind_is_no_id(api):
    refused(api.post("store", item("lesson", id=api.store()["uid"])), 400, "event")


def test_each_kinds_type_filter_applies_to_that_kind(api):
    api.batch([item(kind, id=f"{kind}-{type_}", type=type_) for kind in ("event", "lesson") for type_ in "ab"])
    filters = {"event_type": "a", "lesson_type": "b"}
    assert set(ids(api.recall(["events", "lessons"], **filters))) == {"event-a", "lesson-b"}
    assert set(ids(api.search("content", filters=filters))) == {"event-a", "lesson-b"}


def test_a_retried_key_creation_makes_one_key(api):
    body, retry = {"label": "x", "projects": [api.project]}, {"Idempotency-Key": api.project}
    made = ok(api.server.admin.post("/v1/keys", body, retry))
    refused(api.server.admin.post("/v1/keys", body, retry), 409, made["id"])


def test_two_bad_sessions_can_both_be_undone(api):
    api.store(id="x", content="good")
    for session in ("one", "two"):
        api.using(session=session).store(id="x", content=session)
    for session in ("two", "one"):
        ok(api.post("undo", {"session": session}))
    assert api.get("x")["content"] == "good"


def test_sharing_a_fact_with_new_words_keeps_the_old_ones_private(api):
    id_ = api.store("fact", key="k", content="walrus", visibility="agent")["id"]
    api.update(id_, visibility="shared", content="public")
    seen = api.server.client(api.project, role="read").get(id_, history=True)
    assert seen["content"] == "public"
    assert "walrus" not in str(seen)


def test_a_forgotten_fact_can_be_stored_again_with_an_earlier_date(api):
    api.forget(api.store("fact", key="k", content="junk")["id"])
    api.store("fact", key="k", content="fresh", effective_at="2026-01-01")
    assert [each["content"] for each in api.recall("facts")] == ["fresh"]


def test_correcting_a_scheduled_fact_leaves_it_scheduled(api):
    id_ = api.store("fact", key="k", content="tpyo", effective_at="2999-01-01")["id"]
    assert api.update(id_, content="typo")["effective_at"].startswith("2999")
    assert api.recall("facts") == []


def test_backfilling_does_not_revive_a_superseded_fact(api):
    old = api.store("fact", key="k", content="January", effective_at="2026-01-01")
    new = api.store("fact", key="other", supersedes=[old["id"]])
    api.store("fact", key="k", content="March", effective_at="2026-03-01")
    assert ids(api.recall("facts")) == [new["id"]]


def test_a_facts_value_is_redacted_by_the_name_of_its_key(api):
    assert "REDACTED" in api.get(api.store("fact", key="db_password", value="Xk9mP2" + "qL7vZ")["id"])["value"]


def test_a_purged_principle_leaves_no_name_on_its_lessons(api):
    api.store("lesson", id="lesson")
    principle = api.store("principle", name="zebraquokka", source_lessons=["lesson"])
    ok(api.server.admin.using(project=api.project).memory("DELETE", principle["id"], purge=True))
    assert "zebraquokka" not in str(api.get("lesson", history=True))
