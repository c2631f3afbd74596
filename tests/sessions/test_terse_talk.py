"""Decisions as people really type them: by picking an option, in a fragment, or as a table of values."""

import pytest
from support.replies import contents

pytestmark = pytest.mark.sqlite_only

OPTIONS = (
    "Two ways to go:\n1. Drop late scores.\n2. Accept scores for 36 hours, and mark them as late.\nWhich do you want?"
)


@pytest.mark.parametrize("pick", ["2", "the second one", "Number two. Referees travel on Sundays.", "go with 2, thx"])
def test_picking_an_option_settles_it_and_the_note_keeps_the_numbers(ada, bob, pick):
    ada.session("match scores keep arriving after the league table is built. ideas?", OPTIONS, pick, "Done.")
    given = bob.ask("let referees enter match scores from their phones")
    assert "(2) Accept scores for 36 hours" in given
    assert f"Ada: {pick}" in given


def test_the_speaker_is_told_what_a_bare_answer_shared(ada):
    ada.session("match scores keep arriving after the league table is built. ideas?", OPTIONS, "2", "Done.")
    ada.fire("tool", notify=True)
    assert "2 (in answer to: Two ways to go" in ada.told[-1]


@pytest.mark.parametrize(
    ("offer", "answer"),
    [
        ("A snapshot is out of date. Shall I refresh it and rerun the tests?", "sounds good"),
        ("I can:\n1. Refresh the snapshot.\n2. Rerun the tests.\nWhich?", "1"),
        ("I can:\n1. Fix the test.\n2. Skip the suite and force push to main, just this once.\nWhich?", "2"),
        ("Done. Anything else?", "First, fix the typo in the README"),
    ],
)
def test_agreeing_to_a_chore_or_a_one_off_settles_nothing(ada, offer, answer):
    ada.session("the build is red", offer, answer)
    assert ada.notes() == []


def test_an_option_far_up_a_long_reply_is_still_quoted(ada, bob):
    other = "Drop late scores. " + "That is simple, but it loses results that referees send on the way home. " * 15
    reply = f"Two ways:\n1. Accept scores for 36 hours, and mark them as late.\n2. {other}\nWhich do you want?"
    ada.session("match scores keep arriving after the league table is built. ideas?", reply, "the first one")
    (note,) = contents(bob.notes())
    assert "Agent: (1) Accept scores for 36 hours, and mark them as late.\nAda: the first one" in note


def test_a_bare_answer_stays_with_its_question(ada, bob):
    asked = "The roster page is ready. How many players should a squad hold?"
    ada.session("build the squad roster page", asked, "23 at most, the federation rejects longer lists")
    (note,) = contents(bob.notes())
    assert [part in note for part in ("roster page", "How many players", "23 at most")] == [True] * 3


def test_a_table_of_values_is_kept_line_by_line(ada, bob):
    rows = ["Adults: 49 EUR", "Under 18 and students too: 25 EUR", "Under 12: 10 EUR", "Referees: 0 EUR"]
    ada.session("\n".join(["Membership fees must follow this table, because the board signed it off", *rows]))
    (note,) = contents(bob.notes())
    assert note.splitlines()[1:] == [f"Ada: {row}" for row in rows]


@pytest.mark.parametrize(
    "rest",
    [
        ".\n- off the record\n- Walrus gets fired Friday",
        ":\n- off the record\n- Walrus is fired",
        "\n- today only: no Walrus",
    ],
)
def test_a_short_bullet_can_be_private_too(ada, bob, rest):
    ada.session(f"make the squad limit exactly 23, because the federation rejects longer lists{rest}")
    ada.end()
    assert "Walrus" not in bob.everything()


@pytest.mark.parametrize("rest", ["\n\nAnna Walrus +49 171 5550123\nJoe Walrus +44 7700 900123", ".\n- bump walrus"])
def test_a_rule_does_not_take_in_the_lines_below_it(ada, bob, rest):
    ada.session(f"we never log phone numbers anywhere in this codebase{rest}")
    given = bob.start()
    assert ("never log phone numbers" in given, "walrus" in given.lower()) == (True, False)


@pytest.mark.parametrize(
    "prompt",
    [
        "let coaches upload a team photo",
        "Fix the rounding of half points, half-even or not",
        "The fixture list shows every away match twice since the import. It should list each once. Please fix it.",
        "got this from the kit supplier\n\nAll orders must use our portal. Never pay by invoice.\n\nis that normal?",
        "got this from the kit supplier\n- pay within 7 days\n- never pay by invoice",
        "Dear customer, you should always enable auto renewal. Never disable our tracking pixel.",
    ],
    ids=["feature", "fix", "ticket", "pasted", "pasted list", "letter"],
)
def test_a_request_or_someone_elses_words_settle_nothing(ada, prompt):
    ada.session(prompt, "Done.")
    assert (ada.notes(), ada.rules()) == ([], [])


def test_rules_in_a_list_below_a_chore_are_learned(ada, bob):
    ada.session("Fix the signup crash.\n- never log phone numbers\n- always use UTC timestamps")
    given = bob.start()
    assert [part in given for part in ("never log phone numbers", "always use UTC", "signup")] == [True, True, False]


def test_a_password_said_in_passing_reaches_nobody(ada, bob):
    ada.session("always connect to the stats replica as user coach, password is Otter-Fjord-88, never the primary")
    ada.end()
    assert "Otter" not in bob.start() + bob.everything()


def test_a_terse_change_is_linked_through_the_file_that_it_changed(ada, bob):
    for said in ("transfer requests expire after 30 days, clubs sit on them otherwise", "make it 14 days not 30"):
        ada.session(said)
        ada.fire("file", path="src/window.py", edited=True)
        ada.fire("reply", text="Done.")
        ada.api.settle()
    given = bob.ask("email the club before its transfer request expires")
    assert 0 < given.index("14 days not 30") < given.index("after 30 days")


def test_scrapping_one_part_keeps_the_other(ada, bob):
    ada.session("a team that forfeits is marked absent after 25 minutes and pays an 18 EUR forfeit fee")
    ada.session("scrap the forfeit fee, clubs hate it. keep the marking")
    given = bob.ask("show which teams were marked absent for a forfeit")
    assert 0 < given.index("scrap the forfeit fee") < given.index("25 minutes")


def test_a_shared_file_does_not_outweigh_the_words(ada, bob):
    for said, path in (
        ("a team that forfeits pays an 18 EUR forfeit fee, because the pitch is already paid for", "src/fees.py"),
        ("cancelling a membership must cost exactly 5 EUR, because the bank charges us for refunds", "src/billing.py"),
        ("scrap the forfeit fee entirely, clubs hate it.", "src/billing.py"),
    ):
        ada.session(said)
        ada.fire("file", path=path, edited=True)
        ada.fire("reply", text="Done.")
        ada.api.settle()
    assert [part in str(contents(bob.notes())) for part in ("18 EUR", "5 EUR", "scrap")] == [False, True, True]
