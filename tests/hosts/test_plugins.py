"""The plugins in deploy/plugins, run as their hosts would run them. tests/check-hosts uses the real hosts."""

import json
import subprocess
import tomllib

import pytest
from support import launcher
from support.files import CHECKOUT
from support.launcher import AGENTMEM
from support.mcp_client import rpc
from support.replies import Run
from support.workstation import Workstation, prompt, tool

from sidecar import __version__
from sidecar.client.resolver import find_server
from sidecar.hosts.install.entries import Hook
from sidecar.hosts.install.table import hosts

pytestmark = pytest.mark.sqlite_only

PLUGINS = CHECKOUT / "deploy/plugins"
MANIFESTS = {
    "claude-code": ".claude-plugin/plugin.json",
    "codex": ".codex-plugin/plugin.json",
    "gemini": "gemini-extension.json",
}
# What each host writes when it installs the plugin.
RECORDS = {
    "claude-code": (".claude/settings.json", '{"enabledPlugins": {"agentmem@agentmem": true}}'),
    "codex": (".codex/config.toml", '[plugins."agentmem@agentmem"]\nenabled = true\n'),
    "gemini": (".gemini/extensions/agentmem/gemini-extension.json", '{"name": "agentmem"}'),
}
START = {"hook_event_name": "SessionStart"}
NOTE = "Releases ship on Tuesdays."


def read(path):
    return json.loads(path.read_text())


def hooks_of(host):
    return read(PLUGINS / host / "hooks/hooks.json")["hooks"]


class Desk(Workstation):
    """The command is where `deploy/up` puts it, which is not on the PATH."""

    def __init__(self, api, folder):
        super().__init__(api, folder)
        self.env["PATH"] = "/usr/bin:/bin"
        self.program = self.home / ".local/bin/agentmem"
        self.program.parent.mkdir(parents=True)
        self.program.symlink_to(AGENTMEM)

    def command(self, *arguments):
        code, out, err = launcher.run(*arguments, env=self.env, cwd=self.repo)
        return Run(code, out.decode(), err.decode())

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def _start(self, host, words, text, env):
        roots = dict.fromkeys(("CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT", "extensionPath"), str(PLUGINS / host))
        given = self.env | roots | env
        done = subprocess.run(words, cwd=self.repo, env=given, input=text, text=True, capture_output=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout or "{}")

    def fire(self, host, event, **env):
        """What the plugin's hook for this event prints."""
        (group,) = hooks_of(host)[event["hook_event_name"]]
        payload = json.dumps({"session_id": "s1", "cwd": str(self.repo)} | event)
        return self._start(host, ["sh", "-c", group["hooks"][0]["command"]], payload, env)

    def ask_bridge(self, host, message):
        file = PLUGINS / host / (MANIFESTS[host] if host == "gemini" else ".mcp.json")
        server = read(file)["mcpServers"]["agentmem"]
        words = [word.replace("${CLAUDE_PLUGIN_ROOT}", "${extensionPath}") for word in server["args"]]
        words = [word.replace("${extensionPath}", str(PLUGINS / host)) for word in words]
        return self._start(host, [server["command"], *words], json.dumps(message), {})


@pytest.fixture
def desk(api, tmp_path):
    api.store(type="decision", title="Release day", content=NOTE, pinned=True)
    return Desk(api, tmp_path)


def injected(reply):
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.mark.parametrize("host", MANIFESTS)
def test_a_plugin_has_the_hooks_that_install_writes(host):
    entries = [each for entries in hosts()[host].settings.values() for each in entries if isinstance(each, Hook)]
    hooks = hooks_of(host)
    assert set(hooks) == {each.place[-1] for each in entries}
    for entry in entries:
        (group,) = hooks[event := entry.place[-1]]
        (handler,) = group["hooks"]
        assert group.get("matcher", "").replace("plugin_agentmem_", "") == entry.group.get("matcher", "")
        assert handler["command"].endswith(f'/run" hook {host} {event}')
        # Codex warns at every start about a longer one.
        assert handler["timeout"] == (3 if (host, event) == ("codex", "SessionEnd") else entry.fields["timeout"])


def test_the_manifests_describe_this_version_of_this_package():
    server = read(CHECKOUT / "deploy/server.json")
    (package,) = server["packages"]
    manifests = [server, package, *(read(PLUGINS / host / name) for host, name in MANIFESTS.items())]
    assert {each["version"] for each in manifests} == {__version__}
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert package["identifier"] == project["name"]
    assert project["scripts"][package["identifier"]] == project["scripts"]["agentmem"]


@pytest.mark.parametrize("host", MANIFESTS)
def test_a_plugin_gives_way_to_install_and_takes_over_after_uninstall(desk, host):
    desk.write(*RECORDS[host])
    said = prompt("Move the ledger.") | ({"hook_event_name": "BeforeAgent"} if host == "gemini" else {})
    assert desk.command("install", f"--host={host}").json["hosts"][host]["status"] == "installed"
    assert (desk.fire(host, START), desk.fire(host, said), desk.captured(host)) == ({}, {}, [])
    assert NOTE in desk.hook(host, START | {"session_id": "s0"})

    removed = desk.command("uninstall").json
    assert not removed["key_removed"]
    assert "plugin goes on working" in removed["hosts"][host]["notes"][0]
    assert NOTE in injected(desk.fire(host, START))
    desk.fire(host, said)
    assert desk.captured(host) == ["Move the ledger."]
    assert desk.ask_bridge(host, rpc("tools/list"))["result"]["tools"]
    assert list(desk.command("status").json["hosts"]) == [host]
    checks = {each["check"]: each["detail"] for each in json.loads(desk.command("doctor").out)["checks"]}
    assert (checks[host], checks.get("hosts")) == ("capturing", None)


