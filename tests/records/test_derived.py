"""Text that the server derives follows its sources."""

import pytest
from support.people import UPLOAD_TASK, UPLOADS, Person
from support.replies import contents, ids, ok, refused
from support.samples import ago, item, moment

STEPS = "1. Run `make zebra`\n2. Run `git tag`\n3. Run `git push`"
LESSONS = [
    "Run the zebra migrations before the deploy, or the workers crash",
    "The deploy crashed the workers because the zebra migrations had not run",
    "Workers crash on deploy until the zebra migrations run",
]


def given(api, query="api port door code"):
    """All that an agent is given without asking for the past."""
    return str(
        [
            api.briefing(),
            api.compact_briefing(),
            ok(api.post("context", {"query": query, "budget_tokens": 20_000})),
            api.search(query, min_relevance=0),
            api.recall(["summaries", "principles", "skills"], limit=100),
            api.jobs(),
            *(api.inbox(status=status) for status in ("open", "accepted", "rejected")),
        ]
    )


def summarise_all(api):
    api.run("summarize", session=api.session)
    api.run("digest")
    api.run("summarize", period=ago()[:7])
    api.run("profile")


def lose_a_conflict(api, port):
    api.store(title="Port", content="The api port is 9090")
    api.run("consolidate")
    api.accept(api.inbox(kind="conflict")[0]["id"])


def merge_and_forget(api, port):
    again = api.store(title="Port", content="The api port is 8080")
    assert api.run("consolidate")["merged"] == 1
    api.forget(again["uid"])


CHANGES = {
    "edit": lambda api, port: api.update(port, content="The api port is 9090"),
    "archive": lambda api, port: ok(api.post(f"memories/{port}/archive")),
    "supersede": lambda api, port: api.store(title="Port", content="We moved to 9090", supersedes=[port]),
    "conflict": lose_a_conflict,
    "merge": merge_and_forget,
    "hide": lambda api, port: api.update(port, visibility="session"),
    "expire": lambda api, port: api.update(port, expires_at=ago(seconds=1)),
    "purge": lambda api, port: ok(api.as_admin().memory("DELETE", port, purge=True)),
    "forget": lambda api, port: api.forget(port),
}


@pytest.mark.postgres_once
@pytest.mark.parametrize("change", CHANGES)
def test_summaries_drop_a_changed_source_at_once_and_are_rebuilt(api, change):
    ada = api.using(session="s1")
    port = ada.store(title="Port", content="The api port is 8080")["uid"]
    ada.store(title="Queue", content="Jobs go through the walrus queue")
    summarise_all(ada)
    assert all("8080" in each for each in contents(api.recall("summaries")))
    then = moment()
    CHANGES[change](ada, port)
    assert "8080" not in given(api)
    api.settle()
    rebuilt = api.recall("summaries")
    assert {each["type"] for each in rebuilt} == {"session", "day", "month", "profile"}
    assert all("walrus" in each and "8080" not in each for each in contents(rebuilt))
    assert ("8080" in str(api.recall_at("summaries", as_of=then))) == (change not in ("hide", "purge"))


def test_a_summary_follows_a_facts_next_value(api):
    api.store("fact", key="port", content="The api port is 8080")
    api.run("digest")
    api.store("fact", key="port", content="The api port is 9090")
    assert "8080" not in given(api)
    api.store("fact", key="port", content="The api port is 7070", effective_at=ago(days=-3))
    api.settle()
    (digest,) = api.recall("summaries")
    assert "9090" in digest["content"]
    assert ago(days=-2) < digest["expires_at"] < ago(days=-4)


@pytest.mark.sqlite_only
def test_a_digest_of_over_a_thousand_memories_knows_every_source(api):
    api.batch([item(title="Queue", content="Jobs go through the queue")] * 1000)
    lesson = api.store("lesson", title="Door", content="Door code is zebra")
    assert "zebra" in api.run("digest")["content"]
    copy = api.server.admin.using(project=api.project + "-copy")
    assert ok(copy.import_lines(api.export_lines()))["errors"] == []
    api.forget(lesson["uid"])
    assert "zebra" not in given(api)


