"""A scrub must not report success while a standby makes PostgreSQL keep the erased rows."""

import shutil
from contextlib import closing

import psycopg
import pytest
from support.postgres import Postgres
from support.replies import eventually

from sidecar.errors import Unavailable
from sidecar.store.postgres import scrubbing
from sidecar.store.postgres.transaction import PostgresTx

pytestmark = [pytest.mark.sqlite_only, pytest.mark.slow]  # it starts servers of its own, so once is enough


@pytest.mark.parametrize("holder", ["query on a standby", "replication slot"])
def test_a_scrub_waits_for_a_standby(monkeypatch, holder):
    monkeypatch.setattr(scrubbing, "_WITH_TEXT", ["notes"])
    monkeypatch.setattr(scrubbing, "_HOLDERS", [(query, 0.5, name) for query, _, name in scrubbing._HOLDERS])
    with closing(Postgres()) as primary, closing(Postgres()) as standby:
        url = primary.new_database()
        with psycopg.connect(url, autocommit=True) as db:
            db.execute("CREATE TABLE notes AS SELECT 'erased-words' AS text")
            db.execute("ALTER SYSTEM SET hot_standby_feedback = on")  # the standby copies this
            standby.stop()
            shutil.rmtree(f"{standby._folder}/data")
            slot = ["-C", "-S", "standby"] if "slot" in holder else []
            standby._run("pg_basebackup", "-d", url, "-R", "-c", "fast", "--no-sync", *slot)
            standby.start()
            with closing(psycopg.connect(url.replace(f":{primary._port}/", f":{standby._port}/"))) as reader:
                reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT * FROM notes")
                held = "SELECT xmin FROM pg_replication_slots UNION SELECT backend_xmin FROM pg_stat_replication"
                eventually(lambda: any(row[0] for row in db.execute(held)), "the standby's feedback")
                db.execute("DELETE FROM notes")
                with pytest.raises(Unavailable, match=holder):
                    scrubbing.scrub(PostgresTx(db))
            standby.stop()
            try:
                if slot:
                    with pytest.raises(Unavailable, match=holder):
                        scrubbing.scrub(PostgresTx(db))
                    db.execute("SELECT pg_drop_replication_slot('standby')")
                scrubbing.scrub(PostgresTx(db))
            finally:
                standby.start()
        assert b"erased-words" not in primary.table_files(url)
