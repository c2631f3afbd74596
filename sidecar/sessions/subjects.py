"""Splits a session into subjects. A boundary never depends on later turns, so it stays put as the session grows."""

import re
from collections.abc import Sequence

from sidecar.sessions import offers
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.turns import Turn
from sidecar.text.terms import terms

MOST_TURNS = 24

_FEWEST_TERMS = 4
# A turn starts a new subject if its similarity to the current one is below a threshold between these two. It is higher
# for a request or question, since answers and corrections seldom change the subject.
_LIKE_IF_IT_ASKS = 0.38
_LIKE_OTHERWISE = 0.2
_A_NEW_REQUEST_FROM = 0.7
_OPENING = ("task", "report", "question", "general", "amendment", "reversal")
_IDENTIFIER = re.compile(r"\b[A-Za-z]\w*+(?:[./]\w++)+|\b[A-Za-z][A-Za-z0-9]*+_\w++|\b[a-z]++[A-Z]\w++")


def identifiers(text: str) -> set[str]:
    """Names from the code, such as `merge_users`, `maxAge` and `src/app.py`."""
    return {name for name in _IDENTIFIER.findall(text) if len(name) > 4}


def _said(turn: Turn) -> str:
    return " ".join(sentence.text for sentence in turn.sentences)


def _replied(turn: Turn) -> str:
    text = " ".join(turn.said_back)
    return text if len(text) <= 700 else f"{text[:350]} {text[-350:]}"


async def split(classifier: Classifier, turns: Sequence[Turn]) -> list[list[Turn]]:
    subjects: list[list[Turn]] = []
    for turn in turns:
        if not subjects or len(subjects[-1]) == MOST_TURNS or await _opens_another(classifier, subjects[-1], turn):
            subjects.append([])
        subjects[-1].append(turn)
    return subjects


async def _opens_another(classifier: Classifier, subject: list[Turn], turn: Turn) -> bool:
    said = _said(turn)
    earlier = [text for each in subject for text in (_said(each), _replied(each)) if text]
    if _responds(turn) or len(set(terms(said))) < _FEWEST_TERMS or identifiers(said) & identifiers(" ".join(earlier)):
        return False
    asks = sum(each.chance(*_OPENING) * len(each.text) for each in turn.sentences) / len(said)
    least = _LIKE_OTHERWISE + (_LIKE_IF_IT_ASKS - _LIKE_OTHERWISE) * asks * (0.5 if turn.is_answer else 1)
    return await _likeness(classifier, said, earlier) < least


def _responds(turn: Turn) -> bool:
    """Whether it answers the agent. An answer often shares no word with its question."""
    if turn.chosen:
        return True
    if not (turn.offer and turn.sentences) or turn.sentences[0].chance("task", "general") >= _A_NEW_REQUEST_FROM:
        return False
    return turn.refuses or turn.agrees or offers.is_open_question(turn.heard[-1])


async def _likeness(classifier: Classifier, said: str, earlier: list[str]) -> float:
    own = set(terms(said))
    by_words = len(own.intersection(terms(" ".join(earlier)))) / len(own)
    if not earlier or (vectors := await classifier.embed([said, *earlier])) is None:
        return 1.5 * by_words
    by_meaning = max(classifier.closeness(vectors[0], each) for each in vectors[1:])
    return 0.7 * by_meaning + 0.5 * by_words
