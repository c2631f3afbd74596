"""What an agent is given at its start, at a prompt, and at a file or command."""

import pytest
from support.people import UPLOAD_TASK, UPLOADS, Person
from support.replies import ok, refused
from support.samples import ago, item

LOG = "\n".join(f"2026-03-01 10:00:{n % 60:02} ERROR worker-{n} lost its connection to shard {n}" for n in range(120))
WHY = "Taxes are cut, not rounded\n\nThe ledger truncates to 4 decimals,\nso rounding here left 0.01 differences."


@pytest.fixture
def ada(either):
    return Person(either, "Ada")


@pytest.fixture
def bob(either):
    return Person(either, "Bob")


def commit(api, sha, message, *files):
    data = item(
        id=f"commit-{sha}", type="commit", title=message.split("\n")[0], content=message, files=files, agent="Grace"
    )
    ok(api.import_lines([data]))


@pytest.mark.parametrize("prompt", ["ok", "hi", "Yes!", "continue", "go ahead", "thanks, looks good"])
@pytest.mark.postgres_once
def test_small_talk_brings_nothing(ada, prompt):
    ada.api.store(content="The health route answers ok, hi, yes, continue, go ahead or thanks when it looks good")
    ada.api.settle()
    assert ada.ask(prompt) == ""


@pytest.mark.postgres_once
def test_the_first_real_prompt_is_the_task_and_the_goal(ada, bob):
    bob.api.store(title="Weblate", content="Translations are pulled from Weblate every night")
    bob.api.settle()
    assert ada.ask("<task-notification><status>completed</status></task-notification>") == ""
    assert ada.fire("prompt", text="hello") == ""
    assert "Weblate every night" in ada.fire("prompt", text="Add Dutch to the translations")
    ada.end()
    assert "## Goal\n- Add Dutch to the translations" in bob.api.recall("summaries")[0]["content"]


@pytest.mark.parametrize(
    "shape", ["{log}\n{question}", "{question}\n{log}", "{log}\n{question}\n{log}", "{long}{question}"]
)
@pytest.mark.postgres_once
def test_a_long_prompt_gets_its_memory(ada, shape):
    ada.api.store(title="Backup", content="The nightly backup goes to the Oslo bucket")
    ada.api.settle()
    long = "".join(f"Paragraph {n} says nothing much about the weather. " for n in range(600))
    assert "Oslo" in ada.ask(shape.format(log=LOG, long=long, question="Where does the nightly backup go?"))


@pytest.mark.postgres_once
def test_a_prompt_gets_at_most_three_items_and_a_general_question_none(ada):
    ada.api.batch([item(title=f"Tax rule {n}", content=f"Region {n} rounds the tax on invoices up") for n in range(8)])
    ada.api.store(title="Lists", content="The Python importer builds a list and a tuple of each row")
    ada.api.settle()
    assert 1 <= ada.ask("How is the tax on invoices rounded?").count("rounds the tax") <= 3
    assert ada.ask("What's the difference between a list and a tuple in Python?") == ""


@pytest.mark.postgres_once
def test_a_commit_comes_whole_and_a_huge_memory_says_that_it_was_cut(ada):
    commit(ada.api, "abc123", WHY + " More on the ledger." * 150 + " The end.", "tax.py")
    ada.api.store(title="Walrus manual", content="How to feed the walrus. " * 2000)
    ada.api.settle()
    given = ada.ask("Why are taxes cut and not rounded?")
    assert ("Grace wrote on" in given, "in commit abc123" in given, "The end." in given) == (True, True, True)
    given = ada.ask("How do I feed the walrus?")
    assert ("Cut from 48," in given, len(given) < 6000) == (True, True)


def test_the_briefing_has_pins_rules_and_state_and_no_sample_of_activity(ada, bob):
    ada.api.store(content="A recent walrus decision")
    ada.api.store("principle", content="Never deploy on a Friday")
    ada.api.store("lesson", content=(pinned := "Read the runbook first. " * 400 + "END"), pinned=True)
    ada.api.set_state("Moving invoices")
    given = bob.start() + bob.fire("tool")
    assert [part in given for part in (pinned, "Friday", "Moving invoices", "`remember`", "walrus")] == [True] * 4 + [
        False
    ]
    assert pinned in bob.api.compact_briefing()
    assert [each["content"] for each in bob.api.briefing()["pinned"]] == [pinned]
    assert pinned in ok(bob.api.post("context", {"budget_tokens": 5000}))["text"]


@pytest.mark.postgres_once
def test_a_rule_beyond_the_briefings_budget_comes_with_its_task(ada):
    ada.api.store("principle", name="walrus", content="Feed the walrus only herring", importance=0.1)
    ada.api.batch(
        [item("principle", name=f"rule {n}", content=f"Module {n} keeps its own tests. " * 6) for n in range(60)]
    )
    ada.api.settle()
    assert "herring" not in ada.start()
    assert "herring" in ada.fire("prompt", text="Feed the walrus")


def test_a_file_or_a_command_brings_what_is_about_it_once(ada, bob):
    commit(ada.api, "abc123", WHY, "billing/tax.py")
    commit(ada.api, "def456", "Tidy up", "billing/tax.py")
    ada.api.store(title="Rates", content="The rates in rates.py come from the tax office")
    ada.api.store(title="Other", content="The walrus lives in shop/rates.py")
    ada.api.store(title="Seeding", content="`make seed` wipes the shared database")
    bob.start()
    given = bob.fire("file", path="billing/tax.py")
    assert ("0.01 differences" in given, "Tidy up" in given) == (True, False)
    given = bob.fire("file", path="billing/rates.py", edited=True)
    assert ("tax office" in given, "walrus" in given) == (True, False)
    assert bob.fire("command", text="make test", ok=True) == ""
    assert "wipes" in bob.fire("command", text="cd api && DEBUG=1 make seed -j2", ok=True)
    assert bob.fire("file", path="billing/tax.py", edited=True) + bob.fire("command", text="make seed") == ""


