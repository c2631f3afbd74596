"""Merging, conflicts, entities, principles, decay and retention."""

import pytest
from support.replies import contents, ids, ok, refused
from support.samples import ago, item

SAME = "The staging bucket is public"
LESSONS = [
    "Run database migrations before the deploy, or the billing service crashes",
    "The deploy failed since database migrations had not run before it",
    "Always run database migrations before a deploy to staging",
]


def test_duplicates_merge_and_keep_their_sources(api):
    first, second = (api.store("fact", id=name, content=SAME, tags=[name]) for name in "ab")
    assert api.run("consolidate")["merged"] == 1
    (kept,) = api.recall("facts")
    assert (kept["uid"], sorted(kept["tags"]), kept["sources"]) == (second["uid"], ["a", "b"], [first["uid"]])
    assert api.run("consolidate")["examined"] == 0
    api.restore("a")
    assert api.run("consolidate")["merged"] == 0


@pytest.mark.parametrize(("session", "left"), [("a", "b"), ("b", "a")])
def test_undoing_one_author_of_a_merge_leaves_the_others_copy(api, session, left):
    for name in "ab":
        api.using(session=name).store("fact", id=name, content=SAME)
    assert api.run("consolidate")["merged"] == 1
    api.undo(session=session)
    assert ids(api.recall("facts")) == [left]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_purging_either_side_of_a_merge_takes_what_it_brought(api, order):
    for id in order:
        api.store("fact", id=id, content=SAME, tags=["walrus"] if id == "b" else [])
    assert api.run("consolidate")["merged"] == 1
    api.finish(ok(api.as_admin().memory("DELETE", "b", purge=True))["job"])
    assert "walrus" not in str(api.as_admin().export_lines())


def test_nothing_merges_or_is_shown_across_a_visibility_boundary(api):
    ada, bob = (api.server.client(api.project, owner=name, agent=name) for name in ("ada", "bob"))
    for client, visibility in ((ada, "shared"), (ada, "agent"), (bob, "agent")):
        client.store("fact", content=SAME, visibility=visibility)
    for verb in ("is", "is not"):
        ada.store("fact", content=f"The walrus {verb} awake", visibility="agent")
    assert api.run("consolidate")["merged"] == 0
    (conflict,) = ada.inbox()
    assert bob.inbox() == bob.run("review")["conflicts"] == []
    refused(bob.post(f"review/{conflict['id']}/accept", {}), 404)


@pytest.mark.parametrize(
    "pair",
    [
        (SAME, "The staging bucket is not public"),
        ("Pool size 15x", "Pool size 16x"),
        ("The pager is owned by Alice", "The pager is owned by Grace"),
        ("The config lives in /etc/app/a.yml", "The config lives in /etc/app/b.yml"),
    ],
)
@pytest.mark.postgres_once
def test_a_small_difference_is_a_conflict_and_never_a_duplicate(either, pair):
    older, _ = (either.store("fact", content=content) for content in pair)
    assert either.run("consolidate")["merged"] == 0
    assert len(either.recall("facts")) == 2
    (conflict,) = either.inbox(kind="conflict")
    either.accept(conflict["id"], keep=older["uid"])
    assert contents(either.recall("facts")) == [pair[0]]


def test_a_rejected_conflict_does_not_come_back(api):
    for size in (15, 16):
        api.store("fact", id=str(size), content=f"Pool size {size}x")
    (conflict,) = api.run("review")["conflicts"]
    api.reject(conflict["proposal"])
    refused(api.post(f"review/{conflict['proposal']}/accept", {}), 409, "rejected")
    api.update("16", tags=["touched"])
    api.run("consolidate")
    assert api.inbox() == []


def test_entities_are_linked_to_earlier_and_later_mentions(api):
    api.store(id="before", content="The billing service is slow")
    api.store(id="other", content="Rebilling is another word")
    api.run("consolidate")
    entity = api.store("entity")
    api.store(id="after", content="Restarted Billing today")
    api.run("consolidate")
    assert [api.get(id).get("entities") for id in ("before", "after", "other")] == [[entity["uid"]]] * 2 + [None]


@pytest.mark.parametrize("guarded", [False, True])
def test_related_lessons_become_a_proposed_principle(api, guarded):
    api.as_admin().set_policy(require_review=guarded)
    lessons = api.batch([item("lesson", title="Migrations", content=content) for content in LESSONS])
    api.run("consolidate")
    (proposal,) = api.inbox(kind="principle")
    assert api.recall("principles") == []
    if guarded:
        refused(api.post(f"review/{proposal['id']}/accept", {}), 403, "admin")
    principle = (api.as_admin() if guarded else api).accept(proposal["id"], edits={"name": "migrate-first"})
    assert (principle["name"], set(principle["sources"])) == ("migrate-first", {each["uid"] for each in lessons})
    assert "migrations" in principle["content"]


def test_faded_captures_are_archived_and_the_rest_only_proposed(api):
    # At importance 0.5, retention falls below 0.1 after 34.5 days.
    for id, days, importance in (("faded", 36, 0.5), ("young", 33, 0.5), ("important", 60, 1)):
        api.store(id=id, title=f"Task: {id}", content=id, timestamp=ago(days=days), importance=importance)
    mine = api.store(id="mine", timestamp=ago(days=400))
    assert api.run("review")["archive"][0]["sources"] == [mine["uid"]]
    assert len(api.recall()) == 4
    assert api.run("consolidate")["archived"] == 1
    assert ids(api.recall(lifecycle="archived")) == ["faded"]
    (proposal,) = api.inbox(kind="archive")
    assert api.accept(proposal["id"])["lifecycle"] == "archived"
    api.restore("faded")
    assert api.run("consolidate")["archived"] == 0


def test_retention_removes_what_expired_after_the_stated_time(api):
    admin = api.as_admin()
    api.store(id="gone", content="walrus", timestamp=ago(days=9), expires_at=ago(days=5))
    api.store(id="stays", expires_at="7d")
    first = admin.queue("retention")
    assert admin.finish(first)["expired"] == 0
    admin.set_policy(retention_days=0)
    assert admin.run("retention")["expired"] == 1
    assert "walrus" not in str(admin.export_lines())
    assert ids(api.recall()) == ["stays"]
    refused(api.request("GET", f"jobs/{first}"), 404)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("symbol", "-./~<")
@pytest.mark.slow
def test_a_long_run_of_one_symbol_is_compared_and_packaged_in_linear_time(api, symbol):
    """Quadratic work on this much text would outlast the wait for the job by an hour."""
    for _ in range(2):
        api.store(content=symbol * 400_000, pinned=True)
    assert api.run("consolidate")["merged"] == 1
    assert ok(api.post("context", {"budget_tokens": 100}))["trace"][0]["outcome"] == "over budget"
