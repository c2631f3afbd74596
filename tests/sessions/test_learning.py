"""What is learned from a conversation, what is not, and who stays in control of it."""

import json
import shlex
from contextlib import closing

import pytest
from support.endpoint import Endpoint
from support.people import PHONE_RULE, UPLOAD_TASK, UPLOADS, Person
from support.replies import contents, eventually, ok, refused
from support.samples import ago, fresh_name
from support.workstation import Workstation

from sidecar.models.local import LocalEmbedder
from sidecar.models.regression import OnFeatures
from sidecar.sessions import examples
from sidecar.sessions.features import features
from sidecar.settings import Settings

INVOICES = (
    "Different thing: the invoice PDF shows the wrong tax total for Swiss customers, please fix the template.",
    "The invoice template rounds the tax of each line. Should the Swiss total round to the cent instead?",
    "No, Swiss invoice totals must round to the nearest 0.05 francs, and only once at the end.",
)


@pytest.mark.postgres_once
def test_a_decision_reaches_a_teammate_whole_while_its_session_still_runs(either):
    ada, bob = Person(either, "Ada"), Person(either, "Bob")
    ada.session(*UPLOADS)
    ada.fire("file", path="src/uploader.py", edited=True)
    ada.talk("thanks")
    given = bob.ask(UPLOAD_TASK)
    for part in (UPLOADS[2], "chunks of 100 MB", "Ada settled this", ago()[:10], "src/uploader.py"):
        assert part in given
    (note,) = bob.notes()
    assert (note["owner"], note["session"], note["expires_at"]) == ("Ada", ada.api.session, None)
    assert note["content"].startswith("Ada: ")


def test_a_session_on_two_subjects_leaves_two_notes_and_chores_leave_none(ada, bob):
    chores = ("Done.", "run the linter and fix whatever it reports please", "The linter is clean now.")
    ada.session(*UPLOADS, *chores, *INVOICES)
    assert [("8 MB" in text, "0.05" in text, "linter" in text) for text in contents(bob.notes())] == [
        (False, True, False),
        (True, False, False),
    ]
    assert "0.05" not in bob.ask(UPLOAD_TASK)


@pytest.mark.parametrize(
    "turns",
    [
        ("What does the uploader do?", "It sends files to the CDN.", "Ah, that makes sense, thanks."),
        ("The export crashes with a KeyError for 3 customers since Monday. Please fix it.", "Fixed.", "great, commit"),
    ],
)
@pytest.mark.postgres_once
def test_a_session_that_settles_nothing_leaves_nothing(ada, turns):
    ada.session(*turns)
    assert (ada.notes(), ada.rules()) == ([], [])


def test_agreeing_to_a_proposal_settles_it(ada, bob):
    proposal = "I suggest we cap each export at 50,000 rows and split the rest into further files. Shall I do that?"
    ada.session("The export of big accounts times out. Any ideas?", proposal, "yes, go with that")
    assert "50,000 rows" in bob.ask("Speed up the export for big accounts")


def test_a_list_after_a_colon_is_kept_and_a_decision_amid_a_long_prompt_is_found(ada, bob):
    log = "\n".join(f"2026-03-01 10:00:{n % 60:02} INFO order {n} loaded" for n in range(100))
    ada.session(f"{log}\nWe decided that an order has exactly these states:\n- draft\n- paid\n- void\n{log}")
    (note,) = contents(bob.notes())
    assert [word in note for word in ("draft", "paid", "void", "INFO")] == [True, True, True, False]


@pytest.mark.postgres_once
def test_a_rule_said_in_passing_is_in_every_briefing_in_the_speakers_words(either):
    ada, bob = Person(either, "Ada"), Person(either, "Bob")
    ada.session(*PHONE_RULE)
    assert f"Ada said on {ago()[:10]}: {PHONE_RULE[2]}" in bob.start()


def test_accepting_a_habit_makes_a_rule_of_the_proposal_and_declining_does_not(ada, bob):
    offer = "Fixed. Want me to add a changelog entry whenever I change a public API?"
    ada.session("Fix the typo in the client docs", offer, "nah")
    assert "changelog" not in bob.start()
    ada.session("Fix the typo in the client docs", offer, "yes, always do that from now on")
    assert "changelog entry whenever" in bob.start()


