"""The `agentmem` command."""

import os
import sys


def main() -> None:
    # Before numpy loads: its matrices here are small, and a thread pool would only cost memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    from sidecar.cli.root import run

    sys.exit(run(sys.argv[1:]))
