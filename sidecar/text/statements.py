"""Compares two statements word by word, since embeddings rate "is" and "is not" as nearly the same."""

import re
from collections import Counter

from sidecar.text.terms import fold

# Symbols stay, as `ready` and `!ready` or `C` and `C++` are different statements. Only quotes and full stops go.
# A run of path symbols with no word after it is taken whole, or each of them would start another scan of the run.
_TOKEN = re.compile(r"(?:[./~-]*+\w++)++|[./~-]++|[^\w\s!\"'`]|!(?=\S)")
_NEGATIONS = frozenset({"not", "no", "never", "none", "nothing", "neither", "nor", "without", "cannot"})
_ARTICLES = frozenset({"a", "an", "the"})
_STATEMENT_WORDS = 60
_SHORT_WORDS = 24
_MOST_DIFFERENT = 3


def wording(text: str) -> list[str]:
    """Its words in order, without what cannot change the meaning: articles, plain case, quotes and full stops."""
    tokens = filter(None, (token.rstrip(".") for token in _TOKEN.findall(fold(text).replace("n't", " not"))))
    plain = (_plain(token, place == 0) for place, token in enumerate(tokens))
    return [token for token in plain if token not in _ARTICLES]


def _plain(token: str, is_first: bool) -> str:
    """Case matters in `-D`, `Mb` and a path, and not in an ordinary word."""
    return token.casefold() if token.isalpha() and (len(token) > 2 or is_first) else token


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
