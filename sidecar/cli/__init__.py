"""The `agentmem` command."""

import gc
import os
import sys


def tune_libraries() -> None:
    """Call this before numpy loads. Its matrices here are small, and a thread pool would only cost memory."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")


def main() -> None:
    # Hosts wait for these two, so they start without the rest of the command line.
    if sys.argv[1:2] == ["hook"]:
        from sidecar.hosts import hook

        hook.main(sys.argv[2:])
    if sys.argv[1:2] == ["mcp"]:
        from sidecar.hosts import bridge

        sys.exit(bridge.main(sys.argv[2:]))
    tune_libraries()
    from sidecar.cli.root import run

    status = run(sys.argv[1:])
    gc.freeze()  # a last collection on the way out would take a sixth of a command's time
    sys.exit(status)
