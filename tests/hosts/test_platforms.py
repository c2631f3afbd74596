"""Quoting and paths for Windows and macOS, as pure functions. Only `sh` is really run."""

import json
import subprocess
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from sidecar.files import folded, same_path
from sidecar.hosts.install.document import Document
from sidecar.hosts.install.table import applications_folder, hook

pytestmark = pytest.mark.sqlite_only

NAMES = ["plain", "a b", "O'Neil", "O’Neil", "$x", "R&D", "%PATH%", "José 李", "a;b (x86)"]


def entry(host, platform, *start):
    return hook(host, ("hooks", "Stop"), list(start), platform)


def handler(*entries):
    document = Document("", ".json")
    for each in entries:
        each.add(document)
    (found,) = json.loads(document.text)["hooks"]["Stop"]
    return found


@pytest.mark.parametrize(
    ("host", "name", "command"),
    [
        ("codex", "José", "C:/José/agentmem.exe hook codex"),
        ("codex", "a b $x & 5%", "& 'C:/a b $x & 5%/agentmem.exe' hook codex"),
        ("gemini", "O'Neil’s", "& 'C:/O''Neil’’s/agentmem.exe' hook gemini"),
        ("grok", "R&D %X%", '"C:/R&D "^%"X"^%"/agentmem.exe" hook grok'),
        ("claude-code", "plain", "C:/plain/agentmem.exe hook claude-code"),
    ],
)
def test_windows_paths_are_quoted_for_the_hosts_shell(host, name, command):
    assert handler(entry(host, "win32", rf"C:\{name}\agentmem.exe"))["command"] == command


def test_claude_code_on_windows_gets_words_in_place_of_a_quoted_line():
    released = {"type": "command", "command": '"C:/a b/agentmem.exe" hook claude-code', "timeout": 10}
    document = Document(json.dumps({"hooks": {"Stop": [released]}}), ".json")
    entry("claude-code", "win32", r"C:\a b\agentmem.exe").add(document)
    assert document.data["hooks"]["Stop"] == [
        released | {"command": r"C:\a b\agentmem.exe", "args": ["hook", "claude-code"]}
    ]


@pytest.mark.parametrize("platform", ["win32", "darwin"])
@pytest.mark.parametrize("host", ["claude-code", "codex", "grok", "copilot"])
def test_every_form_is_recognised_moved_and_removed(host, platform):
    root = "C:\\" if platform == "win32" else "/"
    new = entry(host, platform, f"{root}new place/agentmem")
    for name in NAMES:
        for start in ([f"{root}{name}/AgentMem.exe"], [f"{root}{name}/python", "-P", "-m", "sidecar"]):
            old = entry(host, platform, *start)
            assert handler(old, new) == handler(new)
            old.add(document := Document("", ".json"))
            new.remove(document)
            assert (document.data, document.notes) == ({}, [])


def test_sh_starts_a_program_in_any_folder(tmp_path):
    for name in [*NAMES, 'a"b`c\\']:
        (program := tmp_path / name / "agentmem").parent.mkdir()
        program.write_text('#!/bin/sh\necho "$@"\n')
        program.chmod(0o700)
        command = handler(entry("codex", "darwin", str(program)))["command"]
        assert subprocess.check_output(["sh", "-c", command]) == b"hook codex\n"


def test_each_platform_has_its_folder_for_applications():
    windows, posix = PureWindowsPath(r"C:\Users\a b"), PurePosixPath("/home/é")
    assert str(applications_folder("win32", windows, {})) == r"C:\Users\a b\AppData\Roaming"
    assert str(applications_folder("win32", windows, {"APPDATA": r"D:\R&D"})) == r"D:\R&D"
    assert str(applications_folder("darwin", posix, {"XDG_CONFIG_HOME": "/x"})) == "/home/é/Library/Application Support"
    assert str(applications_folder("linux", posix, {"XDG_CONFIG_HOME": ""})) == "/home/é/.config"


def test_two_spellings_are_one_path_only_if_the_file_system_says_so(tmp_path):
    assert folded("C:\\Users\\JOSE\u0301") == folded("c:/users/josé")
    (tmp_path / "app").mkdir()
    assert same_path(str(tmp_path / "app"), str(tmp_path / "APP")) == (tmp_path / "APP").exists()
    if not (tmp_path / "App").exists():
        (tmp_path / "App").symlink_to("app")
    assert same_path(str(tmp_path / "app"), str(tmp_path / "App"))