def test_of_a_files_many_commits_only_one_that_bears_on_the_task_is_given(ada):
    commit(ada.api, "abc123", WHY, "tax.py")
    for n in range(5):
        commit(ada.api, f"fff00{n}", f"Walrus {n}\n\nThis moves helper number {n} to where it is used.", "tax.py")
    ada.api.settle()
    ada.ask("Add a login page")
    assert ada.fire("file", path="tax.py") == ""


@pytest.mark.postgres_once
def test_a_subagent_gets_its_own_memories_and_its_words_are_not_the_users(ada, bob):
    ada.session(*UPLOADS)
    ada.api.store("principle", content="Never deploy on a Friday")
    ada.api.store(content="Taxes round down", files=["tax.py"])
    bob.ask(UPLOAD_TASK)
    given = bob.fire("start", subagent="a1")
    assert ("Friday" in given, "8 MB" in given, "left off" in given) == (True, True, False)
    bob.fire("prompt", subagent="a1", text="We never use the walrus operator anywhere in this codebase.")
    assert "round down" in bob.fire("file", subagent="a1", path="tax.py")
    assert "round down" in bob.fire("file", path="tax.py", edited=True)
    bob.api.settle()
    assert "walrus" not in bob.everything()


@pytest.mark.postgres_once
def test_where_was_i_is_the_owners_last_work_in_this_repository_and_branch(ada, bob):
    ada.session("hello", "Hi!", "Add a quokka exporter")
    ada.fire("file", path="src/quokka.py", edited=True)
    ada.fire("reply", text="I added the exporter. " + "It works. " * 40 + "TODO: retry on a timeout. " + "Fine. " * 80)
    parts = (
        "Goal: Add a quokka exporter",
        "src/quokka.py",
        "I added the exporter",
        "Left to do: TODO: retry on a timeout",
    )
    ada.fire("compact")
    for given in (ada.fire("start", source="compact"), ada.start(agent="codex")):
        assert [part for part in parts if part not in given] == []
    assert "quokka" not in bob.start()
    for elsewhere in ({"branch": "fix"}, {"branch": "main", "repository": "team-site"}):
        ada.place |= elsewhere
        assert "quokka" not in ada.start()


@pytest.mark.postgres_once
def test_a_resumed_session_hears_of_later_work_and_a_compacted_one_gets_its_tasks_memories_again(ada, bob):
    ada.session(*UPLOADS)
    bob.ask(UPLOAD_TASK)
    first = bob.api.session
    bob.session("Add a quokka exporter", "Added.")
    bob.api = bob.api.using(session=first)
    assert "quokka" in bob.fire("start", source="resume")
    assert "8 MB" in bob.fire("start", source="compact")


def test_teammates_see_a_keys_label_and_never_its_id(api):
    key = ok(api.server.admin.post("/v1/keys", {"label": "Grace", "projects": [api.project]}))
    api.using(key=key["key"]).store("principle", content="Never deploy on a Friday")
    for given in (Person(api, "Bob").start(), ok(api.post("context", {}))["text"]):
        assert ("Grace" in given, key["id"] in given) == (True, False)


@pytest.mark.parametrize(
    ("text", "kind", "visibility"),
    [
        ("We never log phone numbers.", "principle", "shared"),
        ("Remember that we always squash commits when merging.", "principle", "shared"),
        ("Refunds over 500 EUR wait 48 hours, not 24, because the bank recalls them.", "event", "shared"),
        ("I prefer short answers without emoji.", "principle", "owner"),
    ],
)
def test_remember_chooses_the_kind_and_title(api, text, kind, visibility):
    reply = ok(api.post("remember", {"text": text}))
    record = api.get(reply["id"])
    assert (record["kind"], record["visibility"], record["content"]) == (kind, visibility, text)
    assert reply["title"] in text
    assert ok(api.post("remember", {"text": text}))["uid"] == reply["uid"]


@pytest.mark.postgres_once
def test_remember_works_as_a_tool_and_a_command_and_links_what_it_amends(ada, bob):
    with ada.api.mcp() as mcp:
        first = mcp.call("remember", text="Exports are capped at 50,000 rows and use gzip.", files=["export.py"])
    change = "A change to the export cap that we decided on: make it 20,000 rows instead of 50,000, the rest stays."
    second = ada.api.cli("remember", *change.split()).json
    ada.api.settle()
    assert ada.api.get(second["id"])["amends"] == [first["uid"]]
    bob.start()
    given = bob.fire("file", path="export.py")
    assert 0 < given.index("20,000") < given.index("gzip")
    ada.api.cli("remember", "--pinned", stdin=b"The walrus is fed at noon.")
    assert "fed at noon" in bob.start()
    refused(ada.api.post("remember", {"text": " "}), 400, "text")


def test_a_shared_pin_needs_review_like_a_principle(api):
    api.as_admin().set_policy(require_review=True)
    held = api.store(content="Always feed the walrus", pinned=True, timestamp=ago(days=9))
    assert "uid" in api.store(content="My own", pinned=True, visibility="owner")
    bob = Person(api, "Bob")
    assert "walrus" not in bob.start()
    api.as_admin().accept(held["review"])
    assert "walrus" in bob.start()
