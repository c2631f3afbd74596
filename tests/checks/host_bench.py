"""One person's throw-away machine, on which real agent programs run against a mock model."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from host_programs import FOLDERS, Program, programs
from main_job import call
from mock_model import Call, Request, serve

AGENTMEM = str(Path(sys.executable).with_name("agentmem"))
PORT = 8422
PROJECT = "/v1/projects/demo"
# No prompt, reply or file holds this, so only memory can bring it to a model.
TEAM_NOTE = "Releases ship on Tuesdays from the quokka branch."


def soon(done: Callable[[], bool], seconds: float = 8) -> bool:
    deadline = time.monotonic() + seconds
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
    port: int = PORT  # where the hosts find the server
    installs: bool = True  # whether `talk` runs `agentmem install` first
    model_port: int = 0  # fixed where the hosts' settings are written only once

    def __post_init__(self) -> None:
        for folder in (self.home, self.project, self.logs):
            folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "init", "--quiet", self.project], check=True)

    def ask(self, path: str, body: object = None, agent: str = "") -> Any:
        status, reply = call(PORT, self.key, PROJECT + path, body, agent)
        if status >= 300:
            sys.exit(f"{path} answered {status}: {reply}")
        return reply

    def run(self, program: Program, *command: str, typed: str = "") -> str:
        path = ":".join([*(str(self.cache / folder) for folder in FOLDERS), "/usr/bin", "/bin"])
        env = {"HOME": str(self.home), "PATH": path} | program.env
        # A file, not a pipe, which a host's leftover helpers would hold open.
        log = self.home.parent / "output"
        (keys := self.home.parent / "input").write_text(typed)
        with log.open("w") as out, open(keys if typed else os.devnull) as stdin:
            process = subprocess.Popen(
                command, cwd=self.project, env=env, stdin=stdin, stdout=out, stderr=out, process_group=0
            )
            try:
                process.wait(180)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
        output = log.read_text(errors="replace")
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, command[0], output)
        return output

    def write_settings(self, program: Program) -> None:
        for name, text in program.files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        for name, target in program.links.items():
            (self.home / name).unlink(missing_ok=True)
            (self.home / name).symlink_to(self.cache / target)

    def install(self, host: str, program: Program) -> None:
        url = f"http://127.0.0.1:{self.port}"
        self.run(program, AGENTMEM, "install", f"--url={url}", f"--key={self.key}", f"--host={host}")

    def talk(
        self, host: str, name: str, prompt: str, script: Callable[[Request], Call | str], *flags: str
    ) -> tuple[list[Request], str]:
        """Gives a host one prompt. Returns what its model was sent and what it printed, and logs both under `name`."""
        with serve(script, self.model_port) as (model, requests):
            program = programs(model)[host]
            if self.installs:
                self.write_settings(program)
                self.install(host, program)
            command, *arguments = program.command.split()
            output = self.run(program, command, *flags, *arguments, prompt)
        (self.logs / f"{name}.txt").write_text(output)
        (self.logs / f"{name}.jsonl").write_text("\n".join(request.text for request in requests))
        return requests, output

    def sessions(self) -> dict[str, dict[str, Any]]:
        return {session["id"]: session for session in self.ask("/sessions")}