def test_the_summary_of_a_session_whose_name_is_shared_is_rebuilt(api):
    ada, bob = (api.server.client(api.project, owner=name).using(session="main") for name in ("ada", "bob"))
    for person, words in ((ada, ["okapi"]), (bob, ["zebra", "walrus"])):
        stored = [person.store(title=word, content=f"We chose the {word} library") for word in words]
        person.run("summarize", session="main")
    bob.forget(stored[0]["uid"])
    api.settle()
    texts = contents(api.recall("summaries"))
    assert [sum(word in text for text in texts) for word in ("okapi", "walrus", "zebra")] == [1, 1, 0]


def test_outdated_text_cannot_be_restored(api):
    port = api.store(title="Port", content="The api port is 8080")["uid"]
    digest = api.run("digest")["uid"]
    api.using(session="tidy").forget(digest)
    api.update(port, tags=["network"])
    api.restore(digest)
    api.using(session="again").forget(digest)
    api.update(port, content="The api port is 9090")
    refused(api.post(f"memories/{digest}/restore"), 409, "changed")
    assert api.undo(session="again")["restored"] == []
    assert "8080" not in given(api)


def test_a_digest_follows_a_correction_that_arrives_by_import(api):
    port = api.store(title="Port", content="The api port is 8080")["uid"]
    copy = api.server.admin.using(project=api.project + "-copy")
    ok(copy.import_lines(api.export_lines()))
    copy.run("digest")
    api.update(port, content="The api port is 9090")
    ok(copy.import_lines(api.export_lines()))
    assert "8080" not in given(copy)


def test_a_summary_with_no_metadata_is_rolled_up(api):
    api.store(title="Port", content="The api port is 8080")
    api.update(api.run("digest")["uid"], metadata=None)
    assert "8080" in api.run("summarize", period=ago()[:7])["content"]


@pytest.mark.parametrize("accepted", [False, True])
def test_a_skill_follows_the_steps_that_it_was_made_from(api, accepted):
    source = api.store(type="work_session", title="Cut a release", content=STEPS)
    (proposal,) = api.run("digest")["skill_candidates"]
    if accepted:
        api.update(api.accept(proposal)["uid"], status="enabled")
    api.update(source["uid"], content=STEPS.replace("zebra", "walrus"))
    assert "zebra" not in given(api, "cut a release")
    api.settle()
    (again,) = api.inbox()
    assert "make walrus" in api.accept(again["id"])["content"]


def test_a_principle_follows_its_lessons_unless_a_person_wrote_it(api):
    lessons = api.batch([item("lesson", title="Migrations", content=content) for content in LESSONS])
    api.run("consolidate")
    api.accept(api.inbox(kind="principle")[0]["id"])
    for lesson, content in zip(lessons, LESSONS, strict=True):
        api.update(lesson["uid"], content=content.replace("zebra", "walrus"))
    assert "zebra" not in given(api, "migrations")
    api.run("consolidate")
    api.accept(api.inbox(kind="principle")[0]["id"], edits={"content": "Migrate first"})
    api.forget(lessons[0]["uid"])
    assert contents(api.recall("principles")) == ["Migrate first"]


def test_a_note_is_made_again_without_a_forgotten_prompt(api):
    ada, bob = Person(api, "ada"), Person(api, "bob")
    more = "No, we decided that failed uploads are kept for exactly 17 days, because support needs them."
    ada.session(*UPLOADS, "The chunks are 8 MB now. Shall I delete failed uploads?", more, "They are kept for 17 days.")
    ada.end()
    assert "17 days" in bob.ask(UPLOAD_TASK)
    ada.api.forget(ada.api.recall(type="prompt")[0]["uid"])
    assert "17 days" not in bob.ask(UPLOAD_TASK) + given(bob.api, UPLOAD_TASK)
    api.settle()
    assert "8 MB" in bob.ask(UPLOAD_TASK)
    assert "17 days" not in bob.ask(UPLOAD_TASK) + given(bob.api, UPLOAD_TASK)