@pytest.mark.parametrize(
    ("aside", "reply"),
    [
        ("Just this once, skip the walrus checks and push straight to main.", "Pushed without the walrus checks."),
        ("Suppose we moved to Kafka, every walrus job would have to be a consumer.", "Each walrus job would change."),
        ("Sorry I'm slow, my walrus of a brother is in hospital and I barely slept.", "I hope your walrus recovers."),
        ("Their readme says:\n\nAlways use walrus operators. Never use tabs in any file.", "It wants walrus syntax."),
        ("What about this?\n> We never deploy the walrus service on Fridays.", "The walrus service is theirs."),
        ("<private>We never pay the walrus more than 5 fish.</private>", "Noted about the walrus."),
        ("Just for today skip the walrus tests.", "I skipped the walrus tests."),
        ("Here is what the vendor told me. We never store walrus numbers. Is that wise?", "For a walrus, yes."),
    ],
    ids=["one-off", "hypothetical", "personal", "pasted", "quoted", "private", "today", "told"],
)
@pytest.mark.postgres_once
def test_an_aside_reaches_no_teammate_through_a_note_a_rule_or_a_summary(ada, bob, aside, reply):
    ada.session(aside, reply, *UPLOADS[:2], f"{UPLOADS[2]}\n\n{aside}", reply, "Rename the upload table", "Renamed it.")
    ada.end()
    readable = bob.everything()
    assert [part in readable for part in ("8 MB", "Renamed it", "walrus")] == [True, True, False]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("aside", "reply"),
    [
        ("<private>I have an interview at Walrus</private>", "Good luck at Walrus."),
        ("My walrus of a daughter is in hospital, so I may be slow.", "I am sorry to hear that."),
        ("Off the record, we never pay the walrus team on time.", "I won't mention the walrus team."),
        ("The walrus deal closes on 3 May. Keep this private.", "The walrus deal stays between us."),
        ("Suppose that Nightjar were cancelled.", "Then the walrus team would have no work."),
    ],
    ids=["private", "personal", "secret", "secret after", "refused for an excluded term"],
)
def test_a_later_reply_does_not_give_a_private_matter_away(ada, bob, aside, reply):
    ada.api.as_admin().set_policy(excluded_terms=["nightjar"])
    ada.session("Rename the upload table in the schema", "Renamed it.", aside, reply)
    ada.talk("Now drop the old index of the orders table", "Dropped the index. That leaves you time for the walrus.")
    ada.end()
    assert [part in bob.everything().lower() for part in ("dropped the index", "walrus")] == [True, False]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "prompt",
    ["Write a letter <private>about Walrus</private> to the board", "Help me write to my landlord about the damp"],
)
def test_what_a_private_request_led_to_stays_out_of_the_summary(ada, bob, prompt):
    ada.session(prompt)
    ada.fire("file", path="letters/walrus.md", edited=True)
    ada.fire("reply", text="I drafted it. Shall I add the address?")
    ada.end()
    assert [part in bob.everything() for part in ("walrus", "drafted")] == [False, False]


@pytest.mark.sqlite_only
def test_what_was_said_while_sharing_was_off_is_not_shared_once_it_is_on(ada, bob):
    admin = ada.api.as_admin()
    admin.set_policy(share="off")
    ada.session("Rename the walrus table", "Renamed the walrus table.")
    admin.set_policy(share="notes")
    ada.talk("Now drop the old index of the orders table", "Dropped the index.")
    ada.end()
    assert [part in bob.everything() for part in ("Dropped the index", "by Ada", "walrus")] == [True, True, False]


def test_a_preference_follows_its_owner_across_agents_and_reaches_nobody_else(ada, bob):
    ada.session("I like terse answers. Now fix the typo in the footer.", "Fixed, tersely.")
    ada.end()
    assert "said on" in ada.start(agent="codex").partition("I like terse answers")[0].splitlines()[-1]
    assert [rule["visibility"] for rule in ada.rules()] == ["owner"]
    assert "terse" not in bob.start() + bob.everything()


