"""Changing a database's format. A "next version" here is a copy of this program with more migration files."""

import shutil
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import psycopg
import pytest
from released.databases import folder_of, unpack
from support import launcher
from support.files import CHECKOUT
from support.replies import eventually, ids, ok, refused
from support.samples import item
from support.server import Server

from sidecar.store.migrations import LATEST, WAIT_SECONDS

FIRST_RELEASE = "8912606"
NEXT, AFTER_NEXT = f"{LATEST + 1:04}", f"{LATEST + 2:04}"
# It fails if it runs twice.
ADD_A_TABLE = {f"{NEXT}_notes.sql": "CREATE TABLE notes (body TEXT); INSERT INTO notes SELECT name FROM projects;"}


@pytest.fixture
def next_version(tmp_path):
    """Given migration files by name, returns the variables that run a program which has them."""

    def build(steps):
        package = tmp_path / "next" / "sidecar"
        shutil.rmtree(package, ignore_errors=True)
        shutil.copytree(CHECKOUT / "sidecar", package)
        for name, text in steps.items():
            (package / "store" / "migrations" / name).write_text(text)
        return {"PYTHONPATH": str(package.parent)}

    return build


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """The variables that run the release of format 1, which knows nothing of how later ones upgrade."""
    command = ["git", "archive", FIRST_RELEASE, "sidecar"]
    if not shutil.which("git") or (archive := subprocess.run(command, cwd=CHECKOUT, capture_output=True)).returncode:
        pytest.skip(f"the commit {FIRST_RELEASE} is not in this checkout's history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder)}


def url(server):
    return server.env.get("AGENTMEM_DATABASE_URL")


def query(server, sql):
    with closing(psycopg.connect(url(server)) if url(server) else sqlite3.connect(server.db_path)) as db, db:
        cursor = db.execute(sql)
        return cursor.fetchall() if cursor.description else None


def format_of(server):
    return query(server, "SELECT MAX(version) FROM agentmem_format" if url(server) else "PRAGMA user_version")[0][0]


def set_format(server, number):
    query(server, f"UPDATE agentmem_format SET version = {number}" if url(server) else f"PRAGMA user_version={number}")


def columns(server):
    """The names of each table's columns, in order."""
    sql = (
        "SELECT table_name, column_name FROM information_schema.columns "
        "WHERE table_schema = 'public' AND table_name <> 'agentmem_format' ORDER BY ordinal_position"
        if url(server)
        else "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table' AND t.name <> 'sqlite_sequence' ORDER BY c.cid"
    )
    found = {}
    for table, column in query(server, sql):
        found.setdefault(table, []).append(column)
    return found


def copies(server):
    """Every file beside a SQLite database that is not part of it, hidden ones too."""
    own = {"memory.db", "memory.db-wal", "memory.db-shm", ".memory.db.used"}
    return [file for file in server.db_path.parent.glob("*") if file.name not in own]


def with_a_memory(server):
    assert server.cli("state", "-u", "p", "kept").code == 0
    return server


def in_format_1(server, engine):
    return unpack(folder_of(1), server, engine)


def sharing(server):
    """The variables that give another server the same database."""
    return {name: server.env[name] for name in ("AGENTMEM_DB_PATH", "AGENTMEM_DATABASE_URL") if name in server.env}


@contextmanager
def held_midway(server, next_version, tmp_path):
    """Yields a command that has run one step and waits in the next, the variables it has, and a file that frees it."""
    reached, go = tmp_path / "reached", tmp_path / "go"
    reached.unlink(missing_ok=True)
    step = f"""
import pathlib, time
def upgrade(tx):
    # More than SQLite's cache holds, so that uncommitted pages reach the disk.
    tx.many("INSERT INTO notes VALUES (?)", [("x" * 4000,)] * 2000)
    tx.run("DELETE FROM notes WHERE body LIKE 'x%'")
    pathlib.Path({str(reached)!r}).touch()
    while not pathlib.Path({str(go)!r}).exists():
        time.sleep(0.02)
"""
    newer = next_version(ADD_A_TABLE | {f"{AFTER_NEXT}_wait.py": step})
    with launcher.start("projects", env=server.env | newer, cwd=server.home) as process:
        try:
            eventually(reached.exists, "the second step")
            yield process, newer, go
        finally:
            process.kill()


def test_steps_run_in_order_as_written_and_on_their_own_engine(new_server, next_version, engine):
    server = with_a_memory(new_server())
    steps = {
        f"{NEXT}_a.sql": """
            -- Why not? It's 100% a comment;
            CREATE TABLE notes (seq {serial}, body TEXT DEFAULT '{}', data {blob});  -- and so is this; really
            INSERT INTO notes (body) VALUES ('one;\n?%s {{}}'); INSERT INTO notes (data) VALUES (NULL)
            -- The end, with no new line""",
        f"{NEXT}_b.sqlite.sql": """
            CREATE TRIGGER shout AFTER INSERT ON notes BEGIN
                UPDATE notes SET body = upper(body) WHERE seq = new.seq;
            END;""",
        f"{NEXT}_b.postgres.sql": """
            ALTER TABLE notes ALTER COLUMN body SET NOT NULL;
            CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$
                BEGIN new.body = upper(new.body);
                RETURN new; END $$;
            CREATE TRIGGER shout BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION shout();""",
        f"{AFTER_NEXT}_a.py": """
def upgrade(tx):
    for (name,) in tx.all("SELECT name FROM projects WHERE name = ?", ["p"]):
        tx.run("INSERT INTO notes (body) VALUES (?)", [f"{name} on {tx.engine}"])
""",
    }
    assert server.cli("state", "-u", "p", **next_version(steps)).json["content"] == "kept"
    last = "P ON POSTGRES" if engine else "P ON SQLITE"
    assert query(server, "SELECT body FROM notes ORDER BY seq") == [("one;\n?%s {{}}",), ("{}",), (last,)]
    assert format_of(server) == LATEST + 2


@pytest.mark.sqlite_only
def test_a_misnamed_step_is_not_skipped(new_server, next_version):
    run = new_server().cli("projects", **next_version({f"{NEXT}_notes.postgresql.sql": ""}))
    assert run.code == 1
    assert f"{NEXT}_notes.postgresql.sql must be named" in run.err


@pytest.mark.parametrize(
    ("name", "text"),
    [("bad.sql", "DELETE FROM records; DROP TABLE missing;"), ("bad.py", "def upgrade(tx): int('a secret')")],
)
@pytest.mark.slow
def test_a_failing_step_is_named_and_leaves_nothing_behind(new_server, next_version, name, text):
    server = with_a_memory(new_server())
    before, newer = columns(server), next_version(ADD_A_TABLE | {f"{AFTER_NEXT}_{name}": text})
    for command in ("serve", "projects"):
        run = server.cli(command, **newer)
        assert run.code == 1
        assert f"failed in {AFTER_NEXT}_{name}" in run.err.splitlines()[-1]
        assert "Traceback" not in run.err
        assert "secret" not in run.err
    assert (format_of(server), columns(server), copies(server)) == (LATEST, before, [])
    assert server.cli("state", "-u", "p").json["content"] == "kept"


@pytest.mark.slow
def test_kills_midway_change_nothing_and_the_next_start_upgrades(new_server, next_version, engine, tmp_path):
    server = with_a_memory(new_server())
    for _ in range(2):
        with held_midway(server, next_version, tmp_path) as (process, newer, go):
            process.kill()
        assert len(copies(server)) == (0 if engine else 1)
    assert server.cli("state", "-u", "p").json["content"] == "kept"
    assert "notes" not in columns(server)
    go.touch()
    assert server.cli("state", "-u", "p", **newer).json["content"] == "kept"
    assert query(server, "SELECT body FROM notes") == [("p",)]
    assert [copy.suffix for copy in copies(server)] == ([] if engine else [".bak"])


def test_servers_and_commands_that_start_together_all_succeed_and_upgrade_once(new_server, engine):
    first = in_format_1(new_server(), engine)
    servers = [first, *(new_server(**sharing(first)) for _ in range(2))]
    with ThreadPoolExecutor(6) as pool:
        commands = [pool.submit(first.cli, "projects") for _ in range(3)]
        list(pool.map(Server.start, servers))
    assert all("harbour" in command.result().text for command in commands)
    logs = [*(server.log() for server in servers), *(command.result().err for command in commands)]
    assert "".join(logs).count("database_upgrading") == 1
    assert len(copies(first)) == (0 if engine else 1)


@pytest.mark.slow
def test_a_start_waits_out_another_processs_long_upgrade(new_server, next_version, tmp_path):
    server = with_a_memory(new_server())
    with ThreadPoolExecutor(1) as pool, held_midway(server, next_version, tmp_path) as (process, newer, go):
        starting = pool.submit(server.start, **newer)
        time.sleep(WAIT_SECONDS + 3)
        go.touch()
        assert process.wait(60) == 0
        starting.result()
    assert server.client("p").state()["content"] == "kept"


@pytest.mark.slow
def test_nothing_is_upgraded_under_a_running_first_release(new_server, first_release, engine, tmp_path):
    old = in_format_1(new_server(**first_release), engine).start()
    client = old.client("harbour", role="write").using(session="friday")
    client.store(id="before")
    new = new_server(**sharing(old))
    attempts = [["projects"], ["serve"], ["worker"]]
    if not engine:
        attempts.append(["restore", new.cli("backup", tmp_path).json["path"]])
    with ThreadPoolExecutor(4) as pool:
        for run in pool.map(lambda arguments: new.cli(*arguments), attempts):
            assert "stop the server" in run.error
    assert (format_of(old), copies(old)) == (1, [])
    # This writes a receipt, which the first release cannot do in a later format.
    ok(client.post("observe", {"events": [{"kind": "prompt", "text": "How are invoices rounded?"}], "inject": True}))
    eventually(lambda: query(old, "SELECT 1 FROM receipts WHERE name = 'friday'"), "the receipt")
    client.store(id="after")

    old.stop()
    assert {"before", "after"} <= set(ids(client.using(server=new.start()).recall()))
    new.stop()
    assert "newer" in old.cli("serve").error


@pytest.mark.slow
def test_a_running_server_blocks_the_next_version_until_it_is_killed(new_server, next_version):
    server, newer = new_server(AGENTMEM_WORKER="false").start(), next_version(ADD_A_TABLE)
    assert "stop the server" in server.cli("projects", **newer).error
    assert ok(server.http.get("/ready"))
    server.kill()
    assert server.cli("projects", **newer).code == 0
    for command in ("projects", "serve", "worker"):
        assert f"newer agentmem (format {LATEST + 1}" in server.cli(command).error


@pytest.mark.parametrize(("number", "naming"), [(LATEST + 1, "newer agentmem"), (LATEST - 1, "start them again")])
def test_a_running_server_refuses_a_database_whose_format_has_changed(new_server, number, naming):
    server = new_server().start()
    client = server.client()
    client.store(id="before")
    set_format(server, number)
    for _ in range(12):  # more than it has connections, in case a refusal kept one
        refused(client.request("GET", "/ready"), 503, naming)
        refused(client.post("store", item()), 503, naming)
        refused(client.post("search", {"query": "content"}), 503, naming)
    assert ok(client.request("GET", "/health"))
    set_format(server, LATEST)
    assert ids(client.recall()) == ["before"]


def test_format_2_keeps_the_receipts_and_sessions_of_format_1(new_server, engine):
    server = in_format_1(new_server(), engine)
    queries = (
        "SELECT project_id, owner, name, uid, version, shown_at, in_context FROM receipts ORDER BY name, uid",
        "SELECT project_id, owner, name, started_at, last_at, agent, hooked_at FROM sessions ORDER BY name",
    )
    before = [query(server, sql) for sql in queries]
    assert all(before)
    assert server.cli("projects").code == 0
    assert [query(server, sql) for sql in queries] == before
    assert query(server, "SELECT DISTINCT subagent FROM receipts") == [("",)]


@pytest.mark.sqlite_only
def test_the_copy_is_the_database_as_it_was_and_is_upgraded_when_restored(new_server):
    def dump(path):
        with closing(sqlite3.connect(path)) as db:
            return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())

    server = in_format_1(new_server(), None)
    before = dump(server.db_path)
    client = server.start().client("harbour")
    client.store(id="later")
    [copy] = copies(server)
    assert copy.name.startswith("memory.db.format-1-")
    assert copy.stat().st_mode & 0o077 == 0

    assert server.cli("restore", copy).code == 0
    assert ok(server.http.get("/ready"))
    found = ids(server.cli("recall", "-u", "harbour", "-t", "events").json)
    assert "standby" in found
    assert "later" not in found
    assert (format_of(server), dump(copy)) == (LATEST, before)


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_going_back_takes_the_copy_and_not_a_newer_backup(new_server, next_version, tmp_path):
    server, newer = with_a_memory(new_server()), next_version(ADD_A_TABLE)
    assert server.cli("state", "-u", "p", "changed", **newer).code == 0
    assert "newer" in server.cli("backup", tmp_path / "refused.db").error
    assert not (tmp_path / "refused.db").exists()
    assert "newer" in server.cli("restore", server.cli("backup", tmp_path, **newer).json["path"]).error
    [copy] = copies(server)
    assert server.cli("restore", copy).code == 0
    assert server.cli("state", "-u", "p").json["content"] == "kept"


