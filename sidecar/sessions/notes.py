"""Builds a decision note from one subject of a conversation: the user's words, and the agent's for context."""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from sidecar.sessions import evidence, offers, speech
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.context_block import tokens
from sidecar.sessions.drafts import Draft, change_in
from sidecar.sessions.turns import ASKING, SUBSTANCE, Screen, Sentence, Turn
from sidecar.text.terms import terms
from sidecar.text.values import one_line

# A longer note is split into several.
MOST_TOKENS = 1400

_FEWEST_TERMS = 5
_TELLS_FROM = 0.3
_LIKELY = 0.5
_PASSING_FROM = 0.75
_OPENER_CHARS = 300
_PROPOSAL_CHARS = 900
_QUESTION_CHARS = 200
_SELF_CONTAINED_CHARS = 140
_SELF_CONTAINED_ANSWER_CHARS = 220
_CLOSING_CHARS = 450
_CLOSING_UNTIL_CHARS = 1300
_TITLE_CHARS = 100
_MOST_FILES = 20
_PATH = re.compile(r"(?<![\w./:@~-])\w[\w-]*+(?:/[\w-]++)++\.[a-z]{1,5}(?![\w/-]|\.\w)")


class _Passage(NamedTuple):
    turn: Turn
    lines: list[str]
    sentences: list[Sentence]
    settles: float  # the confidence that this turn makes a decision; 0 if it does not


async def draft(
    classifier: Classifier, subject: Sequence[Turn], taken: Set[Sentence], closed: Sequence[Turn] = ()
) -> list[Draft]:
    """Draft the notes for a subject, or none if it contains no decision.

    `taken` holds the sentences that have become rules. `closed` holds the subject's earlier turns, whose note a person
    has retracted, edited or accepted.
    """
    screen = Screen([*closed, *subject], {each for turn in closed for each in turn.sentences if each.settles >= 0.5})
    # Do not quote the agent's reply to a rule. It repeats the rule, which would then survive in the note after being
    # reversed or retracted.
    quotable = {turn: not turn.is_guarded and taken.isdisjoint(turn.sentences) for turn in subject}
    passages = [await _response(classifier, subject[0], [], taken) if closed else _opener(subject[0], taken)]
    for before, turn in pairwise(subject):
        heard = screen.passing(turn.heard) if quotable[before] else []
        passages.append(await _response(classifier, turn, heard, taken))
    passages = [each for each in passages if each.lines]
    if not any(each.settles for each in passages):
        return []
    last = next(each for each in reversed(passages) if each.settles or each is passages[-1])
    closing = _closing(screen.passing(last.turn.said_back)) if quotable[last.turn] else ""
    parts = list(_parts(passages))
    return [_note(subject, passages[0], part, closing if part is parts[-1] else "") for part in parts]


def _shareable(turn: Turn, taken: Set[Sentence]) -> list[Sentence]:
    return [each for each in turn.shareable if each not in taken]


def _lines(turn: Turn, kept: Sequence[Sentence]) -> list[str]:
    """An ellipsis stands where sentences were left out. A table's rows, and what follows a list, get new lines."""
    lines, last, rows, is_closed = [], -1, turn.rows, True
    for sentence in kept:
        place = turn.sentences.index(sentence)
        if is_closed or sentence in rows:
            lines.append(f"{turn.speaker}:")
        gap, literal = " " if place == last + 1 else " … ", sentence.kept_literal.replace("\n", "\n    ")
        lines[-1] += gap + sentence.text + literal
        last, is_closed = place, bool(literal) or sentence in rows
    return lines


def _opener(turn: Turn, taken: Set[Sentence]) -> _Passage:
    """The passage for a subject's first turn: its start, which names the subject, and any substantive sentences."""
    said = [each for each in _shareable(turn, taken) if not speech.is_small_talk(each.text)]
    kept, room, rows = [], _OPENER_CHARS, turn.rows
    for sentence in said:
        if room > 0 or sentence in rows or sentence.kept_literal or sentence.chance(*SUBSTANCE) >= _TELLS_FROM:
            kept.append(sentence)
        room -= len(sentence.text)
    return _Passage(turn, _lines(turn, kept), kept, evidence.of_opener(said))


def _telling(turn: Turn, taken: Set[Sentence]) -> list[Sentence]:
    """The turn without its tasks and questions, except those that answer the agent or say what replaces a decision."""
    asked = set(terms(" ".join(turn.heard[-2:]))) if turn.is_answer else set()
    pick = turn.sentences[:1] if turn.chosen else []
    said, wanted = _shareable(turn, taken), [*turn.rows, *pick]
    changes = any(each.chance("amendment", "reversal") >= _LIKELY for each in said)
    return [
        each
        for each in said
        if each.chance(*ASKING) < _PASSING_FROM
        or (not each.is_question and (changes or len(asked.intersection(terms(each.text))) > 1))
        or each in wanted
    ]


