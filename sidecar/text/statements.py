"""Reduces a statement to the words and symbols that carry its meaning, to tell whether two say exactly the same."""

import re
from itertools import pairwise

from sidecar.text.terms import fold

# Symbols stay, as `ready` and `!ready`, `cd .` and `cd ..`, or `"$x"` and `'$x'` are different statements.
# A run of path symbols with no word after it is taken whole, or each of them would start another scan of the run.
_TOKEN = re.compile(r"(?:[./~-]*+\w++)++|[./~-]++|[^\w\s]")
# A full stop, an apostrophe inside a word, or a backtick of Markdown. One after `=` runs a command.
_MERE_PUNCTUATION = re.compile(r"(?<=[\w)\]\"'`%])\.(?!\S)|(?<=\w)'(?=\w)|(?<!=)`")
_ARTICLES = frozenset({"a", "an", "the"})


def wording(text: str) -> list[str]:
    """Its words and symbols in order, without articles, plain case, backticks and full stops."""
    tokens = _TOKEN.findall(_MERE_PUNCTUATION.sub(" ", fold(text).replace("n't", " not")))
    plain = [_plain(token, place == 0) for place, token in enumerate(tokens)]
    # Nothing follows the `a` of "Drop table a", so it is a name.
    return [token for token, following in pairwise([*plain, ""]) if token not in _ARTICLES or not following]


def _plain(token: str, is_first: bool) -> str:
    """Case matters in `-D`, `Mb` and a path, and not in an ordinary word."""
    return token.casefold() if token.isalpha() and (len(token) > 2 or is_first) else token