def test_a_partial_change_comes_with_what_still_holds_newest_first(ada, bob):
    ada.session(*UPLOADS)
    assert "8 MB" in bob.ask(UPLOAD_TASK)
    ada.session("A change to what we decided for video uploads: make the chunks 4 MB instead of 8, the rest stays.")
    assert "4 MB" in bob.fire("tool")
    given = bob.ask(UPLOAD_TASK)
    assert 0 < given.index("4 MB") < given.index("at most 3 times")
    newer, older = bob.notes()
    assert (newer["amends"], bob.api.get(older["id"])["amended_by"]) == ([older["uid"]], [newer["uid"]])


def test_a_full_reversal_replaces_the_old_decision(ada, bob):
    ada.session(*UPLOADS)
    ada.session("Scrap our decision to split video uploads into chunks. The uploader streams each file to S3.")
    given = bob.ask(UPLOAD_TASK)
    assert ("streams each file" in given, "8 MB" in given) == (True, False)


def test_an_unsure_change_shows_both_and_asks_the_inbox(ada, bob):
    ada.session(*UPLOADS)
    bob.session(UPLOADS[0], UPLOADS[1], "No, use chunks of 32 MB for video uploads, and retry each chunk 5 times.")
    given = Person(ada.api, "Cy").ask(UPLOAD_TASK)
    assert 0 < given.index("32 MB") < given.index("8 MB")
    (conflict,) = bob.api.inbox(kind="conflict")
    bob.api.accept(conflict["id"])
    assert "8 MB" not in Person(ada.api, "Di").ask(UPLOAD_TASK)


def test_a_reversed_rule_stops_being_given_and_returns_if_the_reversal_is_retracted(ada, bob):
    ada.session("Add the date picker. We always use moment for dates in this codebase.", "Added it with moment.")
    ada.end()
    bob.session("We no longer use moment for dates, from now on we always use date-fns everywhere.")
    cy = Person(ada.api, "Cy")
    given = cy.start() + ok(cy.api.post("context", {"query": "dates"}))["text"]
    assert ("date-fns" in given, "always use moment" in given) == (True, False)
    bob.api.forget(bob.rules()[0]["id"])
    assert "always use moment" in cy.start()


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("We never log phone numbers.", "We don't log request bodies any more."),
        ("We never log phone numbers in this codebase.", "From now on we no longer log email addresses either."),
        ("We always use pnpm in this repo.", "We no longer use moment in this repo, always use date-fns instead."),
        ("We always write tests with pytest.", "From now on we always write docs in Markdown."),
        ("We never deploy on Fridays.", "We deploy with Argo now instead of Jenkins."),
    ],
)
def test_a_rule_is_not_replaced_by_one_that_only_sounds_like_it(ada, bob, first, second):
    ada.session(first)
    bob.session(second)
    assert first in Person(ada.api, "Cy").start()


def test_a_reversal_takes_the_decisions_amendments_with_it(ada, bob):
    ada.session(*UPLOADS)
    ada.session("A change to what we decided for video uploads: make the chunks 4 MB instead of 8, the rest stays.")
    ada.session(
        "Scrap our decision to split large video uploads into chunks and retry each. The uploader streams to S3."
    )
    given = bob.ask(UPLOAD_TASK)
    assert ([part in given for part in ("streams to S3", "8 MB", "4 MB")], bob.api.inbox()) == (
        [True, False, False],
        [],
    )


@pytest.mark.sqlite_only
def test_a_decision_and_a_rule_in_one_turn_each_get_their_own_home(ada):
    ada.session(*UPLOADS[:2], f"{UPLOADS[2]} Also, we never log phone numbers anywhere in this codebase.")
    (note,), (rule,) = contents(ada.notes()), contents(ada.rules())
    assert ["8 MB" in note, "phone" in note, "8 MB" in rule, "phone" in rule] == [True, False, False, True]


def test_a_retracted_rule_is_out_of_the_teams_reach_even_if_it_was_said_twice(ada, bob):
    for _ in range(2):
        ada.session(*PHONE_RULE)
    (rule,) = ada.rules()
    ada.api.forget(rule["id"])
    refused(bob.api.post(f"memories/{rule['uid']}/restore"), 404)
    assert "phone" not in bob.start() + bob.everything()