async def _response(classifier: Classifier, turn: Turn, heard: list[str], taken: Set[Sentence]) -> _Passage:
    if not (kept := _telling(turn, taken)):
        return _Passage(turn, [], [], 0)
    settles = evidence.of_response(turn, kept)
    # A long answer restates what it accepts or refuses. A short one would make no sense without the agent's words.
    enough = _SELF_CONTAINED_ANSWER_CHARS if turn.offer else _SELF_CONTAINED_CHARS
    is_self_contained = sum(len(each.text) for each in kept) >= enough
    room = _QUESTION_CHARS if is_self_contained else _PROPOSAL_CHARS
    proposal = _proposal(turn, heard, room) if kept[0] is turn.sentences[0] else []
    if accepted := await evidence.of_acceptance(classifier, turn, proposal):
        return _Passage(turn, [f"Agent: {' '.join(proposal)}", *_lines(turn, kept)], kept, max(settles, accepted))
    tells = settles or any(each.chance(*SUBSTANCE) >= _TELLS_FROM for each in turn.shareable)
    if not (tells or (turn.is_answer and kept[0].chance(*ASKING, "chat") < _LIKELY)):
        return _Passage(turn, [], [], 0)
    question = "" if is_self_contained and not turn.agrees else " ".join(_proposal(turn, heard, _QUESTION_CHARS))
    return _Passage(turn, [*([f"Agent: {question}"] if question else []), *_lines(turn, kept)], kept, settles)


def _proposal(turn: Turn, heard: list[str], most: int) -> list[str]:
    """The end of the agent's reply or, if that would leave out the option that the user picked, just that option."""
    ending, option = _ending(heard, most), turn.chosen
    is_left_out = option not in " ".join(ending) and option in " ".join(heard)
    return [option] if is_left_out and len(option) <= 2 * _PROPOSAL_CHARS else ending


def _ending(sentences: Sequence[str], most: int) -> list[str]:
    """The last whole sentences that fit, and at least one unless it is very long."""
    kept: list[str] = []
    for sentence in reversed(sentences):
        if sum(map(len, kept)) + len(sentence) > (most if kept else 2 * most):
            break
        kept.insert(0, sentence)
    return kept


def _closing(sentences: Sequence[str]) -> str:
    """The start of the agent's reply to the last decision, which tends to restate it with the names from the code."""
    kept: list[str] = []
    for sentence in (each for each in sentences if not offers.is_offer(each)):
        if sum(map(len, kept)) + len(sentence) > _CLOSING_CHARS:
            break
        kept.append(sentence)
    return " ".join(kept)


def _parts(passages: list[_Passage]) -> Iterator[list[_Passage]]:
    part: list[_Passage] = []
    used = 0
    for passage in passages:
        cost = sum(map(tokens, passage.lines))
        if any(each.settles for each in part) and used + cost > MOST_TOKENS:
            yield part
            part, used = [], 0
        part.append(passage)
        used += cost
    yield part


def _note(subject: Sequence[Turn], opener: _Passage, part: list[_Passage], closing: str) -> Draft:
    lines = [line for passage in part for line in passage.lines]
    if closing and sum(map(len, lines)) < _CLOSING_UNTIL_CHARS:
        lines.append(f"Agent: {closing}")
    content = "\n".join(lines)
    turns = subject[subject.index(part[0].turn) : subject.index(part[-1].turn) + 1]
    named = _PATH.findall(content)
    edited = [edit.text for turn in turns for edit in turn.edits]
    said = list(dict.fromkeys(sentence for passage in (opener, *part) for sentence in passage.sentences))
    about = next((each for each in said if len(terms(each.text)) >= _FEWEST_TERMS), said[0])
    deciding = max(max(part, key=lambda each: each.settles).sentences, key=lambda each: evidence.of_sentences([each]))
    return Draft(
        type="note",
        anchor=(subject[0] if part[0] is opener else part[0].turn).prompt.id,
        title=" … ".join(one_line(each.text, _TITLE_CHARS) for each in said if each in (about, deciding)),
        content=content,
        said_at=part[0].turn.prompt.at,
        sources=[step for turn in turns for step in (turn.prompt, *turn.replies[-1:])],
        confidence=min(max(each.settles for each in part), 1) or evidence.SETTLES_FROM,
        # Further on, "scrap that" is about the agent's last proposal rather than an earlier decision.
        change=change_in([sentence for passage in part[:2] for sentence in passage.sentences]),
        files=list(dict.fromkeys([*edited, *named]))[:_MOST_FILES],
        speaker=subject[0].speaker,
    )
