"""Records what later versions must keep: additions to the interface, and databases in a format that has none yet.

PYTHONPATH=tests .venv/bin/python -m released.record
"""

import gzip
import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from support.postgres import Postgres
from support.server import Server

from released import interface, sample
from sidecar.store.migrations import LATEST


def record_interface(scratch: Path) -> None:
    with closing(Server(scratch / "interface")) as server:
        facts = interface.describe(server.start().admin)
    if interface.SNAPSHOT.exists() and (breaks := interface.breaks(interface.released(), facts)):
        sys.exit("Nothing was recorded, since this would break clients:\n" + "\n".join(breaks))
    interface.save(facts)


def record_databases(scratch: Path, folder: Path) -> None:
    with closing(Server(scratch / "sample", model=True)) as server, closing(Postgres()) as postgres:
        keys = sample.fill(server.start())
        server.stop()
        database, url = server.db_path.read_bytes(), postgres.new_database()
        assert server.cli("copy-to-postgres", AGENTMEM_DATABASE_URL=url).json
        server.start()
        answers = [{"call": call, **sample.answer(server, keys, call)} for call in sample.calls()]
        folder.mkdir()
        (folder / "memory.db.gz").write_bytes(gzip.compress(database))
        (folder / "postgres.sql.gz").write_bytes(gzip.compress(postgres.dump(url)))
    lines = ",\n".join(json.dumps(each, ensure_ascii=False) for each in answers)
    (folder / "expected.json").write_text(
        f'{{"keys": {json.dumps(keys)}, "answers": [\n{lines}\n]}}\n', encoding="utf-8"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        record_interface(Path(temporary))
        if not (target := Path(__file__).with_name(f"format-{LATEST}")).exists():
            record_databases(Path(temporary), target)
