"""Every host: where its settings are, and what goes into them."""

import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any, TypeVar

from sidecar.client.home import read_text
from sidecar.hosts.install.commands import command_line, needs_quotes, shell_of
from sidecar.hosts.install.document import Document
from sidecar.hosts.install.entries import Entry, Hook, Listed, Named, Slot, Version

_SECONDS = 10
_TURN = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "PreCompact", "SessionEnd")
_NEED_EVENT = ("antigravity", "copilot")
# Where Claude Code, Codex and Gemini CLI record the plugin.
_PLUGIN_PLACES = (("enabledPlugins", "agentmem@agentmem"), ("plugins", "agentmem@agentmem", "enabled"), ("name",))

AnyPath = TypeVar("AnyPath", bound=PurePath)


@dataclass(frozen=True)
class Host:
    name: str
    signs: Sequence[Path | str]  # folders, or programs on PATH
    settings: dict[Path, Sequence[Entry]]
    files: dict[Path, str] = field(default_factory=dict)  # files that we write in full
    todo: str | None = None
    captures: bool = True
    plugin: Path | None = None  # the file that tells whether the host has our plugin from `deploy/plugins`

    @property
    def found(self) -> bool:
        return any(sign.exists() if isinstance(sign, Path) else shutil.which(sign) for sign in self.signs)

    @property
    def has_plugin(self) -> bool:
        """Whether the user's own settings have the plugin. One that is enabled for a single project is not seen."""
        if not self.plugin:
            return False
        try:
            document = Document(read_text(str(self.plugin)), self.plugin.suffix)
            return any(document.get(place) in ("agentmem", True) for place in _PLUGIN_PLACES)
        except (OSError, ValueError):  # the host loads no plugin from a file that is missing or damaged
            return False


def program() -> list[str]:
    """How to start this installation whatever the host's PATH is."""
    script = Path(sys.executable).with_name("agentmem.exe" if os.name == "nt" else "agentmem")
    # Without -P, a repository's own `sidecar` folder would be run instead.
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", "sidecar"]


def hook(host: str, place: tuple[str, str], start: list[str], platform: str, group: Any = None, **fields: Any) -> Hook:
    words = [*start, "hook", host, *([place[1]] if host in _NEED_EVENT else [])]
    # On Windows, Claude Code uses Git Bash or PowerShell, and no quoting suits both. A line is kept where one will
    # do, because other hosts read these hooks too, and may not know `args`.
    without_shell = host == "claude-code" and platform == "win32" and needs_quotes(words[0])
    line = command_line(words, shell_of(host, platform), platform)
    return Hook(place, words, line, {"timeout": _SECONDS, **fields}, group, without_shell)


def _hooks(host: str, events: Sequence[str], *, under: str = "hooks", **fields: Any) -> list[Entry]:
    return [hook(host, (under, event), program(), sys.platform, **fields) for event in events]


def _bridge(host: str, *under: str, **fields: Any) -> Entry:
    command, *arguments = [*program(), "mcp", f"--host={host}"]
    return Named((*(under or ["mcpServers"]), "agentmem"), {"command": command, "args": arguments, **fields})


def _plugin(name: str) -> str:
    source = files("sidecar.hosts.plugins").joinpath(name).read_text(encoding="utf-8")
    return source.replace('["agentmem"]', json.dumps(program(), ensure_ascii=False), 1)


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def applications_folder(platform: str, home: AnyPath, environment: Mapping[str, str]) -> AnyPath:
    """Where desktop applications keep their settings. Command-line hosts use the same folders on every platform."""
    if platform == "darwin":
        return home / "Library/Application Support"
    variable, default = ("APPDATA", "AppData/Roaming") if platform == "win32" else ("XDG_CONFIG_HOME", ".config")
    return home / (environment.get(variable) or default).removeprefix("~/")  # an absolute path replaces `home`