@pytest.mark.sqlite_only
def test_a_damaged_file_is_not_upgraded(new_server):
    server = in_format_1(new_server(), None)
    [(page, size)] = query(server, "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name='audit'")
    with server.db_path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    before = server.db_path.read_bytes()
    assert "damaged" in server.cli("serve").error
    assert (server.db_path.read_bytes(), copies(server)) == (before, [])


@pytest.mark.sqlite_only
def test_both_engines_end_with_the_same_columns_and_a_rebuilt_table_is_copied(new_server, next_version, postgres):
    source = in_format_1(new_server(), None)
    query(source, "CREATE TABLE someone_elses (note TEXT)")
    target = new_server(**sharing(source), AGENTMEM_DATABASE_URL=postgres.new_database())
    rebuild = "create table scratch as select name from projects; alter table scratch rename to notes;"
    rows = target.cli("copy-to-postgres", **next_version({f"{NEXT}_notes.sql": rebuild})).json["rows"]
    assert columns(source) == columns(target) | {"someone_elses": ["note"]}
    assert rows == {table: query(source, f"SELECT COUNT(*) FROM {table}")[0][0] for table in columns(target)}
    assert rows["notes"] == rows["projects"] > 0


@pytest.mark.sqlite_only
def test_on_postgres_only_a_role_that_may_write_holds_up_an_upgrade(new_server, postgres):
    def as_role(name):
        return url(admin).replace("postgres@", f"{name}@")

    admin = new_server(AGENTMEM_DATABASE_URL=postgres.new_database())
    query(admin, "CREATE ROLE app LOGIN; CREATE ROLE monitor LOGIN; GRANT ALL ON SCHEMA public TO app")
    server = in_format_1(new_server(AGENTMEM_DATABASE_URL=as_role("app")), postgres)
    with psycopg.connect(as_role("monitor")):
        with psycopg.connect(url(admin), application_name="psql") as other:
            assert f"pid {other.info.backend_pid} of postgres in psql" in server.cli("projects").error
        assert "harbour" in server.cli("projects").text


