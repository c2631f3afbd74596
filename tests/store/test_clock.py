"""The server's clock jumps ahead and comes back."""

from datetime import UTC, datetime

import pytest
from support.replies import contents, eventually
from support.samples import ago

# Run as the server starts, so that its clock is ahead by the days that a file names.
SHIFTED_CLOCK = """
import pathlib, time
real, days = time.time_ns, pathlib.Path(__file__).with_name("days")
time.time_ns = lambda: real() + int(float(days.read_text() or 0) * 86400e9)
"""

pytestmark = [pytest.mark.cold_start, pytest.mark.slow]


@pytest.fixture
def ahead(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SHIFTED_CLOCK)

    def move(days):
        (tmp_path / "next").write_text(str(days))
        (tmp_path / "next").replace(tmp_path / "days")

    move(0)
    return move


@pytest.fixture
def shifted(new_server, ahead, tmp_path):
    return new_server(PYTHONPATH=str(tmp_path))


def test_a_project_carries_on_at_the_true_time(shifted, ahead):
    api, idle = shifted.start().client(), shifted.client()
    api.as_admin().set_policy(quiet_minutes=0.01)
    idle.store()
    edited = api.store(content="before")["uid"]
    api.store("fact", key="db", content="before")
    ahead(365)
    api.update(edited, content="during")
    api.store("fact", key="db", content="during")
    api.store("fact", key="plan", content="scheduled", effective_at=ago(days=-400))
    api.using(session="during").store(content="stored during")
    eventually(
        lambda: shifted.query("SELECT 1 FROM projects WHERE name = ? AND scheduled_at > 0", idle.project), "a run"
    )
    ahead(0)

    week = api.using(session="after").store(content="We chose it for a week", expires_at="7d")
    assert abs((datetime.fromisoformat(week["timestamp"]) - datetime.now(UTC)).total_seconds()) < 60
    expected = ["We chose it for a week", "during", "during", "stored during"]
    for when in ({}, {"as_of": ago(seconds=-1)}, {"known_at": ago(seconds=-1)}):
        assert sorted(contents(api.recall_at(["events", "facts"], **when))) == expected
    assert len(api.search("during", types=["events", "facts"])) == 3
    assert api.update(edited, content="after")["content"] == api.get(edited)["content"] == "after"
    api.store("fact", key="db", content="after")
    assert contents(api.recall("facts")) == ["after"]
    eventually(lambda: api.recall("summaries", period="after"), "the quiet session's summary")

    idle.store(content="We chose the walrus queue")
    ahead(2)
    eventually(lambda: "walrus" in str(idle.recall("summaries", type="day")), "the daily digest")
    assert api.get(week["uid"])["lifecycle"] == "active"
    ahead(8)
    assert api.memory("GET", week["uid"]).status_code == 404


def test_jobs_from_the_wrong_time_are_run(shifted, ahead):
    api = shifted.start().client()
    api.store(content="We chose the walrus queue")
    ahead(365)
    shifted.restart(AGENTMEM_WORKER="false")
    queued, interrupted = api.queue("profile"), api.queue("consolidate")
    shifted.kill()
    shifted.query("UPDATE jobs SET status = 'running', attempts = 1, due_at = due_at + 10000 WHERE id = ?", interrupted)
    ahead(0)
    shifted.start(AGENTMEM_WORKER="true")
    assert "walrus" in api.finish(queued)["content"]
    assert api.finish(interrupted)["examined"] == 1
