"""What each ranking signal is worth: scores on labelled sets with that one signal's weight at zero.

    .venv/bin/python tests/bench/ablation.py --db /tmp/sets.db locomo.json.gz commits.json.gz

A set is gzipped JSON: {"projects": [{"name", "memories": [...], "queries": [{"query", "evidence"}]}]}.
The database keeps the vectors between runs. It also reports how often one set's queries, asked of
another set's first project, rightly find nothing. The last row is a baseline: BM25 and the best passage's cosine, each
scaled from 0 to 1 over the project, and added.
"""

import argparse
import asyncio
import gzip
import json
import math
import statistics
from pathlib import Path
from unittest import mock

import numpy as np

from sidecar.memory.caller import LOCAL
from sidecar.operations import OPERATIONS
from sidecar.operations.invoke import invoke
from sidecar.runtime.process import open_runtime
from sidecar.search import hits, keywords, ranking, stages
from sidecar.settings import Settings
from sidecar.telemetry import configure_logging

K = 10


def grade(found: list[str], evidence: set[str]) -> tuple[float, float]:
    gains = [1 / math.log2(rank + 2) for rank in range(K)]
    earned = [gain for gain, id_ in zip(gains, found, strict=False) if id_ in evidence]
    return len(earned) / len(evidence), sum(earned) / sum(gains[: len(evidence)])


def blend(memories, search, vector, unrelated):
    """Stands in for `stages.finish`."""
    rows = np.flatnonzero(search.rows.known)
    with mock.patch.object(keywords, "B", 0.75):
        bm25 = search.keywords.by_term(rows).sum(axis=0)
    cosine = search.index.vectors.best_passage(rows, [vector], lambda dots: dots)[:, 0]
    scores = sum((each - each.min()) / max(np.ptp(each), 1e-9) for each in (bm25, cosine))
    best = np.argsort(-scores)[:K]
    search.texts.read(memories, search.index, rows[best])
    return [hits.Hit(*search.texts[rows[at]], rows[at], 1, 1, {"blend": float(scores[at])}) for at in best]


async def main(db: Path, paths: list[Path], only_full: bool, held_out: bool) -> None:
    sets = {path.name.split(".")[0]: json.loads(gzip.decompress(path.read_bytes()))["projects"] for path in paths}
    for project in (project for projects in sets.values() for project in projects if held_out):
        project["queries"] = project["queries"][1::2]
    async with open_runtime(Settings(db_path=db)) as runtime, runtime.background():

        async def call(name, project, **arguments):
            return await invoke(runtime, OPERATIONS[name], LOCAL, {"project": project["name"]}, arguments)

        async def search(project, query):
            return [hit["id"] for hit in await call("search", project, query=query["query"], types=["events"], limit=K)]

        async def report(label):
            cells = []
            for projects in sets.values():
                grades = [grade(await search(p, q), set(q["evidence"])) for p in projects for q in p["queries"]]
                cells += [f"{statistics.fmean(column):.3f}" for column in zip(*grades, strict=True)]
            print(f"| {label} | {' | '.join(cells)} |", flush=True)

        for project in (project for projects in sets.values() for project in projects):
            if not (await call("stats", project))["total"]:
                items = [{"type": "event", "data": {"type": "note", **memory}} for memory in project["memories"]]
                for start in range(0, len(items), 200):
                    await call("store_batch", project, items=items[start : start + 200])
            while (await call("stats", project))["pending"]:
                await asyncio.sleep(1)

        # Every variant asks the same queries, so each is embedded once.
        embeddings, vectors = runtime.services.embeddings, {}
        embed = embeddings.query

        async def embed_once(text):
            if vectors.get(text) is None:
                vectors[text] = await embed(text)
            return vectors[text]

        embeddings.query = embed_once
        print("| Without | " + " | ".join(f"{name} recall@10 | nDCG@10" for name in sets) + " |")
        await report("nothing")
        for name in () if only_full else ranking.WEIGHTS:
            with mock.patch.dict(ranking.WEIGHTS, {name: 0}):
                await report(f"`{name}`")
        for label, name, value in (
            () if only_full else (("`copy`", "COPIES_SHOWN", 10**6), ("`newer`", "SAME_MATCH", 0))
        ):
            with mock.patch.object(hits, name, value):
                await report(label)
        with mock.patch.object(stages, "finish", blend):
            await report("a plain blend instead")
        for asked, projects in sets.items():
            for name in sets.keys() - {asked}:
                empty = [not await search(sets[name][0], query) for p in projects for query in p["queries"]]
                print(f"{asked} queries asked of {name}: {statistics.fmean(empty):.1%} find nothing")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--db", type=Path, required=True)
    parser.add_argument("--only-full", action="store_true", help="skip the variants")
    parser.add_argument("--held-out", action="store_true", help="only every second query; tune on the others")
    parser.add_argument("sets", type=Path, nargs="+")
    args = parser.parse_args()
    configure_logging("warning")
    asyncio.run(main(args.db, args.sets, args.only_full, args.held_out))
