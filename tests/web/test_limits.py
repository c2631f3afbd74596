"""Quotas, bounded queues, large writes and clients that stall. tests/bench/flood.py measures what they achieve."""

import json
import os
import signal
import socket
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from support.replies import eventually, ids, ok, refused
from support.samples import MIB, item
from support.server import Server

from sidecar.fairness import Limits

linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
LONG = "walrus " * 1000


def with_quota(api, kib):
    api.as_admin().set_policy(quota_mb=kib / 1024)
    return api.using(session="s")


def test_a_write_past_the_quota_is_refused_whole_and_a_purge_makes_room(api):
    api = with_quota(api, 20)
    api.store(id="a", content=LONG)
    before = api.stats()
    assert len(LONG) < before["stored_bytes"] < 2 * len(LONG)
    assert before["quota_bytes"] == 20 * 1024
    two = [item(content=LONG), item(content=LONG)]
    for reply in (api.post("store/batch", {"items": two}), api.import_lines([item(id=n, content=LONG) for n in "bc"])):
        refused(reply, 403, "quota_mb")
        assert reply.json()["error"]["code"] == "over_quota"
    refused(api.memory("PATCH", "a", {"content": LONG * 2}), 403)
    refused(api.request("PUT", "state", {"content": LONG * 2}), 403)
    assert api.stats()["stored_bytes"] == before["stored_bytes"]
    api.server.client().batch(two * 2)

    ok(api.as_admin().memory("DELETE", "a", purge=True))
    assert api.stats()["stored_bytes"] == 0
    assert len(api.batch(two)) == 2


def test_a_project_over_its_quota_still_reads_forgets_undoes_and_briefs(api):
    writer = api.using(session="s")
    writer.store(id="a", content=LONG)
    writer.store(id="b", content=LONG)
    api.store("principle", content="Keep notes.")
    api = with_quota(api, 1)
    assert len(api.search("walrus")) == 2
    api.forget("a")
    refused(api.post("memories/a/restore"), 403)
    assert "b" in api.undo(session="s")["removed"]
    observed = ok(api.post("observe", {"events": [{"kind": "prompt", "text": "Fix the build"}], "inject": True}))
    assert (observed["stored"], observed["refused"]) == (0, 1)
    assert "Keep notes." in observed["text"]


def test_an_import_that_meets_the_quota_says_how_far_it_got(api):
    api = with_quota(api, 60)
    refused(api.import_lines([item(id=str(n)) for n in range(400)]), 403, "200 lines were imported", "quota")
    assert api.stats()["total"] == 200


def test_undoing_undos_cannot_grow_a_project_for_ever(api):
    with_quota(api, 20).store(content=LONG)
    replies = [api.using(session="s" * (n + 1)).post("undo", {"session": "s" * n}) for n in range(1, 12)]
    assert replies[1].is_success
    refused(next(reply for reply in replies if not reply.is_success), 403, "quota")
    assert api.stats()["stored_bytes"] < 3 * 20 * 1024


def test_text_that_waits_for_a_job_or_a_review_must_fit_the_quota_too(api):
    with_quota(api, 10).as_admin().set_policy(require_review=True)
    refused(api.post("jobs", {"kind": "curate", "text": LONG * 2}), 403, "quota")
    assert api.store("principle", name="first", content=LONG)["review"]
    refused(api.post("store", item("principle", name="second", content=LONG)), 403, "quota")
    assert api.as_admin().cli("set-policy", "--quota-mb=0").json["quota_mb"] == 0
    assert api.store("principle", name="second", content=LONG)["review"]


def test_a_projects_own_admin_cannot_lift_its_quota(api):
    with_quota(api, 1)
    admin = api.server.client(api.project, role="admin")
    for wanted in (100, 0):
        refused(admin.request("PATCH", "policy", {"quota_mb": wanted}), 403, "quota_mb")
    refused(admin.import_lines([{"type": "policy", "data": {"quota_mb": 100}}]), 400, "quota_mb")
    admin.set_policy(**ok(admin.request("GET", "policy")) | {"capture": "off"})
    assert "quota_mb" not in admin.export_lines()[-1]["data"]
    ok(admin.request("DELETE", f"/v1/projects/{api.project}", confirm=api.project))
    refused(admin.post("store", item(content=LONG)), 403)


def test_the_servers_quota_holds_for_each_project_without_its_own(new_server):
    admin = new_server().start().admin
    ok(admin.request("PATCH", "/v1/policy", {"quota_mb": 0.001}))
    refused(admin.post("store", item(content=LONG)), 403)
    admin.set_policy(quota_mb=1)
    admin.store(content=LONG)
    refused(admin.using(project="other").post("store", item(content=LONG)), 403)


@pytest.mark.slow
def test_the_review_inbox_is_bounded(api):
    api.as_admin().set_policy(require_review=True)
    api.batch([item("principle", name=f"rule-{n}") for n in range(1000)])
    refused(api.post("store", item("principle")), 409, "waiting for review")


def analysts(server):
    tasks = Path(f"/proc/{server.process.pid}/task")
    return [int(pid) for task in tasks.iterdir() for pid in (task / "children").read_text().split()]