def hosts(project: str | None = None) -> dict[str, Host]:
    """`project` is for the hosts that work outside any repository."""
    home = Path.home()
    xdg = _folder("XDG_CONFIG_HOME", home / ".config")
    apps = applications_folder(sys.platform, home, os.environ)
    claude = _folder("CLAUDE_CONFIG_DIR", home / ".claude")
    claude_json = _folder("CLAUDE_CONFIG_DIR", home) / ".claude.json"
    codex, grok = _folder("CODEX_HOME", home / ".codex"), _folder("GROK_HOME", home / ".grok")
    copilot, hermes = _folder("COPILOT_HOME", home / ".copilot"), _folder("HERMES_HOME", home / ".hermes")
    cursor, gemini, opencode, claw = home / ".cursor", home / ".gemini", xdg / "opencode", home / ".openclaw"
    opencode_json = opencode / ("opencode.jsonc" if (opencode / "opencode.jsonc").exists() else "opencode.json")
    claw_plugin = claw / "agentmem-plugin"
    cursor_events = ["sessionStart", "beforeSubmitPrompt", "postToolUse", "afterAgentResponse", "preCompact"]
    gemini_events = ["SessionStart", "BeforeAgent", "AfterTool", "AfterAgent", "SessionEnd"]
    pinned: dict[str, Any] = {"env": {"AGENTMEM_PROJECT": project}} if project else {}
    outside = "Outside a linked repository, it needs AGENTMEM_PROJECT in its environment."
    every = [
        Host(
            "claude-code",
            [claude, "claude"],
            {
                claude_json: [_bridge("claude-code", type="stdio")],
                claude / "settings.json": [
                    *_hooks("claude-code", [*_TURN, "PostToolUseFailure", "PostCompact", "SubagentStart"], group={}),
                    # This tells the bridge which session is calling.
                    *_hooks("claude-code", ["PreToolUse"], group={"matcher": "mcp__agentmem__.*"}),
                ],
            },
            plugin=claude / "settings.json",
        ),
        Host(
            "codex",
            [codex, "codex"],
            {
                codex / "config.toml": [_bridge("codex", "mcp_servers", env_vars=["AGENTMEM_PROJECT"])],
                codex / "hooks.json": _hooks("codex", [*_TURN, "SubagentStart"], group={}),
            },
            todo="Trust the agentmem hooks in Codex's /hooks: until then it skips them silently. "
            'For `codex exec` to use `forget`, set default_tools_approval_mode = "approve" on our server.',
            plugin=codex / "config.toml",
        ),
        Host(
            "cursor",
            [cursor, "cursor", "cursor-agent"],
            {
                cursor / "mcp.json": [_bridge("cursor")],
                cursor / "hooks.json": [Version(), *_hooks("cursor", [*cursor_events, "sessionEnd"])],
            },
        ),
        Host(
            "gemini",
            [gemini / "settings.json", "gemini"],
            {
                gemini / "settings.json": [
                    _bridge("gemini"),
                    *_hooks("gemini", gemini_events, group={}, timeout=_SECONDS * 1000),
                    # This makes the calling session the latest, which is the one that the bridge joins.
                    *_hooks("gemini", ["BeforeTool"], group={"matcher": "mcp_agentmem_.*"}, timeout=_SECONDS * 1000),
                ]
            },
            todo="Trust your repository's folder in Gemini CLI: elsewhere it disables MCP servers.",
            plugin=gemini / "extensions/agentmem/gemini-extension.json",
        ),
        Host(
            "antigravity",
            [gemini / "antigravity", gemini / "antigravity-cli", "agy"],
            {
                gemini / "config/mcp_config.json": [_bridge("antigravity")],
                gemini / "config/hooks.json": [
                    *_hooks("antigravity", ["PreInvocation", "Stop"], under="agentmem"),
                    *_hooks("antigravity", ["PostToolUse"], under="agentmem", group={"matcher": "*"}),
                ],
            },
        ),
        Host(
            "grok",
            [grok, "grok"],
            {
                grok / "config.toml": [_bridge("grok", "mcp_servers")],
                grok / "hooks/agentmem.json": _hooks("grok", _TURN, group={}),
            },
        ),
        Host(
            "copilot",
            [copilot, "copilot"],
            {
                copilot / "mcp-config.json": [_bridge("copilot", type="stdio", tools=["*"])],
                copilot / "hooks/agentmem.json": [Version(), *_hooks("copilot", _TURN)],
            },
        ),
        Host(
            "vscode",
            [apps / "Code/User"],
            {apps / "Code/User/mcp.json": [_bridge("copilot", "servers", type="stdio")]},
            todo="VS Code reads Copilot's hooks: for capture, install --host=copilot too.",
            captures=False,
        ),
        Host(
            "claude-desktop",
            [apps / "Claude"],
            {apps / "Claude/claude_desktop_config.json": [_bridge("claude-desktop", **pinned)]},
            todo=None if project else "It works outside repositories: install again with --project=NAME.",
            captures=False,
        ),
        Host(
            "opencode",
            [opencode, "opencode"],
            {
                opencode_json: [
                    Named(("mcp", "agentmem"), {"type": "local", "command": [*program(), "mcp", "--host=opencode"]})
                ]
            },
            {opencode / "plugins/agentmem.js": _plugin("opencode.js")},
        ),
        Host(
            "hermes",
            [hermes, "hermes"],
            {hermes / "config.yaml": [_bridge("hermes", "mcp_servers"), Slot(("memory", "provider"))]},
            {hermes / "plugins/agentmem/__init__.py": _plugin("hermes.py")},
            todo=outside,
        ),
        Host(
            "openclaw",
            [claw, "openclaw"],
            {
                claw / "openclaw.json": [
                    _bridge("openclaw", "mcp", "servers"),
                    Listed(("plugins", "load", "paths"), str(claw_plugin)),
                    Listed(("plugins", "allow"), "agentmem", optional=True),
                    Slot(("plugins", "slots", "memory")),
                    Named(
                        ("plugins", "entries", "agentmem"),
                        {"enabled": True, "hooks": {"allowConversationAccess": True}},
                    ),
                ]
            },
            {
                claw_plugin / "index.js": _plugin("openclaw.js"),
                claw_plugin / "package.json": json.dumps(
                    {"name": "agentmem", "type": "module", "openclaw": {"extensions": ["./index.js"]}}
                ),
                claw_plugin / "openclaw.plugin.json": json.dumps(
                    {"id": "agentmem", "kind": "memory", "configSchema": {"type": "object"}}
                ),
            },
            todo=outside,
        ),
    ]
    return {host.name: host for host in every}
