"""Reads what a text asserts: for each clause, its topic, the values that it gives, and whether it denies them.

"We serve the api from 9090" has the topic {api, port} and the number 9090. Embeddings cannot stand in for this, since
they rate "is" and "is not", or 8080 and 9090, as nearly the same.
"""

import re
from dataclasses import dataclass, field

from sidecar.text import vocabulary as known
from sidecar.text.terms import fold, stem

_READ_CHARS = 4000
_MOST_ASSERTIONS = 24
_CLAUSE_WORDS = 30

_CODE_BLOCK = re.compile(r"```.*?(?:```|$)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_CLAUSE_END = re.compile(r", (?:and|but|so) |: ")
# The rest of the clause gives a reason or the rejected choice.
_ASIDE = re.compile(r", (?:not|never|which|though|with)\b| (?:rather than|instead of|because|since|so that)\b")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_PAST_OR_UNSURE = re.compile(
    r"\b(?:was|were|had|did|took|(?<!is )(?<!are )used to|previously|formerly|originally|ago|yesterday|tried"
    r"|last (?:year|month|week)|in 20\d\d|20\d\d-\d\d-\d\d|maybe|perhaps|might|could|would"
    rf"|(?-i:\d\d? {_MONTH}|{_MONTH} \d\d?))\b|\?$",
    re.IGNORECASE,
)
# Other ways to write what the reader below understands.
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in {
        r"^(?:no|yes|ok|okay|actually),": "",
        r"\bcan't\b": "cannot",
        r"n't\b": " not",
        r"'s\b": "",
        r"\b(?:no|not) (?:more|longer|larger) than\b": "max",
        r"(?<=\d),(?=\d{3}\b)": "",
        r"\b(\d+)-(?=[a-z])": r"\1 ",
        r"\btwice\b": "2 times",
        r"\b(?:daily|nightly)\b": "1 day",
        r"\b(hour|week|month|quarter|year)ly\b": r"1 \1",
        r"\b(?:every|after|for|within|in|once)(?: an?)? (minute|hour|day|night|week|month|year)\b": r"1 \1",
        r"\b(?:switched|turned) (on|off)\b": r"\1",
    }.items()
]
_WORD = re.compile(r"(?<![./~-])[./~-]*+\w++(?:[-./:@+]++\w++)*+[+#]*+|%")
_QUANTITY = re.compile(r"v?(\d{1,15}(?:\.\d{1,15})?)([a-z]*)")
_VERSION = re.compile(r"v?\d+(?:\.\d+)+")
_CLOCK = re.compile(r"0?(\d\d?:\d\d)")
_PATH = re.compile(r"/|[a-z]\.[a-z]")
_IS_CHOSEN = frozenset({"our", "the", "what", "used"})
_ARTICLES = frozenset({"a", "an", "the"})
_BEFORE_A_NOUN = _ARTICLES | {"our", "each", "every", "of", "for", "by", "per", "in", "on"}
_AFTER_A_SUBJECT = frozenset({"is", "are", "has", "takes"})

Value = str | float


@dataclass
class Assertion:
    topic: set[str] = field(default_factory=set)
    # By what they measure or choose, such as "duration", "path" or "weekday".
    values: dict[str, set[Value]] = field(default_factory=dict)
    # The words of the topic that its numbers count, such as "replicas".
    counted: set[str] = field(default_factory=set)
    denies: bool = False

    def give(self, measure: str, value: Value) -> None:
        self.values.setdefault(measure, set()).add(value)


def assertions(text: str) -> list[Assertion]:
    """What the start of a text says is true now. Questions, guesses, history and code blocks assert nothing."""
    sentences = _SENTENCE_END.split(_CODE_BLOCK.sub("\n", fold(text[:_READ_CHARS])))
    current = (each for each in sentences if not _PAST_OR_UNSURE.search(each))
    clauses = (_words(_ASIDE.split(each)[0]) for sentence in current for each in _CLAUSE_END.split(sentence))
    found = (_read(words) for words in clauses if len(words) <= _CLAUSE_WORDS)
    return [each for each in found if each.topic][:_MOST_ASSERTIONS]


def topic_of(text: str) -> set[str]:
    return {_term(word) for word in _WORD.findall(fold(text[:_READ_CHARS]))} - known.FILLER


def _words(clause: str) -> list[str]:
    for pattern, replacement in _REWRITES:
        clause = pattern.sub(replacement, clause)
    return _WORD.findall(clause)


