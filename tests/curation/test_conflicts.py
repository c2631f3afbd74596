"""Which pairs of memories reach the inbox as conflicts, and which differences keep them from being merged."""

import pytest
from support.replies import ok
from support.samples import item

pytestmark = pytest.mark.sqlite_only

PORTS = ("The API listens on port 8080", "We serve the api from 9090")
CONFLICTS = [
    PORTS,
    ("Jobs go through RabbitMQ", "Our queue is Redis streams"),
    ("Never retry payments", "Failed charges are retried three times"),
    ("Carts expire after 30 days", "An abandoned cart is expired after a week"),
    ("We looked at the slow build. Use pnpm to install dependencies.", "Dependencies are installed with yarn"),
]
AGREEMENTS = [
    ("Gift cards are valid for one year", "A gift card expires after 12 months"),
    ("Category pages are cached", "Category pages are cached, but never for signed-in users"),
    ("The staging cluster has 3 nodes", "The production cluster has 9 nodes"),
    ("The help site is built with Hugo", "The help site is hosted on Netlify"),
    ("The importer uses Redis", "The importer uses Postgres"),
    ("The build timeout is 5 minutes", "The write timeout is 2 seconds"),
    ("Cold start used to take 4 seconds", "Cold start takes 1 second"),
]


def disputed(api):
    return {frozenset(api.get(uid)["content"] for uid in each["sources"]) for each in api.inbox(kind="conflict")}


def test_differently_worded_statements_conflict_across_kinds(either):
    for first, second in CONFLICTS + AGREEMENTS:
        either.batch([item("fact", content=first), item("principle", name=second, content=second)])
    either.run("consolidate")
    assert disputed(either) == set(map(frozenset, CONFLICTS))
    reasons = " ".join(each["reason"] for each in either.inbox()).casefold()
    assert not any(word in reasons for word in ("8080", "api", "redis", "payment", "cart", "yarn"))


def test_remembered_statements_on_one_subject_are_proposed_only_if_they_disagree(api):
    for pair in (CONFLICTS[3], *AGREEMENTS[:3]):
        for text in pair:
            ok(api.post("remember", {"text": text}))
    api.settle()
    api.run("consolidate")
    assert disputed(api) == {frozenset(CONFLICTS[3])}


def test_titles_and_subjects_tell_two_things_apart(api):
    for name, port in (("Billing", 8080), ("Search", 9090)):
        api.store(title=f"{name} service", content=f"The admin port is {port}")
        api.store("fact", subject=name, content=f"The pool has {port} connections")
    api.run("consolidate")
    assert api.inbox() == []


def test_a_stated_amendment_is_no_conflict(api):
    older = api.store("fact", content=PORTS[0])
    api.store("fact", content=PORTS[1], amends=[older["uid"]])
    api.run("consolidate")
    assert api.inbox() == []


@pytest.mark.parametrize(
    ("branches", "found"), [((None, "spike"), 0), (("trial", "spike"), 0), (("spike", "spike"), 1)]
)
def test_unmerged_work_is_compared_only_within_its_branch(api, branches, found):
    for branch, content in zip(branches, PORTS, strict=True):
        api.store("fact", content=content, branch=branch)
        api.store("fact", content="The walrus is awake", branch=branch)
    assert (api.run("consolidate")["merged"], len(api.inbox(kind="conflict"))) == (found, found)


def test_lessons_of_a_forgotten_principle_can_become_another(api):
    principle = api.store("principle", name="old", content="Be careful")
    api.forget(principle["uid"])
    for where in ("billing", "search", "the mail relay"):
        content = f"Run database migrations before the deploy of {where}"
        api.store("lesson", title="Migrations", content=content, consolidated_to=principle["id"])
    api.run("consolidate")
    assert len(api.inbox(kind="principle")) == 1


def test_symbols_that_change_a_command_keep_both_memories(api):
    different = [
        ("Run cd . before make", "Run cd .. before make"),
        ("Go there with cd ../..", "Go there with cd ../"),
        ("Check with go test ./...", "Check with go test ./"),
        ("Stage with git add .", "Stage with git add"),
        ("Copy with `cp -r src/. out`", "Copy with `cp -r src/ out`"),
        ("Call save! on the model", "Call save on the model"),
        ("Guard with ! grep -q x", "Guard with grep -q x"),
        ('Print with echo "$HOME"', "Print with echo '$HOME'"),
        ('Pass "" to the script', "Pass to the script"),
        ("Set now=`date` first", "Set now=date first"),
        ("Then drop table a", "Then drop table"),
    ]
    same = ("Run `make lint` before the push.", "run make lint before a push")
    api.batch([item("event", title="Commands", content=each) for pair in (*different, same) for each in pair])
    assert api.run("consolidate")["merged"] == 1
    assert {each["content"] for each in api.recall(limit=100)} > {each for pair in different for each in pair}
