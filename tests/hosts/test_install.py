"""Installing into throw-away homes."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support import launcher
from support.launcher import AGENTMEM
from support.replies import Run

from sidecar.hosts.install import changes
from sidecar.hosts.install.commands import command_line
from sidecar.hosts.install.table import hosts

pytestmark = pytest.mark.sqlite_only

THEIRS = {
    ".claude/settings.json": '{\n  // mine\n  "hooks": {\n    "Stop": [\n'
    '      {"hooks": [{"command": "say done"}]} // loud\n    ]\n  }\n}\n',
    ".codex/config.toml": '# mine\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "x" # too\n',
    ".gemini/settings.json": '\ufeff{\r\n\t"theme": "dark"\r\n}\r\n',
    ".hermes/config.yaml": "# mine\nmemory:\n    limit: 5  # small\n\n# next\nmodel: {default: m}\n",
    ".openclaw/openclaw.json": "{\n  plugins: {\n    allow: ['other'], /* mine */\n  },\n}\n",
}


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "my home"
    for name, text in THEIRS.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_bytes(text.encode())
    subprocess.run(["git", "init", "-q", tmp_path / "repo"], check=True)
    return home


def run(home: Path, *arguments: str) -> Run:
    code, out, err = launcher.run(*arguments, env=launcher.bare_env(home), cwd=home.parent / "repo")
    return Run(code, out.decode(), err.decode())


def files(home: Path) -> dict[str, str]:
    paths = [path for path in home.rglob("*") if path.is_file() and ".agentmem" not in path.parts]
    return {str(path.relative_to(home)): path.read_bytes().decode() for path in paths}


def test_every_host_is_installed_once_and_leaves_cleanly(home, plain_server):
    api = plain_server.client(role="write")
    every = [f"--host={name}" for name in hosts()]
    first = run(home, "install", f"--url={plain_server.url}", f"--key={api.key}", "--strict", *every).json
    assert (first["project"], first["capture"]["policy"]) == (api.project, "turns")
    installed = files(home)
    assert "say done" in installed[".claude/settings.json"]
    assert api.key not in "".join(installed.values())
    assert (home / ".agentmem/client.json").stat().st_mode & 0o077 == 0
    assert {host["status"] for host in run(home, "install").json["hosts"].values()} == {"unchanged"}
    assert run(home, "doctor").json["ok"]
    assert "does not cover" in run(home, "link", "other").error

    (home / ".codex/hooks.json").unlink()
    sick = run(home, "doctor")
    (error,) = [check for check in json.loads(sick.out)["checks"] if check["status"] == "error"]
    assert (sick.code, error["fix"]) == (1, "Run `agentmem install --host=codex`.")

    assert run(home, "uninstall").json["key_removed"]
    assert files(home) == THEIRS


def test_what_cannot_be_done_changes_nothing(home, plain_server, api):
    (home / ".claude/settings.json").write_text('{"hooks": ')
    before, install = files(home), ["install", f"--url={plain_server.url}", f"--key={api.key}"]
    assert "refused" in run(home, *install, "--key=wrong").error
    assert "settings.json" in run(home, *install, "--strict").error
    assert run(home, *install, "--dry-run").json["hosts"]["codex"]["status"] == "would change"
    assert files(home) == before
    assert not (home / ".agentmem/client.json").exists()
    report = run(home, *install).json["hosts"]
    assert (report["claude-code"]["status"], report["codex"]["status"]) == ("failed", "installed")
    assert files(home)[".claude/settings.json"] == '{"hooks": '


def test_a_moved_program_replaces_its_old_hooks(home, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(home)})
    old = {"hooks": [{"command": "say done"}, {"command": "'/old place/agentmem' hook codex"}]}
    (home / ".codex/hooks.json").write_text(json.dumps({"hooks": {"Stop": [old]}}))
    (group,) = json.loads(changes.plan(hosts()["codex"])[-1].new)["hooks"]["Stop"]
    assert [hook["command"] for hook in group["hooks"]] == ["say done", command_line([AGENTMEM, "hook", "codex"])]


def test_an_earlier_installation_gains_the_new_hooks_and_keeps_its_own(home, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(home)})
    handler = {"type": "command", "command": command_line([AGENTMEM, "hook", "claude-code"]), "timeout": 10}
    (home / ".claude/settings.json").write_text(json.dumps({"hooks": {"Stop": [{"hooks": [handler]}]}}))
    hooks = json.loads(changes.plan(hosts()["claude-code"])[-1].new)["hooks"]
    assert hooks["Stop"] == hooks["SubagentStart"] == [{"hooks": [handler]}]
    assert hooks["PreToolUse"] == [{"matcher": "mcp__agentmem__.*", "hooks": [handler]}]


def test_installing_again_from_a_personal_repository_does_not_link_it(home, plain_server):
    key = plain_server.client(role="write").key
    run(home, "install", f"--url={plain_server.url}", f"--key={key}", "--host=codex")
    assert run(home, "link", "--remove").json["project"] is None
    assert run(home, "install", "--host=codex").json["project"] is None