@linux
@pytest.mark.sqlite_only
def test_a_large_write_is_redacted_and_indexed_as_a_small_one_is_even_if_the_analyst_dies(api):
    secret = "ghp_aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF1hJ3"
    data = {"title": f"flushRetryQueue and {secret}", "content": f"Le dépôt est gelé, export TOKEN={secret}"}
    data["metadata"] = {"password": "a long pass phrase of many words", "deep": [f"see {secret}"]}

    def stored(padding):
        client = api.server.client()
        filler = [item(content=f"{n} {'x ' * 500}") for n in range(padding)]
        reply = client.batch([item(id="a", **data), *filler])[0]
        record = client.get("a")
        return reply["redacted"], [record[name] for name in data], ids(client.search("retry depot"))

    small = stored(0)
    assert small[2] == ["a"]
    assert secret not in json.dumps(small)
    assert stored(100) == small
    [analyst] = analysts(api.server)
    os.kill(analyst, signal.SIGKILL)
    assert stored(100) == stored(100) == small
    assert analysts(api.server) not in ([], [analyst])


def head(client, path, length=None, method="POST"):
    size = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    return (
        f"{method} /v1/projects/{client.project}/{path} HTTP/1.1\r\nHost: test\r\n"
        f"Authorization: Bearer {client.key}\r\n{size}\r\n\r\n"
    ).encode()


def connect(server, first=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(first)
    return connection


def status(connection):
    return int(connection.recv(4096).split()[1])


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_full_queue_refuses_its_tenant_and_nobody_else(new_server):
    server = new_server().start()
    loud, quiet, body = server.client(), server.client(), json.dumps(item()).encode()
    loud.store()
    quiet.store(id="a")
    with ExitStack() as stack, closing(sqlite3.connect(server.db_path, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")  # no write can end
        request = head(loud, "store", len(body)) + body
        waiting = [
            stack.enter_context(connect(server, request)) for _ in range(Limits.running_alone + Limits.most_waiting + 1)
        ]
        eventually(lambda: '"status":429' in server.log(), "the queue to fill")
        reply = loud.post("store", item())
        refused(reply, 429, "waiting")
        assert reply.headers["Retry-After"]
        assert ids(quiet.search("title")) == ["a"]
        assert len(loud.search("title")) == 1
        db.execute("ROLLBACK")
        statuses = [status(connection) for connection in waiting]
    assert set(statuses) == {200, 429}
    assert loud.stats()["total"] == 1 + statuses.count(200)


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("impatient"), AGENTMEM_CLIENT_TIMEOUT="1")) as server:
        yield server.start()


def connections(server):
    """How many clients' sockets the server holds. One that it has closed has no inode."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    listening = "0A"
    return sum(row[1].endswith(f":{server.port:04X}") and row[3] != listening and row[9] != "0" for row in rows)


@linux
@pytest.mark.sqlite_only
def test_a_client_that_leaves_frees_its_socket_at_once(api):
    before = connections(api.server)
    for _ in range(20):
        with connect(api.server, head(api, "state", 0, "GET")) as connection:
            assert status(connection) == 200
    eventually(lambda: connections(api.server) <= before, "the sockets to be closed", 20)


@linux
@pytest.mark.slow
def test_a_client_that_stalls_anywhere_is_dropped(impatient):
    api = impatient.client()
    for n in range(12):
        api.store(id=str(n), content="." * (MIB - 1))
    with ExitStack() as stack:
        firsts = [b"", b"GET /hea", head(api, "store", 100) + b"{", head(api, "import"), head(api, "export", 0, "GET")]
        silent, in_head, in_body, in_import, _ = [stack.enter_context(connect(impatient, first)) for first in firsts]
        assert status(in_body) == status(in_import) == 408
        assert silent.recv(1) == in_head.recv(1) == b""
        eventually(lambda: not connections(impatient), "the server to close every connection", 20)


@linux
@pytest.mark.parametrize("declared", [True, False], ids=["declared", "chunked"])
@pytest.mark.slow
def test_a_body_past_the_limit_is_refused_before_it_ends_and_its_sender_is_dropped(impatient, declared):
    api, chunk = impatient.client(), b"%x\r\n%s\r\n" % (MIB, b" " * MIB)

    def send_for_ever(connection):
        with pytest.raises(ConnectionError):
            while True:
                connection.sendall(chunk)

    with (
        connect(impatient, head(api, "store", 2**40 if declared else None)) as connection,
        ThreadPoolExecutor() as pool,
    ):
        sending = pool.submit(send_for_ever, connection)
        assert status(connection) == 413
        sending.result(30)
        eventually(lambda: not connections(impatient), "the server to close the connection", 30)


@pytest.mark.slow
def test_a_key_has_few_large_bodies_in_hand_and_that_holds_up_no_other_request(impatient):
    api, other, line = impatient.client(role="write"), impatient.client(), b"1\r\n\n\r\n"
    large = item(content="." * 100_000)
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        imports = [stack.enter_context(connect(impatient, head(api, "import"))) for _ in range(2)]

        def while_importing(client, body):
            reply = pool.submit(client.post, "store", body)
            eventually(lambda: [each.sendall(line) for each in imports] and reply.done(), "the reply")
            return reply.result()

        ok(while_importing(api, item()))
        ok(while_importing(other, large))
        refused(while_importing(api, large), 429, "large requests")
        for each in imports:
            each.sendall(b"0\r\n\r\n")
            assert status(each) == 200
    ok(api.post("store", large))


def test_the_console_reads_no_large_body_before_a_sign_in(impatient):
    reply = impatient.http.post("/admin/signin", content=b" " * 100_000, headers={"X-Agentmem-Console": "1"})
    refused(reply, 413, "64 KiB")
