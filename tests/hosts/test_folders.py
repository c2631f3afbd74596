"""Which folder a hook works in, and the switch that silences it."""

import pytest
from support.workstation import Workstation, prompt

from sidecar.hosts import dialects, paths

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
