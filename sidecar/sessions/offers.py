"""What an agent proposes, and whether the user's next words accept it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sidecar.sessions import speech
from sidecar.text import prose

_LEAD_IN = (
    r"\b(?:I(?: can| could|'d| would| suggest| propose| recommend)|(?:shall|should) (?:I|we)|we (?:could|should)|"
    r"want me to|(?:if|would) you(?:'d)? (?:like|want|prefer))\b"
)
_OFFER = re.compile(rf"{_LEAD_IN}|[?？]$", re.IGNORECASE)
_OFFERED = re.compile(rf"{_LEAD_IN}(?: also| suggest| recommend| that| we| me| to){{0,3}} ([^?]*)", re.IGNORECASE)
_NUMBERED_ITEM = re.compile(r"^ {0,3}([1-9]|[a-dA-D])[.)] ", re.MULTILINE)
_OPTION = re.compile(r"(?<!\S)\([1-9a-dA-D]\) ")
_AGREES = re.compile(
    r"(?:y(?:a|es|ep|eah|up)|ok(?:ay)?|sure|agreed|do it|go ahead|sounds good|the latter|ja|sí|si|oui|sim)\b"
    r"(?!,? (?:now|next)\b)",
    re.IGNORECASE,
)
# "First, fix the typo" picks nothing, so an ordinal needs "the" or the like before it.
_PICK = re.compile(
    r"(?:(?:let'?s|do|go|with|take|use|the|option|number|ok) |#){0,4}(?!^(?:first|second|third|last|one|two|three),)"
    r"(first|second|third|last|latter|former|one|two|three|[1-9a-d])(?: one| option| please| pls){0,2}(?:[.,!]|$)",
    re.IGNORECASE,
)
_PLACES = ("1 a first one former", "2 b second two", "3 c third three", "4 d", *"56789")
_PLACE_OF = {word: place for place, words in enumerate(_PLACES) for word in words.split()} | {"last": -1, "latter": -1}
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


def as_request(sentence: str) -> str:
    """The classifier knows only what users say, so "Shall I cap it at 5?" becomes "cap it at 5" for it."""
    return found[1] if (found := _OFFERED.search(sentence)) else sentence


def agrees(sentence: str) -> bool:
    return bool(_AGREES.match(sentence))


def chosen(heard: Sequence[str], answer: str) -> str:
    """The option that an answer such as "the second one" or "b, please" picks, with its number. Empty if none."""
    if not (pick := _PICK.match(answer)):
        return ""
    reply, place = " ".join(heard), _PLACE_OF.get(pick[1].lower(), -1)
    starts = [each.start() for each in _OPTION.finditer(reply)]
    options = [reply[start:end].strip() for start, end in pairwise([*starts, len(reply)])]
    return options[place] if len(options) > max(place, 1) else ""


def refuses(sentence: str) -> bool:
    return bool(_REFUSES.match(sentence))
