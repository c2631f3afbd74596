"""Session summaries, digests, roll-ups and profiles, without an LLM."""

import pytest
from support.replies import contents, eventually, ok, refused

DAY = "2026-03-03"


def decide(api, content, day=DAY, **more):
    return api.store(title=content, content=content, timestamp=f"{day}T12:00:00Z", **more)["uid"]


def test_ending_a_session_summarises_it(api):
    ada = api.using(agent="ada", session="s1")
    skill = api.store("skill", name="exporting", trigger="invoice export", status="enabled")
    api.store("skill", name="unproven", trigger="invoice export")
    api.store("skill", name="gardening", trigger="prune roses")
    ada.store(type="goal", title="Goal", content="Speed up the invoice export")
    decision = decide(ada, "Stream rows with a cursor")
    ada.store(type="work_session", title="Rewrote the CSV writer", content="TODO: benchmark it.", files=["src/csv.py"])
    decide(api.using(session="s2"), "Unrelated walrus business")
    result = ada.finish(ok(ada.post("sessions/s1/end"))["id"])
    for part in ("invoice export", "cursor", "CSV writer", "src/csv.py", "benchmark"):
        assert part in result["content"]
    assert "walrus" not in result["content"]
    assert (result["method"], result["skills"]) == ("extractive", [skill["id"]])
    summary = api.get(result["uid"])
    assert (summary["origin"], summary["type"]) == ("derived", "session")
    assert decision in summary["sources"]


def test_a_quiet_session_is_summarised_unasked(api):
    api.as_admin().set_policy(quiet_minutes=0.001)
    decide(api.using(session="s"), "Stream rows with a cursor")
    (summary,) = eventually(lambda: api.recall("summaries"), "the summary")
    assert "cursor" in summary["content"]


def test_a_digest_keeps_the_signal_and_is_replaced_by_the_next(api):
    said = {"finding": "The cache holds 512 MB", "command": "make release", "question": "Who owns the pager?"}
    for type_, content in (said | {"todo": "Rotate the certificates", "tool_result": "walrus output line"}).items():
        decide(api, content, type=type_)
    decide(api, "A walrus of no importance", importance=0.1)
    decide(api, "A walrus on another day", "2026-03-04")
    first = api.run("digest", date=DAY)
    for part in (*said.values(), "certificates"):
        assert part in first["content"]
    assert "walrus" not in first["content"]
    decide(api, "Adopt Postgres")
    api.run("digest", date=DAY)
    (summary,) = api.recall("summaries")
    assert summary["uid"] == first["uid"]
    assert "Postgres" in summary["content"]


def test_a_day_ends_in_the_projects_zone(api):
    api.as_admin().set_policy(schedule_zone="Pacific/Auckland", schedule_enabled=False)
    decide(api, "Adopt Postgres")
    assert api.run("digest", date=DAY)["summary"] is None
    assert "Postgres" in api.run("digest", date="2026-03-04")["content"]


@pytest.mark.parametrize("period", ["2026-W10", "2026-03"])
def test_days_roll_up(api, period):
    decide(api, "Adopt Postgres")
    decide(api, "Retire Jenkins", "2026-03-05")
    decide(api, "Feed the walrus", "2026-04-05")
    summary = api.get(api.run("summarize", period=period)["uid"])
    assert [word in summary["content"] for word in ("Postgres", "Jenkins", "walrus")] == [True, True, False]
    assert set(summary["sources"]) == {day["uid"] for day in api.recall("summaries", type="day")}


def test_a_callers_summary_is_never_overwritten(api):
    decide(api, "Adopt Postgres")
    api.store("summary", content="Mine")
    assert api.run("summarize", period="2026-W10")["skipped"]
    api.update(api.run("digest", date=DAY)["uid"], content="Corrected")
    assert api.run("digest", date=DAY)["skipped"]
    assert sorted(contents(api.recall("summaries"))) == ["Corrected", "Mine"]


def test_purging_a_source_erases_its_summaries_and_job_results(api):
    uid = decide(api, "Feed the walrus")
    assert "walrus" in api.run("summarize", period="2026-W10")["content"]
    api.finish(ok(api.as_admin().memory("DELETE", uid, purge=True))["job"])
    assert "walrus" not in str([api.jobs(), api.as_admin().export_lines()])
    refused(api.memory("GET", uid), 404)


@pytest.mark.parametrize(("about", "expected"), [({}, [0, 1]), ({"agent": "ada"}, [0]), ({"person": "Grace"}, [1])])
def test_a_profile_cites_what_concerns_its_subject(api, about, expected):
    uids = [decide(api.using(agent="ada"), "Adopt Postgres"), decide(api.using(agent="bob"), "Grace owns the pager")]
    assert set(api.get(api.run("profile", **about)["uid"])["sources"]) == {uids[n] for n in expected}


@pytest.mark.parametrize("capture", ["turns", "off"])
def test_captures_feed_their_sessions_summary_as_the_policy_allows(api, capture):
    ada = api.using(agent="ada", session="s")
    decide(ada, "Adopt Postgres")
    ada.capture(type="command", title="Ran", content="make release")
    decide(ada, "Feed the walrus", visibility="agent", metadata={"source_path": "looks/captured"})
    api.as_admin().set_policy(capture=capture)
    content = ada.run("summarize", session="s")["content"]
    assert ("make release" in content) == (capture != "off")
    assert "walrus" not in content
