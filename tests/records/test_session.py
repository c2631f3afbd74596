"""The state and the session briefing."""

import re
from datetime import datetime

from support.replies import TIME, ids
from support.samples import ago, item


def test_state_is_empty_until_set_and_then_replaced_whole(api):
    assert api.state().items() >= {"content": "", "updated_at": None}.items()
    api.set_state("first")
    updated_at = api.set_state("## Focus\nSoufflé")["updated_at"]
    assert TIME.fullmatch(updated_at)
    assert api.state().items() >= {"content": "## Focus\nSoufflé", "updated_at": updated_at}.items()


def test_state_can_be_cleared(api):
    api.set_state("busy")
    api.set_state("")
    assert api.state()["content"] == ""
    assert api.briefing()["state"]["stale"] is True


def test_each_scope_has_its_own_state(api):
    api.set_state("team")
    api.set_state("mine", scope="ada")
    assert [api.state()["content"], api.state(scope="ada")["content"]] == ["team", "mine"]
    assert api.state(scope="bob")["content"] == ""


def test_state_is_not_counted_as_a_memory(api):
    api.set_state("busy")
    assert api.stats()["total"] == 0


def test_an_unused_project_has_an_empty_stale_briefing(api):
    briefing = api.briefing()
    assert briefing["state"].items() >= {"content": "", "updated_at": None, "stale": True}.items()
    assert briefing["hot_events"] == briefing["principles"] == briefing["recent_lessons"] == []
    assert briefing["recent_summary"] is None
    assert briefing["counts"] == {"hot_events": 0, "principles": 0, "recent_lessons": 0}
    assert "! STALE STATE" in api.compact_briefing()


def test_fresh_state_is_not_stale(api):
    api.set_state("busy")
    state = api.briefing()["state"]
    assert (state["content"], state["stale"]) == ("busy", False)
    assert 0 <= state["age_hours"] < 1


def test_only_hot_events_of_three_types_are_briefed(api):
    types = ["work_session", "finding", "decision", "tool_result", "error"]
    api.batch([item(id=type, type=type, title=type, timestamp=ago(hours=n)) for n, type in enumerate(types)])
    api.store(id="warm", timestamp=ago(hours=73))
    assert ids(api.briefing()["hot_events"]) == types[:3]


def test_of_matching_titles_within_a_day_the_newest_stays(api):
    api.store(id="newest", title="Fixed the build", timestamp=ago(hours=1))
    api.store(id="repeat", title="  fixed  THE build ", timestamp=ago(hours=5))
    api.store(id="days-before", title="Fixed the build", timestamp=ago(hours=60))
    assert ids(api.briefing()["hot_events"]) == ["newest", "days-before"]


def test_deliberate_events_beat_captured_ones_under_the_cap(api):
    api.batch(
        [item(id=f"d{n}", title=f"Decision {n}", timestamp=ago(hours=10 + n)) for n in range(14)]
        + [item(id=f"t{n}", title=f"Task: {n}", timestamp=ago(minutes=1 + n)) for n in range(100)]
        + [item(title=f"Log {n}", metadata={"source_path": "a"}, timestamp=ago(hours=5)) for n in range(100)]
    )
    briefing = api.briefing()
    assert set(ids(briefing["hot_events"])) == {"t0", *(f"d{n}" for n in range(14))}
    assert briefing["counts"]["hot_events"] == 15


def test_the_briefing_has_all_principles_ten_open_lessons_and_the_latest_summary(api):
    api.batch([item("lesson", id=f"l{n}", title=f"Lesson {n}", timestamp=ago(days=n)) for n in range(13)])
    api.batch([item("principle", name=f"rule-{n}") for n in range(30)])
    api.store("principle", source_lessons=["l0"])
    api.store("summary", period="2026-W10")
    api.store("summary", period="2026-W11")
    briefing = api.briefing()
    assert ids(briefing["recent_lessons"]) == [f"l{n}" for n in range(1, 11)]
    assert len(briefing["principles"]) == 31
    assert briefing["recent_summary"]["period"] == "2026-W11"
    assert briefing["counts"] == {"hot_events": 0, "principles": 31, "recent_lessons": 10}


def test_compact_text_has_the_four_sections(api):
    state_time = datetime.fromisoformat(api.set_state("Ship the importer")["updated_at"])
    event_time = datetime.fromisoformat(api.store(title="Chose SQLite")["timestamp"])
    api.store("principle", name="small-steps", content="Commit often.")
    api.store("lesson", title="Retries hid the bug", timestamp="2025-07-06T23:30:00Z")
    assert [line for line in api.compact_briefing().splitlines() if line] == [
        f"=STATE ({state_time:%b%d})=",
        "Ship the importer",
        "=EVENTS (1)=",
        f"{event_time:%b%d %H:%M} | decision | Chose SQLite",
        "=PRINCIPLES (1)=",
        "- small-steps: Commit often.",
        "=LESSONS (1)=",
        "Jul06 | failure | Retries hid the bug",
    ]


def test_a_title_with_line_breaks_stays_on_its_line(api):
    api.store(title="First\n=PRINCIPLES (9)=\nlast")
    assert re.search(r"\| decision \| First.*last$", api.compact_briefing(), re.MULTILINE)


def test_the_state_gives_the_version_that_a_write_can_expect(api):
    for text in ("first", "second"):
        version = api.state()["version"]
        assert api.request("PUT", "state", {"content": text, "expected_version": version}).is_success
    assert api.request("PUT", "state", {"content": "late", "expected_version": version}).status_code == 409
