"""Measures how much of what one person settled with their agent is put before a teammate's agent.

    .venv/bin/python tests/bench/handover.py [SET] [--only NAME] [--dump DIR] [--repository BUNDLE]

Ada's chats go through the Claude Code hook. Ben then opens a session for each task, and everything that the hook
adds to it is searched for the task's quotations, ignoring case and punctuation. No LLM takes part.

A set is JSON, gzipped or not. conversations.json, the default, and held_out.json are made up and model-labelled.
Nothing is tuned on held_out.json: keep it so.

    set      {"noise": [chat], "projects": [{"name", "chats": [chat], "commits": [commit], "tasks": [task]}]}
    chat     [{"role": "user" or "assistant", "text"}], oldest first; an assistant's turn may list the files "edited"
    commit   {"patch", "message"}
    task     {"id", "prompt", "points": [[quotation]], "reject": [quotation]}, and optionally
             "module" (a path) with "repro" (a test's source), both of which the agent reads after the prompt

A task is delivered if a quotation from each of its points arrives, and misled if one from `reject` does. A task
with neither is quiet: its prompt should add nothing to the briefing.
"""

import argparse
import gzip
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import AGENTMEM, Server, machine, serve, wait_until

HOST = "claude-code"
REPRO = "tests/test_regression.py"
# Hooks and Git see nothing else of the caller's environment.
INHERITED = {name: os.environ[name] for name in ("PATH", "LANG", "PYTHONPATH") if name in os.environ}

Json = dict[str, Any]
Chat = list[dict[str, str]]