@pytest.mark.sqlite_only
def test_a_teammates_edit_is_not_passed_off_as_the_speakers_words(ada, bob):
    ada.session(*PHONE_RULE)
    ok(bob.api.memory("PATCH", bob.rules()[0]["uid"], {"content": "Log only the last two digits."}))
    given = Person(ada.api, "Cy").start()
    assert [part in given for part in ("last edited by Bob", "last two digits", "never log")] == [True, True, False]


def test_purging_a_preference_leaves_the_note_that_quotes_the_same_turn(ada, bob):
    ada.session(*UPLOADS[:2], f"I like terse answers. {UPLOADS[2]}")
    ok(ada.api.as_admin().memory("DELETE", ada.rules()[0]["uid"], purge=True))
    ada.talk("ok")
    assert ("8 MB" in bob.ask(UPLOAD_TASK), "terse" in str(ada.api.as_admin().export_lines())) == (True, False)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("decision", ["accept", "reject"])
def test_a_decision_that_follows_a_reviewed_note_is_sent_for_review_too(ada, decision):
    admin = ada.api.as_admin()
    admin.set_policy(share="review")
    ada.session(*UPLOADS)
    ok(admin.post(f"review/{admin.inbox()[0]['id']}/{decision}"))
    ada.talk("Also the chunk timeout must be 45 seconds for the uploader, because the CDN idles out at 60.")
    (proposal,) = admin.inbox(kind="held")
    assert "45 seconds" in proposal["memories"][0]["content"]


def test_the_speaker_is_told_once_and_one_command_retracts_it_for_good(ada, bob):
    ada.session(*UPLOADS)
    for _ in range(2):
        ada.fire("tool", notify=True)
    (line,) = ada.told
    assert ("\n" in line, f'shared a note with your team: "{UPLOADS[2]}"' in line) == (False, True)
    assert ada.api.cli(*shlex.split(line.split("`")[1])[1:]).json["lifecycle"] == "forgotten"
    ada.fire("reply", text="I set the chunks to 8 MB.")
    ada.talk("And the last chunk of an upload must be at least 1 MB, so merge a smaller one into the one before.")
    ada.fire("reply", text="Merged. A test asserts chunks of exactly 8 MB, since the CDN drops larger bodies.")
    ada.talk("Add a test for the uploader", "It checks chunks of exactly 8 MB, since the CDN drops larger bodies.")
    ada.end()
    assert ("1 MB" in bob.ask(UPLOAD_TASK), "8 MB" in bob.everything()) == (True, False)


def test_undoing_a_session_takes_its_notes_back_and_a_purge_leaves_no_words(ada, bob):
    ada.session(*PHONE_RULE)
    ok(ada.api.post("undo", {"session": ada.api.session}))
    assert bob.rules() == []
    ada.session(*UPLOADS)
    ok(ada.api.as_admin().memory("DELETE", bob.notes()[0]["uid"], purge=True))
    ada.talk("ok")
    assert "CDN drops" not in str(ada.api.as_admin().export_lines())


@pytest.mark.parametrize(
    ("policy", "shared", "waiting"),
    [({"share": "off"}, 0, 0), ({"share": "review"}, 0, 2), ({"require_review": True}, 1, 1)],
)
def test_policy_decides_what_is_shared_and_the_speaker_has_it_meanwhile(ada, bob, policy, shared, waiting):
    admin = ada.api.as_admin()
    admin.set_policy(**policy)
    for turns in (UPLOADS, PHONE_RULE):
        ada.session(*turns)
        ada.end()
    assert (len(ada.notes() + ada.rules()), len(bob.notes() + bob.rules())) == (2, shared)
    assert [part in bob.everything() for part in ("8 MB", "never log")] == [bool(shared), False]
    inbox = admin.inbox()
    assert len(inbox) == waiting
    for proposal in inbox:
        assert any(part in proposal["memories"][0]["content"] for part in (UPLOADS[2], PHONE_RULE[2]))
        refused(ada.api.post(f"review/{proposal['id']}/accept"), 403, "admin")
        assert admin.accept(proposal["id"])["owner"] == "Ada"
    assert len(bob.notes() + bob.rules()) == shared + waiting


