"""Storing, changing and forgetting records."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.replies import TIME, ids, ok, refused
from support.samples import ALL_KINDS, KINDS, PLURAL, REQUIRED, ago, item

DATED_ID = r"\d{4}-\d\d-\d\d-001"


@pytest.mark.parametrize(
    ("kind", "default_id", "time_field"),
    [
        ("event", DATED_ID, "timestamp"),
        ("entity", "{project}/services/billing", "updated_at"),
        ("lesson", DATED_ID, "timestamp"),
        ("principle", "{project}/keep-notes", "updated_at"),
        ("summary", "{project}/weeks/2026-W10", "created_at"),
    ],
)
def test_each_kind_has_its_default_id_and_reply(api, kind, default_id, time_field):
    stored = api.store(kind)
    assert re.fullmatch(default_id.replace("{project}", api.project), stored["id"])
    assert TIME.fullmatch(stored[time_field])
    assert stored["version"] == 1
    (record,) = api.recall(kind)
    assert record.items() >= (REQUIRED[kind] | stored | {"kind": kind}).items()


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_a_record_is_read_by_id_or_uid_and_its_kind_named_in_either_number(api, kind):
    stored = ok(api.post("store", {"type": PLURAL[kind], "data": REQUIRED[kind]}))
    record = api.get(stored["id"])
    assert api.get(stored["uid"]) == record
    assert record.pop("cited_by") == []
    for only_in_get in ("speaker", "times_given", "mentioned_by", "feedback", "recommendation"):
        record.pop(only_in_get, None)
    assert api.recall(kind) == api.recall(PLURAL[kind]) == [record]


def test_omitted_fields_have_their_defaults(api):
    lesson = api.get(api.store("lesson")["uid"])
    expected = {
        "metadata": {},
        "source_event_id": None,
        "consolidated_to": None,
        "visibility": "shared",
        "importance": 0.5,
        "origin": "deliberate",
    }
    assert {name: lesson[name] for name in expected} == expected
    assert lesson["owner"]
    principle = api.get(api.store("principle")["uid"])
    assert principle["source_lessons"] == []
    assert principle["created_at"] == principle["updated_at"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_common_fields_are_kept_on_every_kind(api, kind):
    fields = {
        "tags": ["db", "ops"],
        "agent": "reviewer",
        "session": "s-1",
        "importance": 0.9,
        "confidence": 0.25,
        "expires_at": "2999-01-01T00:00:00.000Z",
    }
    record = api.get(api.store(kind, **fields, files=["a.py", {"path": "b.py", "sha256": "ab" * 32}])["uid"])
    assert {name: record[name] for name in fields} == fields
    assert [file if isinstance(file, str) else file["path"] for file in record["files"]] == ["a.py", "b.py"]
    assert record["files"][1]["sha256"] == "ab" * 32


def test_text_and_metadata_come_back_as_given(api):
    content = '  温室 🌱 "quoted" \\n\r\n\ttab %s \'; -- \u2028 end\n'
    metadata = {"deep": {"list": [1, 2.5, None, True, "北"]}, "big": 2**70, "": ""}
    record = api.get(api.store(content=content, metadata=metadata)["id"])
    assert (record["content"], record["metadata"]) == (content, metadata)


@pytest.mark.parametrize("id", ["a/b/c", "with space", "50%", "%2F", "a?b#c", "Zoë 北", "x/restore"])
def test_any_id_works_in_a_url_when_percent_encoded(api, id):
    api.store(id=id)
    assert api.update(id, title="Changed")["id"] == id
    api.forget(id)
    api.restore(id)
    assert api.get(id)["title"] == "Changed"


def test_dated_ids_count_across_kinds_within_a_project(api):
    made = [api.store("event"), api.store("lesson"), api.store("event"), api.server.client().store("event")]
    assert [id[-3:] for id in ids(made)] == ["001", "002", "003", "001"]


@pytest.mark.slow
def test_dated_ids_go_past_999(api):
    made = [*api.batch([item() for _ in range(1000)]), api.store(), api.store()]
    assert [int(id.rsplit("-", 1)[1]) for id in ids(made)] == list(range(1, 1003))
    assert api.stats()["counts"]["events"] == 1002


def test_a_new_dated_id_never_takes_one_that_a_caller_chose(api):
    chosen = api.store()["id"][:-3] + "002"
    api.store(id=chosen, title="Chosen")
    assert api.store()["id"] != chosen
    assert api.get(chosen)["title"] == "Chosen"


def test_a_forgotten_records_dated_id_is_not_reused(api):
    first = api.store()["id"]
    api.forget(first)
    assert api.store()["id"] != first


def test_storing_an_existing_id_updates_it_and_keeps_what_is_omitted(api):
    first = api.store(id="e", timestamp="2024-03-05T09:15:00.000Z", metadata={"a": 1}, tags=["x"])
    second = ok(api.post("store", {"type": "event", "data": {"id": "e", "content": "Newer"}}))
    assert (second["uid"], second["version"]) == (first["uid"], 2)
    (record,) = api.recall()
    assert (record["content"], record["title"]) == ("Newer", "A title")
    assert (record["timestamp"], record["metadata"], record["tags"]) == (first["timestamp"], {"a": 1}, ["x"])


@pytest.mark.parametrize("kind", ["entity", "principle", "summary"])
def test_storing_the_same_name_again_updates_the_record(api, kind):
    first = api.store(kind, content="Old")
    assert api.store(kind, content="New")["uid"] == first["uid"]
    assert [record["content"] for record in api.recall(kind)] == ["New"]


def test_an_updated_principle_keeps_its_creation_time(api):
    before = api.get(api.store("principle")["id"])
    assert api.update(before["id"], content="New")["created_at"] == before["created_at"]


def test_every_version_stays_in_the_history(api):
    api.store(id="e", content="one")
    api.store(id="e", content="two")
    assert api.update("e", content="three").items() >= {"content": "three", "version": 3}.items()
    versions = api.get("e", history=True)["versions"]
    assert {v["version"]: v["content"] for v in versions} == {1: "one", 2: "two", 3: "three"}
    assert not api.get("e").get("versions")


def test_a_record_can_be_read_edited_and_stored_back_but_not_given_another_owner(api):
    record = api.get(api.store()["id"])
    api.store(**record | {"content": "Edited", "owner": "someone-else", "origin": "derived", "version": 7})
    changed = {name for name, value in api.get(record["uid"]).items() if record.get(name) != value}
    assert changed - {"updated_at"} == {"content", "version"}


def test_a_write_that_expects_an_older_version_is_a_conflict(api):
    api.store(id="e")
    assert api.update("e", content="first", expected_version=1)["version"] == 2
    refused(api.memory("PATCH", "e", {"content": "second", "expected_version": 1}), 409, "version")
    assert api.get("e")["content"] == "first"


def test_a_superseded_record_gives_way_to_its_successor(api):
    api.store(id="old", content="The pool holds ten")
    api.store(id="new", content="The pool holds twenty", supersedes=["old"])
    assert ids(api.recall()) == ids(api.search("pool")) == ["new"]
    assert api.get("old")["lifecycle"] == "superseded"


def test_concurrent_updates_lose_no_version(api):
    api.store(id="e")
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda n: api.update("e", content=f"text {n}")["version"], range(24)))
    assert sorted(versions) == list(range(2, 26))
    assert api.get("e")["content"] == f"text {versions.index(25)}"


def test_forgetting_hides_a_record_everywhere_until_it_is_restored(api):
    def places():
        return [api.recall(), api.search("walrus"), api.briefing()["hot_events"], api.export()]

    api.store(id="e", content="walrus")
    api.forget("e")
    assert not any(places())
    assert api.stats()["total"] == 0
    refused(api.memory("GET", "e"), 404)
    forgotten = api.get("e", history=True)
    assert forgotten["content"] == "walrus"
    assert forgotten["lifecycle"] == "forgotten"

    api.restore("e")
    assert all(places())
    assert api.get("e")["lifecycle"] == "active"


@pytest.mark.parametrize(("method", "body"), [("GET", None), ("PATCH", {"title": "x"}), ("DELETE", None)])
def test_an_unknown_id_is_not_found_and_is_not_created(api, method, body):
    refused(api.memory(method, "absent", body), 404, "absent")
    assert api.stats()["total"] == 0


def test_an_id_shared_by_two_kinds_is_a_conflict_that_lists_the_uids(api):
    event, lesson = api.store("event", id="same"), api.store("lesson", id="same")
    for method, body in [("GET", None), ("PATCH", {"title": "x"}), ("DELETE", None)]:
        refused(api.memory(method, "same", body), 409, event["uid"], lesson["uid"])
    assert api.get(lesson["uid"])["kind"] == "lesson"


def test_a_principle_consolidates_its_source_lessons(api):
    source, other = api.store("lesson")["id"], api.store("lesson", title="Other")["id"]
    principle = api.store("principle", source_lessons=[source])["id"]
    assert api.get(principle)["source_lessons"] == [source]
    assert api.get(source)["consolidated_to"] == principle
    assert api.get(other)["consolidated_to"] is None


def test_a_lesson_names_its_source_event(api):
    event = api.store()["id"]
    assert api.get(api.store("lesson", source_event_id=event)["id"])["source_event_id"] == event


def test_an_expired_record_is_no_longer_offered(api):
    api.store(id="gone", title="Gone", content="walrus", expires_at=ago(hours=1))
    api.store(id="kept", title="Kept", content="walrus", expires_at=ago(hours=-1))
    assert ids(api.recall()) == ids(api.search("walrus")) == ids(api.briefing()["hot_events"]) == ["kept"]


def test_a_batch_answers_in_order(api):
    replies = api.batch([item(kind, id=f"my-{kind}") for kind in ALL_KINDS])
    assert ids(replies) == [f"my-{kind}" for kind in ALL_KINDS]
    stats = api.stats()
    assert stats["total"] == len(ALL_KINDS)
    assert stats["counts"].items() >= dict.fromkeys(PLURAL.values(), 1).items()


def test_a_batch_may_write_one_id_twice(api):
    first, second = api.batch([item(id="e", content="one"), item(id="e", content="two")])
    assert (second["uid"], second["version"]) == (first["uid"], 2)
    assert api.get("e")["content"] == "two"


@pytest.mark.parametrize(
    ("bad", "field"),
    [(item(importance=7), "importance"), ({"type": "event", "data": {"id": "new", "type": "x"}}, "title")],
)
def test_a_batch_with_one_bad_item_writes_nothing(api, bad, field):
    api.store(id="e", content="before")
    refused(api.post("store/batch", {"items": [item(id="e", content="after"), item(), bad]}), 400, field)
    assert [(record["content"], record["version"]) for record in api.recall()] == [("before", 1)]
    assert api.search("after") == []


def test_a_refused_write_does_not_take_its_neighbours_with_it(api):
    """Writes that arrive together may share a commit, but not a fate."""
    incomplete = {"type": "event", "data": {"id": "new"}}
    bodies = [{"items": [item(id=f"e{n}")] + [incomplete] * (n % 2)} for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda body: api.post("store/batch", body).status_code, bodies))
    assert statuses == [200, 400] * 20
    assert set(ids(api.recall(limit=100))) == {f"e{n}" for n in range(0, 40, 2)}


def test_a_write_with_an_idempotency_key_happens_once(api):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: ok(api.post("store", item(), {"Idempotency-Key": "k"})), range(4)))
    assert replies == [replies[0]] * 4
    assert ok(api.post("store", item(), {"Idempotency-Key": "another"}))["uid"] != replies[0]["uid"]
    assert api.stats()["total"] == 2


def test_an_idempotency_key_does_not_reach_across_projects(api):
    for client in (api, api.server.client()):
        ok(client.post("store", item(), {"Idempotency-Key": "k"}))
        assert client.stats()["total"] == 1


def test_an_idempotency_key_reused_for_another_write_is_refused(api):
    ok(api.post("store", item(content="one"), {"Idempotency-Key": "k"}))
    reply = api.post("store", item(content="two"), {"Idempotency-Key": "k"})
    assert reply.is_client_error
    assert "Idempotency-Key" in reply.text
    assert api.stats()["total"] == 1


@pytest.mark.parametrize(
    "pair", [("The staging bucket is public", "The staging bucket is not public"), ("Pool size 15x", "Pool size 16x")]
)
def test_nearly_equal_statements_both_stay(hybrid, pair):
    for text in pair:
        hybrid.store(title=text, content=text)
    hybrid.settle()
    assert {record["content"] for record in hybrid.recall()} == set(pair)
