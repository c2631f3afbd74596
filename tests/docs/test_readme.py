"""The README's examples, run as written against a real server.

Only two things are swapped: the port, and the container, for which the test server stands in.
`claude mcp add` needs the real binary, so tests/check-clients runs that line.
"""

import json
import os
import re
import shlex
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support.files import CHECKOUT
from support.launcher import AGENTMEM
from support.machine import Machine
from support.mcp_client import Mcp
from support.samples import fresh_name
from support.server import Server
from support.workstation import Workstation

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
    assert [block.split()[0] for block in BLOCKS] == [
        "deploy/up",  # tests/check-install runs it
        "Ada:",
        "##",
        "agentmem",
        "docker",
        "curl",
        "claude",
        '{"mcpServers":',
    ]


def test_the_opening_handover(server: Server, tmp_path: Path) -> None:
    """Through the real hooks of two hosts, on two machines. Only the date and the id differ."""
    project = fresh_name()
    ada, bob = (Workstation(server.client(project, owner=name), tmp_path / name) for name in ("Ada", "Bob"))
    for speaker, text in (line.split(":", 1) for line in example("Ada:").splitlines()):
        event, field = ("UserPromptSubmit", "prompt") if speaker == "Ada" else ("Stop", "last_assistant_message")
        ada.hook("claude-code", {"hook_event_name": event, field: text.strip()})
    ada.api.settle()
    told = ada.hook("claude-code", {"hook_event_name": "PostToolUse", "tool_name": "Grep", "tool_input": {}})
    assert "agentmem forget note-" in json.loads(told)["systemMessage"]

    bob.hook("codex", {"hook_event_name": "SessionStart", "source": "startup"})
    prompt = re.search(r'Bob asks Codex to "(.*?)"', README)[1]
    given = json.loads(bob.hook("codex", {"hook_event_name": "UserPromptSubmit", "prompt": prompt}))
    varying = re.compile(r"\d{4}-\d\d-\d\d \[note-\w+\]")
    assert varying.sub("", example("##")) in varying.sub("", given["hookSpecificOutput"]["additionalContext"])


@pytest.mark.slow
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


@pytest.mark.slow
def test_command_line(tmp_path: Path) -> None:
    with closing(Machine(tmp_path, "Ada")) as ada:
        assert ada.run("up").json
        rule, hits, log, why, link = (ada.run(*shlex.split(line)[1:]).json for line in commands("agentmem"))
    assert rule["id"] == hits[0]["id"] == log[0]["id"]
    assert why["entries"] == []
    assert link["url"].startswith(f"{ada.url}/admin")


def test_links_and_scripts_exist() -> None:
    """Every page that the README links to is there, and every script that it names can be run."""
    links = re.findall(r"\]\(([^):#]+)[)#]", README)
    scripts = re.findall(r"`((?:\.ci|deploy|tests)/[\w-]+)`", README)
    assert links
    assert scripts
    assert [link for link in links if not (CHECKOUT / link).is_file()] == []
    assert [script for script in scripts if not os.access(CHECKOUT / script, os.X_OK)] == []
