"""The databases that each release wrote."""

import gzip
from pathlib import Path

from support.postgres import Postgres
from support.server import Server

RECORD = "run `PYTHONPATH=tests .venv/bin/python -m released.record`"


def folder_of(format_number: int) -> Path:
    return Path(__file__).with_name(f"format-{format_number}")


def unpack(folder: Path, server: Server, engine: Postgres | None) -> Server:
    """Gives a server that has not yet started the database in `folder`."""
    assert folder.exists(), RECORD
    if engine:
        engine.load(server.env["AGENTMEM_DATABASE_URL"], gzip.decompress((folder / "postgres.sql.gz").read_bytes()))
    else:
        server.db_path.parent.mkdir()
        server.db_path.write_bytes(gzip.decompress((folder / "memory.db.gz").read_bytes()))
    return server
