"""Finding records by their words and by their meaning."""

import unicodedata

import pytest
from support.replies import TIME, ids
from support.samples import KINDS, ago, item

NOTES = {
    "shelf": 'Rack shelf is 19"wide',
    "fixed": "OPS-7731 fixed in edge-proxy",
    "open": "OPS-7732 is open",
    "paths": "Do not edit infra/net.tf or .npmrc",
    "codec": "Codec is C++",
    "driver": "Driver is C",
    "invoices": "Invoices are rounded half-even",
    "chinese": "部署前先清理redis缓存目录",
    "japanese": "デプロイの前にキャッシュを削除する",
    "thai": "ล้างแคชก่อนติดตั้งระบบ",
    "french": "Le dépôt est gelé",
    "code": "flushRetryQueue ignores max_batch_bytes",
    "pinned": "Pinned the parser at 2.14.1",
    "broken": "The parser broke at 2.1.14",
}


@pytest.fixture(scope="module", params=["plain_server", "server"], ids=["keywords", "hybrid"])
def notes(request, engine):
    client = request.getfixturevalue(request.param).client()
    client.batch([item(id=id, title="Note", content=text) for id, text in NOTES.items()])
    client.settle()
    return client


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ('19"wide', "shelf"),
        ("OPS-7731", "fixed"),
        ("OPS-7732", "open"),
        ("edge-proxy", "fixed"),
        ("DO NOT EDIT infra/net.tf", "paths"),
        (".npmrc", "paths"),
        ("C++", "codec"),
        ("how did we decide invoices get rounded", "invoices"),
        ("rounding an invoice", "invoices"),
        ("invo*", "invoices"),
        ("缓存", "chinese"),
        ("redis", "chinese"),
        ("キャッシュ", "japanese"),
        ("แคช", "thai"),
        ("depot", "french"),
        (unicodedata.normalize("NFD", "dépôt"), "french"),
        ("retry queue", "code"),
        ("batch bytes", "code"),
        ("flushRetryQueue", "code"),
        ("flush_retry_queue", "code"),
        ("maxBatchBytes", "code"),
        ("net.tf", "paths"),
        ("2.14.1", "pinned"),
        ("2.1.14", "broken"),
    ],
)
@pytest.mark.postgres_once
def test_the_right_note_ranks_first(notes, query, best):
    assert ids(notes.search(query))[:1] == [best]


@pytest.mark.parametrize(
    "query", ['"', '""', "AND", "*", "**", "a OR", "NOT", "NEAR(a b", "title:", "(", "^-", "'; --", "\\", "%_", "🌱"]
)
def test_a_query_is_never_a_syntax_error(notes, query):
    assert set(ids(notes.search(query))) <= set(NOTES)


def test_analysis_leaves_the_stored_text_alone(notes):
    assert {record["id"]: record["content"] for record in notes.recall()} == NOTES


def test_a_write_is_found_by_keyword_at_once(either):
    for word in ("walrus", "quokka", "axolotl"):
        either.store(id=word, content=f"About the {word}")
        assert ids(either.search(word))[0] == word


def test_hits_of_every_kind_have_the_promised_fields(either):
    either.batch([item(kind, id=kind, content="The walrus sleeps") for kind in KINDS])
    hits = {hit["type"]: hit for hit in either.search("walrus")}
    assert set(hits) == set(KINDS)
    for kind, hit in hits.items():
        assert hit["id"] == kind
        assert hit["title"]
        assert "walrus" in hit["snippet"]
        assert hit["score"] < 0 <= hit["relevance"] <= 1
    for kind, field in [("event", "timestamp"), ("lesson", "timestamp"), ("entity", "updated_at")]:
        assert TIME.fullmatch(hits[kind][field])


def test_ten_hits_come_by_default_with_the_lowest_score_first(either):
    either.batch([item(content="walrus " + "and other things " * n) for n in range(15)])
    scores = [hit["score"] for hit in either.search("walrus")]
    assert len(scores) == 10
    assert scores == sorted(scores)
    assert len(either.search("walrus", limit=12)) == 12


def test_titles_and_names_are_searched(api):
    api.batch([item(id="e", title="Walrus"), item("entity", id="n", name="walrus"), item(id="other")])
    assert set(ids(api.search("walrus"))) == {"e", "n"}


def test_a_quoted_phrase_must_match(either):
    either.store(id="phrase", content="We use a connection pool of ten")
    either.store(id="apart", content="The pool lost its connection")
    either.settle()
    assert ids(either.search('"connection pool"')) == ["phrase"]
    assert ids(either.search('lost "connection pool"')) == ["phrase"]
    assert either.search('"pool connection"') == []


def test_kinds_and_filters_apply_before_the_cut(api):
    events = [item(title="Cache eviction", content="cache eviction") for _ in range(500)]
    wordy = "Among many other things, we once saw cache eviction go wrong"
    api.batch([*events, item("lesson", id="l", content=wordy), item(id="e", type="rare", content=wordy)])
    assert ids(api.search("cache eviction", types=["lessons"])) == ["l"]
    assert ids(api.search("cache eviction", types=["event"], filters={"event_type": "rare"})) == ["e"]


