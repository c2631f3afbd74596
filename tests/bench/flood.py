"""One tenant's searches while another floods the same server, in each way that it can.

    .venv/bin/python tests/bench/flood.py

The flood comes from a process of its own, keeps every connection busy and ignores Retry-After.
The exit status is 1 when a target is missed.
"""

import argparse
import asyncio
import json
import random
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from common import Server, machine, serve, wait_until
from prose import event, prose

MOST_RATIO = 3
QUIET, LOUD = "/v1/projects/quiet", "/v1/projects/loud"
NUMBER = b"#" * 9  # replaced in every request, so that no text is ever stored twice


def floods(loud: Server, rng: random.Random) -> dict[str, tuple[int, bytes]]:
    """Each flood's connections, and its request."""

    def numbered(chars: int = 400) -> dict:
        made = event(rng, chars)
        made["data"]["title"] += " " + NUMBER.decode()
        return made

    def tool(name: str, arguments: dict) -> bytes:
        params = {"name": name, "arguments": arguments | {"project": "loud"}}
        return loud.wire("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})

    lines = "".join(json.dumps(numbered()) + "\n" for _ in range(2000)).encode()
    return {
        "huge queries": (32, loud.wire(f"{LOUD}/search", {"query": prose(rng, 8192), "limit": 1000})),
        "searches": (32, loud.wire(f"{LOUD}/search", {"query": prose(rng, 60)})),
        "recalls of 1,000": (32, loud.wire(f"{LOUD}/recall", {"type": "events", "limit": 1000})),
        "the same over MCP": (32, tool("recall", {"type": "events", "limit": 1000})),
        "exports": (8, loud.wire(f"{LOUD}/export?limit=1000")),
        "stores": (32, loud.wire(f"{LOUD}/store", numbered())),
        "stores over MCP": (32, tool("store", numbered())),
        "stores past the queue": (400, loud.wire(f"{LOUD}/store", numbered())),
        "batches of 1,000": (8, loud.wire(f"{LOUD}/store/batch", {"items": [numbered() for _ in range(1000)]})),
        "imports": (4, loud.wire(f"{LOUD}/import", lines)),
        "batches of 7 MB": (4, loud.wire(f"{LOUD}/store/batch", {"items": [numbered(10**6) for _ in range(7)]})),
    }


def flood(port: int, request: bytes, connections: int, seconds: float) -> Counter:
    statuses: Counter = Counter()

    async def keep_busy(deadline: float) -> None:
        while time.monotonic() < deadline:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                while time.monotonic() < deadline:
                    writer.write(request.replace(NUMBER, b"%09d" % random.randrange(10**9)))
                    head = (await reader.readuntil(b"\r\n\r\n")).lower()
                    body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                    statuses["tool error" if b'"isError":true' in body[-200:] else head[9:12].decode()] += 1
            except (ConnectionError, asyncio.IncompleteReadError):  # closed after a refusal
                statuses["closed"] += 1
            finally:
                writer.close()

    async def run() -> None:
        async with asyncio.timeout(seconds + 180):
            await asyncio.gather(*(keep_busy(time.monotonic() + seconds) for _ in range(connections)))

    asyncio.run(run())
    return statuses


def measure(quiet: Server, rng: random.Random, seconds: float) -> list[float]:
    """Searches at random moments, so that they cannot fall into step with the flood."""
    times, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(rng.uniform(0, 0.04))
        body, start = {"query": " ".join(prose(rng, 60).split()[:3])}, time.perf_counter()
        quiet.call(f"{QUIET}/search", body)
        times.append((time.perf_counter() - start) * 1000)
    return times


def p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=15, help="how long each flood lasts")
    parser.add_argument("--only", default="", help="a part of the floods' names")
    parser.add_argument("--database-url", default="", help="an empty PostgreSQL database, instead of SQLite")
    args, rng, missed = parser.parse_args(), random.Random(0), False
    settings = {"AGENTMEM_RATE_LIMIT": "", "AGENTMEM_DATABASE_URL": args.database_url}
    with serve(**settings) as admin, ProcessPoolExecutor(1) as elsewhere:
        keys = [admin.call("/v1/keys", {"label": name, "projects": [name]})["key"] for name in ("quiet", "loud")]
        quiet, loud = (replace(admin, key=key, idle=[]) for key in keys)
        # A small project and short queries: the quicker a search is when quiet, the more a flood shows.
        quiet.call(f"{QUIET}/store/batch", {"items": [event(rng, 200) for _ in range(200)]})
        loud.call(f"{LOUD}/store/batch", {"items": [event(rng, 200) for _ in range(1000)]})
        for tenant, path in ((quiet, QUIET), (loud, LOUD)):
            wait_until("vectors", lambda tenant=tenant, path=path: not tenant.call(f"{path}/stats")["pending"], 300)
        requests = floods(loud, rng)
        measure(quiet, rng, 1)
        times = measure(quiet, rng, args.seconds)
        usual = p95(times)
        print(f"{machine()}; {args.seconds:g} s a flood")
        print(f"{'Flood':<22} {'Conns':>5} {'p50 ms':>7} {'p95 ms':>7} {'Ratio':>6} {'MB':>5}  The flood's replies")
        print(f"{'none':<22} {0:5} {statistics.median(times):7.1f} {usual:7.1f}")
        for name, (connections, request) in requests.items():
            if args.only in name:
                quiet.idle.clear()
                flooding = elsewhere.submit(flood, admin.port, request, connections, args.seconds + 1)
                measure(quiet, rng, 1)
                times = measure(quiet, rng, args.seconds)
                memory, statuses = admin.resident_mb(), flooding.result()
                ratio = p95(times) / usual
                missed |= ratio > MOST_RATIO or not statuses["200"] or any(each[0] == "5" for each in statuses)
                figures = f"{statistics.median(times):7.1f} {p95(times):7.1f} {ratio:6.2f} {memory:5.0f}"
                print(f"{name:<22} {connections:5} {figures}  {dict(statuses)}", flush=True)
    if missed:
        sys.exit(f"A target was missed: a ratio over {MOST_RATIO}, a 5xx, or a flood that was never served.")


if __name__ == "__main__":
    main()
