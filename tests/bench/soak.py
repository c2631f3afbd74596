"""Many clients at a working pace, for long enough to show a leak.

    .venv/bin/python tests/bench/soak.py [--minutes 10] [--clients 50] [--postgres]

Each client has its own key, and every second one speaks MCP. The first third of the run is warm-up; the middle third
is compared with the last. It reads /proc, so it needs Linux. The exit status is 1 on any failed request other than a
429 with Retry-After, on an error in the server's log, or when memory, handles, threads or the WAL keep growing.
"""

import argparse
import http.client
import json
import random
import re
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from common import Load, machine
from writes import WORDS, note

sys.path.append(str(Path(__file__).resolve().parent.parent))
from support.client import Client
from support.mcp_client import rpc
from support.postgres import Postgres
from support.replies import ok
from support.server import Server

PROJECTS = 5
RECONNECT = 0.05
# An operation's share of the requests, and its route.
MIX = {
    "search": (28, "POST", "search"),
    "observe": (18, "POST", "observe"),
    "store": (15, "POST", "store"),
    "recall": (8, "POST", "recall"),
    "context": (7, "POST", "context"),
    "session": (5, "GET", "session"),
    "get_state": (4, "GET", "state"),
    "set_state": (4, "PUT", "state"),
    "update": (5, "PATCH", "memories/{id}"),
    "forget": (2, "DELETE", "memories/{id}"),
    "store_batch": (2, "POST", "store/batch"),
    "end_session": (2, "POST", "sessions/{id}/end"),
}
READS = ("search", "recall", "context", "session", "get_state")
# By how much the median may rise from the middle third to the last.
GROWTH = {"unexplained_mb": 15, "handles": 8, "threads": 4, "wal_mb": 4}
SAMPLE_SECONDS = 2


class Outcome(NamedTuple):
    ended: float
    seconds: float
    operation: str
    transport: str
    status: str
    fault: str | None


class Sample(NamedTuple):
    at: float
    resident_mb: float
    cache_mb: float
    handles: int
    threads: int
    wal_mb: float
    job_delay: float

    @property
    def unexplained_mb(self) -> float:
        return self.resident_mb - self.cache_mb


