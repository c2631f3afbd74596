"""This checkout beside release 0.1.0, on the same data in one run.

    .venv/bin/python tests/bench/versus.py --dir /tmp/bench --sets /tmp/sets.db commits.json.gz [--only search writes]

The release is taken from git. `--sets` is the database that ablation.py has filled with the commits set and its real
vectors. The larger projects are built once under --dir, with stand-in vectors.
The exit status is 1 when a target is missed.
"""

import argparse
import itertools
import random
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from common import AGENTMEM, PROJECT, Server, load, machine, serve, wait_until
from corpus import Corpus
from search import search
from writes import note

sys.path.append(str(Path(__file__).parents[1]))
from support.postgres import Postgres

RELEASE = "8912606"
SIZES = {"large": 100_000, "medium": 20_000}
ROUND = 10
missed: list[str] = []


def report(label: str, old: float, new: float, unit: str, *, most: float = 0, least: float = 0) -> None:
    target = f"at most {most:.3g}" if most else f"at least {least:.3g}" if least else "none"
    print(f"| {label} | {old:.4g} {unit} | {new:.4g} {unit} | {new / old:.2f} | {target} |", flush=True)
    if (most and new / old > most) or new / old < least:
        missed.append(label)


def unpack_release(folder: Path) -> dict[str, object]:
    if not (folder / "sidecar").exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE, "sidecar"], cwd=Path(__file__).parents[2])
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    return {"PYTHONPATH": folder}


def copy_of(source: Path, target: Path, program: dict[str, object]) -> dict[str, object]:
    """The settings for a program to serve the source's memories, from a database in its own format."""
    settings = program | {"AGENTMEM_DB_PATH": target}
    if not target.exists():
        env = {"HOME": str(target.parent), **{name: str(value) for name, value in settings.items()}}
        subprocess.check_output([AGENTMEM, "key", "create", "--label=first", "--projects=*"], env=env)
        with closing(sqlite3.connect(target)) as db, db:
            db.execute("ATTACH ? AS source", [str(source)])
            for table in ("projects", "records", "marks", "vectors"):
                own, theirs = (
                    {row[1] for row in db.execute(f"PRAGMA {at}.table_info({table})")} for at in ("main", "source")
                )
                columns = ", ".join(own & theirs)
                db.execute(f"INSERT OR REPLACE INTO main.{table} ({columns}) SELECT {columns} FROM source.{table}")
            db.execute("""UPDATE projects SET policy = '{"schedule_enabled": false}'""")
    return settings


@contextmanager
def both(programs: list[dict[str, object]]):
    with ExitStack() as stack:
        yield [stack.enter_context(serve(**each)) for each in programs]


def warm_p50(servers: list[Server], project: str, queries: list[str]) -> list[float]:
    """In short alternating rounds, so that a slow moment of the machine hits both alike."""
    times: list[list[float]] = [[], []]
    for start in range(0, len(queries), ROUND):
        for server, found in zip(servers, times, strict=True):
            found += [search(server, project, query)[0] for query in queries[start : start + ROUND]]
    return [statistics.median(each) for each in times]


def has_saved_index(settings: dict[str, object], project: str) -> bool:
    with closing(sqlite3.connect(settings["AGENTMEM_DB_PATH"], timeout=30)) as db:
        sql = "SELECT 1 FROM saved_indexes s, projects p WHERE p.id = s.project_id AND p.name = ?"
        return bool(db.execute(sql, [project]).fetchall())


