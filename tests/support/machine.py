"""A newcomer's machine: an empty home with Claude Code's folder, and one repository."""

import json
import os
import pty
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from support import launcher
from support.replies import Run, eventually


def on_terminal(*arguments, env, cwd, typed=None):
    """What a command prints to a terminal 100 columns wide. With `typed`, it also reads and asks there."""
    ours, theirs = pty.openpty()
    with open(theirs, "r+b", buffering=0) as terminal:
        streams = dict.fromkeys(["stdout"] if typed is None else ["stdin", "stdout", "stderr"], terminal)
        os.write(ours, (typed or "").encode())
        process = launcher.start(*arguments, env=env | {"TERM": "dumb", "COLUMNS": "100"}, cwd=cwd, **streams)
    printed = b""
    with open(ours, "rb", buffering=0) as screen, suppress(OSError):  # Linux reports the end as an error
        while chunk := screen.read(4096):
            printed += chunk
    assert process.wait(60) == 0, printed
    return printed.decode().replace("\r\n", "\n")


class Machine:
    def __init__(self, folder: Path, name: str, **env: str) -> None:
        self.home = folder.resolve()
        (self.home / ".claude").mkdir(parents=True)
        (self.home / ".gitconfig").write_text(f"[user]\nname = {name}\nemail = {name}@example.com\n")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        settings = {"AGENTMEM_PORT": str(self.port), "AGENTMEM_EMBEDDING_MODEL": "none", "GIT_CONFIG_NOSYSTEM": "1"}
        self.env = launcher.bare_env(self.home) | settings | env
        self.saved_file = self.home / ".agentmem" / "client.json"
        self.repo = self.repository("shop", "git@example.com:acme/shop.git")

    @property
    def saved(self):
        return json.loads(self.saved_file.read_text())

    def git(self, *arguments, cwd=None):
        subprocess.run(["git", *arguments], cwd=cwd or self.repo, env=self.env, check=True, capture_output=True)

    def repository(self, path, remote):
        (folder := self.home / path).mkdir(parents=True)
        self.git("init", "--initial-branch=main", cwd=folder)
        if remote:
            self.git("remote", "add", "origin", remote, cwd=folder)
        return folder

    def write(self, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)

    def commit(self, files):
        self.write(files)
        self.git("add", ".")
        self.git("commit", "-m", f"Add {len(files)} files")

    def run(self, *arguments, cwd=None, stdin=b"", **env) -> Run:
        code, out, err = launcher.run(*arguments, env=self.env | env, cwd=cwd or self.repo, stdin=stdin)
        return Run(code, out.decode(), err.decode())

    def hook(self, env=None, **event) -> str:
        payload = json.dumps({"session_id": "s1", "cwd": str(self.repo), **event}).encode()
        command = [launcher.AGENTMEM, "hook", "claude-code"]
        printed = subprocess.run(command, input=payload, env=self.env | (env or {}), capture_output=True).stdout
        return json.loads(printed or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")

    def prompt(self, text, **env) -> str:
        return self.hook(env, hook_event_name="UserPromptSubmit", prompt=text)

    def server_id(self) -> int:
        return int((self.home / ".agentmem" / "server.pid").read_text())

    def crash(self) -> None:
        os.kill(self.server_id(), signal.SIGKILL)
        eventually(lambda: not self.run("status").json["running"], "the server to die")

    def close(self) -> None:
        if self.saved_file.exists() and "server" in self.saved:
            self.run("down")
