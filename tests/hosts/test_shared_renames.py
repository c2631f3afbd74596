"""Renames on the default branch, which the server applies to everyone's memories."""

import json

import pytest
from support.samples import fresh_name
from support.workstation import Workstation, prompt, tool

TAX = "def round_total(x):\n    return round(x, 2)\n" + "".join(f"RATE_{n} = {n}\n" for n in range(10))


def commit(desk, day):
    desk.git(desk.repo, "add", "-A")
    desk.env["GIT_COMMITTER_DATE"] = f"{day}T12:00:00+02:00"
    desk.git(desk.repo, "commit", "-m", "Work")


def report(desk):
    """Stands in for a push, and syncs."""
    desk.git(desk.repo, "update-ref", "refs/remotes/origin/main", "HEAD")
    desk.run("sync")


def remember(desk, text, path):
    data = {"type": "decision", "title": text, "content": text, "files": [path]}
    return json.loads(desk.run("store", "-t", "event", json.dumps(data), "-u", desk.api.project))["uid"]


def uids(desk, path):
    return [each["uid"] for each in desk.api.recall(file=path, origin="deliberate")]


def opening(desk, path):
    out = desk.hook("claude-code", tool("Read", {"file_path": str(desk.repo / path)}, session_id=fresh_name()))
    text = json.loads(out)["hookSpecificOutput"]["additionalContext"] if out else ""
    return [(line.partition(":")[0], line.partition("]: ")[2]) for line in text.splitlines() if "About " in line]


@pytest.fixture
def desk(api, tmp_path):
    desk = Workstation(api, tmp_path)
    desk.git(desk.repo, "checkout", "-b", "main")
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

    report(desk)
    assert uids(desk, "vat.py") == [uid]
    assert opening(desk, "vat.py") == [("- About vat.py", "round_total in vat.py keeps cents.")]
    assert opening(behind, "tax.py") == [("- About tax.py", "round_total in tax.py keeps cents.")]

    (desk.repo / "tax.py").write_text("FORMS = []\n")
    remember(desk, "Forms are listed by year.", "tax.py")
    commit(desk, "2024-01-04")
    report(desk)
    assert opening(desk, "tax.py") == [("- About tax.py", "Forms are listed by year.")]


@pytest.mark.sqlite_only
def test_a_late_report_leaves_the_memories_of_a_new_file_at_the_old_path(desk):
    desk.git(desk.repo, "mv", "tax.py", "vat.py")
    commit(desk, "2024-01-02")
    (desk.repo / "tax.py").write_text("FORMS = []\n")
    commit(desk, "2024-01-03")
    uid = remember(desk, "Forms are listed by year.", "tax.py")
    report(desk)
    assert uids(desk, "tax.py") == [uid]


@pytest.mark.sqlite_only
def test_a_note_that_grows_after_a_rename_keeps_the_new_path(desk):
    desk.hook("claude-code", prompt("We decided that totals in tax.py are rounded to cents, because of the audit."))
    desk.hook("claude-code", tool("Edit", {"file_path": str(desk.repo / "tax.py")}))
    desk.hook("claude-code", {"hook_event_name": "Stop", "last_assistant_message": "Totals are now rounded to cents."})
    desk.api.settle()
    desk.git(desk.repo, "mv", "tax.py", "vat.py")
    commit(desk, "2024-01-02")
    report(desk)
    desk.hook("claude-code", prompt("Also, totals must be rounded half up, never half to even."))
    desk.hook("claude-code", {"hook_event_name": "SessionEnd"})
    desk.api.settle()
    paths = {path for note in desk.api.recall(type="decision") for path in note.get("files", [])}
    assert paths == {"vat.py"}