def test_search_is_filtered_by_time(either):
    either.batch([item(id=f"d{days}", content="walrus", timestamp=ago(days=days)) for days in (1, 10)])
    either.settle()
    assert ids(either.search("walrus", filters={"since": ago(days=5)})) == ["d1"]
    assert ids(either.search("walrus", filters={"until": ago(days=5)})) == ["d10"]


def test_an_update_replaces_the_words_that_find_a_record(api):
    api.store(id="e", content="walrus")
    assert ids(api.search("walrus")) == ["e"]
    api.update("e", content="quokka")
    assert (ids(api.search("walrus")), ids(api.search("quokka"))) == ([], ["e"])


def test_another_projects_words_do_not_move_scores(api):
    api.batch([item(content="walrus tusk"), item(content="quokka")])
    (before,) = api.search("walrus")
    api.server.client().batch([item(content="walrus") for _ in range(50)])
    assert api.search("walrus")[0]["score"] == pytest.approx(before["score"], rel=1e-3)


def test_a_memory_is_found_in_other_words(hybrid):
    hybrid.store(id="db", title="Note", content="The standby database lives in Oslo")
    hybrid.store(id="lunch", title="Note", content="Lunch is served at noon on Fridays")
    hybrid.store(id="car", title="Note", content="My automobile would not start this morning")
    hybrid.settle()
    assert ids(hybrid.search("where is the failover replica"))[0] == "db"
    assert ids(hybrid.search("broken car"))[0] == "car"


def test_meaning_follows_an_update_and_a_forget(hybrid):
    hybrid.store(id="a", title="Note", content="My automobile would not start")
    hybrid.store(id="b", title="Note", content="Lunch is served at noon")
    hybrid.settle()
    assert ids(hybrid.search("broken car"))[0] == "a"
    hybrid.update("a", content="Lunch is served at noon")
    hybrid.update("b", content="My automobile would not start")
    hybrid.settle()
    assert ids(hybrid.search("broken car"))[0] == "b"
    hybrid.forget("b")
    assert "b" not in ids(hybrid.search("broken car"))


@pytest.fixture(scope="module")
def hits_for_a_buried_sentence(server):
    client = server.client()
    filler = "The garden club met again and talked about roses today. " * 300
    client.store(id="long", title="Minutes", content=filler + "The standby database lives in Oslo")
    client.store(id="other", title="Note", content="Lunch is served at noon on Fridays")
    client.settle()
    return client.search("where is the failover replica")


def test_the_end_of_a_long_note_is_found_by_meaning_and_shown(hits_for_a_buried_sentence):
    snippets = {hit["id"]: hit["snippet"] for hit in hits_for_a_buried_sentence}
    assert "standby database" in snippets["long"]


def test_the_end_of_a_long_note_outranks_an_unrelated_note(hits_for_a_buried_sentence):
    assert ids(hits_for_a_buried_sentence)[0] == "long"


def test_a_snippet_shows_the_matching_part(api):
    api.store(content="filler words here. " * 500 + "The walrus sleeps. " + "more filler. " * 500)
    (hit,) = api.search("walrus")
    assert "walrus" in hit["snippet"]
    assert len(hit["snippet"]) < 1000


@pytest.mark.postgres_once
@pytest.mark.parametrize(("query", "wanted"), [("using", "We are using Redis."), ("max_size", "Set max_size to 40.")])
def test_a_snippet_finds_a_word_that_does_not_begin_with_its_term(api, query, wanted):
    filler = "The harbour was calm, and nothing else happened that day. " * 16
    api.store(content="\n\n".join([f"The max of the size is unknown. {filler}", filler, f"{wanted} {filler}", filler]))
    assert wanted in api.search(query)[0]["snippet"]


def test_a_snippet_shows_the_word_itself_and_not_a_longer_one_that_holds_it(api):
    filler, han = "Nothing else here. " * 22, "".join(map(chr, range(0x4E00, 0x4E00 + 1700)))
    cases = {
        "port": (f"An important report. {filler}", "The port is 8443."),
        "go": (f"Good algorithms. {filler}", "Written in Go."),
        "tried": (filler, "We try twice."),
        "maxbatchbytes": (filler, "Set max_batch_bytes."),
        "鲸鱼": (f"{han}。", "鲸鱼在这里。"),  # its terms are far longer than its text
    }
    api.batch([item(content=before + wanted) for before, wanted in cases.values()])
    for query, (_, wanted) in cases.items():
        assert wanted in api.search(query)[0]["snippet"]


def test_relevance_is_comparable_between_queries(hybrid):
    hybrid.store(title="Note", content="The standby database lives in Oslo")
    hybrid.settle()
    (answer,) = hybrid.search("where does the standby database live")
    assert all(hit["relevance"] < answer["relevance"] / 2 for hit in hybrid.search("a recipe for pancakes"))


def test_quotes_in_pasted_prose_are_only_punctuation(api):
    stored = api.store(content="The importer crashes on an empty manifest")
    assert api.search('"bulk importer" crashes') == []
    assert ids(api.search('It seems that the "bulk importer" crashes whenever a manifest is empty')) == [stored["id"]]
