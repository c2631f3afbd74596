"""Several servers on one PostgreSQL database."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from support.mcp_client import rpc
from support.oauth import Program
from support.replies import eventually, ids, ok, refused
from support.samples import ALL_KINDS, ago, item
from support.server import Server

from sidecar.runtime.keyring import FRESH_SECONDS


@pytest.fixture(scope="module")
def replicas(postgres, tmp_path_factory):
    """Two servers that made their first start at the same moment."""
    url = postgres.new_database()
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        settings = {"AGENTMEM_DATABASE_URL": url, "AGENTMEM_PUBLIC_URL": "https://memory.example"}
        servers = [Server(tmp_path_factory.mktemp("replica"), **settings) for _ in range(2)]
        for server in servers:
            stack.callback(server.close)
        yield list(pool.map(Server.start, servers))


@pytest.fixture
def pair(replicas):
    """One caller, at each replica."""
    client = replicas[0].client(role="admin")
    return client, client.using(server=replicas[1])


def jobs_done(replicas, kind):
    """How many jobs of a kind each replica has run, by its own count."""
    sample = ("agentmem_job_runs_total", *sorted([kind, "done"]))
    return [replicas[0].admin.using(server=server).metrics().get(sample, 0) for server in replicas]


def test_a_write_on_one_is_found_by_the_next_search_on_the_other(pair):
    def relay(number):
        writer, reader, word = pair[number % 2], pair[1 - number % 2], f"walrus{chr(97 + number) * 3}"
        stored = writer.store(content=word)
        assert ids(reader.search(word)) == [stored["id"]]
        writer.forget(stored["id"])
        assert reader.search(word) == []
        return stored

    with ThreadPoolExecutor(4) as pool:
        assert len(set(ids(list(pool.map(relay, range(24)))))) == 24


def test_a_write_that_is_retried_on_the_other_happens_once(pair):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda client: ok(client.post("store", item(), {"Idempotency-Key": "k"})), pair * 2))
    assert replies == replies[:1] * 4
    assert pair[0].stats()["total"] == 1


def test_a_revoked_key_stops_on_both_within_a_second(pair, replicas):
    for client in pair:
        client.state()
    ok(replicas[0].admin.request("DELETE", f"/v1/keys/{pair[0].key.split('_')[1]}"))
    refused(pair[0].request("GET", "state"), 401, "revoked")
    assert FRESH_SECONDS < 1
    time.sleep(FRESH_SECONDS)
    refused(pair[1].request("GET", "state"), 401, "revoked")


def test_a_program_that_signs_in_at_one_is_known_to_the_other_until_it_is_revoked(pair):
    here = Program(pair[0].server)
    there = Program(pair[1].server, here.id)
    tokens = ok(there.exchange(here.code(pair[0]), code_verifier=here.verifier))
    token = ok(here.refresh(tokens["refresh_token"]))["access_token"]
    ok(pair[1].using(key=token).post("/mcp", rpc("ping")))
    assert there.refresh(tokens["refresh_token"]).status_code == 400
    refused(pair[0].using(key=token).post("/mcp", rpc("ping")), 401)


def test_each_job_and_each_scheduled_digest_happens_once(replicas):
    clients = [replicas[0].admin.using(project=f"daily{n}", server=replicas[n % 2]) for n in range(8)]
    for client in clients:
        client.batch([item(content=f"We shipped part {days}.", timestamp=ago(days=days)) for days in (3, 4, 5)])
    for client in clients:
        client.set_policy(schedule_time="00:00")
    queued = [(client, client.queue("profile", agent=f"a{n}")) for client in clients for n in range(4)]
    for client, job in queued:
        client.finish(job)
        assert client.job(job)["attempts"] == 1
    for client in clients:
        eventually(lambda client=client: len(client.recall("summaries", type="day")) == 3, "the digests")
        client.settle()
        assert [each["version"] for each in client.recall("summaries", type="day")] == [1, 1, 1]
        assert [job["attempts"] for job in client.jobs() if job["kind"] == "digest"] == [1, 1, 1]
    digests, profiles = jobs_done(replicas, "digest"), jobs_done(replicas, "profile")
    assert (sum(digests), sum(profiles)) == (24, 32)
    assert all(map(sum, zip(digests, profiles, strict=True))), "both replicas took part"


def test_a_database_restart_gives_503_and_then_recovery(pair, postgres):
    pair[0].store()
    postgres.stop()
    try:
        with ThreadPoolExecutor(2) as pool:
            replies = [pool.submit(pair[0].post, "store", item()), pool.submit(pair[1].request, "GET", "/ready")]
        for reply in replies:
            refused(reply.result(), 503, "PostgreSQL")
            assert reply.result().headers["Retry-After"]
        assert ok(pair[0].request("GET", "/health"))
    finally:
        postgres.start()
    for client in pair:
        eventually(lambda client=client: client.post("store", item()).is_success, "recovery")
    assert pair[1].stats()["counts"]["events"] == 3
    assert pair[0].run("digest")["uid"]


@pytest.mark.parametrize(("encoding", "naming"), [("LATIN1", "UTF8"), (None, "postgresql://")])
def test_a_database_that_will_not_do_is_refused_without_its_password(replicas, postgres, encoding, naming):
    url = postgres.new_database(encoding).replace("@", ":hunter22@") if encoding else "mysql:app:hunter22@db"
    error = replicas[0].cli("projects", AGENTMEM_DATABASE_URL=url).error
    assert "AGENTMEM_DATABASE_URL" in error
    assert naming in error
    assert "hunter22" not in error


@pytest.mark.parametrize("level", [psycopg.IsolationLevel.REPEATABLE_READ, psycopg.IsolationLevel.READ_COMMITTED])
def test_a_purge_outlasts_another_sessions_transaction_and_holds_up_nobody(pair, postgres, level):
    url, admin = pair[0].server.env["AGENTMEM_DATABASE_URL"], pair[0]
    admin.store(id="a", content="zqwalrus7")
    with psycopg.connect(url) as reader:
        reader.isolation_level = level
        reader.execute("SELECT COUNT(*) FROM records")
        job = ok(admin.memory("DELETE", "a", purge=True))["job"]
        eventually(lambda: admin.job(job)["status"] != "queued", "the job to start")
        time.sleep(1)
        assert pair[1].search("walrus") == []
    admin.finish(job)
    assert admin.job(job)["attempts"] == 1
    assert b"zqwalrus7" not in postgres.table_files(url)


def test_a_purge_by_a_role_that_cannot_rewrite_the_tables_says_so(replicas, postgres):
    url = postgres.new_database()

    def cli(*args, role="postgres"):
        return replicas[0].cli(*args, "-u", "p", AGENTMEM_DATABASE_URL=url.replace("postgres@", f"{role}@"))

    assert 'role "app" does not exist' in cli("stats", role="app").error
    stored = cli("store", "-t", "fact", '{"content": "walrus"}').json
    with psycopg.connect(url) as owner:
        owner.execute("CREATE ROLE app LOGIN")
        for what in ("SCHEMA public", "ALL TABLES IN SCHEMA public", "ALL SEQUENCES IN SCHEMA public"):
            owner.execute(f"GRANT ALL ON {what} TO app")
    job = cli("forget", stored["id"], "--purge", role="app").json["job"]
    assert "must own" in cli("job", "get", job).json["error"]


def test_a_project_whose_row_is_held_stalls_no_other(pair, replicas):
    held, other = pair[0], replicas[0].client()
    held.store()
    with ThreadPoolExecutor(12) as pool:
        with psycopg.connect(held.server.env["AGENTMEM_DATABASE_URL"]) as frozen_replica:
            frozen_replica.execute("SELECT 1 FROM projects WHERE name = %s FOR UPDATE", [held.project])
            waiting = [pool.submit(held.store) for _ in range(12)]
            time.sleep(0.3)
            other.store()
            assert not any(each.done() for each in waiting)
        assert len({each.result()["id"] for each in waiting}) == 12


def test_a_key_request_that_is_retried_on_the_other_makes_one_key(replicas):
    admins, body = [replicas[0].admin.using(server=each) for each in replicas], {"label": "x", "projects": ["p"]}
    with ThreadPoolExecutor(2) as pool:
        for attempt in "abcde":
            replies = [pool.submit(each.post, "/v1/keys", body, {"Idempotency-Key": attempt}) for each in admins]
            assert sorted(reply.result().status_code // 100 for reply in replies) == [2, 4]


def test_a_frozen_database_gives_503_and_then_recovery(pair, postgres):
    with postgres.frozen():
        refused(pair[0].post("store", item()), 503, "PostgreSQL")
        refused(pair[0].request("GET", "/ready"), 503)
    for client in pair:
        eventually(lambda client=client: client.post("store", item()).is_success, "recovery")


def test_scheduled_backups_are_refused_by_name(replicas, tmp_path):
    done = replicas[0].cli("serve", AGENTMEM_BACKUP_DIR=str(tmp_path), AGENTMEM_PORT="0")
    assert done.code == 1
    assert done.err.startswith("Error: AGENTMEM_BACKUP_DIR is for SQLite")


@pytest.mark.sqlite_only
def test_an_installation_is_copied_with_its_keys_and_history(new_server, postgres):
    old, url = new_server().start(), postgres.new_database()
    client = old.client(role="write")
    uid = client.batch([item(kind, tags=["kept"], importance=1) for kind in ALL_KINDS])[0]["uid"]
    client.update(uid, content="Edited")
    before = client.recall(ALL_KINDS), client.get(uid, history=True), client.search("content")
    assert "stop the server" in old.cli("copy-to-postgres", AGENTMEM_DATABASE_URL=url).error
    old.stop()
    assert old.cli("copy-to-postgres", AGENTMEM_DATABASE_URL=url).json["rows"]["records"] == len(ALL_KINDS) + 1
    assert "already holds" in old.cli("copy-to-postgres", AGENTMEM_DATABASE_URL=url).error
    moved = client.using(server=new_server(AGENTMEM_DATABASE_URL=url).start())
    assert (moved.recall(ALL_KINDS), moved.get(uid, history=True), moved.search("content")) == before
    assert ids([moved.store(content="walrus")]) == ids(moved.search("walrus"))
