"""Kills the upgrade of a released database at random moments, and checks that nothing is lost.

    .venv/bin/python tests/bench/crash_upgrade.py [--rounds 50] [--postgres]

Each round opens a fresh copy of the format 1 database, padded so that the upgrade takes a while, and kills that
process. With --postgres, every other round crashes the database first. The database must then be wholly in the old
format or wholly in the new, and the next start must give every answer that the release gave.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from common import machine

sys.path.append(str(Path(__file__).resolve().parent.parent))
from released import sample
from released.databases import folder_of, unpack
from support.postgres import Postgres
from support.server import Server

PADDING = 100_000
PAD = (
    f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {PADDING}) "
    "INSERT INTO receipts SELECT 999, 'nobody', 'padding', 'u' || i, 1, 0, 0 FROM n"
)
# Says when the imports are done, so that the kill lands in the upgrade and not before it.
OPEN = """
import asyncio
from sidecar import settings
from sidecar.store import opening
from sidecar.store.postgres import engine
async def main():
    print(flush=True)
    db = await opening.open_database(settings.load())
    print("upgraded", flush=True)
    await db.close()
asyncio.run(main())
"""


def tables(server: Server, postgres: Postgres | None) -> frozenset[str]:
    listing = "pg_tables WHERE schemaname = 'public'" if postgres else "sqlite_master WHERE type = 'table'"
    return frozenset(name for (name,) in server.query(f"SELECT {'tablename' if postgres else 'name'} FROM {listing}"))


def upgrading(server: Server) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-c", OPEN]
    process = subprocess.Popen(command, env=server.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    process.stdout.readline()
    return process


def released(folder: Path, postgres: Postgres | None) -> Server:
    server = unpack(folder_of(1), Server(folder, postgres, model=True, AGENTMEM_WORKER="false"), postgres)
    server.query(PAD)
    return server


def check_answers(server: Server) -> None:
    expected = json.loads((folder_of(1) / "expected.json").read_text(encoding="utf-8"))
    for answer in expected["answers"]:
        call = answer.pop("call")
        assert sample.as_far_as(sample.answer(server, expected["keys"], call), answer) == answer, call
    assert server.query("SELECT COUNT(*) FROM receipts WHERE project_id = 999") == [(PADDING,)]


def run(folder: Path, postgres: Postgres | None, rounds: int, rng: random.Random) -> None:
    with closing(released(folder / "timing", postgres)) as server:
        old = tables(server, postgres)
        with upgrading(server) as process:
            began = time.monotonic()
            assert b"upgraded\n" in iter(process.stdout.readline, b"")
            seconds = time.monotonic() - began
        formats = {old: "old", tables(server, postgres): "new"}
    left = Counter[str]()
    for number in range(rounds):
        with tempfile.TemporaryDirectory() as scratch, closing(released(Path(scratch), postgres)) as server:
            with upgrading(server) as process:
                time.sleep(rng.uniform(0, 1.2 * seconds))
                if postgres and number % 2:
                    postgres.stop("immediate")
                process.kill()
            if postgres and number % 2:
                postgres.start()
            found = tables(server, postgres)
            assert found in formats, f"the upgrade stopped halfway: {sorted(found - old)}"
            left[formats[found]] += 1
            check_answers(server.start())
    print(f"{rounds} kills in an upgrade of {seconds:.2f} s left {left['old']} databases old and {left['new']} new")
    print("Each then opened, and gave every recorded answer")
    assert left["old"], "no kill interrupted an upgrade"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL server of the script's own")
    args = parser.parse_args()
    print(machine())
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(Postgres())) if args.postgres else None
        run(Path(stack.enter_context(tempfile.TemporaryDirectory())), postgres, args.rounds, random.Random(args.seed))


if __name__ == "__main__":
    main()
