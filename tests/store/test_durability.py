"""What survives crashes, rivals, shutdowns, a damaged file and a missing model."""

import errno
import itertools
import json
import os
import socket
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx2
import pytest
from support.replies import eventually, ids
from support.samples import MIB, REQUIRED, item

from sidecar.errors import DiskFull, Unavailable
from sidecar.store import migrations
from sidecar.store.sqlite import database_file


def test_rest_and_cli_writers_share_one_database(api):
    def by_cli(_):
        data = json.dumps(REQUIRED["event"])
        return [api.server.cli("store", "-u", api.project, "-t", "event", data).json["id"] for _ in range(2)]

    def by_rest(_):
        made = []
        while not all(writer.done() for writer in commands) and len(made) < 120:
            made.append(api.store()["id"])
        return made

    with ThreadPoolExecutor(10) as pool:
        commands = [pool.submit(by_cli, n) for n in range(2)]
        requests = [pool.submit(by_rest, n) for n in range(8)]
        acknowledged = [id for writer in commands + requests for id in writer.result()]
    assert sorted(ids(api.recall(limit=1000))) == sorted(acknowledged)


@pytest.mark.slow
def test_acknowledged_writes_and_owed_vectors_survive_sigkill(new_server):
    server = new_server(model=True).start()
    client, acknowledged = server.client(), []

    def write(writer):
        with suppress(httpx2.TransportError):
            for n in itertools.islice(itertools.count(), 500):
                acknowledged.append(client.store(id=f"w{writer}-{n}")["id"])

    with ThreadPoolExecutor(4) as pool:
        writers = pool.map(write, range(4))
        eventually(lambda: len(acknowledged) >= 20, "some writes")
        backlog = [item(content=f"The garden club met about rose {n}. " * 12) for n in range(60)]
        acknowledged += ids(client.batch([*backlog, item(id="db", content="The standby database is in Oslo")]))
        assert client.stats()["pending"] > 0
        server.kill()
        list(writers)

    server.start()
    client.settle()
    records = client.recall(limit=1000)
    assert set(ids(records)) >= set(acknowledged)
    assert {record["version"] for record in records} == {1}
    assert ids(client.search("where is the failover replica")).index("db") == 0


@pytest.mark.sqlite_only
@pytest.mark.cold_start
@pytest.mark.slow
def test_sigterm_ends_the_server_while_a_request_hangs(new_server):
    server = new_server().start()
    client = server.client()
    with socket.create_connection(("127.0.0.1", server.port)) as hanging:
        hanging.sendall(
            f"POST /v1/projects/{client.project}/store HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {client.key}\r\nContent-Length: 100\r\n\r\n{{".encode()
        )
        client.store(id="e")
        assert server.stop() == 0
    assert "Traceback" not in server.log()
    assert ids(server.cli("recall", "-u", client.project, "-t", "events").json) == ["e"]


@pytest.mark.sqlite_only
def test_without_its_model_the_server_runs_on_keywords_says_so_and_catches_up_later(new_server, tmp_path):
    (tmp_path / "no-model").mkdir()
    server = new_server(AGENTMEM_EMBEDDING_MODEL=str(tmp_path / "no-model")).start()
    client = server.client()
    client.store(id="db", content="The standby database lives in Oslo")
    assert ids(client.search("standby")) == ["db"]
    assert client.search("failover replica") == []
    assert client.request("GET", "/ready").json()["embeddings"]["status"] == "failed"
    assert client.stats()["embeddings"]["status"] == "failed"
    lines = [json.loads(line) for line in server.log().splitlines()]
    assert any(line["level"] in ("warning", "error") and "no-model" in str(line) for line in lines)

    del server.env["AGENTMEM_EMBEDDING_MODEL"]
    server.restart()
    client.settle()
    assert ids(client.search("where is the failover replica")) == ["db"]


@pytest.mark.sqlite_only
def test_a_port_in_use_is_named(new_server):
    server = new_server()
    with socket.create_server(("127.0.0.1", server.port)):
        run = server.cli("serve")
    assert run.code == 1
    assert str(server.port) in run.err
    assert "Traceback" not in run.err


@pytest.mark.sqlite_only
def test_a_data_folder_that_cannot_be_made_is_named_with_the_user_id(new_server):
    server = new_server()
    server.db_path.parent.write_text("A file in the way stops even root.")
    message = server.cli("serve").error
    assert str(server.db_path.parent) in message
    assert str(os.getuid()) in message.replace(str(server.db_path.parent), "")


