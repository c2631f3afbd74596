"""Rewrites PostgreSQL's tables without the rows that were erased."""

import time

from sidecar.errors import Forbidden, Unavailable
from sidecar.store.database import Tx

_WITH_TEXT = ("records", "marks", "vectors", "jobs", "replies", "proposals", "deliveries", "saved_index_parts")
_WAIT_SECONDS = 5
_STANDBY_SECONDS = 12  # by default a standby reports every ten seconds
# What makes PostgreSQL keep deleted rows: a query for its oldest transaction, how long to wait, and its name.
_HOLDERS = (
    (
        "SELECT backend_xmin FROM pg_stat_activity WHERE datname = current_database()",
        _WAIT_SECONDS,
        "a long transaction, such as pg_dump,",
    ),
    # VACUUM's own snapshot goes back to the oldest open write in any database.
    ("SELECT pg_snapshot_xmin(pg_current_snapshot())::xid", _WAIT_SECONDS, "a long or prepared transaction"),
    ("SELECT backend_xmin FROM pg_stat_activity WHERE datname IS NULL", _STANDBY_SECONDS, "a query on a standby"),
    ("SELECT xmin FROM pg_replication_slots", _STANDBY_SECONDS, "the standby of a replication slot"),
)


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
    [(mark,)], began = tx.all("SELECT pg_current_xact_id()::xid::text"), time.monotonic()
    for query, seconds, holder in _HOLDERS:
        while tx.all(f"SELECT 1 FROM ({query}) AS held (oldest) WHERE age(oldest) > age(?::xid)", [mark]):
            if time.monotonic() > began + seconds:
                raise Unavailable(f"{holder} can still see the erased rows")
            time.sleep(0.05)