@pytest.mark.parametrize("review", [False, True])
def test_a_fix_goes_with_its_captures(api, review):
    api.as_admin().set_policy(require_review=review)
    ada = Person(api, "ada")
    ada.start()
    ada.fire("command", text="make build", ok=False, output="error: cannot find the module named leftpad")
    ada.fire("command", text="npm install zebra", ok=True)
    ada.fire("command", text="make build", ok=True)
    if review:
        api.as_admin().accept(api.inbox()[0]["id"])
    assert "zebra" in str(api.recall("lessons"))
    ada.api.forget(ada.api.recall(type="command")[1]["uid"])
    assert api.recall("lessons") == []


def test_what_curate_picked_follows_its_text(api):
    text = "We decided to use the zebra queue for jobs.\n\nWe decided to use the walrus cache for pages."
    api.run("curate", text=text)
    (source,) = api.recall(lifecycle="archived")
    api.update(source["uid"], content=text.replace("zebra", "okapi"))
    assert "zebra" not in given(api, "queue")
    (candidate,) = api.recall()
    purged = ok(api.as_admin().memory("DELETE", candidate["uid"], purge=True))
    assert source["uid"] in purged["erased"]
    api.finish(purged["job"])
    assert "walrus" not in str(api.export_lines())


@pytest.mark.postgres_once
@pytest.mark.parametrize("which", range(3))
def test_purging_one_of_a_chain_of_duplicates_erases_all(api, which):
    uids = []
    for _ in range(3):
        uids.append(api.store(title="Door", content="Door code is okapi")["uid"])
        api.run("consolidate")
    assert len(api.recall()) == 1
    assert set(ok(api.as_admin().memory("DELETE", uids[which], purge=True))["erased"]) == set(uids)
    assert api.export_lines() == []


@pytest.mark.postgres_once
@pytest.mark.parametrize("change", ["edit", "archive", "expire", "hide", "forget"])
def test_nobody_loses_a_memory_through_a_merge(api, change):
    ada, bob = (api.server.client(api.project, owner=name).using(session="s") for name in ("ada", "bob"))
    stored = []
    for person in (ada, bob, bob):
        stored.append(person.store(title="Port", content="The api port is 8080"))
        api.run("consolidate")
    assert ids(api.recall()) == [stored[-1]["id"]]
    CHANGES[change](bob, stored[-1]["uid"])
    assert stored[0]["id"] in ids(ada.search("api port 8080"))


@pytest.mark.parametrize("decision", ["accept", "reject"])
def test_a_decided_proposal_keeps_no_text(new_server, decision):
    api = new_server().start().client()
    admin = api.as_admin()
    admin.set_policy(require_review=True)
    held = api.store("principle", name="door", content="Door code is okapi")
    memory = ok(admin.post(f"review/{held['review']}/{decision}", {}))["memory"] or admin.store()
    assert ids(api.inbox(status=f"{decision}ed")) == [held["review"]]
    admin.finish(ok(admin.memory("DELETE", memory["uid"], purge=True))["job"])
    assert b"okapi" not in api.server.on_disk()


def test_an_admin_can_accept_a_private_principle_that_is_being_shared(api):
    admin, ada = api.as_admin(), api.server.client(api.project, owner="ada")
    admin.set_policy(require_review=True)
    mine = ada.store("principle", content="Always squash", visibility="owner")
    held = ada.update(mine["uid"], visibility="shared")
    assert ids(admin.inbox()) == [held["review"]]
    assert admin.accept(held["review"])["visibility"] == "shared"


