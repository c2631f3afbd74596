"""Several servers on one PostgreSQL database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness import ALL_KINDS, eventually, ids, item, ok, refused
from postgres import Postgres


@pytest.fixture(scope="module")
def postgres():
    with closing(Postgres()) as running:
        yield running


def test_replicas_start_together_agree_and_outlast_a_database_restart(new_server, postgres):
    url = postgres.new_database()
    servers = [new_server(AGENTMEM_DATABASE_URL=url) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda server: server.start(), servers))
        one = servers[0].client(role="write")
        two = one.using(server=servers[1])
        stored = list(pool.map(lambda n: (one, two)[n % 2].store(content=f"Shipped part {n}"), range(20)))
    assert len(set(ids(stored))) == 20
    for writer, reader, word in ((one, two, "walrus"), (two, one, "quokka")):
        assert reader.search(word) == []
        assert ids([writer.store(content=word)]) == ids(reader.search(word))
    assert one.get(two.run("digest")["uid"])["version"] == 1

    postgres.stop()
    try:
        reply = one.post("store", item())
        refused(reply, 503, "PostgreSQL")
        assert reply.headers["Retry-After"]
    finally:
        postgres.start()
    for client in (one, two):
        eventually(lambda client=client: client.request("GET", "state").is_success, "recovery")
    assert two.stats()["counts"]["events"] == 22

    ok(servers[0].admin.request("DELETE", f"/v1/keys/{one.key.split('_')[1]}"))
    eventually(lambda: two.request("GET", "state").status_code == 401, "the other replica to refuse the key")


def test_an_installation_is_copied_with_its_keys_and_history(new_server, postgres):
    old, url = new_server().start(), postgres.new_database()
    client = old.client(role="write")
    uid = client.batch([item(kind, tags=["kept"], importance=1) for kind in ALL_KINDS])[0]["uid"]
    client.update(uid, content="Edited")
    before = client.recall(ALL_KINDS), client.get(uid, history=True), client.search("content")
    old.stop()
    assert old.cli("copy-to-postgres", AGENTMEM_DATABASE_URL=url).json["rows"]["records"] == len(ALL_KINDS) + 1
    assert "already holds" in old.cli("copy-to-postgres", AGENTMEM_DATABASE_URL=url).error
    moved = client.using(server=new_server(AGENTMEM_DATABASE_URL=url).start())
    assert (moved.recall(ALL_KINDS), moved.get(uid, history=True), moved.search("content")) == before
    assert ids([moved.store(content="walrus")]) == ids(moved.search("walrus"))