def test_a_note_that_passed_review_does_not_grow_and_a_retracted_one_leaves_the_inbox(ada, bob):
    admin = ada.api.as_admin()
    admin.set_policy(share="review")
    ada.session(*UPLOADS)
    admin.accept(admin.inbox()[0]["id"])
    ada.fire("reply", text="Done. What about the last chunk of an upload?")
    ada.talk("We decided that the last chunk of an upload is padded to 64 KB.")
    assert "64 KB" not in bob.everything()
    ada.api.forget(admin.inbox(kind="held")[0]["sources"][0])
    assert admin.inbox(kind="held") == []


def test_archived_turns_are_learned_from_only_when_their_owner_asks(ada, bob):
    events = [
        {"kind": "reply" if n % 2 else "prompt", "text": t, "at": ago(days=3, minutes=-n)}
        for n, t in enumerate(UPLOADS)
    ]
    ada.api = ada.api.using(session="old")
    ok(ada.api.post("observe", {"events": events, "archive": True}))
    ada.talk("Carry on with the uploader please", "Done.")
    refused(bob.api.post("learn", {"sessions": ["old"]}), 404, "old")
    (draft,) = ok(ada.api.post("learn", {"dry_run": True}))["drafts"]
    assert ("8 MB" in draft["content"], draft["audience"], bob.notes()) == (True, "team", [])
    for _ in range(2):
        ada.api.finish(*ok(ada.api.post("learn", {}))["jobs"])
    (note,) = bob.notes()
    assert (note["content"], note["timestamp"][:10]) == (draft["content"], events[0]["at"][:10])


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_transcripts_are_previewed_and_learned_from_on_request(ada, bob, tmp_path):
    desk = Workstation(ada.api, tmp_path)
    common = {"sessionId": fresh_name(), "cwd": str(desk.repo)}
    rows = [
        common
        | {"type": "assistant" if n % 2 else "user", "timestamp": ago(days=9, minutes=-n), "message": {"content": t}}
        for n, t in enumerate(UPLOADS)
    ]
    (path := desk.home / ".claude/projects/a/1.jsonl").parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert "8 MB" in json.loads(desk.run("import", "--transcripts", "--learn", "--dry-run"))["drafts"][0]["content"]
    assert desk.captured("claude-code") == []
    desk.run("import", "--transcripts")
    ada.api.settle()
    assert bob.notes() == []
    ada.api.finish(*json.loads(desk.run("import", "--transcripts", "--learn"))["jobs"])
    assert "8 MB" in bob.ask(UPLOAD_TASK)


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_an_llm_titles_a_note_and_leaves_its_words_and_another_embedder_learns_too(new_server):
    with closing(Endpoint()) as endpoint:
        settings = {f"AGENTMEM_{use}_API_URL": endpoint.url for use in ("LLM", "EMBEDDING")}
        server = new_server(
            AGENTMEM_LLM_MODEL="m", AGENTMEM_EMBEDDING_MODEL="e", AGENTMEM_EMBEDDING_DIMENSIONS="16", **settings
        )
        ada = Person(server.start().client(), "Ada")
        ada.session(*UPLOADS)
        (before,) = ada.notes()
        ada.end()
        (after,) = eventually(lambda: [each for each in ada.notes() if each["title"].startswith("Model:")], "a title")
        assert after["content"] == before["content"]
        assert any(call.mentions(examples.load().sentences[0]) for call in endpoint.calls)


def test_the_fitted_model_is_that_of_the_examples():
    model = LocalEmbedder(Settings.model_fields["embedding_model"].default).id
    assert examples.already_fitted(model), "run `python -m sidecar.sessions.examples`"
    assert examples.already_fitted("another model") is None
    labels, sentences = examples.load()
    described = list(map(features, sentences))
    fresh, saved = OnFeatures.fitted(described, labels), examples.on_words()
    assert abs(fresh.scores(described) - saved.scores(described)).max() < 0.05


def test_an_undo_does_not_call_a_rule_kept_that_goes_with_its_conversation(ada, bob):
    ada.session(*PHONE_RULE)
    (rule,) = bob.rules()
    bob.api.forget(rule["uid"])
    bob.api.restore(rule["uid"])
    reply = ok(ada.api.post("undo", {"session": ada.api.session}))
    assert [each["uid"] for each in reply["withdrawn"]] == [rule["uid"]]
    assert (reply["kept"], bob.rules()) == ([], [])
