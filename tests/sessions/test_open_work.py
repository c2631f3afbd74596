"""A next action leaves what agents are given once later work completes it, and only then."""

import json

import pytest
from support.people import Person
from support.replies import ok
from support.workstation import Workstation

from sidecar.dates import time

pytestmark = pytest.mark.sqlite_only

RETRIES, DOCS = "retries to the webhook sender", "document the signing secret"
ASKED = "Write the webhook sender"
LEFT = f"The sender works. TODO: add {RETRIES}. TODO: {DOCS}."


@pytest.fixture
def ada(api):
    return Person(api, "ada")


@pytest.fixture
def bob(api):
    return Person(api, "bob")


def commit(api, message, later=0):
    at = time.iso(time.now() + later)
    return api.store(type="commit", title=message.partition("\n")[0], content=message, timestamp=at)


def briefings(person):
    """The hook's briefing, `context`, and the `session` briefing."""
    api = person.api
    return [person.start(), ok(api.post("context", {}))["text"], api.compact_briefing()]


@pytest.mark.parametrize(
    "reply",
    [
        LEFT,
        f"The sender works.\n\nNext steps:\n- Add {RETRIES}\n- Then {DOCS}",
        "The sender works. " + "It is fast. " * 40 + f"TODO: add {RETRIES}. TODO: {DOCS}. " + "It is small. " * 40,
    ],
    ids=["sentences", "list", "long"],
)
def test_a_commit_closes_one_action_everywhere_and_its_revert_opens_it_again(api, ada, reply):
    ada.session(ASKED, reply)
    ada.end()
    assert [RETRIES in each for each in briefings(ada)] == [True] * 3
    commit(api, f"Add {RETRIES}")
    assert [(RETRIES in each, DOCS in each) for each in briefings(ada)] == [(False, True)] * 3
    commit(api, f'Revert "Add {RETRIES}"')
    assert [RETRIES in each for each in briefings(ada)] == [True] * 3


def test_work_that_came_before_the_action_does_not_close_it(api, ada, bob):
    commit(api, f"Add {RETRIES}", later=-time.HOUR)
    bob.session("Look after the webhooks", f"I added {RETRIES}.")
    ada.session(ASKED, LEFT)
    bob.end()
    assert RETRIES in ada.start()


@pytest.mark.parametrize(
    ("prompt", "reply", "closes"),
    [
        ("Look after the webhooks", f"I added {RETRIES}.", True),
        ("Look after the webhooks", f"I started to add {RETRIES}.", False),
        (f"Add {RETRIES}", "I could not build the project.", False),
        ("<private>Look after the webhooks</private>", f"I added {RETRIES}.", False),
    ],
)
def test_a_teammates_session_closes_an_action_only_by_what_it_shares(ada, bob, prompt, reply, closes):
    ada.session(ASKED, LEFT)
    bob.session(prompt, reply)
    bob.end()
    ada.end()
    text = ada.start()
    assert (RETRIES in text, DOCS in text) == (not closes, True)
    assert (f"TODO: add {RETRIES}" in ok(ada.api.post("context", {}))["text"]) != closes


def test_a_later_reply_of_the_same_session_closes_an_action(ada):
    ada.session(ASKED, LEFT, "Carry on with the sender", f"I added {RETRIES}.")
    ada.end()
    assert [("TODO: add" in each, DOCS in each) for each in briefings(ada)] == [(False, True)] * 3


@pytest.mark.parametrize("job", ["day", "month"])
def test_a_to_do_event_leaves_digests_roll_ups_and_the_context_of_a_task(api, job):
    earlier = time.iso(time.now() - time.DAY)
    api.store(type="todo", title=f"Add {RETRIES}", content="The receiver drops calls at night.", timestamp=earlier)
    api.store(type="todo", title="Rotate the signing key", timestamp=earlier)
    api.store(type="todo", title=f"Add {RETRIES}", content="Also cap the queue.", timestamp=earlier)
    api.run("summarize", period=earlier[: 10 if job == "day" else 7])

    def given():
        texts = [ok(api.post("context", {"query": query}))["text"] for query in ("", f"{RETRIES} drops calls at night")]
        return [(each.count("drops calls") > 0, "signing key" in each and "cap the queue" in each) for each in texts]

    assert given() == [(True, True)] * 2
    done = api.store(type="work_session", title="Webhooks", content=f"Added {RETRIES}.")
    assert given() == [(False, True)] * 2
    api.forget(done["id"])
    assert given() == [(True, True)] * 2


def test_through_the_hook_an_imported_commit_closes_an_action(api, tmp_path):
    desk = Workstation(api, tmp_path)
    desk.hook("claude-code", {"hook_event_name": "UserPromptSubmit", "prompt": ASKED})
    desk.hook("claude-code", {"hook_event_name": "Stop", "last_assistant_message": LEFT})
    desk.git(desk.repo, "commit", "--allow-empty", "-m", f"feat: add {RETRIES}")
    assert api.cli("import", "--git", desk.repo).code == 0
    out = desk.hook("claude-code", {"hook_event_name": "SessionStart", "source": "startup", "session_id": "s2"})
    text = json.loads(out)["hookSpecificOutput"]["additionalContext"]
    assert f"Last reply: The sender works. TODO: {DOCS}." in text


def test_work_on_an_unmerged_branch_closes_nothing_elsewhere(ada, bob):
    ada.session(ASKED, LEFT)
    bob.place["branch"] = "retries"
    bob.session("Look after the webhooks", f"I added {RETRIES}.")
    bob.end()
    assert RETRIES in ada.start()
