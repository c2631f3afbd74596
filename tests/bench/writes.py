"""Durable, authenticated stores against a constant route on the same server, and idle memory.

    .venv/bin/python tests/bench/writes.py

The model is loaded and embeds in the background while the stores run, as it does in real use.
The exit status is 1 when a target is missed.
"""

import argparse
import itertools
import random
import sys
import time
from pathlib import Path

from common import PROJECT, load, machine, serve, wait_until

MIN_RATIO = 0.30
MAX_IDLE_MB = 250

VOCABULARY = """
    backoff billing branch bucket cache certificate cluster commit config cursor deadline deploy
    failover fixture flaky gateway handler index invoice latency lock migration parser pipeline
    pool proxy queue quota release replica retry rollback schema session shard socket staging
    tenant timeout transaction upgrade webhook worker the a of to in was after because when
"""
WORDS = VOCABULARY.split()


def note(number: int, rng: random.Random) -> dict[str, object]:
    """A new event of about 300 characters. No two are alike, so none can be merged away."""
    title = f"OPS-{number} {' '.join(rng.choices(WORDS, k=4))}"
    content = " ".join(rng.choices(WORDS, k=40))
    return {"type": "event", "data": {"type": "finding", "title": title, "content": content}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=10, help="how long each route is loaded")
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--dir", type=Path, help="where the database goes; a sync on tmpfs costs nothing")
    parser.add_argument("--database-url", default="", help="an empty PostgreSQL database, for which there is no target")
    args = parser.parse_args()
    rng = random.Random(0)
    notes = (note(number, rng) for number in itertools.count())
    shape = {"connections": args.connections, "seconds": args.seconds}

    with serve(args.dir, AGENTMEM_DATABASE_URL=args.database_url) as server:
        # Idle means after use: the key is verified, and the model has embedded a note and a query.
        server.call(f"{PROJECT}/store", next(notes))
        wait_until("the first vector", lambda: not server.call(f"{PROJECT}/stats")["pending"])
        server.call(f"{PROJECT}/search", {"query": "why was the deploy rolled back"})
        time.sleep(2)
        idle_mb = server.resident_mb()

        # The constant route goes first: a backlog of vectors would slow it and flatter the ratio.
        health = server.wire("/health")
        load(server.port, lambda: health, connections=args.connections, seconds=1)
        constant = load(server.port, lambda: health, **shape)
        stores = load(server.port, lambda: server.wire(f"{PROJECT}/store", next(notes)), **shape)
        stats = server.call(f"{PROJECT}/stats")

    acknowledged = len(stores.latencies) + 1
    if stats["counts"]["events"] != acknowledged:
        sys.exit(f"{acknowledged} stores were acknowledged, but the project holds {stats['counts']}")

    ratio = stores.rate / constant.rate
    print(f"{machine()}; {args.connections} connections, {args.seconds:g} s a route")
    for name, result in (("GET /health", constant), ("POST store", stores)):
        p50, p99 = result.percentile_ms(50), result.percentile_ms(99)
        print(f"{name:<12} {result.rate:6.0f} a second, p50 {p50:.1f} ms, p99 {p99:.1f} ms")
    print(f"Ratio        {ratio:6.2f} (target: at least {MIN_RATIO:.2f})")
    print(f"Idle memory  {idle_mb:6.0f} MB (target: at most {MAX_IDLE_MB})")
    print(f"Stored       {acknowledged:6d}, with {stats['pending']} pending in the background")
    if not args.database_url and (ratio < MIN_RATIO or idle_mb > MAX_IDLE_MB):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
