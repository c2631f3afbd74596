"""Search speed and memory at scale, as ratios within one run.

    .venv/bin/python tests/bench/search.py --dir /tmp/bench commits.json.gz

The databases are built once under --dir (about 1 GB and 3 minutes). The exit status is 1 when a target is missed.
"""

import argparse
import re
import sqlite3
import statistics
import sys
import time
from pathlib import Path

from common import Server, machine, serve, wait_until
from corpus import Corpus

from sidecar.text.terms import STOP_WORDS

SIZES = {"large": 100_000, "medium": 10_000, "small": 1_000}
MANY = {f"p{number}": 40 for number in range(1000)}
BUDGET_MB = 32
ROUND = 10


def search(server: Server, project: str, query: str) -> tuple[float, list]:
    start = time.perf_counter()
    hits = server.call(f"/v1/projects/{project}/search", {"query": query})
    return (time.perf_counter() - start) * 1000, [(hit["id"], hit["score"]) for hit in hits]


def open_fts5(folder: Path) -> sqlite3.Connection:
    db = sqlite3.connect(folder / "fts5.db")
    if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        db.execute("ATTACH ? AS ours", [str(folder / "all.db")])
        db.execute("CREATE VIRTUAL TABLE notes USING fts5(title, content, tokenize='porter unicode61')")
        db.execute(
            "INSERT INTO notes SELECT fields ->> 'title', fields ->> 'content' FROM ours.records "
            "WHERE project_id = (SELECT id FROM ours.projects WHERE name = 'large')"
        )
        db.execute("INSERT INTO notes(notes) VALUES ('optimize')")
        db.commit()
    return db


def fts5_ms(db: sqlite3.Connection, query: str) -> float:
    words = {f'"{word}"' for word in re.findall(r"\w+", query.lower()) if word not in STOP_WORDS}
    start = time.perf_counter()
    db.execute("SELECT rowid FROM notes(?) ORDER BY rank LIMIT 10", [" OR ".join(words)]).fetchall()
    return (time.perf_counter() - start) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dir", type=Path, required=True)
    parser.add_argument("set", type=Path)
    args = parser.parse_args()
    corpus, folder = Corpus(args.set), args.dir
    queries = corpus.queries[::7]
    for name, sizes in (("all", SIZES), ("alone", {"small": SIZES["small"]}), ("many", MANY)):
        if not (folder / f"{name}.db").exists():
            corpus.build(folder / f"{name}.db", sizes)

    times: dict[str, list[float]] = {name: [] for name in (*SIZES, "alone", "after a write", "FTS5")}
    fts5 = open_fts5(folder)
    with serve(AGENTMEM_DB_PATH=folder / "all.db") as server, serve(AGENTMEM_DB_PATH=folder / "alone.db") as lone:
        server.call("/v1/whoami")
        first = search(server, "large", queries[0])[0]
        targets = {name: (server, name) for name in SIZES} | {"alone": (lone, "small")}
        for target in targets.values():
            search(*target, queries[0])
        same_scores = True
        # In short alternating rounds, so that a slow moment of the machine hits every measure alike.
        for start in range(0, len(queries), ROUND):
            some = queries[start : start + ROUND]
            results = {name: [search(*target, query) for query in some] for name, target in targets.items()}
            same_scores &= [hits for _, hits in results["small"]] == [hits for _, hits in results["alone"]]
            for name, found in results.items():
                times[name] += [ms for ms, _ in found]
            times["FTS5"] += [fts5_ms(fts5, query) for query in some]
            for query in some:
                note = {"type": "note", "title": f"Fresh {time.time_ns()}", "content": corpus.queries[start]}
                server.call("/v1/projects/large/store", {"type": "event", "data": note})
                times["after a write"].append(search(server, "large", query)[0])
            time.sleep(0.5)  # for those notes' vectors
        wait_until("vectors", lambda: not server.call("/v1/projects/large/stats")["pending"])
        resident = server.resident_mb()

    with serve(AGENTMEM_DB_PATH=folder / "many.db", AGENTMEM_CACHE_MB=BUDGET_MB) as server:
        for query in queries:  # so that the model's own buffers have grown already
            search(server, "p0", query)
        before = server.resident_mb()
        for number, project in enumerate(MANY):
            search(server, project, queries[number % len(queries)])
        grown = server.resident_mb() - before

    p50 = {name: statistics.median(values) for name, values in times.items()}
    print(f"{machine()}; {len(queries)} queries; stand-in vectors")
    print("p50 ms:", ", ".join(f"{name} {ms:.1f}" for name, ms in p50.items()), f"; first after a start {first:.0f}")
    checks = [
        ("100,000 against FTS5", p50["large"] / p50["FTS5"], 1 / 8),
        ("100,000 against 10,000", p50["large"] / p50["medium"], 3),
        ("1,000 beside the large one against alone", p50["small"] / p50["alone"], 1.2),
        ("After a write against warm", p50["after a write"] / p50["large"], 1.5),
        ("Resident MB with all three loaded", resident, 450),
        (f"Growth in MB over 1,000 projects, cache budget {BUDGET_MB} MiB", grown, BUDGET_MB * 2**20 / 1e6),
    ]
    for label, value, most in checks:
        print(f"{label}: {value:.3f} (target: at most {most:.3g})")
    print(f"Scores beside the large project and alone are {'identical' if same_scores else 'DIFFERENT'}")
    if not same_scores or any(value > most for _, value, most in checks):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
