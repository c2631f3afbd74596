"""Rewrites PostgreSQL's tables without the rows that were erased."""

import time

from sidecar.errors import Forbidden, Unavailable
from sidecar.store.database import Tx

_WITH_TEXT = ("records", "marks", "vectors", "jobs", "replies", "proposals")
_WAIT_SECONDS = 5


def scrub(tx: Tx) -> None:
    """`tx` is a connection of its own, outside any transaction."""
    _outlast_older_transactions(tx)
    tx.run("SET lock_timeout = '500ms'")  # while this waits for a table, so does everyone else
    for table in _WITH_TEXT:
        before = tx.all("SELECT pg_relation_filenode(?::regclass)", [table])
        tx.run(f"VACUUM FULL {table}")
        if tx.all("SELECT pg_relation_filenode(?::regclass)", [table]) == before:  # it only warns
            raise Forbidden(f"the erased text is still in PostgreSQL's files: our role must own the table {table}")


def _outlast_older_transactions(tx: Tx) -> None:
    """A rewrite keeps every deleted row that some transaction might still see."""
    [(mark,)], deadline = tx.all("SELECT pg_current_xact_id()::xid::text"), time.monotonic() + _WAIT_SECONDS
    older = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND age(backend_xmin) > age(?::xid)"
    while tx.all(older, [mark]):
        if time.monotonic() > deadline:
            raise Unavailable("a long transaction, such as pg_dump, can still see the erased rows")
        time.sleep(0.05)
