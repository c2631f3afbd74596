"""Opening a file that is not a current agentmem database."""

import json
import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.files import data_file
from support.original import ROWS, THEN, TIMESTAMPS, TODAY, write_original
from support.replies import ids
from support.server import Server

pytestmark = pytest.mark.sqlite_only


def execute(path, script):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def copies(server):
    """The databases beside the server's own."""
    others = (path for path in server.db_path.parent.iterdir() if path != server.db_path)
    return [path for path in others if path.read_bytes().startswith(b"SQLite format 3")]


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("converted"))) as server:
        write_original(server.db_path)
        yield server.start()


def test_timestamps_keep_their_text_and_compare_as_instants(converted):
    client = converted.client("times")
    assert {record["id"]: record["timestamp"] for record in client.recall()} == TIMESTAMPS
    assert ids(client.recall(since="2024-03-05", until="2024-03-05")) == ["milliseconds", "seconds", "date"]
    assert client.get("offset")["tier"] == "cold"


def test_converted_records_are_searched_and_exported(converted):
    client = converted.client("times")
    assert set(ids(client.search("walrus"))) == set(TIMESTAMPS)
    assert set(client.export()) == {f"events/{id}.md" for id in TIMESTAMPS}
    assert len(converted.client("mess").export()) == 13


def test_metadata_that_is_not_an_object_is_kept(converted):
    client = converted.client("mess")
    for id, kept in {"array": "[1, 2]", "string": "loose", "number": "7", "broken": "{oops"}.items():
        assert kept in json.dumps(client.get(id)["metadata"])
    assert client.get("absent")["metadata"] == {}


def test_references_keep_their_text_even_when_they_dangle(converted):
    client = converted.client("mess")
    lessons = {r["id"]: (r["source_event_id"], r["consolidated_to"]) for r in client.recall("lessons")}
    assert lessons == {"twin": ("twin", "mess/rule"), "dangling": ("no-event", "no-principle")}
    rule = client.get("mess/rule")
    assert rule["source_lessons"] == ["twin", "no-lesson"]
    assert (rule["created_at"], rule["updated_at"]) == (THEN, "2024-04-01T00:00:00.000Z")


def test_every_row_is_kept(converted):
    counts = converted.client("mess").stats()["counts"]
    assert counts.items() >= {"events": 6, "entities": 1, "lessons": 2, "principles": 2, "summaries": 1}.items()
    assert ids(converted.client("unlisted").recall()) == ["stray"]


def test_state_older_than_a_day_is_stale(converted):
    client = converted.client("mess")
    state = client.briefing()["state"]
    assert (state["content"], state["updated_at"], state["stale"]) == ("Old focus", THEN, True)
    assert state["age_hours"] > 24
    assert "=STATE (Mar05)=" in client.compact_briefing()
    assert "! STALE STATE" in client.compact_briefing()


def test_new_ids_continue_after_the_converted_ones(converted):
    client = converted.client("next")
    assert client.store()["id"] != f"{TODAY}-001"
    assert client.get(f"{TODAY}-001")["title"] == "Kept"


def test_one_private_copy_of_the_original_is_saved_however_many_open_it(new_server):
    server = new_server()
    write_original(server.db_path)
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: server.cli("recall", "-u", "times", "-t", "events"), range(3)))
    assert [len(run.json) for run in runs] == [len(TIMESTAMPS)] * 3
    (copy,) = copies(server)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (copy, server.db_path)] == [0o600, 0o600]
    with closing(sqlite3.connect(copy)) as db:
        assert {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in ROWS} == ROWS
        assert db.execute("PRAGMA user_version").fetchone() == (1,)


def test_rows_still_in_the_originals_write_ahead_log_are_converted(new_server, tmp_path):
    server, source = new_server(), tmp_path / "source.db"
    write_original(source)
    server.db_path.parent.mkdir()
    with closing(sqlite3.connect(source, isolation_level=None)) as db:
        db.execute("UPDATE state SET content = 'Only in the log'")
        for suffix in ("", "-wal"):
            shutil.copyfile(f"{source}{suffix}", f"{server.db_path}{suffix}")
    assert server.cli("state", "-u", "mess").json["content"] == "Only in the log"


def test_a_file_written_by_the_original_reads_as_it_did_there(new_server):
    expected = json.loads(data_file("agentmem-legacy.expected.json").read_text(encoding="utf-8"))
    server = new_server()
    server.db_path.parent.mkdir()
    shutil.copyfile(data_file("agentmem-legacy.db"), server.db_path)
    server.start()
    for project, kinds in expected["recall"].items():
        client = server.client(project)
        assert client.state().items() >= expected["state"][project].items()
        for kind, theirs in kinds.items():
            ours = {record["id"]: record for record in client.recall(kind, limit=1000)}
            assert set(ours) == set(ids(theirs))
            for record in theirs:
                record.pop("tier", None)
                assert {field: ours[record["id"]][field] for field in record} == record


def newer_version(server):
    assert server.cli("state", "-u", "demo", "busy").code == 0
    execute(server.db_path, "PRAGMA user_version = 9999")


def another_programs(server):
    execute(server.db_path, "CREATE TABLE bookmarks (url TEXT)")


def same_tables_other_columns(server):
    execute(server.db_path, "PRAGMA user_version = 1;" + "".join(f"CREATE TABLE {t} (x);" for t in ROWS))


def not_a_database(server):
    server.db_path.parent.mkdir()
    server.db_path.write_text("Dear diary\n" * 100)


@pytest.mark.parametrize("make", [newer_version, another_programs, same_tables_other_columns, not_a_database])
def test_any_other_file_is_refused_untouched(new_server, make):
    def folder():
        return {path: (path.read_bytes(), path.stat().st_mode) for path in server.db_path.parent.iterdir()}

    server = new_server()
    make(server)
    before = folder()
    message = server.cli("state", "-u", "demo", "changed").error
    assert str(server.db_path) in message
    assert make is not newer_version or "newer" in message.replace(str(server.db_path), "")
    assert folder() == before
