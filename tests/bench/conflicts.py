"""Measures how many of the inbox's conflicts are real, and how many real ones it finds.

    .venv/bin/python tests/bench/conflicts.py [tuning] [held_out] [--errors]

Each line of a set in conflict_pairs/ is a project, a label and two statements, all made up and model-labelled. The
label is `conflict`, or says why the pair only looks like one. All of a project's statements are stored together, so
any proposal but a labelled conflict is a false alarm. They are stored once with `store`, as facts, decisions, lessons
and principles in turn, and once with `remember`, which also runs the `link` job. Tune on `tuning` only.
"""

import argparse
import csv
from collections import defaultdict
from itertools import cycle
from pathlib import Path

from common import Server, machine, serve, wait_until

SETS = Path(__file__).with_name("conflict_pairs")
# An odd number of them, so that pairs are of one kind and of two.
KINDS = ("fact", "fact", "fact", "event", "event", "lesson", "principle")

Pair = frozenset[str]


def write(server: Server, base: str, how: str, kind: str, text: str) -> str:
    if how == "remember":
        return server.call(f"{base}/remember", {"text": text})["uid"]
    titled = {"type": "decision", "title": text}
    fields = {"fact": {}, "principle": {"name": text}}.get(kind, titled)
    return server.call(f"{base}/store", {"type": kind, "data": {"content": text, **fields}})["uid"]


def settle(server: Server, base: str) -> None:
    # Without a model, embedding jobs wait for one.
    ignored = {"embed"} if server.call("/ready")["embeddings"]["status"] == "off" else set()

    def is_idle() -> bool:
        waiting = (job for status in ("queued", "running") for job in server.call(f"{base}/jobs?status={status}"))
        return all(job["kind"] in ignored for job in waiting)

    wait_until("the jobs", is_idle)


def proposed(server: Server, project: str, how: str, pairs: list[list[str]]) -> set[Pair]:
    base = f"/v1/projects/{project}"
    texts = [(text, kind) for (text, kind) in zip((each for pair in pairs for each in pair), cycle(KINDS))]
    said = {write(server, base, how, kind, text): text for text, kind in texts[::2] + texts[1::2]}
    settle(server, base)
    server.call(f"{base}/jobs", {"kind": "consolidate"})
    settle(server, base)
    inbox = server.call(f"{base}/review?kind=conflict&limit=500")
    return {frozenset(said[uid] for uid in each["sources"]) for each in inbox}


def measure(server: Server, name: str, how: str, *, show_errors: bool) -> str:
    projects, labels = defaultdict(list), {}
    with (SETS / f"{name}.tsv").open() as file:
        for project, label, *pair in csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            projects[project].append(pair)
            labels[frozenset(pair)] = label
    found = {pair for project, pairs in projects.items() for pair in proposed(server, f"{project}-{how}", how, pairs)}
    real = {pair for pair, label in labels.items() if label == "conflict"}
    if show_errors:
        for pair in sorted(found ^ real, key=lambda each: (each in real, sorted(each))):
            print("  missed" if pair in real else f"  false alarm ({labels.get(pair, 'unrelated')})", sorted(pair))
    right = len(found & real)
    return f"precision {right / max(len(found), 1):.2f} ({right}/{len(found)}), recall {right / len(real):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", default=["tuning", "held_out"])
    parser.add_argument("--errors", action="store_true", help="list the misses and false alarms of the tuning set")
    args = parser.parse_args()
    print(machine())
    for model, settings in (("with the model", {}), ("without", {"AGENTMEM_EMBEDDING_MODEL": "none"})):
        with serve(**settings) as server:
            for name in args.sets:
                for how in ("store", "remember"):
                    figures = measure(server, name, how, show_errors=args.errors and name == "tuning")
                    print(f"{name}, {how}, {model}: {figures}", flush=True)


if __name__ == "__main__":
    main()