@pytest.mark.skipif(os.getuid() == 0, reason="root can write anywhere")
@pytest.mark.sqlite_only
def test_a_read_only_data_folder_is_named_with_the_user_id(new_server):
    server = new_server()
    server.db_path.parent.mkdir(mode=0o500)
    message = server.cli("serve").error
    assert str(server.db_path.parent) in message
    assert str(os.getuid()) in message.replace(str(server.db_path.parent), "")


@pytest.mark.sqlite_only
def test_data_files_are_private_to_their_owner(api):
    api.store()
    folder = api.server.db_path.parent
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]}
    assert "memory.db-wal" in modes
    assert {name: oct(mode) for name, mode in modes.items() if mode & 0o077} == {}


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_the_write_ahead_log_shrinks_after_a_long_reader_leaves(new_server):
    server = new_server().start()
    client = server.client()
    wal = server.db_path.with_name(server.db_path.name + "-wal")
    with closing(sqlite3.connect(server.db_path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM sqlite_master").fetchone()
        for _ in range(100):
            client.store(metadata={"padding": " " * (MIB - 100)})
        assert wal.stat().st_size > 90 * MIB
    eventually(lambda: client.store() and wal.stat().st_size < 40 * MIB, "the log to shrink", timeout=30)


def _files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("left", [b"", b"S", None])
def test_an_emptied_or_missing_file_is_not_taken_for_a_first_start(tmp_path, left):
    path = tmp_path / "memory.db"
    if left is not None:
        path.write_bytes(left)
    path.with_name("memory.db-wal").write_bytes(b"the latest writes")
    before = _files(tmp_path)
    with pytest.raises(Unavailable, match=r"memory\.db is (damaged|missing).*restore"):
        database_file.prepare(path)
    assert _files(tmp_path) == before


@pytest.mark.parametrize("links", [True, False])
def test_a_new_database_appears_whole_and_alone(tmp_path, monkeypatch, links):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "this file system has no links")

    if not links:
        monkeypatch.setattr(os, "link", refuse)
    database_file.prepare(tmp_path / "memory.db")
    assert sorted(_files(tmp_path)) == [".memory.db.used", "memory.db"]
    assert database_file.inspect(tmp_path / "memory.db") == migrations.LATEST


def test_a_first_start_that_loses_the_race_keeps_the_winners_database(tmp_path, monkeypatch):
    path, create = tmp_path / "memory.db", migrations.create

    def overtaken(*arguments):
        monkeypatch.undo()
        database_file.prepare(path)
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("INSERT INTO server_settings VALUES ('first', 'winner')")
        create(*arguments)

    monkeypatch.setattr(migrations, "create", overtaken)
    database_file.prepare(path)
    assert sorted(_files(tmp_path)) == [".memory.db.used", "memory.db"]
    with database_file.reading(path) as tx:
        assert tx.all("SELECT value FROM server_settings WHERE name = 'first'") == [("winner",)]


def test_a_first_start_without_room_leaves_nothing_in_the_way_of_the_next(tmp_path, monkeypatch):
    _allow_pages(monkeypatch, 3)
    with pytest.raises(DiskFull, match=r"memory\.db: its disk is full"):
        database_file.prepare(tmp_path / "memory.db")
    assert _files(tmp_path) == {}


def test_a_copy_without_room_names_its_target_and_keeps_the_earlier_one(tmp_path, monkeypatch):
    source, target = tmp_path / "memory.db", tmp_path / "backups" / "copy.db"
    database_file.prepare(source)
    target.parent.mkdir()
    target.write_bytes(b"an earlier copy")
    _allow_pages(monkeypatch, 3)
    with pytest.raises(DiskFull, match=r"copy\.db: its disk is full"):
        database_file.copy(source, target)
    assert _files(target.parent) == {"copy.db": b"an earlier copy"}


def _allow_pages(monkeypatch, pages):
    """At its page limit SQLite fails as on a full disk. tests/bench/disk.py uses a real one."""
    connect = database_file.connect

    def limited(path):
        connection = connect(path)
        connection.execute(f"PRAGMA max_page_count={pages}")
        return connection

    monkeypatch.setattr(database_file, "connect", limited)


def test_verifying_finds_damage_that_opening_does_not(tmp_path):
    path = tmp_path / "memory.db"
    database_file.prepare(path)
    database_file.verify(path)
    with closing(sqlite3.connect(path)) as db:
        [(page, size)] = db.execute(
            "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'records'"
        )
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    before = path.read_bytes()
    database_file.prepare(path)
    with pytest.raises(Unavailable, match=r"memory\.db is damaged.*restore"):
        database_file.verify(path)
    assert path.read_bytes() == before
