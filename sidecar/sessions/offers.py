"""What an agent proposes, and whether the user's next words accept it."""

import re
from collections.abc import Sequence

from sidecar.sessions import speech
from sidecar.text import prose

_LEAD_IN = (
    r"\b(?:I(?: can| could|'d| would| suggest| propose| recommend)|(?:shall|should) (?:I|we)|we (?:could|should)|"
    r"want me to|(?:if|would) you(?:'d)? (?:like|want|prefer))\b"
)
_OFFER = re.compile(rf"{_LEAD_IN}|[?？]$", re.IGNORECASE)
_OFFERED = re.compile(rf"{_LEAD_IN}(?: also| suggest| recommend| that| we| me| to){{0,3}} ([^?]*)", re.IGNORECASE)
_NUMBERED_ITEM = re.compile(r"^ {0,3}([1-9]|[a-dA-D])[.)] ", re.MULTILINE)
_OPTION = re.compile(r"\((?:[1-9]|[a-dA-D])\) ")
_AGREES = re.compile(
    r"(?:y(?:a|es|ep|eah|up)|ok(?:ay)?|sure|agreed|do it|go ahead|sounds good|ja|sí|si|oui|sim)\b", re.IGNORECASE
)
_CHOOSES = re.compile(
    r"(?:(?:let'?s|do|go|with|take|use|the|option|number|ok) |#){0,4}"
    r"(?:first|second|third|last|latter|former|one|two|three|[1-9a-d])(?: one| option| please| pls){0,2}(?:[.,!]|$)",
    re.IGNORECASE,
)
_REFUSES = re.compile(r"(?:no+|not|nope|nah|wrong|nein|non|não)\b", re.IGNORECASE)
_OPEN_QUESTION = re.compile(r"(?:what|which|how|where|when|who)\b", re.IGNORECASE)


def is_offer(sentence: str) -> bool:
    """Whether it proposes or asks something."""
    return bool(_OFFER.search(sentence))


def is_open_question(sentence: str) -> bool:
    return sentence.endswith("?") and bool(_OPEN_QUESTION.match(sentence))


def reply_sentences(text: str) -> list[str]:
    """A list's numbers are kept, as "(2)", since the user may answer with one."""
    text = _NUMBERED_ITEM.sub(r"\n(\1) ", text)
    return [each for part in prose.sentences(text, len(text)) for each in speech.sentences(part)]


def lists_options(sentences: Sequence[str]) -> bool:
    return len(_OPTION.findall(" ".join(sentences))) > 1


def as_request(sentence: str) -> str:
    """The classifier knows only what users say, so "Shall I cap it at 5?" becomes "cap it at 5" for it."""
    return found[1] if (found := _OFFERED.search(sentence)) else sentence


def agrees(sentence: str) -> bool:
    return bool(_AGREES.match(sentence))


def chooses(sentence: str) -> bool:
    """Whether it begins by picking an option, as "the second one" and "b, please" do."""
    return bool(_CHOOSES.match(sentence))


def refuses(sentence: str) -> bool:
    return bool(_REFUSES.match(sentence))
