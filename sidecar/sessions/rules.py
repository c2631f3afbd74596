"""Picks standing rules and personal preferences out of what a user said."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from sidecar.fairness import paced
from sidecar.sessions.drafts import Draft, change_in
from sidecar.sessions.features import features
from sidecar.sessions.turns import DECIDING, SUBSTANCE, Sentence, Turn
from sidecar.text.terms import terms
from sidecar.text.values import one_line

# Probability thresholds for a rule, interpolated over the length of the user's turns: in longer turns, more sentences
# sound like rules by chance. A sentence is "unmarked" if it has no word such as "always" or "everywhere", and then
# needs a higher probability.
_TURN_CHARS = (140, 380)
_RULE_FROM = (0.42, 0.98)
_UNMARKED_RULE_FROM = (0.44, 0.98)
_MARKS = ("ALWAYS", "NEVER", "EVERY", "SCOPE", "MUST")
# Amid a discussion of one feature, even "always" and "never" are mostly about that feature.
_IN_A_DISCUSSION_FROM = 0.68
# A higher threshold for a subject's first sentence, which usually describes a symptom.
_UNMARKED_OPENING_FROM = 0.92
_PREFERENCE_FROM = 0.5
_ADOPTION_FROM = 0.5
_BELONGS_FROM = 0.5
_FEWEST_TERMS = 3
_MOST_CHARS = 600
_TITLE_CHARS = 80


class Found(NamedTuple):
    draft: Draft
    sentences: list[Sentence]


def find(subject: Sequence[Turn]) -> Iterator[Found]:
    for place, turn in enumerate(subject):
        bars = _bars(subject[: place + 1])
        opening = subject[0].sentences[:1]
        stating = [each for each in paced(turn.sentences) if _is_rule(each, bars, opens=each in opening)]
        yield from _with_reasons(turn, stating)
        for sentence in turn.sentences:
            is_taste = sentence.is_withheld and sentence.chance("preference") >= _PREFERENCE_FROM
            if is_taste and len(terms(sentence.text)) >= _FEWEST_TERMS and not sentence.is_question:
                yield _found("preference", turn, [sentence], sentence.chance("preference"))
        if place and (adopted := _adopted(subject[place - 1], turn)):
            yield adopted


def _decides(turn: Turn) -> bool:
    return any(each.chance(*DECIDING) >= _BELONGS_FROM for each in turn.sentences)


def _with_reasons(turn: Turn, stating: list[Sentence]) -> Iterator[Found]:
    """Each rule with the sentences beside it that give its reason or its exceptions."""
    runs: list[list[Sentence]] = []
    has_rule = joins = False
    for sentence in turn.sentences:
        is_rule = sentence in stating
        belongs = is_rule or (sentence.chance(*SUBSTANCE) >= _BELONGS_FROM and not sentence.is_withheld)
        stands_alone = joins and (has_rule or runs[-1][-1].chance("decision") >= _BELONGS_FROM)
        if belongs and (not joins or (is_rule and stands_alone and not _share_a_word(runs[-1], sentence))):
            runs.append([])
            has_rule = False
        if joins := belongs:
            runs[-1].append(sentence)
            has_rule |= is_rule
    for run in runs:
        own = [each for each in run if each in stating]
        # One general-sounding sentence among many specific ones is a part of that decision.
        if own and sum(each.standing - min(each.chance("decision"), 1 - each.standing) for each in run) > 0:
            parts = [run] if len(_quoted(run)) <= _MOST_CHARS else [[each] for each in own]
            for part in parts:
                yield _found("rule", turn, part, max(each.standing for each in part))


class _Thresholds(NamedTuple):
    """The probability needed to count as a rule, for a sentence with a word such as "always" and for one without."""

    marked: float
    unmarked: float


def _bars(so_far: Sequence[Turn]) -> _Thresholds:
    lengths = [sum(len(each.text) for each in turn.sentences) for turn in so_far]
    ranges = [_RULE_FROM, _UNMARKED_RULE_FROM]
    if len(so_far) > 1 and (so_far[-1].offer or any(map(_decides, so_far[1:-1]))):
        ranges = [(_IN_A_DISCUSSION_FROM, most) for _, most in ranges]
    return _Thresholds(*(float(np.interp(max(lengths[-1], fmean(lengths)), _TURN_CHARS, each)) for each in ranges))


def _is_rule(sentence: Sentence, bars: _Thresholds, *, opens: bool) -> bool:
    wording = features(sentence.text)
    unmarked = max(bars.unmarked, _UNMARKED_OPENING_FROM) if opens else bars.unmarked
    return (
        sentence.standing >= (unmarked if wording.isdisjoint(_MARKS) else bars.marked)
        and not sentence.is_withheld
        and not sentence.is_question
        and (bool(sentence.literal) or not sentence.text.endswith(":"))
        and "HEDGE" not in wording
        and len(sentence.text) <= _MOST_CHARS
        and len(terms(sentence.text + sentence.literal)) >= _FEWEST_TERMS
    )


def _share_a_word(run: list[Sentence], sentence: Sentence) -> bool:
    return not set(terms(sentence.text)).isdisjoint(terms(_quoted(run)))


def _quoted(sentences: Sequence[Sentence]) -> str:
    return " ".join(each.text + each.literal for each in sentences)


def _found(type_: str, turn: Turn, sentences: list[Sentence], confidence: float, content: str = "") -> Found:
    content = content or _quoted(sentences)
    draft = Draft(
        type="rule" if type_ == "rule" else "preference",
        anchor=f"{turn.prompt.id} {turn.sentences.index(sentences[0])}",
        title=one_line(content, _TITLE_CHARS),
        content=content,
        said_at=turn.prompt.at,
        sources=[turn.prompt],
        confidence=confidence,
        change=change_in(turn.sentences),
        files=[],
        speaker=turn.speaker,
    )
    return Found(draft, sentences)


def _adopted(before: Turn, turn: Turn) -> Found | None:
    """If the user says something like "do that from now on", make a rule of the agent's proposal."""
    agreeing = next((each for each in turn.sentences[:2] if each.chance("adoption") >= _ADOPTION_FROM), None)
    proposal = one_line(" ".join(turn.offer or turn.heard[-2:]), _MOST_CHARS)
    if not agreeing or not proposal or before.is_guarded:
        return None
    content = f'"{agreeing.text}", to the agent\'s "{proposal}"'
    found = _found("rule", turn, [agreeing], agreeing.chance("adoption"), content)
    return found._replace(draft=replace(found.draft, sources=[*before.replies[-1:], turn.prompt]))
