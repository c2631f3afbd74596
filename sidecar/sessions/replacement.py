"""Tells whether a later statement really changes a rule, or only sounds similar to it.

For example, "we no longer log request bodies" resembles "we never log phone numbers" but does not replace it.
"""

import re

from sidecar.sessions.features import CLASS_WORDS
from sidecar.text.terms import terms

_WITHDRAWN = re.compile(
    r"\b(?:instead of|rather than|no longer|stopped|(?:do not|don'?t)(?=[^.,;]{1,80}\bany ?more))\b([^.,;:]{1,80})",
    re.IGNORECASE,
)
_VERB = re.compile(r"\bwe (?:(?:always|never|only|don'?t|do not) )?(\w+)", re.IGNORECASE)
_NO_SUBJECT = frozenset(terms(" ".join([*CLASS_WORDS, "use more either new project team"])))


def withdraws_something_else(later: str, rule: str) -> bool:
    """Whether `later` names what it drops, as in "no longer X" or "instead of X", and the rule does not mention X."""
    named = [each for clause in _WITHDRAWN.findall(later) if (each := _subject(clause))]
    ruled = set(terms(rule))
    # If there are several words, skip the first, which is taken to be the verb.
    return bool(named) and all(ruled.isdisjoint(each[1:] or each) for each in named)


def shares_a_subject(later: str, rule: str) -> bool:
    """Whether they have more in common than a verb and the words that any rule has."""
    verbs = terms(" ".join(_VERB.findall(rule)[:1]))
    withdrawn = terms(" ".join(_WITHDRAWN.findall(later)))
    return any(each not in verbs or each in withdrawn for each in set(_subject(later)) & set(_subject(rule)))


def _subject(text: str) -> list[str]:
    return [each for each in terms(text) if each not in _NO_SUBJECT]
