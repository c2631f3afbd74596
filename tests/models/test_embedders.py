"""Embedding through an endpoint: its faults, a change of model, and sharing one server between projects."""

import re
from contextlib import closing

import pytest
from support import providers
from support.endpoint import HANG_UP, Endpoint, Reply
from support.replies import eventually, ids
from support.samples import MIB, item
from support.server import Server

# Only meaning leads from "car" to the first, and from "doctor" to the second.
NOTES = [item(id=word, title=word, content=f"An {word}") for word in ("automobile", "physician")]


@pytest.fixture(scope="module")
def shared_endpoint():
    with closing(Endpoint()) as endpoint:
        yield endpoint


@pytest.fixture
def endpoint(shared_endpoint):
    shared_endpoint.calls.clear()
    yield shared_endpoint
    shared_endpoint.recover()


@pytest.fixture(scope="module")
def remote_server(shared_endpoint, tmp_path_factory, engine):
    settings = {
        "AGENTMEM_EMBEDDING_API_URL": shared_endpoint.url,
        "AGENTMEM_EMBEDDING_API_KEY": "fake-key",
        "AGENTMEM_EMBEDDING_MODEL": "first",
        "AGENTMEM_CACHE_MB": "1",
    }
    with closing(Server(tmp_path_factory.mktemp("remote"), engine, **settings)) as server:
        yield server.start()


@pytest.fixture
def remote(remote_server, endpoint):
    """A project whose notes are embedded and found by meaning."""
    client = remote_server.client()
    client.batch(NOTES)
    wait_for_meaning(client)
    return client


def wait_for_meaning(client):
    client.settle()
    eventually(lambda: ids(client.search("car")) == ["automobile"], "search by meaning")


@pytest.mark.sqlite_only
def test_the_endpoint_is_called_with_the_model_and_key(remote, endpoint):
    assert ids(remote.search("doctor")) == ["physician"]
    assert {(call.body["model"], call.authorization) for call in endpoint.calls} == {("first", "Bearer fake-key")}
    assert "fake-key" not in remote.server.log()


def test_identical_text_is_embedded_once(remote, endpoint):
    remote.batch([item(id=id, content="walrus") for id in "ab"])
    remote.settle()
    remote.store(id="c", content="walrus")
    remote.update("a", importance=0.9, tags=["sea"])
    remote.store(id="d", content="quokka")
    remote.settle()
    assert sum("walrus" in text for call in endpoint.calls for text in call.body["input"]) == 1
    assert endpoint.about("quokka")


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_hanging_endpoint_leaves_writes_and_keywords_working(remote, endpoint):
    endpoint.hold()
    remote.store(id="new", content="walrus")
    assert ids(remote.search("walrus")) == ["new"]
    assert remote.search("doctor") == []
    assert not endpoint.about("doctor"), "the next search waited for the endpoint again"
    assert remote.stats()["embeddings"]["missing"] == 1
    endpoint.recover()
    wait_for_meaning(remote)


@pytest.mark.slow
def test_a_dead_endpoint_shows_in_stats_and_its_work_is_made_up(remote, endpoint):
    endpoint.script = lambda call: HANG_UP
    remote.store(id="new", title="Doctor", content="A doctor")
    assert ids(remote.search("automobile")) == ["automobile"]
    stats = remote.stats()
    assert (stats["embeddings"]["status"], stats["pending"]) == ("failed", 1)
    assert "keywords" in stats["embeddings"]["error"]
    endpoint.recover()
    wait_for_meaning(remote)
    assert "new" in ids(remote.search("physician"))
    assert remote.stats()["embeddings"]["status"] == "ready"


@pytest.mark.parametrize(
    "reply",
    [Reply(body=b"<html>walrus"), Reply(body={"data": [{"embedding": [1, 2]}]})],
    ids=["not-json", "wrong-size"],
)
@pytest.mark.sqlite_only
def test_a_bad_reply_is_a_visible_failure_and_is_not_stored(remote, endpoint, reply):
    endpoint.script = lambda call: reply
    remote.store(content="walrus")
    error = eventually(lambda: remote.stats()["embeddings"]["error"], "the failure")
    assert "walrus" not in error + remote.server.log()
    assert remote.stats()["embeddings"]["missing"] == 1
    endpoint.recover()
    remote.settle()


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_rate_limit_is_waited_out_as_told(remote, endpoint):
    replies = iter([Reply(429, headers={"Retry-After": "1.5"})])
    endpoint.script = lambda call: next(replies, None)
    remote.store(content="limited")
    remote.settle()
    limited, accepted = endpoint.about("limited")
    assert accepted.at - limited.at >= 1.5