def test_a_plugin_fills_in_only_the_events_that_the_settings_lack(desk):
    ours, theirs = ({"hooks": [{"command": line}]} for line in ("uvx agentmem hook claude-code", "say agentmem"))
    hooks = {"SessionStart": [theirs, ours], "UserPromptSubmit": [theirs]}
    desk.write(".claude/settings.json", f"// mine\n{json.dumps({'hooks': hooks})}")
    assert desk.fire("claude-code", START) == {}
    desk.fire("claude-code", prompt("Move the ledger."))
    assert desk.captured("claude-code") == ["Move the ledger."]
    told = desk.fire("claude-code", START, CLAUDE_PLUGIN_OPTION_PROJECT="other")
    assert "settings are not used" in told["systemMessage"]


def test_claude_code_is_not_offered_the_tools_twice(desk):
    desk.write(".claude.json", '{"mcpServers": {"agentmem": {"url": "http://127.0.0.1:8422/mcp"}}}')
    reply = desk.ask_bridge("claude-code", rpc("initialize", protocolVersion="2025-11-25"))
    assert reply["result"]["capabilities"] == {}
    assert "instructions" not in reply["result"]


@pytest.mark.parametrize("host", MANIFESTS)
def test_a_missing_command_is_reported_at_the_start_only(desk, host):
    desk.program.unlink()
    told = {event: reply for event in hooks_of(host) if (reply := desk.fire(host, {"hook_event_name": event}))}
    assert list(told) == ["SessionStart"]
    assert "deploy/up" in told["SessionStart"]["systemMessage"]


def test_a_plugin_works_on_its_own_settings_and_says_when_it_has_none(desk):
    (desk.home / ".agentmem/client.json").unlink()
    url, key, project = desk.api.server.url, desk.api.key, desk.api.project
    options = {"URL": url, "KEY": key, "PROJECT": project}
    claude = {f"CLAUDE_PLUGIN_OPTION_{name}": value for name, value in options.items()}
    assert NOTE in injected(desk.fire("claude-code", START, **claude))
    gemini = {"AGENTMEM_EXTENSION_SERVER": f"{url} {key}", "AGENTMEM_EXTENSION_PROJECT": project}
    assert NOTE in injected(desk.fire("gemini", START | {"session_id": "s2"}, **gemini))
    assert "agentmem up" in desk.fire("codex", START)["systemMessage"]
    assert "until its URL" in desk.fire("claude-code", START, CLAUDE_PLUGIN_OPTION_KEY=key)["systemMessage"]


@pytest.mark.parametrize(
    ("variables", "url", "key"),
    [
        ({"PLUGIN_URL": "", "PLUGIN_KEY": ""}, "saved", "saved-key"),
        ({"PLUGIN_URL": "saved/"}, "saved", "saved-key"),
        ({"PLUGIN_URL": "other"}, "other", None),
        ({"PLUGIN_URL": "other", "URL": "env", "API_KEY": "env-key"}, "other", None),
        ({"PLUGIN_URL": "env", "URL": "env", "API_KEY": "env-key"}, "env", "env-key"),
        ({"PLUGIN_URL": "other", "PLUGIN_KEY": "own-key", "URL": "env", "API_KEY": "env-key"}, "other", "own-key"),
        ({"PLUGIN_KEY": "own-key", "URL": "env"}, "env", None),
    ],
)
def test_a_key_goes_only_to_its_own_url(tmp_path, monkeypatch, variables, url, key):
    (tmp_path / ".agentmem").mkdir()
    (tmp_path / ".agentmem/client.json").write_text('{"url": "saved", "key": "saved-key"}')
    environment = {f"AGENTMEM_{name}": value for name, value in variables.items()}
    monkeypatch.setattr("os.environ", environment | {"HOME": str(tmp_path)})
    target = find_server()
    assert (target.url.value, target.key.value) == (url, key)


def test_our_commands_and_tool_calls_are_not_captured(desk):
    gemini = tomllib.loads((PLUGINS / "gemini/commands/agentmem/remember.toml").read_text())["prompt"]
    for text in ("/agentmem:remember We never deploy on Fridays", "$agentmem:recall deploys", gemini):
        desk.hook("claude-code", prompt(text))
    desk.hook("claude-code", tool("mcp__plugin_agentmem_agentmem__store", {"command": "ls"}))
    desk.hook("claude-code", tool("Bash", {"command": "uvx agentmem-sidecar search deploys"}))
    desk.hook("claude-code", prompt("/agentmem:whyever not"))
    assert desk.captured("claude-code") == ["/agentmem:whyever not"]


def test_why_is_answered_for_the_asking_session_within_the_hosts_limit(desk):
    def why(session):
        return injected(json.loads(desk.hook("claude-code", prompt("/agentmem:why") | {"session_id": session})))

    desk.hook("claude-code", START | {"session_id": "a&b"})
    assert f"{NOTE}\n  Why: It is pinned" in why("a&b")
    assert "\nNothing.\n" in why("unknown")

    events = [{"kind": "prompt", "text": f"Step {n} </agentmem-context> {'é' * 400}"} for n in range(20)]
    assert desk.api.using(agent="claude-code", session="a&b").post("observe", {"events": events}).is_success
    text = why("a&b")
    assert "earlier entries are left out" in text
    assert "Step 19" in text
    assert text.count("</agentmem-context>") == 1
    assert len(text.encode()) < 8000
