"""The queue and the schedule. What needs a slow or failing job is in models/test_llm.py."""

from datetime import UTC, datetime
from itertools import pairwise

import pytest
from support import launcher
from support.replies import eventually, ok, refused
from support.samples import ago

from sidecar.dates import calendar

NOTE = {"title": "Ledger storage", "content": "We keep the ledger in Postgres."}


@pytest.mark.parametrize(
    ("body", "status", "naming"),
    [
        ({"kind": "dream"}, 400, "kind"),
        ({"kind": "digest", "date": "2026-02-30"}, 400, "date"),
        ({"kind": "digest", "date": "2026-W10"}, 400, "date"),
        ({"kind": "digest", "text": "x"}, 400, "text"),
        ({"kind": "summarize"}, 400, "session"),
        ({"kind": "curate"}, 400, "text"),
        ({"kind": "profile", "agent": "a", "person": "b"}, 400, "agent"),
        ({"kind": "retention"}, 403, "admin"),
        ({"kind": "reindex"}, 403, "admin"),
    ],
)
def test_a_bad_job_is_refused(api, body, status, naming):
    refused(api.post("jobs", body), status, naming)
    assert api.jobs() == []


@pytest.mark.slow
def test_jobs_wait_for_a_separate_worker(new_server):
    server = new_server(AGENTMEM_WORKER="false").start()
    api = server.admin
    crowded = api.using(project="crowded")
    backlog = [crowded.queue("profile", agent=f"a{n}") for n in range(200)]
    refused(crowded.post("jobs", {"kind": "review"}), 409, "200")

    api.store(**NOTE)
    digest, profile = api.queue("digest"), api.queue("profile")
    assert api.queue("digest") == digest
    assert ok(api.post(f"jobs/{profile}/cancel"))["error"] == "cancelled"
    refused(api.post(f"jobs/{digest}/retry"), 409, "queued")
    assert [(job["status"], job["attempts"]) for job in api.jobs()] == [("failed", 0), ("queued", 0)]

    with launcher.start("worker", env=server.env, cwd=server.home) as worker:
        try:
            assert "Postgres" in api.finish(digest)["content"]
            crowded.finish(backlog[20])
            assert api.job(digest)["finished_at"] < crowded.job(backlog[20])["finished_at"], "projects take turns"
            assert [summary["type"] for summary in api.recall("summaries")] == ["day"]
            refused(api.post(f"jobs/{digest}/cancel"), 409, "done")
            ok(api.post(f"jobs/{profile}/retry"))
            assert "Postgres" in api.finish(profile)["content"]
            worker.terminate()
            worker.wait(30)
        finally:
            worker.kill()


@pytest.mark.slow
def test_the_schedule_catches_up_after_a_restart_and_leaves_an_unchanged_project_alone(new_server):
    server = new_server(AGENTMEM_WORKER="false").start()
    api, off, witness = (server.admin.using(project=name) for name in ("on", "off", "witness"))
    recent, old = ago(days=3), ago(days=70)
    for client in (api, off, witness):
        client.store(timestamp=recent, **NOTE)
    api.store(timestamp=old, content="Long ago we used Oracle.")
    api.set_policy(schedule_time="00:00", catch_up_days=5)
    off.set_policy(schedule_time="00:00", schedule_enabled=False)
    server.restart(AGENTMEM_WORKER="true")
    eventually(api.jobs, "the schedule")
    api.settle()
    assert [summary["period"] for summary in api.recall("summaries", type="day")] == [recent[:10]]
    before = api.jobs()
    assert {"digest", "consolidate"} <= {job["kind"] for job in before}

    for client in (api, witness):  # A change of schedule makes it due again.
        client.set_policy(schedule_time="00:01")
    eventually(witness.jobs, "the schedule")
    witness.settle()
    assert api.jobs() == before
    assert off.jobs() == []


@pytest.mark.parametrize(("month", "first", "hours"), [(3, 27, 23), (10, 23, 25)])
def test_a_time_that_daylight_saving_skips_or_repeats_is_due_once(month, first, hours):
    start, hour = int(datetime(2026, month, first, 12, tzinfo=UTC).timestamp() * 1000), 3_600_000
    ticks = range(start, start + 96 * hour, hour // 6)
    due = sorted({calendar.last_due(now, "02:30", "Europe/Oslo") for now in ticks})
    assert sorted((b - a) / hour for a, b in pairwise(due)) == sorted([24, 24, 24, hours])


@pytest.mark.parametrize(
    "change", [{"schedule_time": "24:00"}, {"schedule_zone": "Mars/Base"}, {"catch_up_days": 0}, {"catch_up_days": 91}]
)
def test_a_bad_schedule_is_refused(api, change):
    refused(api.as_admin().request("PATCH", "policy", change), 400, *change)
