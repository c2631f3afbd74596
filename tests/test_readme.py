"""The README's examples, run as written against a real server.

Only two things are swapped: the port, and the container, for which the test server stands in.
`claude mcp add` needs the real binary, so tests/check-clients runs that line.
"""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import AGENTMEM, CHECKOUT, Mcp, Server

pytestmark = pytest.mark.sqlite_only

README = (CHECKOUT / "README.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```\w*\n(.*?)^```", README, re.MULTILINE | re.DOTALL)
ADDRESS = "http://127.0.0.1:8422"


def example(start: str) -> str:
    (block,) = [block for block in BLOCKS if block.startswith(start)]
    return block


def commands(start: str) -> list[str]:
    return [line for line in example(start).replace("\\\n", "").splitlines() if line]


def shell(server: Server, command: str, **env: str) -> str:
    path = f"{Path(AGENTMEM).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", command.replace(ADDRESS, server.url)],
        env=server.env | {"PATH": path, "no_proxy": "127.0.0.1"} | env,
        cwd=server.home,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


def test_every_example_is_covered() -> None:
    """A new example fails here until a test below takes it on."""
    assert [block.split()[0] for block in BLOCKS] == ["docker", "curl", "claude", '{"mcpServers":', "agentmem"]


def test_quick_start(server: Server) -> None:
    """The first key stores and finds a memory with curl, and both agents' settings reach it over MCP."""
    _, export, address = commands("docker")
    export = export.replace("docker compose exec -T agentmem ", "")
    key = shell(server, f'{export}; printf %s "$AGENTMEM_API_KEY"')

    assert "demo" in shell(server, f"{address}; agentmem whoami", AGENTMEM_API_KEY=key)

    stored, hits = (json.loads(shell(server, curl, AGENTMEM_API_KEY=key)) for curl in commands("curl"))
    assert hits[0]["id"] == stored["id"]

    *_, url, _, header = shlex.split(*commands("claude"))
    claude = {"url": url, "headers": dict([header.replace("${AGENTMEM_API_KEY}", key).split(": ")])}
    cursor = json.loads(example("{").replace("${env:AGENTMEM_API_KEY}", key))["mcpServers"]["agentmem"]
    for agent in (claude, cursor):
        with Mcp(agent["url"].replace(ADDRESS, server.url), agent["headers"], "auto") as mcp:
            assert mcp.call("search", query="standby")[0]["id"] == stored["id"]


def test_command_line(new_server: Callable[..., Server]) -> None:
    """The commands work on the database file with no server running."""
    installation = new_server(model=True)
    _, stored, hits, briefing = (shell(installation, command) for command in commands("agentmem"))
    assert json.loads(hits)[0]["id"] == json.loads(stored)["id"]
    assert "Moving invoices" in briefing
    assert "Rounding" in briefing


def test_links_and_scripts_exist() -> None:
    """Every page that the README links to is there, and every script that it names can be run."""
    links = re.findall(r"\]\(([^):#]+)[)#]", README)
    scripts = re.findall(r"`((?:\.ci|deploy|tests)/[\w-]+)`", README)
    assert links
    assert scripts
    assert [link for link in links if not (CHECKOUT / link).is_file()] == []
    assert [script for script in scripts if not os.access(CHECKOUT / script, os.X_OK)] == []