class Agent:
    """One client. It changes only its own memories, so none of its requests has a reason to fail."""

    def __init__(self, client: Client, transport: str, seed: str) -> None:
        self.client, self.transport, self.rng = client, transport, random.Random(seed)
        self.connection = http.client.HTTPConnection("127.0.0.1", client.server.port, timeout=60)
        self.outcomes: list[Outcome] = []
        self.uids: list[str] = []
        self.sessions = self.connections = 0

    @property
    def session(self) -> str:
        return f"{self.client.agent}-{self.sessions}"

    def words(self, count: int) -> str:
        return " ".join(self.rng.choices(WORDS, k=count))

    def note(self) -> dict[str, Any]:
        return note(self.rng.randrange(10**6), self.rng)

    def observed(self) -> dict[str, Any]:
        failure = {"ok": False, "output": f"ValueError: {self.words(4)}"}
        return self.rng.choice(
            [
                {"kind": "prompt", "text": f"Why is the {self.words(8)}?"},
                {"kind": "command", "text": f"make {self.words(2)}", "ok": True},
                {"kind": "command", "text": f"make {self.words(2)}", **failure},
                {"kind": "file", "path": f"src/{self.words(1)}.py", "edited": True},
            ]
        )

    def arguments(self, operation: str) -> dict[str, Any]:
        match operation:
            case "search" | "context":
                return {"query": self.words(self.rng.randint(2, 8))}
            case "observe":
                return {"events": [self.observed()], "inject": True}
            case "store":
                return self.note()
            case "store_batch":
                return {"items": [self.note() for _ in range(self.rng.randint(2, 12))]}
            case "recall":
                return {"type": "events"}
            case "set_state":
                return {"content": self.words(30)}
            case "update":
                return {"id": self.rng.choice(self.uids), "data": {"content": self.words(40)}}
            case "forget":
                return {"id": self.uids.pop(self.rng.randrange(len(self.uids)))}
            case "end_session":
                return {"id": self.session}
        return {}

    def exchange(self, operation: str, arguments: dict[str, Any]) -> tuple[http.client.HTTPResponse, str]:
        headers = self.client.headers | {"X-Session": self.session, "Content-Type": "application/json"}
        if self.transport == "MCP":
            headers["Accept"] = "application/json, text/event-stream"
            method, path, body = "POST", "/mcp?tools=all", rpc("tools/call", name=operation, arguments=arguments)
        else:
            _, method, route = MIX[operation]
            path = f"/v1/projects/{self.client.project}/{route.format(id=arguments.pop('id', ''))}"
            body = arguments["data"] if operation == "update" else arguments
        self.connections += self.connection.sock is None
        self.connection.request(method, path, json.dumps(body).encode() if body else None, headers)
        response = self.connection.getresponse()
        return response, response.read().decode()

    def call(self, operation: str) -> float:
        """Makes one request, and returns how long the server asked it to wait."""
        arguments, sent, wait = self.arguments(operation), time.monotonic(), 0
        try:
            response, text = self.exchange(operation, arguments)
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            status, fault = "no reply", repr(error)
        else:
            status, fault = str(response.status), None
            if response.status == 429 and response.getheader("Retry-After"):
                wait = int(response.getheader("Retry-After"))
            elif response.status >= 300:
                fault = text
            elif self.transport == "MCP":
                result = json.loads(text).get("result")
                if not result or result.get("isError"):
                    status, fault = "tool error", text
                else:
                    text = result["content"][0]["text"]
            if operation == "store" and not (fault or wait):
                self.uids.append(json.loads(text)["uid"])
        ended = time.monotonic()
        self.outcomes.append(Outcome(ended, ended - sent, operation, self.transport, status, fault))
        return wait

    def work(self, think: float, stop: threading.Event, writes_end: float) -> None:
        wait, shares = 0.0, [share for share, _, _ in MIX.values()]
        with closing(self.connection):
            # No pause is long enough for the server to close the connection as idle.
            while not stop.wait(wait + min(self.rng.expovariate(1 / think), 30)):
                [operation] = self.rng.choices(list(MIX), shares)
                while time.monotonic() > writes_end and operation not in READS:
                    [operation] = self.rng.choices(list(MIX), shares)
                wait = self.call("store" if operation in ("update", "forget") and not self.uids else operation)
                self.sessions += operation == "end_session"
                if self.rng.random() < RECONNECT:
                    self.connection.close()


def sample(server: Server) -> Sample:
    reply = server.admin.request("GET", "/metrics")
    assert reply.is_success, f"/metrics answered {reply.status_code}"
    process = Path("/proc", str(server.process.pid))
    text = reply.text + (process / "status").read_text()
    wal = server.db_path.with_name(f"{server.db_path.name}-wal")

    def figure(name: str) -> float:
        return float(re.search(rf"^{name}\s+(\S+)", text, re.MULTILINE)[1])

    return Sample(
        at=time.monotonic(),
        resident_mb=figure("VmRSS:") * 1024 / 1e6,
        cache_mb=figure("agentmem_search_cache_bytes") / 1e6,
        handles=len(list((process / "fd").iterdir())),
        threads=int(figure("Threads:")),
        wal_mb=0 if "AGENTMEM_DATABASE_URL" in server.env else wal.stat().st_size / 1e6,
        job_delay=figure("agentmem_job_delay_seconds"),
    )


def timing(outcomes: list[Outcome]) -> str:
    if not outcomes:
        return f"{0:8d} {'-':>7} {'-':>7}"
    load = Load(0, [outcome.seconds for outcome in outcomes])
    return f"{len(outcomes):8d} {load.percentile_ms(50):7.1f} {load.percentile_ms(95):7.1f}"


def watch(server: Server, agents: list[Agent], minutes: float) -> list[Sample]:
    """Samples until the time is up, and prints each minute's requests and highest samples as it ends."""
    print("Minute Requests  p50 ms  p95 ms Resident MB Cache MB Handles Threads WAL MB Job delay s")
    samples, start = [], time.monotonic()
    end = start + minutes * 60
    while (since := time.monotonic()) < end:
        until, first = min(since + 60, end), len(samples)
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(SAMPLE_SECONDS, left))
            samples.append(sample(server))
        most = Sample(*map(max, zip(*samples[first:], strict=True)))
        outcomes = [outcome for agent in agents for outcome in agent.outcomes if outcome.ended >= since]
        print(
            f"{(until - start) / 60:6.1f} {timing(outcomes)} {most.resident_mb:11.0f} {most.cache_mb:8.1f} "
            f"{most.handles:7d} {most.threads:7d} {most.wal_mb:6.1f} {most.job_delay:11.1f}"
        )
    return samples


