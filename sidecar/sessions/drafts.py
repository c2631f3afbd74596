"""A note or rule that has been picked out of a conversation, and is not yet stored."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sidecar.memory.record import Record
from sidecar.sessions.turns import Sentence, Step

# How the text says that it affects an earlier decision: it changes a part, replaces it, or withdraws it.
Change = Literal["none", "part", "replacement", "reversal"]

_SIGNALS_FROM = 0.3
_REVERSAL_FROM = 0.5
# Mistaking a partial change for a reversal would hide what still holds, so these words overrule the classifier.
_KEEPS_A_PART = re.compile(
    r"\b(?:keep (?:the|that|our) \w+(?:[.,;]|$)|stays?(?: as| the same|[.,;]|$)|unchanged)", re.IGNORECASE
)


@dataclass(frozen=True)
class Draft:
    type: Literal["note", "rule", "preference"]
    anchor: str  # a stable key for its place in the conversation, from which its id is derived
    title: str
    content: str
    said_at: int
    sources: list[Step]
    confidence: float
    change: Change
    files: list[str]
    speaker: str

    def id(self, owner: str) -> str:
        return learned_id(self.type, owner, self.anchor)


def learned_id(type_: str, owner: str, anchor: str) -> str:
    return f"{type_}-{hashlib.sha256(f'{owner} {anchor}'.encode()).hexdigest()[:10]}"


def spoken(note: Record) -> list[str]:
    """The user's lines in a note, without the agent's lines and indented code or lists."""
    return [line for line in note.content.splitlines() if not line.startswith(("Agent: ", " "))]


def change_in(sentences: Sequence[Sentence]) -> Change:
    part, replacement, reversal = (
        max((each.chance(label) for each in sentences), default=0) for label in ("amendment", "change", "reversal")
    )
    if part + replacement + reversal < _SIGNALS_FROM:
        return "none"
    if reversal >= _REVERSAL_FROM and part < _SIGNALS_FROM:
        return "part" if any(_KEEPS_A_PART.search(each.text) for each in sentences) else "reversal"
    return "replacement" if replacement + reversal > part else "part"
