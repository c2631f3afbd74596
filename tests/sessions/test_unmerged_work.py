"""What agents on other branches are given of unmerged work. tests/hosts has the tests with real repositories."""

import pytest
from support.people import PHONE_RULE, UPLOAD_TASK, UPLOADS, Person
from support.replies import ok
from support.samples import item


@pytest.fixture
def ada(api):
    person = Person(api, "ada")
    person.place |= {"branch": "try-chunks", "commit": "a" * 40}
    person.start()
    return person


@pytest.fixture
def bob(api):
    return Person(api, "bob")


def briefings(person):
    text = person.start()
    return text + person.api.compact_briefing() + ok(person.api.post("context", {}))["text"]


def test_a_note_reaches_another_branch_only_for_its_task_and_marked(api, ada, bob):
    ada.session(*UPLOADS)
    ada.end()
    api.run("digest")
    (note,) = bob.notes()
    assert (note["branch"], note["commit"], note["branch_status"]) == ("try-chunks", "a" * 40, "unmerged")
    assert "upload" not in briefings(bob)
    assert "(Unmerged work on branch try-chunks.) ada settled" in bob.ask(UPLOAD_TASK)
    bob.place["branch"] = "try-chunks"
    assert "upload" in briefings(bob)
    given = bob.ask(UPLOAD_TASK)
    assert ("8 MB" in given, "Unmerged" in given) == (True, False)


def test_rules_and_pins_belong_to_no_branch(ada, bob):
    ada.session(*PHONE_RULE)
    ada.api.store(content="Pinned at once", pinned=True)
    ada.api.update(ada.api.store(content="Pinned later")["uid"], pinned=True)
    given = bob.start()
    assert all(words in given for words in ("phone numbers", "Pinned at once", "Pinned later"))
    assert "Unmerged" not in given


def test_a_fact_keeps_its_value_on_other_branches(api, ada, bob):
    api.store("fact", key="queue", content="Jobs use RabbitMQ")
    ada.api.store("fact", key="queue", content="Jobs use Kafka")
    given = briefings(bob) + bob.fire("tool")
    assert ("RabbitMQ" in given, "Kafka" in given) == (True, False)
    assert "Kafka" in ada.start()
    (hit,) = bob.api.search("jobs queue")
    assert (
        hit["caveat"]
        == 'Unmerged work on branch try-chunks. Outside that branch the value is still: "Jobs use RabbitMQ".'
    )


def test_unmerged_work_does_not_take_away_what_it_supersedes(api, ada, bob):
    old = api.store(title="Queue", content="Background jobs use RabbitMQ")
    ada.api.store(title="Queue", content="Background jobs use Kafka", supersedes=[old["uid"]])
    assert "Kafka" not in briefings(bob)
    given = bob.ask("Add a queue for background jobs")
    assert given.index("Unmerged") < given.index("Kafka") < given.index("RabbitMQ")


def test_a_correction_made_on_a_branch_leaves_a_memory_the_projects(api, ada):
    uid = api.store(content="Use the quue")["uid"]
    assert "branch_status" not in ada.api.update(uid, content="Use the queue")


def test_the_branch_comes_from_the_data_or_else_from_headers(api):
    headers = {"X-Branch": "spike", "X-Commit": "abc123"}
    for data in ({}, {"branch": "main"}, {"branch": None}):
        ok(api.post("store", item(**data), headers))
    found = [(each["branch"], each["commit"], each.get("branch_status")) for each in api.recall()]
    assert found == [(None, None, None), ("main", None, None), ("spike", "abc123", "unmerged")]
    copy = api.server.admin.using(project=api.project + "-copy")
    ok(copy.import_lines(api.export_lines()))
    assert len(copy.recall(branch="spike", branch_status="unmerged")) == 1


def test_a_policy_turns_injection_off_and_leaves_capture_on(api, ada):
    api.store("principle", content="Always squash")
    api.as_admin().set_policy(inject=False)
    assert ada.start() + ada.fire("prompt", text="Should I squash these commits?") == ""
    assert len(ada.api.recall(type="prompt")) == 1
