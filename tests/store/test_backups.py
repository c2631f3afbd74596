"""Backups, by hand and on a schedule."""

import json
import os

import pytest
from support.replies import eventually, ids, refused
from support.samples import item

pytestmark = pytest.mark.sqlite_only

EVERY_SECOND = str(1 / 3600)


def scheduled(folder):
    return sorted(folder.glob("memory-scheduled-*.db"))


def events(server, name):
    return [line for line in map(json.loads, server.log().splitlines()) if line["event"] == name]


@pytest.mark.slow
def test_the_newest_few_are_kept_and_restore(new_server, tmp_path):
    folder = tmp_path / "back [ups]"
    server = new_server(AGENTMEM_BACKUP_DIR=str(folder), AGENTMEM_BACKUP_HOURS=EVERY_SECOND, AGENTMEM_BACKUP_KEEP="2")
    api = server.admin
    server.start()
    api.store(id="kept")
    by_hand = server.cli("backup", folder).json["path"]
    before = len(events(server, "backup_saved"))
    eventually(lambda: len(events(server, "backup_saved")) >= before + 3, "three more backups")

    server.restart(AGENTMEM_BACKUP_HOURS="24")
    saved = scheduled(folder)
    assert len(saved) == 2
    assert os.path.exists(by_hand)
    assert saved[-1].stat().st_mode & 0o077 == 0
    assert api.metrics()[("agentmem_backup_timestamp_seconds",)] == pytest.approx(saved[-1].stat().st_mtime, abs=0.01)
    assert api.metrics()[("agentmem_backup_interval_seconds",)] == 86400
    api.store(id="later")
    assert server.cli("restore", saved[-1]).code == 0
    assert ids(api.recall()) == ["kept"]
    assert scheduled(folder) == saved, "a restart makes none before it is due"


@pytest.mark.slow
def test_a_damaged_database_does_not_displace_good_backups(new_server, tmp_path):
    folder = tmp_path / "backups"
    server = new_server(AGENTMEM_BACKUP_DIR=str(folder), AGENTMEM_BACKUP_KEEP="1", AGENTMEM_BACKUP_HOURS=EVERY_SECOND)
    stored = server.cli("store", "-u", "p", "-t", "event", json.dumps(item(content="walrus " * 10_000)["data"])).json
    server.start()
    eventually(lambda: scheduled(folder), "the first backup")
    with server.db_path.open("r+b") as file:
        file.seek(file.read().index(b"walrus " * 500) // 4096 * 4096 + 8192)
        file.write(b"\xff" * 4096)
    assert "damaged" in eventually(lambda: events(server, "backup_failed"), "the failure")[0]["reason"]
    server.stop()
    [good] = scheduled(folder)
    assert "restore" in server.cli("serve").error
    assert "damaged" in server.cli("backup", good).error
    assert server.cli("restore", good).code == 0
    assert ids(server.cli("search", "-u", "p", "-q", "walrus").json) == [stored["id"]]


@pytest.mark.slow
def test_another_database_neither_counts_nor_displaces_these_backups(new_server, tmp_path):
    server = new_server(AGENTMEM_BACKUP_DIR=str(tmp_path / "backups"), AGENTMEM_BACKUP_KEEP="1").start()
    [first] = eventually(lambda: scheduled(tmp_path / "backups"), "the first backup")
    server.stop()
    server.db_path.unlink()
    server.start()
    assert events(server, "database_missing")
    eventually(lambda: len(events(server, "backup_saved")) == 2, "the new database's backup")
    assert first.exists()


def test_a_folder_that_cannot_be_written_is_named_at_the_start(new_server, tmp_path):
    (tmp_path / "file").touch()
    server = new_server(AGENTMEM_BACKUP_DIR=str(tmp_path / "file" / "backups"))
    assert "AGENTMEM_BACKUP_DIR" in server.cli("serve").error


def test_a_backup_makes_the_folder_that_it_is_given_and_names_one_that_is_missing(api, tmp_path):
    assert os.path.dirname(api.server.cli("backup", f"{tmp_path}/new/").json["path"]) == str(tmp_path / "new")
    assert "nowhere" in api.server.cli("backup", tmp_path / "nowhere" / "copy.db").error


def test_a_file_that_vanishes_takes_no_more_writes_and_a_restore_keeps_its_log(new_server, tmp_path):
    server = new_server().start()
    server.admin.store(id="a")
    saved = server.cli("backup", tmp_path).json["path"]
    server.db_path.unlink()
    refused(server.admin.post("store", item()), 503, "agentmem restore")
    server.kill()
    assert os.path.exists(server.cli("restore", saved).json["replaced_kept_at"] + "-wal")
    assert ids(server.start().admin.recall()) == ["a"]


def test_an_empty_file_is_a_new_database_unless_it_has_been_one(new_server):
    server = new_server()
    server.db_path.parent.mkdir()
    server.db_path.touch()
    server.start().admin.store()
    server.stop()
    server.db_path.write_bytes(b"")
    assert "agentmem restore" in server.cli("serve").error
    assert server.db_path.read_bytes() == b""
