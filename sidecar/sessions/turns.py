"""A session's captures as turns, with each of the user's sentences classified."""

import asyncio
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sidecar.fairness import paced
from sidecar.hosts import host_text
from sidecar.memory.record import Record
from sidecar.sessions import offers, speech
from sidecar.sessions.classifier import Classifier, Prediction
from sidecar.text import prose
from sidecar.text.terms import terms

STEP_TYPES = ("prompt", "reply", "file")

# Groups of the classifier's labels that are treated alike.
STANDING = ("rule", "constraint", "change")
DECIDING = ("decision", "amendment", "reversal")
NOT_FOR_OTHERS = ("exception", "hypothetical", "personal", "preference")
SUBSTANCE = (*DECIDING, *STANDING, "reason")
ASKING = ("task", "question", "general")

_WITHHELD_FROM = 0.45
_LIKELY = 0.55
_SURE = 0.7
_ASSENT_FROM = 0.5
_A_SYMPTOM_FROM = 0.5
# Explicit wording can override the classifier in the cases below, where a mistake costs most.
_SAYS_IT_IS_NOT_FOR_OTHERS = re.compile(
    r"\b(?:suppose|imagine|hypothetically|what if|thinking (?:out )?a?loud|this time|"
    r"personally|I (?:like|prefer|love|hate)(?! (?:it|that|this|the idea)))\b",
    re.IGNORECASE,
)
_SAYS_IT_IS_FOR_ONCE = re.compile(r"\b(?:this once|today only|(?:just|only) for (?:today|tonight))\b", re.IGNORECASE)
_ASKS_FOR_SECRECY = re.compile(
    r"\b(?:keep (?:all )?(?:this|that|it) (?:private|quiet|secret|confidential|to yourself|between)|"
    r"(?:this|it|that)(?: is|'s) (?:strictly |still )?(?:confidential|a secret|not public)|this is private|"
    r"confidentially|in confidence|confidential:|off the record|between (?:us|you and me)|"
    r"(?:do not|don'?t|never) (?:remember|share|record|repeat|mention|tell) (?:this|that|it|any(?:one|body)|the team)"
    r"(?= *(?:[.,:;!-]|$|with\b|to\b|about\b|but\b|yet\b))|"
    r"unter uns|vertraulich|entre (?:nous|nosotros|nós)|confiden[ct]iel|confidencial)(?!\w)",
    re.IGNORECASE,
)
_SAYS_IT_IS_SETTLED = re.compile(
    rf"{prose.DECIDED.pattern}|(?<!I )(?<!you )\bremember(?: that\b|[:,])|\bfor the record\b", re.IGNORECASE
)
_SAYS_IT_IS_A_RULE = re.compile(
    r"(?<!if )(?<!that )\bwe (?:never|always|don'?t ever) "
    r"(?!\w+ed\b|(?:got|had|did|saw|knew|found|ran|went|made|get|seem)\b)",
    re.IGNORECASE,
)
_BARE_ORDER = re.compile(r"(?:never|always) (?!mind\b)[a-z ]{8,50}[.!]?\Z", re.IGNORECASE)
_ASKS = re.compile(
    r"(?:how|why|which|what'?s|is|are|does|did|(?:do|can|could|should) (?:we|you|I)|kannst|wie|warum|puedes|peux)\b",
    re.IGNORECASE,
)


class Step(NamedTuple):
    """A prompt, a reply or an edit. In a preview it has not been stored, and has no uid."""

    type: str
    text: str
    at: int
    id: str = ""
    uid: str = ""
    seq: int = 0

    @classmethod
    def of(cls, capture: Record) -> "Step":
        text = capture.paths[0] if capture.paths else capture.content
        return cls(capture.type, text, capture.at, capture.id, capture.uid, capture.seq)


@dataclass(frozen=True, eq=False)
class Sentence:
    text: str
    literal: str
    prediction: Prediction
    is_secret: bool = False  # its prompt asks for confidentiality

    def chance(self, *labels: str) -> float:
        return self.prediction.chance(*labels)

    @cached_property
    def is_withheld(self) -> bool:
        """A one-off, a supposition or something personal, none of which may reach a teammate."""
        says_so = _SAYS_IT_IS_NOT_FOR_OTHERS.search(self.text) and self.chance(*DECIDING) < _SURE
        is_for_once = _SAYS_IT_IS_FOR_ONCE.search(self.text + self.literal)
        return self.is_secret or bool(says_so or is_for_once) or self.chance(*NOT_FOR_OTHERS) >= _WITHHELD_FROM

    @property
    def is_private(self) -> bool:
        return self.is_secret or self.chance("personal") >= _WITHHELD_FROM

    @property
    def kept_literal(self) -> str:
        """The list or code that follows it, unless that only shows a symptom."""
        return self.literal if self.chance("report") < _A_SYMPTOM_FROM else ""

    @property
    def is_question(self) -> bool:
        return self.text.endswith(("?", "？")) or bool(_ASKS.match(self.text))

    @property
    def says_it_is_settled(self) -> bool:
        return bool(_SAYS_IT_IS_SETTLED.search(self.text))

    @property
    def standing(self) -> float:
        """The chance that it is a standing rule."""
        by_wording = _SURE if _SAYS_IT_IS_A_RULE.search(self.text) else _LIKELY * bool(_BARE_ORDER.match(self.text))
        return max(self.chance(*STANDING), by_wording)

    @cached_property
    def settles(self) -> float:
        """The probability that it makes a decision or states a rule."""
        if self.is_question or self.is_withheld:
            return 0
        return max(self.chance(*DECIDING, *STANDING), self.standing, 0.9 * self.says_it_is_settled)