class Person:
    """One owner, with a key and a home of their own, at work in `repo`."""

    def __init__(self, name: str, server: Server, project: str, repo: Path) -> None:
        self.repo, self.home = repo, repo.parent / "homes" / name
        self.home.mkdir(parents=True)
        self.failures: list[str] = []
        key = server.call("/v1/keys", {"label": name, "owner": name, "projects": [project]})["key"]
        self._env = INHERITED | {
            "HOME": str(self.home),
            "AGENTMEM_URL": f"http://127.0.0.1:{server.port}",
            "AGENTMEM_API_KEY": key,
            "AGENTMEM_PROJECT": project,
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def run(self, *command: str | Path, stdin: str = "") -> str:
        done = subprocess.run(command, input=stdin.encode(), cwd=self.repo, env=self._env, capture_output=True)
        if done.returncode:
            sys.exit(f"`{' '.join(map(str, command))}` failed:\n{done.stderr.decode()}")
        return done.stdout.decode()

    def hook(self, session: str, event: str, **fields: object) -> str:
        """The text that the hook adds to the model's context."""
        payload = fields | {"hook_event_name": event, "session_id": session, "cwd": str(self.repo)}
        printed = self.run(AGENTMEM, "hook", HOST, stdin=json.dumps(payload))
        # A hook that fails still exits with 0, which would pass for having nothing to say.
        status = self.home / ".agentmem" / "status" / f"{HOST}.json"
        if status.exists() and (error := json.loads(status.read_text()).get("last_error")):
            self.failures.append(error)
        return json.loads(printed.strip() or "{}").get("hookSpecificOutput", {}).get("additionalContext") or ""

    def write_history(self, bundle: Path | None, commits: list[Json]) -> None:
        if bundle:
            self.run("git", "clone", "--branch", "pinned", bundle, self.repo)
            self.run("git", "remote", "remove", "origin")
            self.run("git", "branch", "--move", "main")
        else:
            self.run("git", "init", "--initial-branch", "main")
        author = ("-c", "user.name=Ada", "-c", "user.email=ada@example.com")
        for commit in commits:
            # One line of context, since an earlier patch may have changed the lines around this one.
            self.run("git", "apply", "-C1", "--index", stdin=commit["patch"])
            self.run("git", *author, "commit", "--file=-", stdin=commit["message"])

    def talk(self, chat: Chat) -> None:
        session = str(uuid.uuid4())
        self.hook(session, "SessionStart", source="startup")
        for turn in chat:
            for path in turn.get("edited", ()):
                edit = {"tool_name": "Edit", "tool_input": {"file_path": str(self.repo / path)}, "tool_response": {}}
                self.hook(session, "PostToolUse", **edit)
            if turn["role"] == "assistant":
                self.hook(session, "Stop", stop_hook_active=False, last_assistant_message=turn["text"])
            else:
                self.hook(session, "UserPromptSubmit", prompt=turn["text"])
        self.hook(session, "SessionEnd", reason="other")

    def begin(self, task: Json) -> "Outcome":
        session = str(uuid.uuid4())
        briefing = self.hook(session, "SessionStart", source="startup")
        given = [briefing, self.hook(session, "UserPromptSubmit", prompt=task["prompt"])]
        if "module" in task and "repro" in task:
            (test := self.repo / REPRO).parent.mkdir(exist_ok=True)
            test.write_text(task["repro"], encoding="utf-8")
            for file in (test, self.repo / task["module"]):
                read = {"tool_name": "Read", "tool_input": {"file_path": str(file)}, "tool_response": {"type": "text"}}
                given.append(self.hook(session, "PostToolUse", **read))
        return Outcome(task["id"], task.get("points", []), task.get("reject", []), briefing, join(given))


@dataclass(frozen=True)
class Outcome:
    """What one task needed, and what it got. `text` begins with `briefing`."""

    id: str
    points: list[list[str]]
    reject: list[str]
    briefing: str
    text: str

    def _has_any(self, quotations: list[str]) -> bool:
        given = words(self.text)
        return any(words(quotation) in given for quotation in quotations)

    @property
    def delivered(self) -> bool:
        return bool(self.points) and all(map(self._has_any, self.points))

    @property
    def misled(self) -> bool:
        return self._has_any(self.reject)


def join(parts: list[str]) -> str:
    return "\n".join(filter(None, parts))


def words(text: str) -> str:
    return " ".join(match[0] for match in re.finditer(r"\w+", text.casefold()))


def spread(chats: list[Chat], noise: list[Chat]) -> Iterator[Chat]:
    """The noise is dealt out evenly before, between and after the chats, which keep their order."""
    step = len(chats) + 1
    yield from noise[::step]
    for place, chat in enumerate(chats, 1):
        yield chat
        yield from noise[place::step]


def measure(server: Server, project: Json, noise: list[Chat], bundle: Path | None) -> list[Outcome]:
    name = project["name"]
    with tempfile.TemporaryDirectory() as folder:
        (repo := Path(folder).resolve() / "work").mkdir()
        ada, ben = (Person(owner, server, name, repo) for owner in ("ada", "ben"))
        ada.write_history(bundle, project["commits"])
        if bundle or project["commits"]:
            ada.run(AGENTMEM, "import", "--git", "--project", name)
        for chat in spread(project["chats"], noise):
            ada.talk(chat)
        wait_until("background work", lambda: server.call(f"/v1/projects/{name}/stats")["pending"] == 0, 900)
        outcomes = [ben.begin(task) for task in project["tasks"]]
    if failures := ada.failures + ben.failures:
        print(f"{name}: {len(failures)} hooks failed, which skews the figures. First: {failures[0]}", file=sys.stderr)
    return outcomes


def report(name: str, outcomes: list[Outcome]) -> None:
    wanted = [outcome for outcome in outcomes if outcome.points]
    missed = [outcome.id for outcome in wanted if not outcome.delivered]
    misled = [outcome.id for outcome in outcomes if outcome.misled]
    quiet = [len(each.text) - len(each.briefing) for each in outcomes if not each.points and not each.reject]
    line = f"{name}: delivered {len(wanted) - len(missed)} of {len(wanted)}, misled {len(misled)}"
    if outcomes:
        line += f", {statistics.mean(len(outcome.text) for outcome in outcomes):,.0f} characters a task"
    if quiet:
        line += f", {statistics.mean(quiet):,.0f} added by a quiet prompt"
    print(line, flush=True)
    for label, ids in (("missed", missed), ("misled", misled)):
        if ids:
            print(f"  {label}: {' '.join(ids)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    default = Path(__file__).with_name("conversations.json")
    parser.add_argument("set", metavar="SET", nargs="?", type=Path, default=default)
    parser.add_argument("--only", metavar="NAME", help="measure this project alone")
    parser.add_argument("--dump", metavar="DIR", type=Path, help="save each task's text as DIR/PROJECT/ID.txt")
    parser.add_argument("--repository", metavar="BUNDLE", type=Path, help="start from this bundle's branch `pinned`")
    args = parser.parse_args()
    with (gzip.open if args.set.suffix == ".gz" else open)(args.set, "rb") as file:
        data = json.load(file)
    projects = {project["name"]: project for project in data["projects"]}
    if args.only and args.only not in projects:
        parser.error(f"--only must be one of {', '.join(projects)}")
    bundle = args.repository and args.repository.resolve()
    print(machine())
    with serve() as server:
        for name in [args.only] if args.only else projects:
            outcomes = measure(server, projects[name], data["noise"], bundle)
            report(name, outcomes)
            if args.dump:
                (args.dump / name).mkdir(parents=True, exist_ok=True)
                for outcome in outcomes:
                    (args.dump / name / f"{outcome.id}.txt").write_text(outcome.text, encoding="utf-8")


if __name__ == "__main__":
    main()
