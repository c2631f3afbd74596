"""Upgrades a PostgreSQL database to the latest format, and checks in every transaction that it still has it."""

import time

import psycopg

from sidecar.errors import Invalid, Unavailable
from sidecar.store import migrations
from sidecar.store.database import flush
from sidecar.store.postgres.transaction import Connection, PostgresTx, readable_errors
from sidecar.telemetry import log

# The application_name of a connection that only runs `prepare`. An advisory lock already serialises these connections,
# so an upgrade does not wait for them to close.
STARTING = "agentmem starting"

_WHERE = "the PostgreSQL database"
_STARTING_LOCK = int.from_bytes(b"agentmem")
_VERSION = "SELECT COALESCE(MAX(version), 0) FROM agentmem_format"
_POLL_SECONDS = 0.1


def prepare(connection: Connection) -> None:
    """Create or upgrade the tables, or refuse the database untouched. `connection` must be named STARTING."""
    tx = PostgresTx(connection)
    if tx.all("SHOW server_encoding") != [("UTF8",)]:
        raise Invalid("AGENTMEM_DATABASE_URL must name a database that was created with ENCODING 'UTF8'")
    # Override the role's defaults: an upgrade may take long, and a process that waited for the lock must see the
    # upgrade that another has just committed.
    tx.script("SET statement_timeout = 0; SET lock_timeout = 0; SET default_transaction_isolation = 'read committed'")
    deadline = time.monotonic() + migrations.WAIT_SECONDS
    while True:
        with connection.transaction():
            version = _lock_and_read_version(tx)
            if version == migrations.LATEST:
                return
            if not version or not (others := _other_writers(tx)):
                _migrate(tx, version)
                flush(tx)
                return
        if time.monotonic() > deadline:
            raise migrations.in_use(_WHERE, f"other connections ({', '.join(others[:5])})")
        time.sleep(_POLL_SECONDS)


def _lock_and_read_version(tx: PostgresTx) -> int:
    tx.all("SELECT pg_advisory_xact_lock(?)", [_STARTING_LOCK])
    tx.run("CREATE TABLE IF NOT EXISTS agentmem_format (version BIGINT NOT NULL)")
    [(version,)] = tx.all(_VERSION)
    migrations.refuse_newer(version, _WHERE)
    return int(version)


def _other_writers(tx: PostgresTx) -> list[str]:
    """Describe the connections that could belong to a running agentmem, which always keeps one open.

    The first release sets no application_name, so count every client whose role may write our tables. A NULL
    backend_type counts as a client, because PostgreSQL hides that column for other roles' connections.
    """
    rows = tx.all(
        "SELECT pid, usename, application_name FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid() AND application_name <> ? "
        "AND COALESCE(backend_type, 'client backend') = 'client backend' "
        "AND has_table_privilege(usesysid, 'projects', 'UPDATE') ORDER BY pid",
        [STARTING],
    )
    return [f"pid {pid} of {role}" + (f" in {program}" if program else "") for pid, role, program in rows]


def _migrate(tx: PostgresTx, version: int) -> None:
    # A server that had lost its connections may come back meanwhile. Its `begin` then waits for this lock.
    tx.script("SET LOCAL lock_timeout = '30s'; LOCK TABLE agentmem_format IN ACCESS EXCLUSIVE MODE")
    if version:
        log.warning("database_upgrading", from_format=version, to_format=migrations.LATEST)
        migrations.upgrade(tx, version, readable_errors)
    else:
        migrations.create(tx)
    tx.run("INSERT INTO agentmem_format VALUES (?)", [migrations.LATEST])


def begin(connection: Connection, statements: str) -> None:
    """Run the `statements` that start a transaction and, in the same round trip, check the database's format."""
    # LOCK comes first because it takes no snapshot: one from before an upgrade would still show the old format.
    try:
        results = connection.execute(f"{statements}; LOCK agentmem_format IN ACCESS SHARE MODE; {_VERSION}".encode())
    except psycopg.errors.UndefinedTable as error:
        raise Unavailable(
            f"{_WHERE} has lost its tables. Finish restoring it, or check AGENTMEM_DATABASE_URL.", retry_after=5
        ) from error
    while results.nextset():
        pass
    [(version,)] = results.fetchall()
    migrations.require_latest(version, _WHERE)
