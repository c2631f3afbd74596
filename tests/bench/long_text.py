"""Makes a labelled set of conversations whose messages run to thousands of characters, from the two short sets.

    .venv/bin/python tests/bench/long_text.py locomo.json.gz commits.json.gz long.json.gz

Each message joins several of the originals, and is evidence for a query if one of those is. `chat` keeps each
conversation's order, and `uneven` does too, with short prompts and long replies. `log` keeps the commits' order, and
`mixed` shuffles other commits, so that a message's neighbours are about something else.
"""

import argparse
import gzip
import json
import random
from itertools import cycle, islice, takewhile
from pathlib import Path

from sidecar.dates import time

MESSAGES_IN_A_SESSION = 12
COMMITS = 1000


def joined(name: str, originals: list[dict], queries: list[dict], *sizes: int) -> dict:
    messages, holder, rest = [], {}, iter(originals)
    for number, part in enumerate(takewhile(bool, (list(islice(rest, size)) for size in cycle(sizes)))):
        session, turn = divmod(number, MESSAGES_IN_A_SESSION)
        holder |= {original["id"]: f"m{number}" for original in part}
        messages.append(
            {
                "id": f"m{number}",
                "timestamp": time.iso(time.parse("2025-01-06") + session * time.DAY + turn * time.MINUTE),
                "title": ("user", "assistant")[turn % 2],
                "agent": ("user", "assistant")[turn % 2],
                "session": f"s{session}",
                "content": "\n\n".join(f"{original['title']}: {original['content']}" for original in part),
            }
        )
    answerable = (query for query in queries if holder.keys() >= set(query["evidence"]))
    labelled = [{**query, "evidence": sorted({holder[id_] for id_ in query["evidence"]})} for query in answerable]
    return {"name": f"long-{name}", "memories": messages, "queries": labelled}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("locomo", "commits", "output"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    chats, [history] = (
        json.loads(gzip.decompress(each.read_bytes()))["projects"] for each in (args.locomo, args.commits)
    )
    turns = [each | {"id": chat["name"] + each["id"]} for chat in chats for each in chat["memories"]]
    questions = [
        each | {"evidence": [chat["name"] + id_ for id_ in each["evidence"]]}
        for chat in chats
        for each in chat["queries"]
    ]
    commits = sorted(history["memories"], key=lambda each: time.parse(each["timestamp"]))
    projects = [
        joined("chat", turns, questions, 14),
        joined("uneven", turns, questions, 3, 24, 1, 12, 6, 30),
        joined("log", commits[:COMMITS], history["queries"], 4),
        joined("mixed", random.Random(0).sample(commits[-COMMITS:], COMMITS), history["queries"], 4),
    ]
    args.output.write_bytes(gzip.compress(json.dumps({"projects": projects}).encode()))


if __name__ == "__main__":
    main()