def searches(args: argparse.Namespace, programs: list[dict[str, object]]) -> None:
    corpus, made = Corpus(args.set), args.dir / "made.db"
    queries = corpus.queries[::4]
    if not made.exists():
        corpus.build(made, SIZES)
    small, large = (
        [
            copy_of(source, args.dir / f"{source.stem}-{name}.db", each)
            for name, each in zip(("old", "new"), programs, strict=True)
        ]
        for source in (args.sets, made)
    )
    with both(small) as servers:
        wait_until("the index to be saved", lambda: has_saved_index(small[1], corpus.name))
        report("Search p50, commits set", *warm_p50(servers, corpus.name, queries), "ms", most=0.5)
    with serve(**large[1]):
        wait_until("the indexes to be saved", lambda: all(has_saved_index(large[1], name) for name in SIZES), 300)

    ready, first = [[], []], [[], []]
    for query, place in itertools.product(queries[:3], (0, 1)):
        with serve(**large[place]) as server:
            ready[place].append(server.ready_after)
            first[place].append(search(server, "large", query)[0])
    report("First search after a restart, at 100,000", *map(statistics.median, first), "ms", most=0.1)
    old, new = map(statistics.median, ready)
    report("Time to /ready", old, new, "s", most=(old + 1) / old)

    with both(large) as servers:
        report("Search p50 at 100,000", *warm_p50(servers, "large", queries), "ms", most=0.5)
        report("Resident memory at 100,000", *(server.resident_mb() for server in servers), "MB", most=1)
        after = []
        for server in servers:
            search(server, "medium", queries[0])
            stored = server.call("/v1/projects/medium/store", note(0, random.Random()))
            search(server, "medium", queries[1])
            job = server.call(f"/v1/projects/medium/memories/{stored['uid']}?purge=true", method="DELETE")["job"]
            after.append(search(server, "medium", queries[2])[0])
            wait_until("the purge", lambda: server.call(f"/v1/projects/medium/jobs/{job}")["status"] == "done", 600)  # noqa: B023
        report("First search after a purge, at 20,000", *after, "ms", most=0.1)


def store_rate(settings: dict[str, object], seconds: float, *, contended: bool = False) -> float:
    rng = random.Random(0)
    notes, stop = (note(number, rng) for number in itertools.count()), threading.Event()
    with serve(**settings) as server:

        def visit() -> None:
            while contended and not stop.is_set():
                server.call("/v1/projects/other/state")
                stop.wait(1)

        server.call(f"{PROJECT}/store", next(notes))
        (visitor := threading.Thread(target=visit)).start()
        try:
            return load(
                server.port, lambda: server.wire(f"{PROJECT}/store", next(notes)), connections=32, seconds=seconds
            ).rate
        finally:
            stop.set()
            visitor.join()


def writes(args: argparse.Namespace, programs: list[dict[str, object]]) -> None:
    rates = [
        [store_rate(each, args.seconds, contended=busy) for busy in (False, True) for each in programs]
        for _ in range(args.runs)
    ]
    old, new, old_contended, new_contended = map(statistics.median, zip(*rates, strict=True))
    report("Stores a second, 32 connections", old, new, "", least=1.5)
    shares = old_contended / old, new_contended / new
    report("Share of that rate while another project is active", *shares, "", least=0.8 / shares[0])


def postgres(args: argparse.Namespace, programs: list[dict[str, object]]) -> None:
    with closing(Postgres(durable=True)) as database:
        rates = [
            [store_rate(each | {"AGENTMEM_DATABASE_URL": database.new_database()}, args.seconds) for each in programs]
            for _ in range(args.runs)
        ]
    report("Stores a second on PostgreSQL", *map(statistics.median, zip(*rates, strict=True)), "", least=3)


def embedding(args: argparse.Namespace, programs: list[dict[str, object]]) -> None:
    """Idle memory too, since both need a new server."""
    items = [{"type": "event", "data": {"type": "note", **each}} for each in Corpus(args.set).messages[:400]]
    idle, rates = [], []
    for each in programs:
        with serve(**each) as server:
            server.call(f"{PROJECT}/store", items[0])
            wait_until("the first vector", lambda: not server.call(f"{PROJECT}/stats")["pending"])
            search(server, "bench", "why was the deploy rolled back")
            idle.append(server.resident_mb())
            began = time.perf_counter()
            server.call(f"{PROJECT}/store/batch", {"items": items[1:]})
            wait_until("the vectors", lambda: not server.call(f"{PROJECT}/stats")["pending"], 600)
            rates.append(len(items[1:]) / (time.perf_counter() - began))
    report("Resident memory when idle", *idle, "MB", most=1)
    report("Commit messages embedded a second", *rates, "", least=1)


def main() -> None:
    parts = {"search": searches, "writes": writes, "postgres": postgres, "embedding": embedding}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dir", type=Path, required=True)
    parser.add_argument("--sets", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seconds", type=float, default=6, help="how long each load lasts")
    parser.add_argument("--runs", type=int, default=3, help="each rate is the median of this many")
    parser.add_argument("set", type=Path)
    args = parser.parse_args()
    programs = [unpack_release(args.dir / "release"), {}]
    print(f"{machine()}\n\n| Measure | Release | Now | Ratio | Target |\n|---|---|---|---|---|")
    for name in args.only:
        parts[name](args, programs)
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
