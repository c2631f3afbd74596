"""Chooses the kind and title of what someone asks to have remembered."""

import re

from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.memory.kinds import EVENT, PRINCIPLE, Kind
from sidecar.sessions import speech
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.drafts import change_in, learned_id
from sidecar.sessions.turns import DECIDING, Sentence
from sidecar.text.redaction import redact
from sidecar.text.values import Json, one_line

_READ_CHARS = 4000
_RULE_CHARS = 600
_TITLE_CHARS = 100
_PREFERENCE_FROM = 0.6
_RULE_FROM = 0.35
_ASKING_TO_REMEMBER = re.compile(r"(?:please,? )?(?:remember|note|keep in mind)(?: that|:|,) *", re.IGNORECASE)


async def classify(classifier: Classifier, text: str) -> tuple[Kind, Json]:
    """A rule or a preference is a principle, which every briefing has. Anything else is a decision."""
    # redact before the title is cut, which could split a secret so that it goes undetected
    opening = redact(text[: 2 * _READ_CHARS])[0][:_READ_CHARS].strip()
    asking = _ASKING_TO_REMEMBER.match(opening)
    statement = opening[asking.end() :] if asking else opening
    sentences = [each.text for each in speech.split(statement).statements]
    if speech.is_small_talk(statement) and len(text) <= _READ_CHARS:
        raise Invalid("text: holds nothing to remember; what is marked <private> is never stored")
    predictions = await classifier.read_words(sentences)
    said = [Sentence(each, "", prediction) for each, prediction in zip(sentences, predictions, strict=True)]
    title = one_line(next((each for each in sentences if not speech.is_small_talk(each)), opening), _TITLE_CHARS)
    fields: Json = {"content": text.strip(), "metadata": {"change": change_in(said)}}

    is_rule = any(each.standing >= max(_RULE_FROM, min(each.chance(*DECIDING), 1 - each.standing)) for each in said)
    if len(text) <= _RULE_CHARS and predictions and predictions[0].chance("preference") >= _PREFERENCE_FROM:
        return PRINCIPLE, fields | {"name": title, "visibility": "owner"}
    if len(text) <= _RULE_CHARS and is_rule:
        return PRINCIPLE, fields | {"name": title}
    return EVENT, fields | {"type": "decision", "title": title, "timestamp": time.iso(time.now())}


def id_of(kind: Kind, fields: Json, owner: str, visibility: str | None) -> str:
    """A deterministic id, so that remembering the same text twice does not create a second memory."""
    type_ = "note" if kind is EVENT else "preference" if "visibility" in fields else "rule"
    return learned_id(type_, owner, f"{visibility or 'shared'} {fields['content']}")
