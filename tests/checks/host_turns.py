"""Installs agentmem into real agent programs, gives each a few turns, and checks what was recalled and remembered."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import host_handover
import host_plugins
import host_tools
from host_bench import PORT, TEAM_NOTE, Bench, soon
from host_programs import programs
from main_job import call, wait_until
from mock_model import Call, Request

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


def check_turn(bench: Bench, turn: Turn, follows: Turn | None) -> dict[str, bool]:
    """`follows` is the turn that the same person has just had in another host, if this one should know of it."""
    earlier = bench.sessions()
    requests, _ = bench.talk(turn.host, turn.host, turn.prompt, turn.script)
    sent = [request.text for request in requests]

    def sessions() -> list[dict[str, Any]]:
        return [session for id_, session in bench.sessions().items() if id_ not in earlier]

    def captured() -> list[dict[str, Any]]:
        filters = ({"session": session["id"], "origin": "captured"} for session in sessions())
        recalls = (bench.ask("/recall", {"type": "events", "filters": each}, turn.host) for each in filters)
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
    (bench.logs / f"{turn.host}.captured.json").write_text(json.dumps([sessions(), captured()], indent=2))
    if (program := programs("")[turn.host]).list_tools:
        listed = bench.run(program, *program.list_tools.split())
        (bench.logs / f"{turn.host}.tools.txt").write_text(listed)
        connected = bool(re.search(r"\b[1-9]\d* tools", listed))
    else:
        connected = any(re.search(r'(agentmem[_-]+|"name": ")set_state', text) for text in sent)
    results = {
        "memory injected": any(TEAM_NOTE in text for text in sent),
        "one session, under its name": [session["agent"] for session in sessions()] == [turn.host],
        **{f"{name} captured once": times_captured(text) == 1 for name, text in parts.items()},
        "memory not captured": not times_captured(TEAM_NOTE),
        "bridge connected": connected,
    }
    if turn.host == "claude-code":
        results["summary follows the session's end"] = soon(
            lambda: turn.reply in json.dumps(bench.ask("/recall", {"type": "summaries"}, turn.host))
        )
    if follows:
        first = "".join(sent[:1])
        results[f"starts out knowing its owner's work in {follows.host}"] = (
            follows.prompt in first and follows.reply in first
        )
    return results


def report(title: str, check: Callable[[], dict[str, bool]]) -> bool:
    print(f"== {title}", flush=True)
    try:
        results = check()
    except subprocess.CalledProcessError as error:
        print(error, error.output[-3000:], sep="\n")
        results = {"ran": False}
    for name, passed in results.items():
        print(f"{'ok' if passed else 'FAILED':6} {name}", flush=True)
    return all(results.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", nargs="+")
    for name in ("--key", "--teammate-key"):
        parser.add_argument(name, required=True)
    for name in ("--cache", "--work", "--logs"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--plugins-only", action="store_true")
    args = parser.parse_args()
    # One person's hosts share a home, as a user's do: some of them also run each other's hooks.
    bench, teammate = (
        Bench(key, args.cache, args.work / name / "home", args.work / name / "project", args.logs)
        for name, key in (("speaker", args.key), ("teammate", args.teammate_key))
    )
    wait_until("the server", lambda: call(PORT, args.key, "/ready")[0] == 200)
    note = {"type": "decision", "title": "Release day", "content": TEAM_NOTE, "pinned": True}
    bench.ask("/store", {"type": "event", "data": note})

    checks: dict[str, Callable[[], dict[str, bool]]] = {}
    for previous, host in zip([None, *args.hosts], args.hosts, strict=False):
        program = programs("")[host]
        version = re.findall(r"\d+\.\d+\.\d+", bench.run(program, program.command.split()[0], "--version"))
        follows = Turn(previous) if (previous, host) == ("claude-code", "codex") else None
        checks[" ".join([host, *version[:1]])] = partial(check_turn, bench, Turn(host), follows)
    for host in args.hosts:
        if host in host_tools.HOSTS:
            checks[f"{host}: tools"] = partial(host_tools.check, bench, host)
            checks[f"{host}: a line for the user"] = partial(host_handover.check_message, bench, host)
    checks[f"a decision is typed into {args.hosts[0]}"] = partial(host_handover.decide, bench, args.hosts[0])
    for host in args.hosts:
        checks[f"{host}: a teammate's task"] = partial(host_handover.check_arrival, teammate, host)
        if host in host_handover.DELEGATING_CALLS:
            checks[f"{host}: a teammate's subagent"] = partial(host_handover.check_subagent, teammate, host)
    if args.plugins_only:
        checks.clear()
    for host in (host for host in args.hosts if host in host_tools.HOSTS):
        trial = host_plugins.Trial(bench, host, partial(check_turn, turn=Turn(host), follows=None))
        checks |= {f"{host} plugin: {title}": step for title, step in trial.steps()}
    if failed := [title for title, check in checks.items() if not report(title, check)]:
        sys.exit(f"FAILED: {', '.join(failed)}")


if __name__ == "__main__":
    main()