@dataclass(eq=False)
class Turn:
    speaker: str
    prompt: Step
    sentences: list[Sentence]
    heard: list[str]  # the sentences of the reply that the user is answering
    pasted: speech.Pasted
    replies: list[Step] = field(default_factory=list)
    said_back: list[str] = field(default_factory=list)  # the sentences of the last of those replies
    edits: list[Step] = field(default_factory=list)

    @property
    def is_answer(self) -> bool:
        return any(each.endswith(("?", "？")) for each in self.heard[-2:])

    @property
    def offer(self) -> list[str]:
        """What the agent had asked or proposed."""
        return [each for each in self.heard[-4:] if offers.is_offer(each)]

    @property
    def agrees(self) -> bool:
        """Whether it begins by accepting what the agent proposed, perhaps with a change."""
        return any(offers.agrees(each.text) or each.chance("assent") >= _ASSENT_FROM for each in self.sentences[:1])

    @property
    def chosen(self) -> str:
        """The agent's option that it begins by picking, if any."""
        return offers.chosen(self.heard, self.sentences[0].text) if self.sentences else ""

    @property
    def rows(self) -> list[Sentence]:
        """The rows of a table of values. Each alone looks like a chore or a symptom."""
        found = [each for each in self.sentences if speech.is_row(each.text)]
        return found if len(found) > 1 else []

    @property
    def refuses(self) -> bool:
        return any(offers.refuses(each.text) for each in self.sentences[:1])

    @property
    def shareable(self) -> list[Sentence]:
        """The sentences that teammates may see.

        A private aside often spans several sentences. So if any sentence is withheld, keep only those that are clearly
        about the work.
        """
        withheld = [each for each in self.sentences if each.is_withheld]
        if not withheld:
            return self.sentences
        is_one_off = any(
            each.chance("exception", "hypothetical") > each.chance("personal", "preference") for each in withheld
        )
        work = (*SUBSTANCE, "report", *(() if is_one_off else ASKING))
        return [
            each for each in self.sentences if not each.is_withheld and max(each.chance(*work), each.settles) >= 0.5
        ]

    @property
    def is_private(self) -> bool:
        """Whether the turn is so private that even single words from it, or the files it led to, must not be shared."""
        return speech.PRIVATE in self.prompt.text or any(each.is_private for each in self.sentences)

    @property
    def is_guarded(self) -> bool:
        """Whether the agent's reply must stay private too, since it tends to repeat what it was told."""
        return self.is_private or bool(self.pasted.quoted) or any(each.is_withheld for each in self.sentences)


async def read(classifier: Classifier, speaker: str, steps: Sequence[Step]) -> list[Turn]:
    parsed = await asyncio.to_thread(_parse, speaker, steps)
    predictions = iter(await classifier.read([each.text for _, statements in parsed for each in statements]))
    for turn, statements in parsed:
        is_secret = any(_ASKS_FOR_SECRECY.search(each.text + each.literal) for each in statements)
        turn.sentences = [Sentence(each.text, each.literal, next(predictions), is_secret) for each in statements]
    return [turn for turn, _ in parsed]


def _parse(speaker: str, steps: Sequence[Step]) -> list[tuple[Turn, list[speech.Statement]]]:
    parsed: list[tuple[Turn, list[speech.Statement]]] = []
    for step in paced(steps):
        last = parsed[-1][0] if parsed else None
        # Older captures may still contain text that the host injected, so strip it again.
        if step.type == "prompt" and (typed := host_text.typed(step.text)):
            heard = last.said_back if last and speech.PRIVATE not in last.prompt.text else []
            said = speech.split(typed.replace(speech.PRIVATE, ""))
            parsed.append((Turn(speaker, step, [], heard, said.pasted), said.statements))
        elif last and step.type == "reply":
            last.replies.append(step)
            last.said_back = offers.reply_sentences(step.text)
        elif last and step.type == "file":
            last.edits.append(step)
    return parsed


class Screen:
    """Filters out the agent's sentences that repeat something private, withheld or retracted that the user said."""

    def __init__(self, turns: Iterable[Turn], retracted: Collection[Sentence] = ()) -> None:
        withheld, private, shared = set[str](), set[str](), set[str]()
        for turn in turns:
            for sentence in turn.sentences:
                group = withheld if sentence.is_withheld or sentence in retracted else shared
                (private if sentence.is_private else group).update(terms(sentence.text))
            # Text marked private is removed before it is stored, so use the words of the agent's reply instead.
            if turn.is_private and not turn.shareable:
                private.update(term for reply in turn.replies for term in terms(reply.text))
        self._withheld, self._private = withheld - shared, private - shared

    def passing(self, sentences: Iterable[str]) -> list[str]:
        found = ((each, set(terms(each))) for each in sentences)
        return [each for each, said in found if len(said & self._withheld) < 2 and not said & self._private]
