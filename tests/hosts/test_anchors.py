"""Memories that stay tied to their code through edits and renames, with real git, hooks and a server."""

import hashlib
import json

import pytest
from support.mcp_client import rpc
from support.samples import fresh_name
from support.workstation import Workstation, tool

pytestmark = pytest.mark.sqlite_only

TAX = "def round_total(x):\n    return round(x, 2)\n\n\ndef total(xs):\n    return sum(xs)\n"
TAX += "".join(f"RATE_{n} = {n}\n" for n in range(10))
SAID = "`round_total` keeps the total in cents."


@pytest.fixture
def desk(api, tmp_path):
    desk = Workstation(api, tmp_path)
    (desk.repo / "src").mkdir()
    (desk.repo / "src/tax.py").write_text(TAX)
    commit(desk)
    return desk


def commit(desk):
    desk.git(desk.repo, "add", "-A")
    desk.git(desk.repo, "commit", "-m", "Work")


def opening(desk, path):
    """The items that a new session is given about the file."""
    out = desk.hook("claude-code", tool("Read", {"file_path": str(desk.repo / path)}, session_id=fresh_name()))
    text = json.loads(out)["hookSpecificOutput"]["additionalContext"] if out else ""
    return [line for line in text.splitlines() if "About " in line]


def store(desk, content=SAID, path="src/tax.py"):
    data = {"type": "decision", "title": "Cents", "content": content, "files": [path]}
    assert not json.loads(desk.run("mcp", stdin=call("store", type="event", data=data)))["result"].get("isError")


def call(name, **arguments):
    return json.dumps(rpc("tools/call", name=name, arguments=arguments)).encode()


def test_line_endings_and_a_bom_are_no_change(desk):
    file, plain = desk.repo / "src/tax.py", TAX.encode()
    windows = b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n")
    for raw in (plain, windows):
        files = [{"path": "src/tax.py", "sha256": hashlib.sha256(raw).hexdigest()}]
        desk.api.store(type="decision", content=f"Stored by a script, on {len(raw)} bytes.", files=files)
    file.write_bytes(mixed := plain.replace(b"\n", b"\r\n", 2))
    store(desk, "Stored on mixed line endings.")
    assert desk.api.recall()[0]["files"][0]["sha256"] == hashlib.sha256(mixed).hexdigest()
    for raw, start in ((plain, "- About"), (windows, "- About"), (plain + b"#", "- (file changed since)")):
        file.write_bytes(raw)
        assert [line.startswith(start) for line in opening(desk, "src/tax.py")] == [True] * 3


def test_a_memory_that_names_a_function_is_marked_only_for_that_function(desk):
    store(desk)
    for old, new, start in (
        ("sum(xs)", "fsum(xs)", "- About"),
        ("x, 2", "x, 3", "- (`round_total` changed since) About"),
        ("round_total", "rounded", "- (`round_total` gone) About"),
    ):
        (desk.repo / "src/tax.py").write_text(TAX.replace(old, new))
        (line,) = opening(desk, "src/tax.py")
        assert line.startswith(start)


def test_every_way_of_storing_hashes_the_part(desk):
    data = {"type": "decision", "title": "Cents", "content": SAID, "files": ["src/tax.py"]}
    desk.run("mcp", stdin=call("store_batch", items=[{"type": "event", "data": data}]))
    desk.run("mcp", stdin=call("remember", text=f"{SAID} We chose that today.", files=["src/tax.py"]))
    desk.run("store", "-t", "event", json.dumps(data), "-u", desk.api.project)
    assert [[part["name"] for part in each["files"][0]["parts"]] for each in desk.api.recall()] == [["round_total"]] * 3


def test_an_update_of_only_the_files_or_only_the_text_is_checked_by_what_the_text_names(desk):
    uid = desk.api.store(type="decision", content=SAID)["uid"]
    desk.run("mcp", stdin=call("update", id=uid, data={"files": ["src/tax.py"]}))
    (desk.repo / "src/tax.py").write_text(TAX.replace("sum(xs)", "fsum(xs)"))
    assert opening(desk, "src/tax.py")[0].startswith("- About")
    desk.run("mcp", stdin=call("update", id=uid, data={"content": "total() takes a list."}))
    assert opening(desk, "src/tax.py")[0].startswith("- (`total` changed since)")


@pytest.mark.parametrize("how", ["mv", "mv and edit", "folder", "staged", "chain"])
def test_a_rename_in_this_checkout_is_followed_and_changes_nothing_for_others(desk, how):
    store(desk, f"In src/tax.py, {SAID}")
    new, edited = "lib/tax.py" if how == "folder" else "src/vat.py", TAX.replace("RATE_1 ", "LOW ")
    if how == "chain":
        desk.git(desk.repo, "checkout", "-b", "tidy")
        desk.git(desk.repo, "mv", "src/tax.py", "src/levy.py")
        commit(desk)
        desk.git(desk.repo, "mv", "src/levy.py", new)
    elif how == "folder":
        (desk.repo / "src").rename(desk.repo / "lib")
    else:
        (desk.repo / "src/tax.py").rename(desk.repo / new)
    if how == "mv and edit":
        desk.hook("claude-code", tool("Bash", {"command": f"mv src/tax.py {new}"}))
    if how != "mv":
        (desk.repo / new).write_text(edited)
    if how == "staged":
        desk.git(desk.repo, "add", "-A")
    if how == "chain":
        commit(desk)
    (line,) = opening(desk, new)
    assert line.startswith(f"- About {new}:")
    assert line.endswith(f"In {new}, {SAID}")
    assert len(desk.api.recall(file="src/tax.py")) == 1


def test_a_briefing_finds_a_moved_file_that_was_never_opened(desk):
    data = {"name": "Cents", "content": "Keep src/tax.py in cents.", "files": ["src/tax.py"]}
    desk.run("mcp", stdin=call("store", type="principle", data=data))
    (desk.repo / "src/tax.py").rename(desk.repo / "vat.py")
    text = desk.hook("claude-code", {"hook_event_name": "SessionStart"})
    assert "Keep vat.py in cents." in text
    assert "(file" not in text


def test_git_runs_once_for_each_change_and_starts_no_program_of_the_repository(desk, tmp_path):
    store(desk)
    desk.run("sync")  # it waits for the sync that the store began, whose git would be counted below
    desk.git(desk.repo, "mv", "src/tax.py", "src/vat.py")
    (desk.repo / "src/vat.py").write_text(TAX + "MORE = 1\n")
    desk.git(desk.repo, "add", "-A")
    (desk.repo / "new.py").write_text("pass")
    (desk.repo / ".gitattributes").write_text("* filter=own diff=own\n")
    for name in ("core.fsmonitor", "diff.external", "diff.own.textconv", "filter.own.clean"):
        desk.git(desk.repo, "config", name, f"touch {tmp_path}/ran; cat")
    (desk.home / ".gitconfig").write_text(f"[trace2]\nnormalTarget = {tmp_path}/trace\n")
    runs = []
    for path in ("src/vat.py", "src/vat.py", "new.py", "new.py", "src/vat.py"):
        assert len(opening(desk, path)) == (path != "new.py")
        runs.append((tmp_path / "trace").read_text().count(" start "))
    assert runs == [1, 2, 3, 3, 3]
    assert not (tmp_path / "ran").exists()


def test_remember_hashes_only_the_parts_that_its_text_names(desk):
    uid = json.loads(desk.run("remember", SAID, "--files=src/tax.py", "-u", desk.api.project))["uid"]
    assert [part["name"] for part in desk.api.get(uid)["files"][0]["parts"]] == ["round_total"]
