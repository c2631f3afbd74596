"""The child process that analyses large writes. It ends when the server closes its input or dies."""

import marshal
import os
import signal
import sys

from sidecar.text.analysis import Result, analyse

LENGTH_BYTES = 8


def framed(value: list[Result] | list[str]) -> bytes:
    data = marshal.dumps(value)
    return len(data).to_bytes(LENGTH_BYTES) + data


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(10)
    while length := int.from_bytes(sys.stdin.buffer.read(LENGTH_BYTES)):
        sys.stdout.buffer.write(framed([analyse(text) for text in marshal.loads(sys.stdin.buffer.read(length))]))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
