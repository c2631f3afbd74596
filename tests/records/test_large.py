"""Large memories and long histories: what one request may write, and that every export imports whole."""

import pytest
from support.replies import contents, ok, refused
from support.samples import MIB, ago, item

pytestmark = pytest.mark.slow


def copy_of(api):
    """A new project with the imported export."""
    copy = api.server.admin.using(project=api.project + "-copy")
    assert ok(copy.import_lines(api.export_lines()))["errors"] == []
    return copy


def test_merged_lists_that_are_longer_than_an_input_may_be_are_imported(api):
    for side in "ab":
        api.store(tags=[f"{side}{n}" for n in range(51)], files=[f"{side}/{n}.py" for n in range(501)])
    assert api.run("consolidate")["merged"] == 1
    (merged,) = copy_of(api).recall()
    assert (len(merged["tags"]), len(merged["files"])) == (102, 1002)


@pytest.mark.sqlite_only
def test_text_that_redaction_took_past_its_limit_is_imported(api):
    secret = " password=a1b2c3d4"
    api.store(content=("word " * MIB)[: MIB - len(secret)] + secret, tags=["t" * (256 - len(secret)) + secret])
    (stored,), (copied,) = api.recall(), copy_of(api).recall()
    assert len(stored["content"]) > MIB
    assert (copied["content"], copied["tags"]) == (stored["content"], stored["tags"])


@pytest.mark.sqlite_only
def test_an_edit_cannot_make_a_memory_too_large_to_import(api):
    uid = api.store(metadata={"log": "x " * 3_900_000})["uid"]
    refused(api.memory("PATCH", uid, {"content": "word " * 180_000}), 413, "8 MiB")
    assert contents(copy_of(api).recall()) == ["Some content"]


def test_an_export_page_is_bounded_by_all_of_a_memorys_fields(api):
    uid = api.store(metadata={"log": "x " * 400_000})["uid"]
    api.batch([{"type": "event", "data": {"id": uid, "importance": n / 10}} for n in range(7)])
    assert len(api.export_lines(limit=100)) == 3
    assert [line["version"] for line in api.export_lines()] == list(range(1, 9))


@pytest.mark.sqlite_only
def test_one_request_cannot_rewrite_a_large_memory_without_end(api):
    uid = api.store(content="walrus " + "word " * 178_000, tags=["old"])["uid"]
    edits = [{"type": "event", "data": {"id": uid, "tags": [f"tag{n}x"]}} for n in range(1000)]
    refused(api.post("store/batch", {"items": edits}), 413, "fewer at once")
    assert api.batch(edits[:10])[-1]["version"] == 11
    found = {word: len(api.search(word)) for word in ("walrus", "tag9x", "tag8x", "old")}
    assert found == {"walrus": 1, "tag9x": 1, "tag8x": 0, "old": 0}


@pytest.mark.parametrize("first", [-100, 100], ids=["past", "future"])
def test_values_that_arrive_in_reverse_order_each_hold_in_their_turn(api, first):
    days = [first - n for n in range(30)]
    api.batch([item("fact", key="k", content=str(day), effective_at=ago(days=-day)) for day in days])
    for project in (api, copy_of(api)):
        for day in days[::7]:
            assert contents(project.recall_at("facts", as_of=ago(days=-day - 0.5))) == [str(day)]