@pytest.mark.sqlite_only
def test_a_server_that_reconnects_during_an_upgrade_writes_nothing(new_server, next_version, postgres, tmp_path):
    server = new_server(AGENTMEM_DATABASE_URL=postgres.new_database()).start()
    client = server.client()
    client.store(id="before")
    others = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'agentmem'"
    server.process.send_signal(signal.SIGSTOP)
    query(server, f"SELECT pg_terminate_backend(pid) {others}")
    with ThreadPoolExecutor(2) as pool, held_midway(server, next_version, tmp_path) as (process, _, go):
        server.process.send_signal(signal.SIGCONT)
        replies = [pool.submit(client.post, "store", item()), pool.submit(client.request, "GET", "/ready")]
        eventually(lambda: query(server, f"SELECT 1 {others} AND wait_event_type = 'Lock'"), "the server to wait")
        go.touch()
        assert process.wait(60) == 0
    for reply in replies:
        refused(reply.result(), 503, "newer agentmem")
    assert query(server, "SELECT id FROM records") == [("before",)]


@pytest.mark.slow
def test_derived_text_that_the_first_release_left_outdated_is_withdrawn(new_server, first_release):
    old = new_server(**first_release).start()
    api = old.client()
    port = api.store(title="Port", content="The api port is 8080")["uid"]
    steps = api.store(
        type="finding", title="Release", content="1. Run `make zebra`\n2. Run `git tag`\n3. Run `git push`"
    )
    assert api.run("digest")["skill_candidates"]
    api.update(port, content="The api port is 9090")
    api.update(steps["uid"], content="Releases are automatic")
    assert "8080" in api.compact_briefing()
    old.stop()
    api = replace(api, server=new_server(**sharing(old)).start())
    eventually(lambda: "9090" in str(api.recall("summaries")), "the digest to be made again")
    assert "8080" not in api.compact_briefing()
    assert api.inbox() == []
