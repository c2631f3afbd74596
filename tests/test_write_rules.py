"""Writes that could lose or revive something by accident."""

from harness import ids, item, ok, refused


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
