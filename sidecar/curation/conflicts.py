"""Finds memories that cannot both be true: they are on one topic, and one denies it or gives it another value.

A false alarm costs a person's attention, so a pair that may be about two things is left alone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sidecar.memory.record import Record
from sidecar.text.assertions import Assertion, Value, assertions, topic_of
from sidecar.text.vocabulary import ENVIRONMENTS, QUALIFIERS

KINDS = ("event", "lesson", "fact", "principle")
# For these types, a memory reports one occurrence, so another report neither repeats nor contradicts it.
OCCURRENCES = ("work_session", "commit", "error", "command", "deploy", "incident")

# A year may be given as 12 months or as 365 days.
_DURATION_TOLERANCE = 0.015
_ONE_STATEMENT_CHARS = 200
_PLAIN_MEASURES = ("duration", "size", "time of day", "path", "number")


@dataclass(frozen=True)
class _Reading:
    assertions: list[Assertion]
    title: set[str]
    words: set[str]
    is_one_statement: bool

    @classmethod
    def of(cls, record: Record) -> "_Reading":
        headings = [] if record.is_learned else assertions(record.heading)
        title = set[str]().union(*(each.topic for each in headings))
        said = assertions(record.content)
        is_one_statement = len(said) == 1 and len(record.content) <= _ONE_STATEMENT_CHARS
        return cls(said, title, title | topic_of(record.content), is_one_statement)


def first_conflict(record: Record, others: Sequence[Record]) -> tuple[Record, str] | None:
    """The newest of the others that contradicts the record, and a reason that quotes neither."""
    own = _Reading.of(record)
    for other in sorted(others, key=lambda each: -each.at):
        if _may_conflict(record, other) and (reason := _disagreement(own, _Reading.of(other))):
            return other, reason
    return None


def disagreement(one: Record, other: Record) -> str | None:
    """Why their texts cannot both be true, however the memories are linked."""
    return _disagreement(_Reading.of(one), _Reading.of(other))


def coexist(one: Record, other: Record) -> bool:
    """Whether they describe the same code. Work on an unmerged or dropped branch is compared only within it."""
    return (one.is_settled and other.is_settled) or one.branch == other.branch


def is_a_claim(record: Record) -> bool:
    return record.origin != "captured" and record.type not in OCCURRENCES


def _may_conflict(one: Record, other: Record) -> bool:
    # Different keys or subjects are different things.
    if (one.key and other.key) or (one.subject and other.subject and one.subject != other.subject):
        return False
    return all(is_a_claim(a) and b.uid not in (*a.amends, *a.supersedes) for a, b in ((one, other), (other, one)))


def _disagreement(one: _Reading, other: _Reading) -> str | None:
    if _are_about_two_things(one, other):
        return None
    # A clause of a longer text leans on its context, so it must have more in common with the other.
    is_whole = one.is_one_statement and other.is_one_statement
    pairs = ((a, b) for a in one.assertions for b in other.assertions if _share_a_topic(a, b, is_whole=is_whole))
    return next(filter(None, (_contradiction(a, b) for a, b in pairs)), None)


def _are_about_two_things(one: _Reading, other: _Reading) -> bool:
    """Whether they name different environments, or have titles such as "Billing service" and "Search service"."""
    places = [each.words & ENVIRONMENTS for each in (one, other)]
    if all(places) and places[0].isdisjoint(places[1]):
        return True
    # What a title repeats from its own assertions is compared with them.
    labels = [
        a.title.difference(b.words, *(each.topic for each in a.assertions)) for a, b in ((one, other), (other, one))
    ]
    is_template = len(one.title) == len(other.title) and len(one.title - other.title) == 1
    return is_template and all(labels)


def _share_a_topic(one: Assertion, other: Assertion, *, is_whole: bool) -> bool:
    """One may add a word or two. If both do, as "staging cluster" and "build cluster", they are two topics."""
    shared, extra = one.topic & other.topic, one.topic ^ other.topic
    if not extra:
        return is_whole or len(shared) > 1
    if shared not in (one.topic, other.topic) or extra & (QUALIFIERS | one.counted | other.counted):
        return False
    return len(extra) <= min(len(shared) - 1, 2)


def _contradiction(one: Assertion, other: Assertion) -> str | None:
    if one.denies != other.denies:
        denial, claim = (one, other) if one.denies else (other, one)
        # "Not in muted pages" is an exception to a rule, and "never PNG" agrees with "SVG".
        is_denied = denial.topic <= claim.topic and _all_values(denial) <= _all_values(claim)
        return "one denies what the other says" if is_denied else None
    if one.denies:
        return None
    for measure, values in one.values.items():
        # The same name may answer another question if the topic has another word.
        if measure not in other.values or (measure.startswith("name") and one.topic != other.topic):
            continue
        theirs = other.values[measure] if measure in _PLAIN_MEASURES else _all_values(other)
        if not any(_is_same(measure, a, b) for a in values for b in theirs):
            return f"they give one thing a different {measure if measure in _PLAIN_MEASURES else 'value'}"
    return None


def _all_values(assertion: Assertion) -> set[Value]:
    return set[Value]().union(*assertion.values.values())


def _is_same(measure: str, one: Value, other: Value) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=_DURATION_TOLERANCE if measure == "duration" else 1e-9)
    # Version 3.12 is a version 3, and `src/api/app.py` is in `src/api`.
    short, long = sorted((str(one), str(other)), key=len)
    return short == long or long.startswith((f"{short}.", f"{short}/")) or long.endswith(f"/{short}")
