"""What orders the hits, and when there are none."""

from datetime import UTC, datetime

import pytest
from support.replies import ids, refused
from support.samples import ago, item

YEAR = datetime.now(UTC).year - 2


def fill(client, **notes):
    """Stores events by id, of one time unless told. Among equals, the last would rank first."""
    usual = {"title": "Note", "content": "The walrus sleeps", "timestamp": ago(days=100)}
    client.batch([item(id=id, **usual | fields) for id, fields in notes.items()])
    client.settle()


def explained(client, query, **options):
    return {hit["id"]: hit["explain"] for hit in client.search(query, explain=True, **options)}


@pytest.mark.parametrize(
    ("signal", "better", "worse"),
    [
        ("importance", {"importance": 0.9}, {"importance": 0.2}),
        ("confidence", {"confidence": 1}, {"confidence": 0.3}),
        ("author", {"agent": "ada"}, {"agent": "grace"}),
        ("origin", {}, {"metadata": {"source_path": "run.log"}}),
    ],
)
@pytest.mark.postgres_once
def test_a_signal_decides_between_equal_matches(either, signal, better, worse):
    fill(either, better=better, worse=worse)
    hits = explained(either, "ada walrus sleeps")
    assert list(hits) == ["better", "worse"]
    assert hits["better"].get(signal, 0) > hits["worse"].get(signal, 0)


def test_of_equal_matches_the_more_recent_ranks_first(either):
    fill(either, recent={"timestamp": ago(days=1)}, old={})
    assert ids(either.search("walrus sleeps")) == ["recent", "old"]


def test_priors_do_not_beat_a_better_match(either):
    fill(
        either,
        match={"content": "The walrus sleeps on the ice", "importance": 0.1, "confidence": 0.5},
        loud={"content": "The ice machine is broken", "importance": 1, "confidence": 1, "timestamp": ago(days=1)},
    )
    assert ids(either.search("walrus sleeps on ice"))[0] == "match"


def test_rare_words_and_titles_count_for_more(api):
    fill(api, title={"title": "Walrus", "content": "Sleeps on ice"}, body={"content": "Walrus swims far"})
    assert ids(api.search("walrus")) == ["title", "body"]
    fill(api, rare={"content": "Quokka"}, common={"content": "Walrus"})
    assert ids(api.search("walrus quokka"))[0] == "rare"


def test_in_long_texts_words_that_lie_together_beat_the_same_words_apart(api):
    together, apart = "walrus sleeps" + " pebble sand silt" * 70, "walrus" + " gravel clay mud" * 70 + " sleeps"
    fill(api, together={"content": together}, apart={"content": apart})
    hits = explained(api, "walrus sleeps")
    assert list(hits) == ["together", "apart"]
    assert hits["together"]["keywords"] == hits["apart"]["keywords"]


def test_the_newer_of_two_statements_ranks_first(either):
    fill(
        either,
        new={"content": "The request timeout of the gateway is now set to 60 seconds", "timestamp": ago(days=1)},
        old={"content": "The request timeout of the gateway is 30 seconds"},
    )
    assert ids(either.search("gateway request timeout")) == ["new", "old"]


def test_a_match_lifts_its_own_session(either):
    fill(
        either,
        best={"content": "The walrus broke its tusk", "session": "one"},
        same={"session": "one"},
        other={"session": "two"},
    )
    hits = explained(either, "walrus tusk", min_relevance=0)
    assert list(hits) == ["best", "same", "other"]
    assert hits["same"]["session"] > 0 == hits["other"].get("session", 0)


def test_a_match_lifts_what_was_stored_around_the_same_time(api):
    fill(api, best={"content": "The walrus broke its tusk"}, near={}, far={"timestamp": ago(days=99)})
    hits = explained(api, "walrus tusk")
    assert list(hits) == ["best", "near", "far"]
    assert hits["near"]["batch"] > 0


def test_an_answer_is_found_by_the_words_of_its_question(either):
    fill(
        either,
        question={"content": "Which port does the gateway use?", "session": "one"},
        answer={"content": "8443, since Tuesday", "session": "one"},
        other={"content": "Lunch is at noon", "session": "two"},
    )
    hits = explained(either, "gateway port")
    assert list(hits) == ["question", "answer"]
    assert hits["answer"]["reply"] > 0


