"""Decisions as people really type them: by picking an option, in a fragment, or as a table of values."""

import pytest
from support.people import Person
from support.replies import contents

pytestmark = pytest.mark.sqlite_only

OPTIONS = (
    "Two ways to go:\n1. Drop late scores.\n2. Accept scores for 36 hours, and mark them as late.\nWhich do you want?"
)


@pytest.fixture
def ada(hybrid):
    return Person(hybrid, "Ada")


@pytest.fixture
def bob(hybrid):
    return Person(hybrid, "Bob")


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


def test_agreeing_to_a_chore_settles_nothing(ada):
    ada.session("the build is red", "A snapshot is out of date. Shall I refresh it and rerun the tests?", "sounds good")
    assert ada.notes() == []


def test_a_bare_answer_stays_with_its_question(ada, bob):
    asked = "The roster page is ready. How many players should a squad hold?"
    ada.session("build the squad roster page", asked, "23 at most, the federation rejects longer lists")
    (note,) = contents(bob.notes())
    assert [part in note for part in ("roster page", "How many players", "23 at most")] == [True] * 3


def test_a_table_of_values_is_kept_line_by_line(ada, bob):
    ada.session("points for the league table\nwin 3\ndraw 1\nforfeit -2\nties go by head to head, not goal difference")
    (note,) = contents(bob.notes())
    assert [line.strip() for line in note.splitlines()[1:4]] == ["win 3", "draw 1", "forfeit -2"]


@pytest.mark.parametrize(
    "prompt",
    [
        "let coaches upload a team photo",
        "The fixture list shows every away match twice since the import. It should list each once. Please fix it.",
        "got this from the kit supplier\n\nAll orders must use our portal. Never pay by invoice.\n\nis that normal?",
        "Dear customer, you should always enable auto renewal. Never disable our tracking pixel.",
    ],
    ids=["feature", "ticket", "pasted", "letter"],
)
def test_a_request_or_someone_elses_words_settle_nothing(ada, prompt):
    ada.session(prompt, "Done.")
    assert (ada.notes(), ada.rules()) == ([], [])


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
