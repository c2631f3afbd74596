"""A large project's index is saved in the database, so that a server starts warm. The copy never changes a result."""

import random
from types import SimpleNamespace

import psycopg
import pytest
from support.people import Person
from support.replies import eventually, ids, ok
from support.samples import item

from sidecar.store.queries import vectors

pytestmark = pytest.mark.slow

WORDS = ["backoff", "billing", "cache", "cluster", "deploy", "invoice", "latency", "queue", "replica", "shard"]
QUERIES = ["billing cache latency", "ticket7 replica", "walrus", "shar*"]


def fill(api, count=1100):
    rng = random.Random(0)
    notes = [
        item(title=f"ticket{n}", content=" ".join(rng.choices(WORDS, k=12)), session=f"s{n % 7}") for n in range(count)
    ]
    return [each for start in range(0, count, 550) for each in api.batch(notes[start : start + 550])]


def results(api):
    return [[(hit["id"], hit["score"]) for hit in api.search(query)] for query in QUERIES]


def saved(server):
    return eventually(lambda: server.query("SELECT edition FROM saved_indexes"), "the index to be saved")


def test_a_saved_index_gives_the_same_results_follows_changes_and_survives_damage(new_server):
    server = new_server().start()
    api = server.client()
    stored = fill(api)
    first = saved(server)
    api.update(stored[7]["uid"], content="The walrus sleeps")
    api.forget(stored[8]["uid"])
    expected = results(api)
    assert expected[2][0][0] == stored[7]["id"]

    # Only a server that loads the copy can find a term that the rows no longer have.
    server.query("UPDATE records SET terms = REPLACE(terms, 'ticket20', 'lost') WHERE uid = ?", stored[20]["uid"])
    server.restart()
    assert results(api) == expected
    assert stored[20]["id"] in ids(api.search("ticket20"))[:1]

    server.query("UPDATE saved_index_parts SET data = SUBSTR(data, 2) WHERE part = 3")
    server.restart()
    assert ids(api.search("walrus")) == [stored[7]["id"]]
    assert "saved_index_damaged" in server.log()
    eventually(lambda: saved(server) != first, "the index to be saved again")
    editions = "SELECT DISTINCT edition FROM saved_index_parts"
    eventually(lambda: server.query(editions) == saved(server), "the old copy to go")


def test_a_purge_reaches_the_saved_index_and_leaves_the_other_results_as_a_fresh_build_gives_them(new_server):
    server = new_server().start()
    api = server.client()
    secret = api.using(session="quokkasession").store(content="The walrus hides in zanzibarvault")
    fill(api)
    saved(server)
    parts = "SELECT data FROM saved_index_parts"
    assert any(b"zanzibarvault" in data for (data,) in server.query(parts))
    assert ids(api.search("walrus")) == [secret["id"]]

    api.finish(ok(api.as_admin().memory("DELETE", secret["uid"], purge=True))["job"])
    after = results(api)
    saved(server)
    assert b"zanzibarvault" not in server.on_disk()
    assert not any(b"quokkasession" in data for (data,) in server.query(parts))
    server.stop()
    server.query("DELETE FROM saved_indexes")
    server.start()
    assert results(api) == after
    assert after[2] == []


@pytest.mark.sqlite_only
def test_dropping_purged_rows_keeps_the_others_vectors(hybrid):
    texts = ["The standby database lives in Oslo. " * 40, "Invoices are rounded half-even.", "Lunch is at noon."]
    first, second, _ = (hybrid.store(content=text) for text in texts)
    hybrid.settle()
    assert ids(hybrid.search("how are bills truncated?"))[:1] == [second["id"]]
    ok(hybrid.as_admin().memory("DELETE", first["uid"], purge=True))
    assert ids(hybrid.search("how are bills truncated?"))[:1] == [second["id"]]