def _term(word: str) -> str:
    root = stem(word.casefold())
    return known.SYNONYMS.get(root, root)


def _read(words: list[str]) -> Assertion:
    said = Assertion()
    terms = [_term(word) for word in words]
    place, past_subject, negations = 0, False, 0
    while place < len(words):
        word, term = words[place], terms[place]
        if taken := _read_quantity(said, words, terms, place):
            place += taken
            continue
        if term in known.NEGATIONS:
            negations += 1
        elif (term in known.LINKING and _is_noun(words, place)) or (word == "A" and place):
            said.topic.add(term)
            place += 1
            continue
        elif measures := _choices(words, terms, place, past_subject=past_subject):
            for measure in measures:
                said.give(measure, word if measure == "path" else term)
            if place == len(words) - 2 and known.ALTERNATIVES.get(term) in known.PRODUCTS:
                break  # the last word belongs to the name, as in "Redis streams"
        elif term not in known.FILLER:
            said.topic.add(term)
        past_subject |= term in known.LINKING or term == "we" or (place > 0 and term in known.PREPOSITIONS)
        place += 1
    said.denies = negations % 2 == 1
    return said


def _read_quantity(said: Assertion, words: list[str], terms: list[str], place: int) -> int:
    """Note the number at `place` with its unit, and return how many words they take up, or 0 if there is none."""
    word = words[place].casefold()
    following = words[place + 1].casefold() if place + 1 < len(words) else ""
    if clock := _CLOCK.fullmatch(word):
        said.give("time of day", clock[1])
        return 1
    match = _QUANTITY.fullmatch(str(known.NUMBERS.get(word, word)))
    if match and (unit := known.UNITS.get(stem(match[2] or following))):
        said.give(unit[0], float(match[1]) * unit[1])
        return 1 if match[2] else 2
    if word == "one" or not (match or _VERSION.fullmatch(word)):
        return 0
    before = terms[place - 1] if place else "the"
    is_label = following and (place == 1 or following in ("is", "has")) and not _is_named_first(words, place)
    if is_label and before not in known.FILLER:
        said.topic.add(word)  # it names something, as in "Shard 2 holds ..."
        return 1
    said.give("number", match[1] if match else word.removeprefix("v"))
    counted = match[2] if match and match[2] else following
    if counted and (term := _term(counted)) not in known.FILLER:
        said.topic.add(term)
        said.counted.add(term)
    return 1


def _is_noun(words: list[str], place: int) -> bool:
    """Whether a word such as "build" or "host" is no verb here, as in "the build timeout" or "Host names are"."""
    if place == 0:
        return not _AFTER_A_SUBJECT.isdisjoint(words[1:3])
    return words[place - 1].casefold() in _BEFORE_A_NOUN and words[place] not in _AFTER_A_SUBJECT


def _is_named_first(words: list[str], place: int) -> bool:
    """As in "Argon2 is our hash"."""
    return words[place + 1 : place + 2] == ["is"] and not _IS_CHOSEN.isdisjoint(words[place + 2 : place + 3])


def _choices(words: list[str], terms: list[str], place: int, *, past_subject: bool) -> list[str]:
    """What the word at `place` chooses, if it is a value. The name in "The Stripe connector is slow" is not one."""
    word, term = words[place], terms[place]
    *_, subject, link = "", "", *(each for each in terms[:place] if each not in _ARTICLES)
    family = known.ALTERNATIVES.get(term)
    is_linked = _is_named_first(words, place) or (
        past_subject and (link in known.LINKING or link in known.PREPOSITIONS)
    )
    if link in known.MANY_OBJECTS and subject not in ("", "we", "alway", "onli") and subject not in known.NEGATIONS:
        return [family] if family and family != "store" and link == "use" else []
    if not is_linked:
        return [family] if family and past_subject and link != "for" else []
    # "Built with Hugo" and "hosted on Netlify" answer two questions, so a name is compared within its relation.
    relation = "name " + ("with" if subject in known.MAKING else known.PREPOSITIONS.get(link, "with"))
    if family:
        return [family, relation] if family in known.PRODUCTS else [family]
    if term in known.FILLER or term in known.QUALIFIERS:
        return []
    if _PATH.search(word):
        return ["path"]
    is_name = (word.isascii() and not word.islower() and "_" not in word) or any(map(str.isdigit, word))
    # As in "Refunds are approved by finance".
    is_agent = place == len(words) - 1 and link == "by" and words[place - 2].endswith("ed")
    return [relation] if is_name or is_agent else []
