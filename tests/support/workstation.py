"""A developer's machine after `install`: a home of its own, and a repository that is linked to a project."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

from support.client import Client
from support.launcher import AGENTMEM, bare_env
from support.replies import contents


def prompt(text):
    return {"hook_event_name": "UserPromptSubmit", "prompt": text}


def tool(name, given, event="PostToolUse", **more):
    return {"hook_event_name": event, "tool_name": name, "tool_input": given, **more}


class Workstation:
    def __init__(self, api: Client, folder: Path) -> None:
        self.api, self.home = api, folder.resolve() / "home"
        (self.home / ".agentmem").mkdir(parents=True)
        self.env = bare_env(self.home) | {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        self.repo = self.clone("work", "git@example.com:team/work.git")
        self._saved: dict[str, Any] = {"projects": [api.project], "links": {str(self.repo / ".git"): api.project}}
        self.configure(url=api.server.url, key=api.key)

    def configure(self, **changes: Any) -> None:
        self._saved |= changes
        (self.home / ".agentmem" / "client.json").write_text(json.dumps(self._saved))

    def git(self, folder: Path, *arguments: str) -> str:
        command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
        return (
            subprocess.run(command, cwd=folder, env=self.env, check=True, capture_output=True).stdout.decode().strip()
        )

    def clone(self, name: str, remote: str) -> Path:
        (folder := self.home / name).mkdir(parents=True)
        self.git(folder, "init")
        self.git(folder, "remote", "add", "origin", remote)
        return folder

    def run(self, *arguments: str, stdin: bytes = b"", **env: str) -> str:
        """What a command prints. It must succeed, and say nothing on standard error."""
        done = subprocess.run(
            [AGENTMEM, *arguments], cwd=self.repo, env=self.env | env, input=stdin, capture_output=True, timeout=60
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    def hook(self, host: str, payload: dict[str, Any] | bytes, **env: str) -> str:
        if isinstance(payload, dict):
            payload = json.dumps({"session_id": "s1", "cwd": str(self.repo)} | payload).encode()
        began = time.monotonic()
        out = self.run("hook", *host.split(), stdin=payload, **env)
        assert time.monotonic() - began < 2
        return out

    def captured(self, agent: str) -> list[str]:
        return sorted(contents(self.api.using(agent=agent).recall(limit=100, origin="captured")))
