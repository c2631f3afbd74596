"""Listing records by kind, time and filter."""

import pytest
from support.replies import ids, ok, refused
from support.samples import ago, item


def test_records_come_newest_first_and_twenty_by_default(api):
    api.batch([item(id=f"e{n}", timestamp=ago(hours=n)) for n in [*range(0, 25, 2), *range(1, 25, 2)]])
    assert ids(api.recall()) == [f"e{n}" for n in range(20)]
    assert ids(api.recall(limit=2)) == ["e0", "e1"]


def test_an_unused_project_is_empty(api):
    assert api.recall() == api.search("anything") == []
    assert api.stats()["total"] == 0


def test_several_kinds_are_recalled_together(api):
    api.store("lesson", id="old", timestamp=ago(days=2))
    api.store("event", id="new", timestamp=ago(days=1))
    api.store("entity")
    assert ids(api.recall("events,lessons")) == ids(api.recall(["events", "lessons"])) == ["new", "old"]


def test_tiers_follow_from_age(api):
    ages = {"hot": [0, 71.9], "warm": [72.1, 719], "cold": [721]}
    api.batch([item(id=f"h{hours}", timestamp=ago(hours=hours)) for tier in ages for hours in ages[tier]])
    for tier, hours in ages.items():
        assert [(r["id"], r["tier"]) for r in api.recall(tier=tier)] == [(f"h{h}", tier) for h in hours]
    assert api.update("h0", timestamp=ago(days=40))["tier"] == "cold"


@pytest.mark.parametrize("kind", ["event", "entity", "lesson"])
def test_a_kind_is_filtered_by_its_type(api, kind):
    api.batch([item(kind, id=type, type=type) for type in ("wanted", "other")])
    assert ids(api.recall(kind, **{f"{kind}_type": "wanted"})) == ["wanted"]


def test_summaries_are_filtered_by_type_and_time(api):
    api.store("summary", id="week")
    api.store("summary", id="month", type="month", period="2026-03")
    assert ids(api.recall("summaries", summary_type="month")) == ["month"]
    assert len(api.recall("summaries", since="2000-01-01")) == 2
    assert api.recall("summaries", since="2999-01-01") == []


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"since": "2024-03-05T12:00:00Z"}, ["next", "late", "noon"]),
        ({"until": "2024-03-05T12:00:00Z"}, ["noon", "early"]),
        ({"since": "2024-03-05T12:00:00.001Z"}, ["next", "late"]),
        ({"since": "2024-03-05T21:00:00+09:00"}, ["next", "late", "noon"]),
        ({"until": "2024-03-05T04:00:00-08:00"}, ["noon", "early"]),
        ({"since": "2024-03-05T12:00:00", "until": "2024-03-05T12:00:00"}, ["noon"]),
        ({"since": "2024-03-05", "until": "2024-03-05"}, ["late", "noon", "early"]),
    ],
)
def test_bounds_are_inclusive_instants_whatever_the_servers_zone(api, filters, expected):
    times = {
        "early": "2024-03-04T19:00:00-05:00",
        "noon": "2024-03-05T12:00:00",
        "late": "2024-03-06T08:59:59.999+09:00",
        "next": "2024-03-06",
    }
    api.batch([item(id=id, timestamp=time) for id, time in times.items()])
    assert ids(api.recall(**filters)) == expected


def test_lessons_are_filtered_by_time(api):
    api.batch([item("lesson", id=f"d{days}", timestamp=ago(days=days)) for days in (1, 5)])
    assert ids(api.recall("lessons", since=ago(days=2))) == ["d1"]


def test_filters_apply_before_the_limit(api):
    api.batch([item(id="old", type="rare", timestamp=ago(days=9))] + [item() for _ in range(30)])
    assert ids(api.recall(limit=1, event_type="rare")) == ["old"]


def test_a_cursor_visits_each_record_once_despite_equal_times_and_new_writes(api):
    made = api.batch([item(timestamp="2024-03-05T12:00:00Z") for _ in range(7)])
    seen, body = [], {"type": "events", "limit": 3}
    for _ in range(3):
        reply = api.post("recall", body)
        seen += ids(ok(reply))
        body["cursor"] = reply.headers.get("X-Next-Cursor")
        api.store()
    assert body["cursor"] is None
    assert sorted(seen) == sorted(ids(made))


def test_an_unknown_filter_lists_the_valid_ones(api):
    reply = api.post("recall", {"type": "events", "filters": {"colour": "red"}})
    refused(reply, 400, "colour", "tier", "event_type", "since", "until")


def test_a_filter_of_another_kind_is_not_ignored(api):
    refused(api.post("recall", {"type": "events", "filters": {"entity_type": "x"}}), 400, "entity_type")
