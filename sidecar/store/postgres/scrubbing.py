"""Rewrites PostgreSQL's tables without the rows that were erased."""

import time

from sidecar.errors import Forbidden, Unavailable
from sidecar.store.database import Tx

_WITH_TEXT = ("records", "marks", "vectors", "jobs", "replies", "proposals")
_WAIT_SECONDS = 5


def scrub(tx: Tx) -> None:
    """`tx` is a connection of its own, outside any transaction."""
    _wait_for_older_transactions(tx)
    tx.run("SET lock_timeout = '500ms'")  # other queries queue behind a VACUUM FULL that is waiting for its lock
    for table in _WITH_TEXT:
        before = tx.all("SELECT pg_relation_filenode(?::regclass)", [table])
        tx.run(f"VACUUM FULL {table}")
        # VACUUM skips a table that we do not own with only a warning, so check that the file was replaced.
        if tx.all("SELECT pg_relation_filenode(?::regclass)", [table]) == before:
            raise Forbidden(f"the erased text is still in PostgreSQL's files: our role must own the table {table}")


def _wait_for_older_transactions(tx: Tx) -> None:
    """Wait for older transactions to end, since VACUUM FULL keeps any deleted row that they can still see."""
    [(mark,)], deadline = tx.all("SELECT pg_current_xact_id()::xid::text"), time.monotonic() + _WAIT_SECONDS
    older = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND age(backend_xmin) > age(?::xid)"
    while tx.all(older, [mark]):
        if time.monotonic() > deadline:
            raise Unavailable("a long transaction, such as pg_dump, can still see the erased rows")
        time.sleep(0.05)
