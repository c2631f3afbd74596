"""Renames on the default branch, which the server applies to everyone's memories."""

import asyncio
import json

import pytest
from support.samples import fresh_name
from support.workstation import Workstation, tool

from sidecar.client.repository import repository
from sidecar.hosts import renames
from sidecar.memory.caller import LOCAL
from sidecar.operations.call import Call
from sidecar.records import anchors
from sidecar.runtime.process import open_runtime
from sidecar.settings import Settings

TAX = "def round_total(x):\n    return round(x, 2)\n" + "".join(f"RATE_{n} = {n}\n" for n in range(10))


def commit(desk, day):
    desk.git(desk.repo, "add", "-A")
    desk.env["GIT_COMMITTER_DATE"] = f"{day}T12:00:00+02:00"
    desk.git(desk.repo, "commit", "-m", "Work")


def report(desk):
    """What `sync` does about renames."""
    found = [anchors.Rename(**each) for each in renames.on_branch(repository(str(desk.repo)), "HEAD")]
    env = desk.api.server.env
    place = {"db_path": env["AGENTMEM_DB_PATH"], "database_url": env.get("AGENTMEM_DATABASE_URL")}

    async def send():
        async with open_runtime(Settings(**place, embedding_model="none")) as runtime:
            return await Call(runtime, LOCAL, desk.api.project).write(lambda writer: anchors.follow(writer, found))

    return asyncio.run(send())


def remember(desk, text, path):
    data = {"type": "decision", "title": text, "content": text, "files": [path]}
    return json.loads(desk.run("store", "-t", "event", json.dumps(data), "-u", desk.api.project))["uid"]


def opening(desk, path):
    out = desk.hook("claude-code", tool("Read", {"file_path": str(desk.repo / path)}, session_id=fresh_name()))
    text = json.loads(out)["hookSpecificOutput"]["additionalContext"] if out else ""
    return [(line.partition(":")[0], line.partition("]: ")[2]) for line in text.splitlines() if "About " in line]


@pytest.fixture
def desk(api, tmp_path):
    desk = Workstation(api, tmp_path)
    (desk.repo / "tax.py").write_text(TAX)
    commit(desk, "2024-01-01")
    return desk


def test_memories_move_once_and_a_teammate_who_is_behind_still_gets_them(desk, tmp_path):
    behind = Workstation(desk.api, tmp_path / "behind")
    behind.git(behind.repo, "pull", str(desk.repo))
    uid = remember(desk, "round_total in tax.py keeps cents.", "tax.py")
    desk.git(desk.repo, "mv", "tax.py", "levy.py")
    commit(desk, "2024-01-02")
    (desk.repo / "levy.py").unlink()
    (desk.repo / "vat.py").write_text(TAX + "MORE = 1\n")
    commit(desk, "2024-01-03")

    assert [report(desk), report(desk)] == [2, 0]
    assert [(each["uid"], each["version"]) for each in desk.api.recall(file="vat.py")] == [(uid, 3)]
    assert opening(desk, "vat.py") == [("- About vat.py", "round_total in vat.py keeps cents.")]
    assert opening(behind, "tax.py") == [("- About tax.py", "round_total in tax.py keeps cents.")]

    (desk.repo / "tax.py").write_text("FORMS = []\n")
    remember(desk, "Forms are listed by year.", "tax.py")
    commit(desk, "2024-01-04")
    assert report(desk) == 0
    assert opening(desk, "tax.py") == [("- About tax.py", "Forms are listed by year.")]


@pytest.mark.sqlite_only
def test_a_late_report_leaves_the_memories_of_a_new_file_at_the_old_path(desk):
    desk.git(desk.repo, "mv", "tax.py", "vat.py")
    commit(desk, "2024-01-02")
    (desk.repo / "tax.py").write_text("FORMS = []\n")
    commit(desk, "2024-01-03")
    uid = remember(desk, "Forms are listed by year.", "tax.py")
    assert report(desk) == 1
    assert [each["uid"] for each in desk.api.recall(file="tax.py")] == [uid]
