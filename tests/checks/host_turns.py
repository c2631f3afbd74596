"""Installs agentmem into real agent programs, gives each one turn, and checks what was recalled and remembered."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from host_programs import FOLDERS, Program, programs
from main_job import call, wait_until
from mock_model import Call, Request, serve

PORT = 8422
PROJECT = "/v1/projects/demo"
# No prompt, reply or file holds this, so only memory can bring it to a model.
TEAM_NOTE = "Releases ship on Tuesdays from the quokka branch."
SHELLS = ("Bash", "bash", "exec_command", "run_shell_command", "run_terminal_command", "terminal", "exec")


@dataclass
class Turn:
    """What is asked, run and answered in one host, each with a word that is found nowhere else."""

    host: str

    @property
    def prompt(self) -> str:
        return f"Move the zeppelin-{self.host} ledger to the new queue."

    @property
    def commands(self) -> tuple[str, str]:
        """One that succeeds and one that fails."""
        return f"echo walrus-{self.host}", f"ls narwhal-{self.host}"

    @property
    def reply(self) -> str:
        return f"The ledger now drains in marzipan-{self.host} batches."

    def script(self, request: Request) -> Call | str:
        shell = next((name for name in SHELLS if name in request.tools), None)
        if len(request.results) >= len(self.commands) or not shell:
            return self.reply
        command = self.commands[len(request.results)]
        required = request.tools[shell].get("required") or ["command"]
        return Call(shell, {name: command if name in ("command", "cmd") else "A check" for name in required})


def soon(done: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 8
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


@dataclass
class Bench:
    key: str
    cache: Path
    home: Path
    project: Path
    logs: Path

    def ask(self, path: str, body: object = None, agent: str = "") -> Any:
        status, reply = call(PORT, self.key, PROJECT + path, body, agent)
        if status >= 300:
            sys.exit(f"{path} answered {status}: {reply}")
        return reply

    def run(self, program: Program, *command: str) -> str:
        path = ":".join([*(str(self.cache / folder) for folder in FOLDERS), "/usr/bin", "/bin"])
        env = {"HOME": str(self.home), "PATH": path} | program.env
        # A file, not a pipe, which a host's leftover helpers would hold open.
        log = self.home.parent / "output"
        with log.open("w") as out:
            process = subprocess.Popen(
                command, cwd=self.project, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out, process_group=0
            )
            try:
                process.wait(180)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
        output = log.read_text(errors="replace")
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, command[0], output)
        return output

    def install(self, host: str, program: Program) -> None:
        for name, text in program.files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        for name, target in program.links.items():
            (self.home / name).symlink_to(self.cache / target)
        agentmem = str(Path(sys.executable).with_name("agentmem"))
        self.run(program, agentmem, "install", f"--url=http://127.0.0.1:{PORT}", f"--key={self.key}", f"--host={host}")

    def check(self, turn: Turn, program: Program, requests: list[Request]) -> dict[str, bool]:
        earlier = {session["id"] for session in self.ask("/sessions")}
        output = self.run(program, *program.command.split(), turn.prompt)
        sent = [json.dumps(request.body) for request in requests]
        (self.logs / f"{turn.host}.txt").write_text(output)
        (self.logs / f"{turn.host}.jsonl").write_text("\n".join(sent))

        def sessions() -> list[dict[str, Any]]:
            return [session for session in self.ask("/sessions") if session["id"] not in earlier]

        def captured() -> list[dict[str, Any]]:
            recalls = (
                self.ask("/recall", {"type": "events", "filters": {"session": session["id"]}}, session["agent"])
                for session in sessions()
            )
            return [event for events in recalls for event in events]

        def times_captured(text: str) -> int:
            return sum(text in event["content"] for event in captured())

        parts = {
            "prompt": turn.prompt,
            "successful command": f"{turn.commands[0]}\nIt succeeded",
            "failed command": f"{turn.commands[1]}\nIt failed",
            "reply": turn.reply,
        }
        soon(lambda: all(map(times_captured, parts.values())))
        (self.logs / f"{turn.host}.captured.json").write_text(json.dumps([sessions(), captured()], indent=2))
        if program.list_tools:
            listed = self.run(program, *program.list_tools.split())
            (self.logs / f"{turn.host}.tools.txt").write_text(listed)
            connected = re.search(r"\b[1-9]\d* tools", listed)
        else:
            connected = any(re.search(r'(agentmem[_-]+|"name": ")set_state', text) for text in sent)
        return {
            "memory injected": any(TEAM_NOTE in text for text in sent),
            "one session, under its name": [session["agent"] for session in sessions()] == [turn.host],
            **{f"{name} captured once": times_captured(text) == 1 for name, text in parts.items()},
            "memory not captured": not times_captured(TEAM_NOTE),
            "bridge connected": bool(connected),
        }

    def summarised(self, turn: Turn) -> bool:
        return soon(lambda: turn.reply in json.dumps(self.ask("/recall", {"type": "summaries"})))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", nargs="+")
    parser.add_argument("--key", required=True)
    for name in ("--cache", "--work", "--logs"):
        parser.add_argument(name, type=Path, required=True)
    args = parser.parse_args()
    # The hosts share one home, as a user's do: some of them also run each other's hooks.
    bench = Bench(args.key, args.cache, args.work / "home", args.work / "project", args.logs)
    for folder in (bench.home, bench.project, bench.logs):
        folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "--quiet", bench.project], check=True)
    wait_until("the server", lambda: call(PORT, args.key, "/ready")[0] == 200)
    bench.ask("/store", {"type": "event", "data": {"type": "decision", "title": "Release day", "content": TEAM_NOTE}})

    failed, claude = [], None
    for host in args.hosts:
        turn = Turn(host)
        with serve(turn.script) as (model, requests):
            program = programs(model)[host]
            try:
                version = bench.run(program, program.command.split()[0], "--version")
                print(f"== {host}", *re.findall(r"\d+\.\d+\.\d+", version)[:1], flush=True)
                bench.install(host, program)
                results = bench.check(turn, program, requests)
            except subprocess.CalledProcessError as error:
                print(error, error.output[-3000:], sep="\n")
                results = {"ran": False}
        if host == "claude-code":
            results["summary follows the session's end"] = bench.summarised(claude := turn)
        if host == "codex" and claude:
            first = json.dumps(requests[0].body) if requests else ""
            results["starts out knowing Claude Code's work"] = claude.prompt in first and claude.reply in first
        for name, passed in results.items():
            print(f"{'ok' if passed else 'FAILED':6} {name}", flush=True)
        if not all(results.values()):
            failed.append(host)
    if failed:
        sys.exit(f"FAILED: {', '.join(failed)}")


if __name__ == "__main__":
    main()