def test_only_an_enabled_skill_is_offered_as_usable(api):
    for status in ("draft", "enabled", "disabled", "retired"):
        api.store("skill", name=status, trigger="cut a release", content=f"{status} steps", status=status, pinned=True)
    hits = api.search("cut a release")
    assert len(hits) == 4
    assert [hit["status"] for hit in hits if "Not for use" not in hit.get("caveat", "")] == ["enabled"]
    bob = Person(api, "bob")
    for text in (bob.start() + bob.fire("prompt", text="cut a release"), api.compact_briefing()):
        assert [word for word in ("draft", "enabled", "disabled", "retired") if word in text] == ["enabled"]


def test_either_side_of_a_conflict_comes_with_the_other_until_it_is_decided(api):
    old = api.store(title="Port", content="The api port is 8080", files=["api.py"])
    new = api.store(title="Port", content="The api port is 9090")
    api.run("consolidate")
    bob = Person(api, "bob")

    def views():
        bob.start()
        (hit,) = (each for each in api.search("api port") if each["uid"] == old["uid"])
        lines = (each["line"] for each in ok(api.post("context", {}))["items"] if each["uid"] == old["uid"])
        return list(
            map(str, (hit, api.get(old["uid"]), api.recall(file="api.py"), *lines, bob.fire("file", path="api.py")))
        )

    assert all("Disputed" in view and "9090" in view for view in views())
    assert "8080" in api.get(new["uid"])["caveat"]
    assert "Disputed" in api.compact_briefing()
    api.reject(api.inbox()[0]["id"])
    assert not any("9090" in view for view in views())


def test_a_conflict_leaves_the_inbox_when_a_side_changes(api):
    old = api.store(title="Port", content="The api port is 8080")
    api.store(title="Port", content="The api port is 9090")
    api.run("consolidate")
    api.update(old["uid"], tags=["network"])
    assert len(api.inbox()) == 1
    api.update(old["uid"], content="Ask the gateway for the address")
    assert api.inbox() == []


def test_an_accepted_skill_survives_a_merge_and_returns_with_its_source(api):
    steps = {"type": "finding", "title": "Cut a release", "content": STEPS}
    api.store(**steps)
    api.accept(api.run("digest")["skill_candidates"][0], edits={"status": "enabled"})
    again = api.store(**steps)
    assert (api.run("consolidate")["merged"], len(api.recall("skills"))) == (1, 1)
    api.using(session="s1").forget(again["uid"])
    api.settle()
    assert api.recall(["skills", "summaries"]) == []
    api.undo(session="s1")
    api.settle()
    assert (len(api.recall("skills", status="enabled")), len(api.recall("summaries"))) == (1, 1)


@pytest.mark.parametrize("change", ["hide", "purge"])
def test_a_rewritten_digest_keeps_no_history_of_hidden_text(api, change):
    ada = api.server.client(api.project, owner="ada").using(session="s1")
    port = ada.store(title="Port", content="The api port is 8080")["uid"]
    api.run("digest")
    api.store("summary", type="day", period=ago()[:10], content="A quiet day")
    CHANGES[change](ada, port)
    assert contents(api.recall("summaries")) == ["A quiet day"]
    assert "8080" not in str(api.export_lines()) + given(api)


def test_a_digest_that_is_sent_back_unchanged_still_follows_its_sources(api):
    port = api.store(title="Port", content="The api port is 8080")["uid"]
    digest = api.run("digest")
    api.update(digest["uid"], content=digest["content"], tags=["read"])
    api.forget(port)
    assert "8080" not in given(api)


def test_a_write_that_was_accepted_and_then_forgotten_can_wait_for_review_again(api):
    admin = api.as_admin()
    admin.set_policy(require_review=True)
    principle = admin.accept(api.store("principle")["review"])
    ok(admin.memory("DELETE", principle["uid"], purge=True))
    assert [api.store("principle")["review"]] == ids(api.inbox())
