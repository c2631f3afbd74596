"""Starts `agentmem` processes.

Most of a short process's life goes on imports. So during a test run each is forked from `forkserver.py`, which has done
them. It is still a process of its own, and runs the real entry point. Outside a run, in a test marked `cold_start`, and
with `--cold-start`, the installed executable runs instead.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

AGENTMEM = str(Path(sys.executable).with_name("agentmem"))

# Read as the interpreter starts or a library loads, so a fork could not follow a change to them.
# The fork server does follow PYTHONPATH, by which tests run another version.
_READ_EARLY = ("PYTHON", "HF_", "HUGGINGFACE_", "LANG", "LC_", "LD_")

address: str | None = None  # the fork server's, while it is to be used


def base_env() -> dict[str, str]:
    """This process's variables, without those that would lead agentmem to its owner's settings."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(("AGENTMEM_", "XDG_"))},
        "PYTHONDONTWRITEBYTECODE": "",  # Or every command compiles the package anew.
        "HF_HOME": os.environ.get("HF_HOME", str(cache / "huggingface")),
    }


def _read_early(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name.startswith(_READ_EARLY) and name != "PYTHONPATH"}


_FORK_SERVER_ENV = base_env()


def bare_env(home: Path) -> dict[str, str]:
    """No more than a command needs to be forked, for those that look for agents' settings."""
    return _read_early(_FORK_SERVER_ENV) | {"HOME": str(home), "PATH": os.defpath}


@contextmanager
def fork_server() -> Iterator[str]:
    """Yields its address at once. Callers queue there while it loads."""
    with tempfile.TemporaryDirectory() as folder:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path := f"{folder}/socket")
            listener.listen(128)
            process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("forkserver.py"), str(listener.fileno())],
                env=_FORK_SERVER_ENV | {"HOME": folder},
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
            )
        with process:
            yield path


class Forked:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, argv: list[str], env: Mapping[str, str], cwd: Path, streams: Sequence[IO[Any]]) -> None:
        self.args = argv
        self.returncode: int | None = None
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(address)
        socket.send_fds(self._socket, [b"."], [stream.fileno() for stream in streams])
        request = {"argv": argv, "env": {name: os.fspath(value) for name, value in env.items()}, "cwd": str(cwd)}
        self._socket.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._number()

    def _number(self) -> int:
        line = b""
        while not line.endswith(b"\n"):
            byte = self._socket.recv(1)
            assert byte, "the fork server has gone; --cold-start does without it"
            line += byte
        return int(line)

    def _ended(self, timeout: float | None) -> bool:
        if self.returncode is None:
            waiting = select.poll()
            waiting.register(self._socket, select.POLLIN)
            if waiting.poll(None if timeout is None else timeout * 1000):
                with self._socket:
                    self.returncode = self._number()
        return self.returncode is not None

    def poll(self) -> int | None:
        self._ended(0)
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if not self._ended(timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.wait()

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


Process = Forked | subprocess.Popen[bytes]


def _can_fork(env: Mapping[str, str]) -> bool:
    return bool(address) and _read_early(env) == _read_early(_FORK_SERVER_ENV)


def start(
    *args: str | Path,
    env: Mapping[str, str],
    cwd: Path,
    stderr: IO[Any] = sys.__stderr__,
    stdout: IO[Any] | None = None,
    stdin: IO[Any] | None = None,
) -> Process:
    """Leaves a command running. It has no input and its output is discarded, unless `stdin` or `stdout` is given."""
    argv = [AGENTMEM, *map(os.fspath, args)]
    with open(os.devnull, "r+b", buffering=0) as nothing:
        if _can_fork(env):
            return Forked(argv, env, cwd, [stdin or nothing, stdout or nothing, stderr])
        return subprocess.Popen(argv, env=env, cwd=cwd, stdin=stdin or nothing, stdout=stdout or nothing, stderr=stderr)


def run(*args: str | Path, env: Mapping[str, str], cwd: Path, stdin: bytes = b"") -> tuple[int, bytes, bytes]:
    """A command's exit code, output and errors."""
    argv = [AGENTMEM, *map(os.fspath, args)]
    if not _can_fork(env):
        done = subprocess.run(argv, env=env, cwd=cwd, input=stdin, capture_output=True, timeout=60)
        return done.returncode, done.stdout, done.stderr
    # Pipes, as a shell would give it: unlike files, they cannot seek and they fill up.
    with ExitStack() as ours, ThreadPoolExecutor(3) as pool:
        with ExitStack() as theirs:
            (source, feed), (out, out_sink), (err, err_sink) = (_pipe(ours) for _ in range(3))
            process = Forked(argv, env, cwd, [theirs.enter_context(end) for end in (source, out_sink, err_sink)])
        pool.submit(_feed, feed, stdin)
        printed = [pool.submit(end.read) for end in (out, err)]
        try:
            return process.wait(60), *(each.result() for each in printed)
        finally:
            process.kill()
            process.wait()


def _pipe(stack: ExitStack) -> list[IO[bytes]]:
    return [stack.enter_context(open(end, mode)) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True)]


def _feed(pipe: IO[bytes], data: bytes) -> None:
    with suppress(BrokenPipeError), pipe:
        pipe.write(data)