@pytest.mark.sqlite_only
def test_a_text_that_llama_cpp_finds_too_long_is_shortened(remote, endpoint):
    endpoint.script = providers.llama_cpp
    remote.batch([item(id="long", title="Walrus", content="physician " * 80), item(id="next", content="A doctor")])
    remote.settle()
    assert "long" in ids(remote.search("doctor"))
    assert "next" in ids(remote.search("physician " * 80))
    assert remote.stats()["embeddings"]["status"] == "ready"


@pytest.mark.sqlite_only
def test_a_passing_fault_does_not_cost_a_text_its_vector(remote, endpoint):
    replies = iter([Reply(500)])
    endpoint.script = lambda call: next(replies, None) if call.mentions("Clinic") else None
    remote.store(id="clinic", title="Clinic", content="physician")
    remote.settle()
    assert "clinic" in ids(remote.search("doctor"))


def test_a_rejected_text_does_not_block_the_others(remote, endpoint):
    endpoint.script = lambda call: Reply(400) if call.mentions("refused") else None
    remote.batch([item(id="bad", content="refused walrus"), item(id="good", title="Doctor", content="A doctor")])
    remote.settle()
    assert "good" in ids(remote.search("physician"))
    assert ids(remote.search("walrus")) == ["bad"]


@pytest.mark.sqlite_only
def test_an_import_holds_up_neither_queries_nor_another_projects_notes(remote, endpoint):
    importer = remote.server.client()
    endpoint.hold(lambda call: call.mentions("bulk"))
    importer.batch([item(content=f"bulk {n}") for n in range(400)])
    eventually(lambda: endpoint.about("bulk"), "the import's first slice")
    assert ids(remote.search("doctor")) == ["physician"]
    remote.store(content="walrus")
    endpoint.recover()
    importer.settle()
    remote.settle()
    (fresh,) = endpoint.about("walrus")
    assert sum(len(call.body["input"]) for call in endpoint.about("bulk") if call.at < fresh.at) < 200


def test_the_cache_keeps_to_its_budget_and_an_evicted_project_answers_the_same(remote):
    before = remote.search("car", explain=True)
    held = []
    for _ in range(6):  # each index takes over a quarter of the budget
        other = remote.server.client()
        other.store(id="words", content=" ".join(str(n) for n in range(10_000, 12_500)))
        assert ids(other.search("12345", min_relevance=0)) == ["words"]
        metrics = remote.request("GET", "/metrics").text
        held.append(float(re.search(r"^agentmem_search_cache_bytes (\S+)", metrics, re.MULTILINE)[1]))
    assert MIB / 2 < max(held) <= MIB
    assert remote.search("car", explain=True) == before


@pytest.mark.parametrize(("model", "dimensions"), [("second", ""), ("second", "96")], ids=["same-size", "other-size"])
@pytest.mark.postgres_once
@pytest.mark.slow
def test_a_change_of_model_re_embeds_while_search_goes_on(remote, endpoint, model, dimensions):
    endpoint.hold(lambda call: call.mentions("An automobile"))
    remote.server.restart(AGENTMEM_EMBEDDING_MODEL=model, AGENTMEM_EMBEDDING_DIMENSIONS=dimensions)
    assert remote.stats()["embeddings"]["missing"] == len(NOTES)
    assert ids(remote.search("automobile")) == ["automobile"]
    # Against the old vectors, some of these would be a little alike by chance.
    assert [hit for word in ("car", "doctor", "tree", "boat") for hit in remote.search(word, min_relevance=0)] == []
    endpoint.recover()
    remote.settle()
    assert ids(remote.search("car")) == ["automobile"]
    assert remote.stats()["embeddings"]["missing"] == 0


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_results_are_the_same_after_a_restart_with_the_endpoint_down_at_first(remote, endpoint):
    words = ["walrus", "automobile", "tusk", "harbour", "physician"]
    for n in range(20):  # searching between writes builds the index piece by piece
        remote.store(id=f"n{n}", content=f"{words[n % 5]} {words[n % 3]} {n}", session=f"s{n % 4}")
        remote.search("walrus")
    remote.update("n3", content="walrus harbour")
    remote.forget("n5")
    remote.settle()
    before = remote.search("walrus car", explain=True)
    assert len(before) == 10
    endpoint.calls.clear()
    endpoint.script = lambda call: Reply(503)
    remote.server.restart()
    assert "503" in remote.stats()["embeddings"]["error"]
    assert "automobile" in ids(remote.search("automobile", limit=30))
    endpoint.recover()
    eventually(lambda: remote.stats()["embeddings"]["status"] == "ready", "the embedder to load")
    assert remote.search("walrus car", explain=True) == before
    assert not endpoint.about("harbour"), "a restart embedded the same text again"
