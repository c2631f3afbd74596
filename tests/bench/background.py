"""What consolidation costs as a project grows, and what background work costs a search.

    .venv/bin/python tests/bench/background.py --dir /tmp/bench commits.json.gz

It shares its database with search.py, and works on a copy. The exit status is 1 when a target is missed.
"""

import argparse
import random
import shutil
import sqlite3
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from common import Server, machine, serve, wait_until
from corpus import Corpus
from search import SIZES, search

NEW = 100


def add(server: Server, project: str, corpus: Corpus, rng: random.Random) -> None:
    items = [{"type": "event", "data": corpus.memory(0, rng) | {"timestamp": "2026-01-05"}} for _ in range(NEW)]
    server.call(f"/v1/projects/{project}/store/batch", {"items": items})


def pending(server: Server, project: str) -> int:
    return server.call(f"/v1/projects/{project}/stats")["pending"]


def consolidate(server: Server, project: str) -> tuple[float, dict]:
    start = time.perf_counter()
    path = f"/v1/projects/{project}/jobs"
    path += "/" + server.call(path, {"kind": "consolidate"})["id"]
    wait_until("consolidation", lambda: server.call(path)["status"] == "done")
    return time.perf_counter() - start, server.call(path)["result"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dir", type=Path, required=True)
    parser.add_argument("set", type=Path)
    args = parser.parse_args()
    corpus, rng, copy = Corpus(args.set), random.Random(1), args.dir / "background.db"
    if not (args.dir / "all.db").exists():
        corpus.build(args.dir / "all.db", SIZES)
    shutil.copyfile(args.dir / "all.db", copy)
    with closing(sqlite3.connect(copy)) as db, db:  # as if what is there had been consolidated as it came
        db.execute("UPDATE projects SET consolidated_seq = (SELECT MAX(seq) FROM records), scheduled_at = 1 << 60")

    print(f"{machine()}; stand-in vectors")
    seconds, queries = {}, corpus.queries[::7]
    with serve(AGENTMEM_DB_PATH=copy) as server:
        for project in ("medium", "large"):
            search(server, project, queries[0])
            add(server, project, corpus, rng)
            wait_until("vectors", lambda project=project: not pending(server, project))
            seconds[project], result = consolidate(server, project)
            print(f"{SIZES[project]} memories: {seconds[project]:.2f} s, {result['compared']} pairs compared")
        idle = [search(server, "large", query)[0] for query in queries]
        add(server, "large", corpus, rng)
        for job in ({"kind": "consolidate"}, {"kind": "summarize", "period": "2024-03"}, {"kind": "profile"}):
            last = "/v1/projects/large/jobs/" + server.call("/v1/projects/large/jobs", job)["id"]
        busy = []
        while server.call(last)["status"] != "done" and len(busy) < 2000:
            busy.append(search(server, "large", queries[len(busy) % len(queries)])[0])
    for suffix in ("", "-wal", "-shm"):
        copy.with_name(copy.name + suffix).unlink(missing_ok=True)

    growth = seconds["large"] / seconds["medium"]
    p95 = [statistics.quantiles(times, n=20)[-1] for times in (idle, busy)]
    print(f"Consolidation at 100,000 against 10,000: {growth:.2f} (target: at most 10)")
    print(f"Search p95: idle {p95[0]:.0f} ms, during jobs {p95[1]:.0f} ms over {len(busy)} searches")
    print(f"During jobs against idle: {p95[1] / p95[0]:.2f} (target: at most 3)")
    if growth > 10 or p95[1] > 3 * p95[0]:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
