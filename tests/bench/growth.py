"""Checks that writes which involve a long history or a large memory take linear time.

    .venv/bin/python tests/bench/growth.py [--postgres]

Each case runs at a size of 250 and of 1,000, so linear growth gives a ratio of 4, and quadratic growth 16. The exit
status is 1 if a ratio is over 8.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from common import machine

sys.path.append(str(Path(__file__).resolve().parent.parent))
from support.postgres import Postgres
from support.replies import ok
from support.samples import ago, fresh_name, item
from support.server import Server

SIZES = (250, 1000)


def edits(api, count, **fields):
    uid = api.store(**fields)["uid"]
    return uid, [{"type": "event", "data": {"id": uid, "content": f"Version {n}"}} for n in range(count)]


def importing(api, lines):
    copy = api.using(project=fresh_name())
    return lambda: ok(copy.import_lines(lines))


def separate_facts(api, count):
    return lambda: api.batch([item("fact", key=f"k{n}") for n in range(count)])


def values(days):
    def case(api, count):
        items = [item("fact", key="k", content=str(n), effective_at=ago(days=days(n))) for n in range(count)]
        return lambda: api.batch(items)

    return case


def edit_one(api, count):
    _, items = edits(api, count)
    return lambda: api.batch(items)


def import_history(api, count):
    api.batch(edits(api, count)[1])
    return importing(api, api.export_lines())


def import_citations(api, count):
    uid, items = edits(api, count)
    api.batch(items)
    api.batch([item(sources=[uid])] * count)
    return importing(api, api.export_lines())


def undo_values(api, count):
    values(lambda n: 2000 - n)(api.using(session="s1"), count)()
    return lambda: api.undo(session="s1")


CASES = {
    "Separate facts": separate_facts,
    "Values of one fact, in order": values(lambda n: 2000 - n),
    "Values, each dated before the last": values(lambda n: n + 1),
    "Scheduled values, in reverse": values(lambda n: n - 2000),
    "Edits of one memory": edit_one,
    "Import of its versions": import_history,
    "Import of events that cite it": import_citations,
    "Undo of a fact's values": undo_values,
}


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL server of the script's own")
    args, ratios = parser.parse_args(), []
    print(machine())
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(Postgres())) if args.postgres else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        admin = stack.enter_context(closing(Server(folder, postgres))).start().admin
        for name, case in CASES.items():
            small, large = (min(seconds(case(admin.using(project=fresh_name()), n)) for _ in range(3)) for n in SIZES)
            ratios.append(large / small)
            print(f"{name:36} {small:6.2f} s {large:6.2f} s {ratios[-1]:5.1f} times", flush=True)
        uid = admin.store(content="word " * 178_000)["uid"]
        tagging = [{"type": "event", "data": {"id": uid, "tags": [f"tag{n}"]}} for n in range(10)]
        print(f"{'Ten small edits of 890 KB':36} {seconds(lambda: admin.batch(tagging)):6.2f} s")
    sys.exit(max(ratios) > 8)


if __name__ == "__main__":
    main()