@pytest.mark.sqlite_only
def test_pins_and_recent_memories_are_embedded_before_an_old_import(new_server):
    server = new_server(AGENTMEM_WORKER="false").start()
    api = server.client()
    pinned = api.store(content="An old pin", timestamp="2001-01-01", pinned=True)
    noted = api.store(content="A note", timestamp="2002-01-01")
    ok(api.import_lines([item(id=str(year), content=f"In {year}", timestamp=f"{year}-01-01") for year in (2020, 2010)]))
    queue = "SELECT r.id FROM vectors v, records r WHERE r.digest = v.digest ORDER BY v.change DESC"
    assert [id_ for (id_,) in server.query(queue)] == [pinned["id"], noted["id"], "2020", "2010"]


@pytest.mark.sqlite_only
def test_a_long_text_is_finished_before_less_urgent_ones_are_begun(new_server):
    server = new_server(AGENTMEM_WORKER="false").start()
    api = server.client()
    years = {"newer": 2022, "equal": 2021, "begun": 2021, "older": 2020, "other model": 2023}
    api.batch([item(id=id_, content=id_, timestamp=f"{year}-01-01") for id_, year in years.items()])
    tag = "UPDATE vectors SET model = ?, data = x'01' WHERE digest IN (SELECT digest FROM records WHERE id = ?)"
    server.query(tag, "~new", "begun")
    server.query(tag, "old", "other model")
    [(project_id,)] = server.query("SELECT id FROM projects WHERE name = ?", api.project)
    waiting = vectors.missing(SimpleNamespace(all=lambda sql, params: server.query(sql, *params)), project_id, "new", 9)
    assert [each.record.id for each in waiting] == ["newer", "begun", "equal", "older", "other model"]
    assert [each.done for each in waiting] == [b"", b"\x01", b"", b"", b""]


@pytest.mark.sqlite_only
def test_a_server_whose_model_has_not_loaded_starts_from_the_copy_that_was_made_with_it(new_server):
    server = new_server(model=True).start()
    api = server.client()
    stored = api.batch([item(title="Same", content="filler " * 30)] * 1000)[0]
    first = saved(server)
    server.query("UPDATE records SET terms = 'lost' WHERE uid <> ?", stored["uid"])
    server.restart(AGENTMEM_EMBEDDING_MODEL="/no/such/folder")
    added = api.store(content="The walrus sleeps")
    assert ids(api.search("walrus")) == [added["id"]]
    assert len(api.search("filler")) > 1
    assert saved(server) == first


@pytest.mark.sqlite_only
def test_a_save_that_fails_leaves_no_parts_behind(new_server):
    server = new_server().start()
    server.query(
        "CREATE TRIGGER no_room BEFORE INSERT ON saved_index_parts WHEN NEW.part = 3 BEGIN SELECT RAISE(ABORT, ''); END"
    )
    fill(server.client())
    eventually(lambda: "background_step_failed" in server.log(), "the save to fail")
    assert server.query("SELECT part FROM saved_index_parts") == []


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
def test_a_hook_is_briefed_without_waiting_for_an_index_and_gets_its_task_later(new_server):
    """On PostgreSQL, a lock on the saved copy holds the index up for as long as the test likes."""
    server = new_server(AGENTMEM_WORKER="false").start()
    api = server.client()
    api.store("principle", name="Logs", content="Never log phone numbers")
    api.store(type="decision", content="The walrus uploader sends chunks of 8 MB")
    api.store(content="filler " * 40_000)
    ada = Person(api, "Ada")
    ada.api = ada.api.using(session="s")
    with psycopg.connect(server.env["AGENTMEM_DATABASE_URL"]) as holder:
        holder.execute("LOCK saved_indexes")
        given = ada.fire("prompt", text="Make the walrus uploader send its chunks again")
    assert "phone numbers" in given
    assert "8 MB" not in given
    assert eventually(lambda: "8 MB" in ada.fire("tool"), "the task's memories")
