"""How sure it is that a turn makes a decision. Each function returns 0 if it does not, and may return more than 1."""

import re
from collections.abc import Sequence

from sidecar.sessions import offers, speech
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.turns import DECIDING, STANDING, Sentence, Turn
from sidecar.text.terms import terms

SETTLES_FROM = 0.42
# A higher threshold for a subject's first prompt, which usually sets a task in words that sound like a decision.
_OPENER_SETTLES_FROM = 0.52
# What each of these adds to a sentence's chance of being a decision, or takes from it.
_WITH_A_REASON = 0.45
_WITH_A_LIST = 0.5
_WITH_A_CHANGE = 0.4
_WITH_A_NUMBER = 0.25
_AMONG_OPTIONS = 0.25
_IN_AN_ANSWER = 0.15
_IN_A_REFUSAL = 0.2
_IN_A_BUG_REPORT = -0.5
_BESIDE_A_TASK = -0.3
_A_TICKETS_TASK_FROM = 0.2
_INTRODUCES_VALUES_FROM = 0.15
_CHANGES_FROM = 0.5
_SURE = 0.75
_LITERAL = re.compile(r"""\d|`|(?<!\w)['"]\S""")
# The classifier can mistake the details of such a request for a decision.
_ASKS_FOR_A_FIX = re.compile(r"(?:please )?(?:fix|debug|investigate)\b", re.IGNORECASE)
_ASKS_FOR_APPROVAL = re.compile(r"\b(?:which|implement|go ahead|proceed|sounds?|agree|ok)\b", re.IGNORECASE)


def of_sentences(sentences: Sequence[Sentence]) -> float:
    """The best of the sentences, with no threshold."""
    reason = max((each.chance("reason") for each in sentences), default=0)

    def chance(sentence: Sentence) -> float:
        has_values = sentence.settles >= _INTRODUCES_VALUES_FROM and bool(_LITERAL.search(sentence.kept_literal))
        changes = sentence.chance("amendment", "reversal", "change")
        return sentence.settles + _WITH_A_LIST * has_values + _WITH_A_CHANGE * changes + _WITH_A_REASON * reason

    return max((chance(each) for each in sentences if each.settles and terms(each.text)), default=0)


def of_opener(sentences: Sequence[Sentence]) -> float:
    """A bug report or a request also says what should happen, but that is seldom the speaker's decision."""
    if not sentences:
        return 0
    task = max(1 if _ASKS_FOR_A_FIX.match(each.text) else each.chance("task") for each in sentences)
    is_ticket = task >= _A_TICKETS_TASK_FROM and any(each.chance("report") >= _SURE for each in sentences)
    if is_ticket and not any(map(_is_explicit, sentences)):
        return 0
    lengths = [len(each.text) for each in sentences]
    symptoms = sum(each.chance("report") * length for each, length in zip(sentences, lengths, strict=True))
    discount = _IN_A_BUG_REPORT * symptoms / sum(lengths) + _BESIDE_A_TASK * task
    stating = [each for each in sentences if _is_explicit(each) or not _ASKS_FOR_A_FIX.match(each.text)]
    return _at_least(_OPENER_SETTLES_FROM, of_sentences(stating) + discount)


def _is_explicit(sentence: Sentence) -> bool:
    gives_a_value = sentence.settles >= _SURE and bool(_LITERAL.search(sentence.text))
    return gives_a_value or sentence.says_it_is_settled or sentence.chance("amendment", "reversal") >= _CHANGES_FROM


def of_response(turn: Turn, sentences: Sequence[Sentence]) -> float:
    said = " ".join(each.text for each in sentences)
    # One word can answer a question, but "no thanks, leave it" only declines an offer.
    fewest = 1 if turn.is_answer and (not turn.refuses or _LITERAL.search(said)) else 2
    if sum(not speech.is_small_talk(word) for word in said.split() if terms(word)) < fewest:
        return 0
    context = _IN_AN_ANSWER * turn.is_answer + _IN_A_REFUSAL * turn.refuses
    return _at_least(SETTLES_FROM, of_sentences(sentences) + context)


async def of_acceptance(classifier: Classifier, turn: Turn, proposal: list[str]) -> float:
    """The user may decide by accepting the agent's proposal, unless that is a chore or is not for others to see."""
    if not (proposed := _accepted_part(turn, proposal)):
        return 0
    requests = [offers.as_request(each) for each in proposed]
    predictions = await classifier.read(requests)
    said = [Sentence(text, "", prediction) for text, prediction in zip(requests, predictions, strict=True)]
    if any(each.is_withheld for each in said):
        return 0
    best = max(each.chance(*DECIDING, *STANDING) + _WITH_A_NUMBER * any(map(str.isdigit, each.text)) for each in said)
    return _at_least(SETTLES_FROM, best + _AMONG_OPTIONS * bool(turn.chosen))


def _accepted_part(turn: Turn, proposal: list[str]) -> list[str]:
    if option := turn.chosen:
        return speech.sentences(option.partition(" ")[2]) if option in " ".join(proposal) else []
    first = next((place for place, each in enumerate(proposal) if offers.is_offer(each)), None)
    if first is None or not turn.agrees:
        return []
    # "Shall I go ahead?" is about what came before it.
    return proposal if _ASKS_FOR_APPROVAL.search(proposal[-1]) else proposal[first:]


def _at_least(least: float, chance: float) -> float:
    return chance if chance >= least else 0
