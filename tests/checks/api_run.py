"""Seeds a server, runs Schemathesis on it with `api_hooks.py`, and counts what the requests reached."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from support.endpoint import Endpoint
from support.oauth import Program
from support.postgres import Postgres
from support.replies import ids, ok
from support.samples import ALL_KINDS, ago
from support.server import Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
MOST_SECONDS = 900
# A job is tried again if it meets a gate or an excluded term that the run set for a moment, or a source that changed.
REFUSALS = ("GateClosed", "Invalid", "Conflict")


def seed(server: Server, endpoint: Endpoint) -> dict[str, Any]:
    """Fills a project, and returns what the hooks need to know of it."""
    admin = server.admin.using(project="fuzz", session="seeded")
    policy = admin.set_policy(require_review=True, schedule_enabled=False)
    for kind in ALL_KINDS:
        for content in ("We decided to keep the walrus in Oslo.", "The walrus moved to Bergen."):
            admin.store(kind, id=kind, content=content, tags=["seeded"], files=["src/app.py"])
    for days in range(5):
        admin.store(title=f"Day {days}", content=f"We decided to feed walrus {days}.", timestamp=ago(days=days))
    ok(admin.post("observe", {"events": [{"kind": "prompt", "text": "Where is the walrus?"}], "inject": True}))
    admin.run("digest")
    program = Program(server)
    for _ in range(20):
        program.sign_in(admin)
    return {
        "url": server.url,
        "project": admin.project,
        "admin": admin.key,
        "writer": server.key("*"),
        "policies": {"/v1/policy": ok(admin.request("GET", "/v1/policy")), "/v1/projects/{project}/policy": policy},
        "grants": ids(ok(admin.request("GET", "/v1/grants"))),
        "llm": endpoint.url,
        "lines": admin.export_lines(),
    }


def report(server: Server, calls: list[list[Any]]) -> list[str]:
    """Prints the counts, and returns the faults that Schemathesis cannot see."""
    operations = {f"{method.upper()} {path}" for path, item in server.openapi["paths"].items() for method in item}
    classes = Counter(f"{status // 100}xx" for _, status in calls)
    successes = Counter(operation for operation, status in calls if status < 300)
    never = sorted(operations - successes.keys())
    print(f"{len(calls)} requests to {len(operations)} operations:", dict(sorted(classes.items())))
    print("by status:", dict(sorted(Counter(status for _, status in calls).items())))
    print("never a 2xx:", ", ".join(never) or "none")
    tried = Counter(operation for operation, _ in calls)
    hardest = sorted(operations & successes.keys(), key=lambda name: (successes[name] / tried[name], name))[:5]
    print("seldom a 2xx:", ", ".join(f"{name} ({successes[name]} of {tried[name]})" for name in hardest))
    faults = [f"{operation} never succeeded" for operation in never]
    if sum(status in (401, 403) for _, status in calls) > len(calls) / 50:
        faults.append("the run locked itself out")
    # A job that crashes on what was stored gives no 5xx, but its fault is logged.
    logged = [json.loads(line) for line in server.log().splitlines() if '"fault":' in line]
    crashes = Counter((each["event"], each["fault"], *each["frames"][-3:]) for each in logged)
    return faults + [f"logged {count} times: {crash}" for crash, count in crashes.items() if crash[1] not in REFUSALS]


def run(engine: str, options: argparse.Namespace) -> list[str]:
    folder, began = options.work / engine, time.monotonic()
    with ExitStack() as stack:
        endpoint = stack.enter_context(closing(Endpoint()))
        settings = {"AGENTMEM_EMBEDDING_API_URL": endpoint.url, "AGENTMEM_EMBEDDING_MODEL": "stand-in"}
        postgres = stack.enter_context(closing(Postgres())) if engine == "postgres" else None
        server = stack.enter_context(closing(Server(folder, postgres, **settings)))
        server.start(AGENTMEM_PUBLIC_URL=server.url)
        (folder / "seeded.json").write_text(json.dumps(seed(server, endpoint) | {"seed": options.seed}))
        command = [options.schemathesis, "run", f"{server.url}/openapi.json", f"--checks={CHECKS}"]
        command += [f"--header=Authorization: Bearer {server.admin.key}", f"--seed={options.seed}"]
        command += [f"--max-examples={options.examples}", "--phases=coverage,fuzzing", "--generation-database=none"]
        command += ["--continue-on-failure", "--no-shrink", "--suppress-health-check=all", "--warnings=off"]
        hooks = str(Path(__file__).resolve().with_name("api_hooks.py"))
        env = {"PATH": os.environ["PATH"], "HOME": str(server.home), "PYTHONHASHSEED": "0", "SCHEMATHESIS_HOOKS": hooks}
        done = subprocess.run(command, cwd=folder, env=env, timeout=MOST_SECONDS)
        print(f"== {engine}, seed {options.seed}, {time.monotonic() - began:.0f} s")
        faults = report(server, [json.loads(line) for line in (folder / "calls.jsonl").read_text().splitlines()])
    return [f"{engine}: {fault}" for fault in ["Schemathesis failed"] * bool(done.returncode) + faults]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schemathesis")
    parser.add_argument("work", type=Path)
    parser.add_argument("--engine", choices=("sqlite", "postgres"), help="by default both")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--examples", type=int, default=30, help="random requests an operation, after its edge cases")
    options = parser.parse_args()
    engines = [options.engine] if options.engine else ["sqlite", "postgres"]
    if faults := [fault for engine in engines for fault in run(engine, options)]:
        sys.exit("\n".join(f"FAILED: {fault}" for fault in faults))


if __name__ == "__main__":
    main()
