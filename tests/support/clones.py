"""Teammates who each have a workstation, with a clone of one bare repository."""

import json
from pathlib import Path

from support import launcher
from support.client import Client
from support.replies import eventually, ok
from support.samples import fresh_name
from support.workstation import Workstation, prompt


class Developer(Workstation):
    def __init__(self, api: Client, folder: Path, remote: Path | None, branch: str = "main") -> None:
        super().__init__(api, folder)
        self.repo = self.home / "shop"
        self.git(self.home, *(["clone", str(remote)] if remote else ["init", "-b", branch]), "shop")
        self.configure(links={str(self.repo / ".git"): api.project})

    def do(self, *commands: str) -> str:
        """Runs git commands, and returns what the last one printed."""
        return [self.git(self.repo, *command.split()) for command in commands][-1]

    def commit(self, path: str, text: str, message: str = "") -> str:
        (self.repo / path).write_text(text)
        self.git(self.repo, "add", path)
        self.git(self.repo, "commit", "-m", message or f"Write {path}")
        return self.do("rev-parse HEAD")

    def cli(self, *arguments: str, **env: str) -> str:
        code, out, errors = launcher.run(*arguments, env=self.env | env, cwd=self.repo)
        assert (code, errors) == (0, b"")
        return out.decode()

    def sync(self, **env: str) -> dict:
        return json.loads(self.cli("sync", **env))

    def learn(self, text: str) -> str:
        """Stores a decision on the branch that is checked out."""
        commit, branch = self.do("rev-parse HEAD --abbrev-ref HEAD").split()
        body = {"type": "event", "data": {"type": "decision", "title": text, "content": text}}
        return ok(self.api.post("store", body, {"X-Branch": branch, "X-Commit": commit}))["uid"]

    def wait_for_sync(self) -> None:
        def request(path: Path) -> str | None:
            return json.loads(path.read_text()).get("request") if path.exists() else None

        for wanted in (self.home / ".agentmem" / "sync").glob("*.wanted"):
            eventually(lambda: request(wanted) == request(wanted.with_suffix(".done")), "the sync")  # noqa: B023

    def fire(self, payload: dict, session: str = "") -> str:
        """What a hook gives the agent. The sync that it starts is over when this returns."""
        out = self.hook("claude-code", payload | {"session_id": session or fresh_name()})
        self.wait_for_sync()
        return json.loads(out or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self, session: str = "") -> str:
        return self.fire({"hook_event_name": "SessionStart", "source": "startup"}, session)

    def ask(self, text: str) -> str:
        """All that a new session is given up to its first prompt."""
        session = fresh_name()
        return self.start(session) + self.fire(prompt(text), session)


def team(api: Client, folder: Path, branch: str = "main") -> tuple[Developer, Developer]:
    def developer(name: str) -> Developer:
        return Developer(api.server.client(api.project, owner=name), folder / name, folder / "shop.git")

    first = Developer(api, folder / "first", None, branch)
    first.commit("app.py", "".join(f"line_{n} = {n}\n" for n in range(20)), "Start the shop")
    first.git(folder, "clone", "--bare", str(first.repo), "shop.git")
    return developer("ada"), developer("bob")
