"""Comparing two statements word by word. A model finds "is" and "is not" nearly equal; this does not."""

import re
from collections import Counter

from sidecar.memory.terms import fold

# Symbols stay, as `<` and `>` or `C` and `C++` are different statements.
_TOKEN = re.compile(r"[\w./~-]*\w|[^\w\s.,;:!\"'`*()]")
_NEGATIONS = frozenset({"not", "no", "never", "none", "nothing", "neither", "nor", "without", "cannot"})
_ARTICLES = frozenset({"a", "an", "the"})
_STATEMENT_WORDS = 60
_SHORT_WORDS = 24
_MOST_DIFFERENT = 3


def wording(text: str) -> list[str]:
    """Its words in order, without what cannot change the meaning: articles, plain case and punctuation."""
    tokens = _TOKEN.findall(fold(text).replace("n't", " not"))
    return [t if re.search("[/_.]", t) else t.casefold() for t in tokens if t == "A" or t.casefold() not in _ARTICLES]


def difference(one: list[str], other: list[str]) -> str | None:
    """What sets apart two short statements that are otherwise the same, or None if they are not such a pair."""
    only_one, only_other = Counter(one) - Counter(other), Counter(other) - Counter(one)
    most = max(only_one.total(), only_other.total())
    if not 0 < most <= _MOST_DIFFERENT or most * 2.5 > max(len(one), len(other)) or len(one) > _STATEMENT_WORDS:
        return None
    differing = {*only_one, *only_other}
    if differing & _NEGATIONS:
        return "negation"
    if not only_one or not only_other:  # one only adds detail
        return None
    if any(re.search(r"\d", word) and "/" not in word for word in differing):
        return "number"
    if len(one) > _SHORT_WORDS:  # longer notes that differ by a name are mostly one template about two things
        return None
    if any(re.search(r"/|[a-z]\.[a-z]", word) for word in differing):
        return "path"
    return "name"