@pytest.mark.parametrize(
    ("phrase", "when"),
    [
        ("yesterday", {"days": 1}),
        ("last week", {"days": 7}),
        ("three weeks ago", {"days": 21}),
        ("in March", f"{YEAR}-03-15"),
        (f"on 15 March {YEAR}", f"{YEAR}-03-15"),
        (f"{YEAR}-03-15", f"{YEAR}-03-15"),
        (f"in {YEAR}", f"{YEAR}-03-15"),
    ],
)
def test_a_date_in_the_query_prefers_that_time(api, phrase, when):
    relative = isinstance(when, dict)
    then = ago(**when) if relative else f"{when}T12:00:00Z"
    later = ago(days=0) if relative else f"{YEAR + 1}-08-01T12:00:00Z"
    fill(api, then={"timestamp": then}, later={"timestamp": later})
    assert ids(api.search("walrus")) == ["later", "then"]
    assert ids(api.search(f"walrus {phrase}")) == ["then", "later"]


@pytest.mark.parametrize("query", ["the walrus may march", "walrus on 31 February", f"walrus {YEAR}-13-45"])
def test_what_only_looks_like_a_date_is_not_one(api, query):
    fill(api, march={"timestamp": f"{YEAR}-03-02T12:00:00Z"}, may={"timestamp": f"{YEAR}-05-15T12:00:00Z"})
    assert ["date" in signals for signals in explained(api, query).values()] == [False, False]


def test_a_date_alone_finds_that_day(either):
    fill(either, then={"timestamp": ago(days=1)}, old={})
    assert ids(either.search("what happened yesterday"))[0] == "then"


@pytest.fixture(scope="module", params=["plain_server", "server"], ids=["keywords", "hybrid"])
def crowded(request, engine):
    """One weak match behind more strong ones than a search considers."""
    client = request.getfixturevalue(request.param).client()
    crowd = {f"n{n}": {"title": "Cache eviction", "content": "cache eviction"} for n in range(700)}
    rare = {"type": "rare", "tags": ["a", "b"], "agent": "ada", "session": "s", "importance": 0.6, "files": ["x.py"]}
    wordy = "Among many other things, we once saw cache eviction go wrong"
    fill(client, rare=rare | {"content": wordy, "timestamp": ago(days=10)})
    fill(client, **crowd)
    return client


@pytest.mark.parametrize(
    "filters",
    [
        {"type": "rare"},
        {"tags": ["a", "b"]},
        {"agent": "ada"},
        {"session": "s"},
        {"tier": "warm"},
        {"since": ago(days=20)},
        {"min_importance": 0.6},
        {"file": "x.py"},
    ],
    ids=lambda filters: next(iter(filters)),
)
def test_a_filter_applies_before_the_cut(crowded, filters):
    assert ids(crowded.search("cache eviction", filters=filters, limit=2)) == ["rare"]


def test_every_filter_must_hold(crowded):
    assert crowded.search("cache eviction", filters={"agent": "ada", "tags": ["a", "c"]}) == []


@pytest.mark.postgres_once
@pytest.mark.slow
def test_near_copies_do_not_fill_the_list(either):
    copies = {f"c{n}": {"content": f"Deploy of the gateway finished in {n} seconds"} for n in range(200)}
    fill(either, note={"content": "Never deploy the gateway on a Friday, because nobody is on call"}, **copies)
    assert "note" in ids(either.search("gateway deploy", limit=3))
    assert len(either.search("gateway deploy", limit=300)) == 201


def test_explain_adds_up_to_the_score_and_changes_nothing(either):
    fill(either, a={"importance": 0.9}, b={"content": "A walrus swims"})
    hits = either.search("walrus", explain=True)
    assert len(hits) == 2
    for hit in hits:
        signals = hit.pop("explain")
        assert signals["keywords"] > 0
        assert sum(signals.values()) == pytest.approx(-hit["score"], abs=1e-3)
    assert hits == either.search("walrus")


def test_an_unrelated_question_finds_nothing_unless_the_floor_is_lowered(hybrid):
    fill(hybrid, db={"content": "The standby database lives in Oslo"}, ci={"content": "The build runs every night"})
    questions = ["a recipe for pancakes", "When did Maria go camping with her kids?", "Who painted the new house?"]
    assert [hit for question in questions for hit in hybrid.search(question)] == []
    assert any(hybrid.search(question, min_relevance=0) for question in questions)


def test_min_relevance_keeps_the_hits_at_or_above_it(either):
    fill(either, full={"content": "The walrus broke its tusk"}, part={})
    full, part = either.search("walrus tusk", min_relevance=0)
    assert ids(either.search("walrus tusk", min_relevance=part["relevance"])) == ["full", "part"]
    assert ids(either.search("walrus tusk", min_relevance=full["relevance"])) == ["full"]
    refused(either.post("search", {"query": "walrus", "min_relevance": 2}), 400, "min_relevance")