def growth(samples: list[Sample]) -> list[str]:
    third, faults = len(samples) // 3, []
    print(f"\n{'Median':<15} {'middle':>7} {'last':>7} {'may rise by':>12}")
    for name, allowed in GROWTH.items():
        middle, last = (
            statistics.median(getattr(each, name) for each in part)
            for part in (samples[third:-third], samples[-third:])
        )
        print(f"{name:<15} {middle:7.1f} {last:7.1f} {allowed:12d}")
        if last - middle > allowed:
            faults.append(f"{name} rose from {middle:.1f} to {last:.1f}")
    return faults


def failures(outcomes: list[Outcome]) -> list[str]:
    grouped = defaultdict(list)
    for outcome in outcomes:
        grouped[outcome.operation, outcome.transport].append(outcome)
    print(f"\n{'Operation':<12}     REST  p50 ms  p95 ms      MCP  p50 ms  p95 ms")
    for operation in MIX:
        print(f"{operation:<12} {timing(grouped[operation, 'REST'])} {timing(grouped[operation, 'MCP'])}")
    statuses = Counter({"429": 0} | Counter(outcome.status for outcome in outcomes))
    print(f"\nBy status: {', '.join(f'{status}: {count}' for status, count in sorted(statuses.items()))}")
    examples = {(each.operation, each.transport, each.status): each.fault[:300] for each in outcomes if each.fault}
    return [f"{' '.join(case)}: {fault}" for case, fault in examples.items()]


def run(server: Server, args: argparse.Namespace) -> list[str]:
    server.start()
    assert ok(server.http.get("/ready"))["embeddings"]["status"] == "ready", "the model did not load"
    agents = []
    for number in range(args.clients):
        client = server.client(f"team{number % PROJECTS}", role="write").using(agent=f"agent{number}")
        agents.append(Agent(client, "MCP" if number % 2 else "REST", f"{args.seed}/{number}"))
    stop = threading.Event()
    writes_end = time.monotonic() + args.minutes * 20 if args.fixed_data else float("inf")
    with ThreadPoolExecutor(len(agents)) as pool:
        work = [pool.submit(agent.work, args.think, stop, writes_end) for agent in agents]
        try:
            samples = watch(server, agents, args.minutes)
        finally:
            stop.set()
        for each in work:
            each.result()

    faults = failures([outcome for agent in agents for outcome in agent.outcomes])
    stats = [agent.client.stats() for agent in agents[:PROJECTS]]
    print(
        f"{sum(agent.connections for agent in agents)} connections, {sum(agent.sessions for agent in agents)} sessions "
        f"ended, {sum(each['pending'] for each in stats)} pending in the background"
    )
    errors = [line for line in server.log().splitlines() if '"level":"error"' in line or "Traceback" in line]
    return [*faults, *growth(samples), *(f"logged: {line}" for line in errors[:5])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--think", type=float, default=1, help="a client's mean pause between requests, in seconds")
    parser.add_argument("--fixed-data", action="store_true", help="only read after the warm-up, so that no index grows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL server of the script's own")
    args = parser.parse_args()
    if args.minutes < 0.5 or args.clients < 1 or args.think <= 0:
        parser.error("it needs half a minute, a client and a pause")
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{machine()}; {'PostgreSQL' if args.postgres else 'SQLite'} engine, seed {args.seed}")
    print(f"{args.clients} clients on {PROJECTS} projects, pausing {args.think:g} s on average\n")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(closing(Postgres())) if args.postgres else None
        faults = run(stack.enter_context(closing(Server(folder, postgres, model=True))), args)
    if faults:
        sys.exit("\n".join(["Failed:", *faults]))


if __name__ == "__main__":
    main()
