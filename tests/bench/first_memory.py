"""Times a fresh home, from `agentmem up` to a remembered fact arriving in what Claude Code sends to its model.

.venv/bin/python tests/bench/first_memory.py

The package is installed already. Each run downloads the embedding model, unless HF_HOME has it. Claude Code is the real
program, with a scripted model. `tests/check-hosts claude-code` downloads it, into CLIENTS_CACHE.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import AGENTMEM, machine, wait_until

sys.path.append(str(Path(__file__).parents[1] / "checks"))

from host_bench import Bench
from host_programs import FOLDERS, programs
from main_job import call
from mock_model import Request, serve

# It is no rule, which every session would be given, so the prompt has to retrieve it.
FACT, PROMPT = "The standby database lives in Oslo.", "Write a runbook for failing over to the standby database."
COMMITS = 20
FOR_DOWNLOADS = re.compile(r"HF_(HOME|ENDPOINT|HUB_DISABLE_XET)|\w+_PROXY|SSL_CERT_\w+|REQUESTS_CA_BUNDLE", re.I)


def measure(folder: Path, cache: Path) -> dict[str, float]:
    """The seconds from the start of `up` to each later moment."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    bench = Bench("", cache, folder / "home", folder / "shop", folder, port)
    (bench.home / ".claude").mkdir()
    (bench.home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    env = {name: value for name, value in os.environ.items() if FOR_DOWNLOADS.fullmatch(name)}
    env |= {"HOME": str(bench.home), "PATH": "/usr/bin:/bin", "AGENTMEM_PORT": str(port)}

    def run(*command: str | Path) -> bytes:
        return subprocess.check_output(command, cwd=bench.project, env=env, stdin=subprocess.DEVNULL)

    for number in range(COMMITS):
        (bench.project / "AGENTS.md").write_text(f"# Building\n\nUse version {number} of the compiler.\n")
        run("git", "add", ".")
        run("git", "commit", f"--message=Move to version {number} of the compiler")

    moments: dict[str, float] = {}

    def reached(moment: str) -> None:
        moments.setdefault(moment, time.perf_counter() - began)

    def script(request: Request) -> str:
        if FACT in request.text:
            reached("in the agent's request")
        return "Done."

    def model_is_ready() -> bool:
        embeddings = call(port, "", "/ready")[1]["embeddings"]
        if embeddings["status"] in ("off", "failed"):
            sys.exit(f"The embedding model is not in use: {embeddings}")
        return embeddings["status"] == "ready"

    with serve(script) as (model, requests):
        program = programs(model)["claude-code"]
        began = time.perf_counter()
        try:
            if json.loads(run(AGENTMEM, "up"))["imported"]["commits"].get("added") != COMMITS:
                sys.exit("`up` did not import the history")
            reached("up returned")
            run(AGENTMEM, "remember", FACT)
            reached("remember returned")
            bench.run(program, *program.command.split(), PROMPT)
            if not requests or FACT not in requests[0].text:
                sys.exit("The fact was not in Claude Code's first request")
            wait_until("the embedding model", model_is_ready)
        finally:
            run(AGENTMEM, "down")
    return moments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "agentmem-check-clients")
    cache = Path(os.environ.get("CLIENTS_CACHE") or usual)
    if not any((cache / folder / "claude").exists() for folder in FOLDERS):
        sys.exit(f"Claude Code is not in {cache}; `tests/check-hosts claude-code` downloads it")
    print(machine())
    totals = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            moments = measure(Path(folder).resolve(), cache)
        totals.append(moments["in the agent's request"])
        steps = ", ".join(f"{moment} at {seconds:.1f} s" for moment, seconds in moments.items())
        print(f"{steps}; load average {os.getloadavg()[0]:.1f}", flush=True)
    print(f"Median: {statistics.median(totals):.1f} s")


if __name__ == "__main__":
    main()
