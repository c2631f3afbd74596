"""Builds a decision note from one subject of a conversation: the user's words, and the agent's for context."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from sidecar.sessions import speech
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.context_block import tokens
from sidecar.sessions.drafts import Draft, change_in
from sidecar.sessions.turns import ASKING, DECIDING, STANDING, SUBSTANCE, Screen, Sentence, Turn, is_offer
from sidecar.text.terms import terms
from sidecar.text.values import one_line

# A longer note is split into several.
MOST_TOKENS = 1400

_SETTLES_FROM = 0.45
# A higher threshold for a subject's first prompt, which usually sets a task in words that sound like a decision.
_OPENER_SETTLES_FROM = 0.82
_TICKET_SHARE = 0.2
_TASK_FROM = 0.9
_CHANGES_FROM = 0.33
_WITH_A_LITERAL = 1.5
_FEWEST_TERMS = 5
_TELLS_FROM = 0.3
_ASSENT_FROM = 0.5
_PASSING_FROM = 0.75
_OPENER_CHARS = 300
_PROPOSAL_CHARS = 900
_QUESTION_CHARS = 200
_SELF_CONTAINED_CHARS = 140
_CLOSING_CHARS = 700
_CLOSING_UNTIL_CHARS = 1600
_TITLE_CHARS = 100
_MOST_FILES = 20
# A rejection that gives an exact value, such as "no, use 30 seconds", counts as a decision.
_CORRECTS = re.compile(r"(?:no+|not|nope|wrong|nein|non|não)\b", re.IGNORECASE)
_LITERAL = re.compile(r"""\d|`|(?<!\w)['"]\S""")
_PATH = re.compile(r"(?<![\w./:@~-])\w[\w-]*+(?:/[\w-]++)++\.[a-z]{1,5}(?![\w/-]|\.\w)")
_ASKS_FOR_APPROVAL = re.compile(r"\b(?:which|implement|go ahead|proceed|sounds?|agree)\b", re.IGNORECASE)
_AGREES = re.compile(r"(?:y(?:es|ep|eah|up)|ok(?:ay)?|sure|agreed|do it|go ahead|ja|sí|si|oui|sim)\b", re.IGNORECASE)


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


def _at_least(least: float, chances: Iterable[float]) -> float:
    return best if (best := max(chances, default=0)) >= least else 0


def _line(turn: Turn, kept: Sequence[Sentence]) -> list[str]:
    """An ellipsis stands where sentences were left out."""
    text, last = "", -1
    for sentence in kept:
        place = turn.sentences.index(sentence)
        literal = sentence.literal.replace("\n", "\n    ") if sentence.chance(*SUBSTANCE) >= _TELLS_FROM else ""
        text += (" … " if text and place != last + 1 else " ") + sentence.text + literal
        last = place
    return [f"{turn.speaker}:{text}"] if text else []


def _opener(turn: Turn, taken: Set[Sentence]) -> _Passage:
    """The passage for a subject's first turn: its start, which names the subject, and any substantive sentences."""
    kept, room = [], _OPENER_CHARS
    for sentence in _shareable(turn, taken):
        if speech.is_small_talk(sentence.text):
            continue
        if room > 0 or sentence.chance(*SUBSTANCE) >= _TELLS_FROM:
            kept.append(sentence)
        room -= len(sentence.text)
    return _Passage(turn, _line(turn, kept), kept, _opener_settles(kept))


def _opener_settles(sentences: Sequence[Sentence]) -> float:
    """The confidence that a subject's first turn makes a decision.

    A bug report also says what should happen, but that is not the speaker's decision, so it is discounted.
    """
    symptoms = sum(each.chance("report") * len(each.text) for each in sentences)
    is_ticket = symptoms >= _TICKET_SHARE * sum(len(each.text) for each in sentences)
    # Every task asks for some change, so in a task the threshold for changing a decision is doubled.
    sets_a_task = is_ticket or any(each.chance("task") >= _TASK_FROM for each in sentences)

    def chance(sentence: Sentence) -> float:
        if sentence.says_it_is_settled or not sentence.settles:
            return sentence.settles
        if sentence.chance("amendment", "reversal", "change") >= _CHANGES_FROM * (2 if sets_a_task else 1):
            return 1.0
        said = sentence.text + sentence.literal
        is_vague = len(terms(said)) < _FEWEST_TERMS or (sets_a_task and not _LITERAL.search(said))
        return 0 if is_ticket or is_vague else _evidence(sentence)

    return _at_least(_OPENER_SETTLES_FROM, map(chance, sentences))


def _evidence(sentence: Sentence, *, is_answer: bool = False) -> float:
    """The sentence's chance of being a decision, boosted if it has an exact value such as a number or a name.

    Exact values are the most costly thing to lose. In an answer to the agent, a value is seldom a symptom, so part of
    the "report" probability counts too.
    """
    if not sentence.settles or not _LITERAL.search(sentence.text):
        return sentence.settles
    return min(_WITH_A_LITERAL * sentence.settles + 0.5 * is_answer * sentence.chance("report"), 1)


async def _response(classifier: Classifier, turn: Turn, heard: list[str], taken: Set[Sentence]) -> _Passage:
    asked = set(terms(" ".join(turn.heard[-2:]))) if turn.is_answer else set()
    # Leave out tasks and questions, unless the sentence answers what the agent asked.
    kept = [
        each
        for each in _shareable(turn, taken)
        if each.chance(*ASKING) < _PASSING_FROM
        or (not each.is_question and len(asked.intersection(terms(each.text))) > 1)
    ]
    settles = _at_least(
        _SETTLES_FROM,
        (_evidence(each, is_answer=turn.is_answer) for each in kept if len(terms(each.text)) > 1 or asked),
    )
    if (
        kept
        and _CORRECTS.match(kept[0].text)
        and any(_LITERAL.search(each.text) for each in kept if not each.is_question)
    ):
        settles = max(settles, _SETTLES_FROM)
    proposal = _ending(heard, _PROPOSAL_CHARS) if kept and _agrees(kept[0]) else []
    if proposed := await _proposed(classifier, proposal):
        return _Passage(turn, [f"Agent: {' '.join(proposal)}", *_line(turn, kept)], kept, proposed)
    tells = settles or any(each.chance(*SUBSTANCE) >= _TELLS_FROM for each in kept)
    if not kept or not (tells or (turn.is_answer and kept[0].chance(*ASKING, "chat") < _ASSENT_FROM)):
        return _Passage(turn, [], [], 0)
    # Quote the agent's last words before a short answer or an assent, which would make no sense without them.
    needs_context = (
        sum(len(each.text) for each in kept) < _SELF_CONTAINED_CHARS or kept[0].chance("assent") >= _TELLS_FROM
    )
    question = " ".join(_ending(heard, _QUESTION_CHARS)) if needs_context else ""
    return _Passage(turn, [*([f"Agent: {question}"] if question else []), *_line(turn, kept)], kept, settles)


async def _proposed(classifier: Classifier, proposal: list[str]) -> float:
    """The confidence that the agent's proposal was a decision and not a chore, for when the user agrees to it."""
    offers = [each for each in proposal if is_offer(each)]
    proposed = proposal if any(map(_ASKS_FOR_APPROVAL.search, offers)) else offers
    predictions = await classifier.read(proposed)
    chances = (
        prediction.chance(*DECIDING, *STANDING) + _TELLS_FROM * bool(re.search(r"\d", text))
        for text, prediction in zip(proposed, predictions, strict=True)
    )
    return min(_at_least(_TELLS_FROM, chances), 1)


def _agrees(sentence: Sentence) -> bool:
    is_bare = len(sentence.text) < 20 and _AGREES.match(sentence.text)
    return bool(is_bare) or sentence.chance("assent") >= _ASSENT_FROM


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
    for sentence in (each for each in sentences if not is_offer(each)):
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
    deciding = max(max(part, key=lambda each: each.settles).sentences, key=_evidence)
    return Draft(
        type="note",
        anchor=(subject[0] if part[0] is opener else part[0].turn).prompt.id,
        title=" … ".join(one_line(each.text, _TITLE_CHARS) for each in said if each in (about, deciding)),
        content=content,
        said_at=part[0].turn.prompt.at,
        sources=[step for turn in turns for step in (turn.prompt, *turn.replies[-1:])],
        confidence=max(each.settles for each in part) or _SETTLES_FROM,
        # Further on, "scrap that" is about the agent's last proposal rather than an earlier decision.
        change=change_in([sentence.prediction for passage in part[:2] for sentence in passage.sentences]),
        files=list(dict.fromkeys([*edited, *named]))[:_MOST_FILES],
        speaker=subject[0].speaker,
    )
