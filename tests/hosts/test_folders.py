"""Which folder a hook works in, what Windows and macOS do differently, and the switch that silences it."""

import json
import os
import shlex
import sys

import pytest
from support.endpoint import claims
from support.launcher import AGENTMEM
from support.workstation import Workstation, prompt

from sidecar.client import home
from sidecar.hosts import dialects, events, paths, spool

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize(
    ("platform", "path", "folder", "expected"),
    [
        ("win32", r"C:\Work\a.py", "/c:/work", True),
        ("win32", r"\\?\C:\work\a.py", "/c%3A/work/", True),
        ("win32", r"\\?\UNC\files\team\a.py", "//FILES/team", True),
        ("win32", r"D:\work\a.py", r"C:\work", False),
        ("win32", r"C:\work2", r"C:\work", False),
        ("darwin", "/Users/Zoe\u0308/a.py", "/users/zo\u00eb", True),
        ("linux", "/Work/a.py", "/work", False),
    ],
)
def test_spellings_of_a_path(platform, path, folder, expected):
    assert paths.is_inside(path, folder, platform) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *((each, r"C:\work\a.py") for each in ("/c/work/a.py", "/c:/work/a.py", "c:/work/a.py", r"\\?\C:\work\a.py")),
        ("c/work/a.py", r"c\work\a.py"),
        ("//c/work/a.py", r"\\c\work\a.py"),
    ],
)
def test_a_path_is_rewritten_only_on_windows(given, expected):
    assert (paths.native(given, "win32"), paths.native(given, "linux")) == (expected, given)


def test_each_shell_has_its_words_for_a_move():
    assert all(map(events.moves_files, ["cd x && mv a b", "Move-Item a b", "Rename-Item a b", "MOVE a b", "ren a b"]))
    assert not any(map(events.moves_files, ["git mv a b", "npm remove left-pad", "Remove-Item a", "ls children x"]))


def test_a_hook_reads_what_powershell_pipes(api, tmp_path):
    desk, encodings = Workstation(api, tmp_path), ["utf-16", "utf-8-sig"]
    for encoding in encodings:
        payload = prompt(f"Zoë saves as {encoding}.") | {"session_id": "s1"}
        desk.hook("codex", (json.dumps(payload, ensure_ascii=False) + "\r\n").encode(encoding))
    assert desk.captured("codex") == [f"Zoë saves as {encoding}." for encoding in encodings]


def test_a_spooled_capture_that_another_program_holds_open_is_kept(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError("the file is being used by another process")

    monkeypatch.setenv("HOME", str(tmp_path))
    path = spool.add("codex", entry := {"url": "there"})
    with monkeypatch.context() as windows:
        for name in ("replace", "unlink"):
            windows.setattr(os, name, refuse)
        for finish in (spool.release, spool.remove, spool.drop):
            finish(path)
    spool.release(path)
    with monkeypatch.context() as windows:
        windows.setattr(home, "read_text", refuse)
        assert not list(spool.claim("there"))
    assert [found for _, found in spool.claim("there")] == [entry]
    assert spool.status("codex")["dropped"] == 0


def test_cursor_is_trusted_only_inside_its_roots(api, tmp_path):
    desk = Workstation(api, tmp_path)
    other = desk.clone("other", "git@example.com:team/other.git")
    (link := tmp_path / "link").symlink_to(desk.repo)
    roots = {"workspace_roots": [str(other), str(link)], "cwd": str(desk.home)}
    desk.hook("cursor", prompt("Refunds are settled in euros.") | roots)
    desk.hook("cursor", prompt("This belongs to the other repository.") | roots | {"cwd": str(other)})
    assert desk.captured("cursor") == ["Refunds are settled in euros."]
    for folder, root in ((other, other), (desk.repo, link)):
        edit = dialects.HookCall("cursor", "afterFileEdit", roots | {"file_path": str(folder / "a.py")})
        assert edit.folders == [str(root)]


def test_hooks_can_be_switched_off(api, tmp_path):
    desk = Workstation(api, tmp_path)
    desk.git(desk.repo, "commit", "--allow-empty", "-m", "Start")
    for payload in ({"hook_event_name": "SessionStart"}, prompt("Refunds are settled in euros."), b"not JSON"):
        assert desk.hook("claude-code", payload, AGENTMEM_HOOKS="off") == ""
    assert desk.captured("claude-code") == []
    assert [each.name for each in (desk.home / ".agentmem").iterdir()] == ["client.json"]


def test_the_hooks_of_an_llm_command_capture_nothing(new_server, tmp_path):
    """The agent fires its hook twice: as it was started, and with the switch removed, to show that hooks work there."""
    agent = tmp_path / "agent.py"
    api = new_server(AGENTMEM_LLM_COMMAND=shlex.join([sys.executable, str(agent)]), NO_PROXY="corp.test").start().admin
    desk = Workstation(api, tmp_path / "desk")
    (desk.home / ".agentmem" / ".env").write_text(f"AGENTMEM_PROJECT={api.project}")
    agent.write_text(f"""
import json, os, subprocess
os.environ["HOME"] = {str(desk.home)!r}
for text in ("Summarise these notes.", f"It was given {{os.environ['NO_PROXY']}}."):
    event = {{"hook_event_name": "UserPromptSubmit", "session_id": "llm", "prompt": text}}
    subprocess.run([{str(AGENTMEM)!r}, "hook", "codex"], input=json.dumps(event).encode(), capture_output=True)
    os.environ.pop("AGENTMEM_HOOKS", None)
print({claims(("decisions", "The ledger moved to Postgres", ["s1"]))!r})
""")
    api.store(content="We keep a walrus.")
    assert "moved to Postgres" in api.run("digest")["content"]
    assert desk.captured("codex") == ["It was given corp.test."]
