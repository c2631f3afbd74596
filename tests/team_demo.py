"""Two agents on one codebase, through the real hook command and a real server.

.venv/bin/python tests/team_demo.py
"""

import hashlib
import json
import subprocess
import tempfile
import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from support.client import Client
from support.launcher import AGENTMEM
from support.server import Server

MISSING_MODULE = (Path(__file__).parent / "failures" / "pytest-first.txt").read_text()
SAME_ERROR_ELSEWHERE = (Path(__file__).parent / "failures" / "pytest-elsewhere.txt").read_text()


class Agent:
    """One person's Claude Code session: its own key, home and checkout."""

    def __init__(self, server: Server, project: str, name: str, folder: Path) -> None:
        self.session, self.root, self._home = f"{name}-session", folder / name / "shop", folder / name
        self.api: Client = server.client(project, owner=name, agent=name).using(session=self.session)
        subprocess.run(["git", "init", "-q", "-b", f"{name}-work", self.root], check=True)
        (self.root / "billing.py").write_text("ROUNDING = 'half-even'\n")

    def hook(self, event: str, **payload: object) -> str:
        """Fire a hook as the host would, and return what the model is then shown."""
        settings = {"URL": self.api.server.url, "API_KEY": self.api.key, "PROJECT": self.api.project}
        common = {"hook_event_name": event, "session_id": self.session, "cwd": str(self.root)}
        done = subprocess.run(
            [AGENTMEM, "hook", "claude-code"],
            input=json.dumps(common | payload).encode(),
            env={"HOME": str(self._home), **{f"AGENTMEM_{name}": value for name, value in settings.items()}},
            capture_output=True,
            check=True,
        )
        return json.loads(done.stdout.strip() or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self) -> str:
        return self.hook("SessionStart", source="startup")

    def prompt(self, text: str) -> str:
        return self.hook("UserPromptSubmit", prompt=text)

    def use(self, tool: str, path: str) -> str:
        given = {"file_path": str(self.root / path)}
        return self.hook("PostToolUse", tool_name=tool, tool_input=given, tool_use_id=uuid.uuid4().hex)

    def run(self, command: str, error: str | None = None) -> str:
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": uuid.uuid4().hex}
        if error:
            return self.hook("PostToolUseFailure", error=error, **call)
        return self.hook("PostToolUse", tool_response={"stdout": "ok", "stderr": ""}, **call)

    def hashed(self, path: str) -> dict[str, str]:
        return {"path": path, "sha256": hashlib.sha256((self.root / path).read_bytes()).hexdigest()}


def demo(server: Server, project: str, folder: Path, say: Callable[[str], object] = print) -> None:
    ada, bob = (Agent(server, project, name, folder) for name in ("ada", "bob"))

    def shows(what: str, text: str, *expected: str) -> None:
        say(f"\n# {what}\n{text}")
        assert all(each in text for each in expected), text

    ada.api.store("fact", key="staging", content="Staging runs PostgreSQL 15")
    rounding = {"title": "Rounding", "content": "Invoices round half-even", "timestamp": "2025-03-01"}
    ada.api.store(type="decision", files=[ada.hashed("billing.py")], **rounding)
    ada.start()
    shows("Bob starts", bob.start(), "PostgreSQL 15")

    ada.api.store("fact", key="staging", content="Staging runs PostgreSQL 16")
    shows("1. Ada corrects a fact that Bob was shown", bob.run("ls"), "Updated by ada", "PostgreSQL 16")
    assert (bob.run("ls"), ada.run("ls")) == ("", "")

    (bob.root / "billing.py").write_text("ROUNDING = 'half-up'\n")
    shows(
        "2. Bob opens a file that has changed since a decision",
        bob.use("Read", "billing.py"),
        "half-even",
        "file changed since",
    )

    ada.run("pytest -q", MISSING_MODULE)
    ada.use("Edit", "requirements.txt")
    ada.run("pip install -r requirements.txt")
    ada.run("pytest -q")
    shows(
        "3. Bob meets an error that Ada fixed", bob.run("pytest tests", SAME_ERROR_ELSEWHERE), "ada saw", "pip install"
    )

    shows("4. Bob edits a file that Ada has just edited", bob.use("Edit", "requirements.txt"), "ada edited", "ada-work")
    assert bob.use("Edit", "requirements.txt") == ""


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, closing(Server(Path(scratch, "server"))) as running:
        demo(running.start(), "shop", Path(scratch))
