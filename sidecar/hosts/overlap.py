"""A plugin from `deploy/plugins` gives way wherever the host's own settings already run agentmem.

The settings are read at each call, so the order of installing does not matter, and the plugin takes over as soon as
an entry is removed.
"""

import json
import os

from sidecar.client import home
from sidecar.client.home import Json
from sidecar.hosts.calls import as_object, first, listed
from sidecar.hosts.install import commands

FLAG = "--plugin"
# The variable that moves each host's settings, their usual folder, and the file that holds the hooks.
_HOOK_FILES = {
    "claude-code": ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
    "codex": ("CODEX_HOME", ".codex", "hooks.json"),
    "gemini": ("", ".gemini", "settings.json"),
}


def has_hook(host: str, event: str) -> bool:
    if host not in _HOOK_FILES:
        return False
    groups = listed(as_object(_settings(*_HOOK_FILES[host]).get("hooks"), ""), event)
    handlers = (as_object(each, "") for group in groups for each in listed(as_object(group, ""), "hooks"))
    return any(
        commands.Line(first(each, "command"), event).is_ours
        or commands.find([first(each, "command"), *map(str, listed(each, "args"))], event)
        for each in handlers
    )


def has_tools(host: str) -> bool:
    """Only Claude Code would list the tools twice. In the others, the user's entry overrides a plugin's of its name."""
    if host != "claude-code":
        return False
    return "agentmem" in as_object(_settings("CLAUDE_CONFIG_DIR", "", ".claude.json").get("mcpServers"), "")


def _settings(variable: str, usual: str, name: str) -> Json:
    """Empty if the file cannot be read, since the host then runs nothing from it either."""
    folder = os.path.expanduser(os.environ.get(variable) or os.path.join("~", usual))
    try:
        return as_object(_parse(home.read_text(os.path.join(folder, name))), "")
    except (OSError, ValueError):
        return {}


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        from sidecar.hosts.install import jsonc  # slow to import, and needed only for a file with comments

        return jsonc.parse(text)
