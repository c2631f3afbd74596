"""A query is plain text and never a syntax error. `"a phrase"` must match, and `word*` is a prefix."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sidecar.text.terms import fold, stem, terms, words

# A quote that touches a word on its outer side is an inch mark or code, not a phrase.
_PHRASE = re.compile(r'(?<![A-Za-z0-9=])["“]([^"“”]+)["”](?![A-Za-z0-9])')
_PREFIX = re.compile(r"(?<![\w*])(\w{2,})\*(?![\w*])")
# If the query has more than this many words outside quotes, it is probably pasted prose or an error message, so the
# quoted parts are not required to match.
_PROSE_WORDS = 6
_MOST_TERMS = 200
_MOST_PREFIXES = 4
_MOST_COMPLETIONS = 100
# The index holds stems, which can be shorter than a prefix: `deploym*` must find `deploy`.
_ENDINGS = [
    suffix[start:]
    for suffix in ("ment", "ation", "ing", "ed", "ity", "ness", "ful", "able", "ive", "ize", "ous", "ence", "er")
    for start in range(len(suffix) + 1)
]


@dataclass(frozen=True)
class Query:
    text: str
    terms: list[str]
    prefixes: list[str]
    phrases: list[str]

    @classmethod
    def parse(cls, text: str) -> "Query":
        phrases = [phrase for phrase in _PHRASE.findall(text) if words(phrase).strip()]
        if len(_PHRASE.sub(" ", text).split()) > _PROSE_WORDS:
            phrases = []
        prefixes = [fold(word).casefold().replace("_", "") for word in _PREFIX.findall(text)]
        found = list(dict.fromkeys(terms(_PREFIX.sub(" ", text))))
        return cls(text, found[:_MOST_TERMS], list(filter(None, prefixes))[:_MOST_PREFIXES], phrases)

    def has_phrases(self, text: str) -> bool:
        if not self.phrases:
            return True
        spaced = words(text)
        return all(words(phrase) in spaced for phrase in self.phrases)


def completions(prefix: str, vocabulary: Iterable[str]) -> list[str]:
    longer = sorted((term for term in vocabulary if term.startswith(prefix)), key=lambda t: (len(t), t))
    shorter = {term for ending in _ENDINGS if prefix.startswith(term := stem(prefix + ending))}
    return sorted({*longer[:_MOST_COMPLETIONS], *shorter})
