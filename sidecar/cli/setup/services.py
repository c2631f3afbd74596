"""Has systemd or launchd start the local server at each login, where one of them manages this user."""

import os
import plistlib
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sidecar.client import local_server
from sidecar.errors import Unavailable
from sidecar.files import replacing

_UNIT = "agentmem.service"
_LABEL = "agentmem.server"


class Service(NamedTuple):
    manager: str
    file: Path
    content: bytes
    starting: list[list[str]]
    stopping: list[str]

    @property
    def is_installed(self) -> bool:
        return self.file.exists() and self.file.read_bytes() == self.content

    def start(self) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.file, mode=0o644) as file:
            file.write(self.content)
        for command in self.starting:
            if (done := _run(command)).returncode:
                self.file.unlink()
                raise Unavailable(f"`{' '.join(command)}` failed: {done.stderr.strip()}")

    def remove(self) -> None:
        if self.file.exists():
            _run(self.stopping)  # it fails if the service is not loaded, and the caller checks the process itself
            self.file.unlink()


def _run(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30, check=False)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", "it did not finish within 30 seconds")


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped.replace("%", "%%")}"'


def systemd(home: Path, config: Path, command: Sequence[str]) -> Service:
    lines = [
        "[Unit]",
        "Description=agentmem, memory for coding agents",
        "",
        "[Service]",
        f"ExecStart={' '.join(map(_quoted, command))}",
        f"Environment={_quoted(f'HOME={home}')}",
        "Restart=on-failure",
        "RestartSec=5",
        "",
        "[Install]",
        "WantedBy=default.target",
        "",
    ]
    control = ["systemctl", "--user"]
    starting = [[*control, "daemon-reload"], [*control, "enable", "--now", _UNIT]]
    stopping = [*control, "disable", "--now", _UNIT]
    return Service("systemd", config / "systemd" / "user" / _UNIT, "\n".join(lines).encode(), starting, stopping)


def launchd(home: Path, user_id: int, command: Sequence[str]) -> Service:
    file = home / "Library" / "LaunchAgents" / f"{_LABEL}.plist"
    job = {
        "Label": _LABEL,
        "ProgramArguments": list(command),
        "EnvironmentVariables": {"HOME": str(home)},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
    }
    starting = [["launchctl", "bootstrap", f"gui/{user_id}", str(file)]]
    return Service("launchd", file, plistlib.dumps(job), starting, ["launchctl", "bootout", f"gui/{user_id}/{_LABEL}"])


def available() -> Service | None:
    """None if there is no manager, or if it belongs to another home than this one, as under a temporary HOME."""
    home = Path.home()
    if sys.platform == "darwin":
        import pwd

        is_own = Path(pwd.getpwuid(os.getuid()).pw_dir) == home
        return launchd(home, os.getuid(), local_server.COMMAND) if is_own else None
    if not shutil.which("systemctl"):
        return None
    shown = _run(["systemctl", "--user", "show-environment"]).stdout
    variables = {name: value for name, _, value in (line.partition("=") for line in shown.splitlines())}
    if variables.get("HOME") != str(home):
        return None
    return systemd(home, Path(variables.get("XDG_CONFIG_HOME") or home / ".config"), local_server.COMMAND)
