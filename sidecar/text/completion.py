"""Decides from English wording whether a report says that a next action has been done.

Closing work that is still open is worse than missing a closing, so every doubt leaves the action open.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from sidecar.text import prose
from sidecar.text.terms import stem, terms

_READ_CHARS = 2000
_MOST_ACTION_CHARS = 300

# The verbs of one group can report each other's work.
_VERBS = {
    "add": "add implement write create build introduce support make wire hook set provide expose cover",
    "fix": "fix resolve correct repair address handle solve",
    "remove": "remove delete drop strip",
    "update": "update bump upgrade refresh raise increase",
    "move": "move migrate port switch convert",
    "document": "document describe explain",
    "finish": "finish complete",
    **{
        verb: verb
        for verb in """rename replace refactor split extract enable disable deploy release publish merge run rerun
        rotate backfill cache validate retry paginate translate review test verify check pin lower reduce clean log send
        encrypt archive rewrite regenerate configure install use limit escape sort index investigate""".split()  # noqa: SIM905
    },
}
_GROUP = {stem(verb): group for group, verbs in _VERBS.items() for verb in verbs.split()}
_IRREGULAR = {"wrote": "write", "written": "write", "built": "build", "made": "make", "ran": "run", "sent": "send"}
_IRREGULAR |= {"reran": "rerun", "rewrote": "rewrite", "rewritten": "rewrite", "done": "finish"}

_LEAD = re.compile(
    r"^(?:\[ \]|(?:todo|to do|next(?: steps?| up)?|remaining|follow[- ]up|action(?: items?)?|left to do)\b\s*[:,]?|"
    r"(?:we|i|you|someone|it) (?:still )?(?:needs?|ha(?:ve|s)) to|still needs? to|please|then|also)\s*",
    re.IGNORECASE,
)
_PASSIVE_ACTION = re.compile(r"(.+?) (?:still needs? to be|remains? to be|(?:is|are) not yet) (\w+)\W*$", re.IGNORECASE)
_REASON = re.compile(r",? \b(?:because|so that|since|otherwise|tomorrow|later|next week)\b.*|, so .*", re.IGNORECASE)
_JOIN = re.compile(r"(?:[,;] (?:and |then )?| and (?:then )?)(?=(?:I |we |also )*(\w+))", re.IGNORECASE)
_SUBJECT = re.compile(
    r"^(?:(?:done|ok|okay)\W+|(?:feat|fix|chore|docs|tests?|refactor|perf|build|ci)(?=[(:])|\)?!?: *|\(|"
    r"(?:i|we)(?:['’]ve)? |(?:have|also|now|just|then|finally|successfully) )+",
    re.IGNORECASE,
)
_AREA = re.compile(r"([\w./-]+)\)?!?: +")
_PASSIVE_REPORT = re.compile(r"(.+?) (?:(?:is|are) now|ha(?:s|ve) (?:now )?been|is|are(?= done)) (\w+)\b(.*)")
_DOUBT = re.compile(
    r"\?|n['’]t\b|['’]ll\b|\b(?:not|never|cannot|unable|will|would|should|could|might|may|maybe|going to|plan\w*|"
    r"tried|trying|attempt\w*|start(?:ed|ing)|began|part(?:ly|ial|ially|s)?|half|some|most(?:ly)?|only|except|but|"
    r"however|although|yet|still|wip|draft|stubs?|skeleton|scaffold\w*|placeholder|prototype|groundwork|prepar\w+|"
    r"towards?|initial|first|so far|for now|temporar\w+|locally|todo|pending|unfinished|incomplete|untested|almost|"
    r"nearly|one of|\d+ of|\d/\d|remain\w*|the rest|dry.run|unless|last (?:week|month|year))\b",
    re.IGNORECASE,
)
_UNDONE = re.compile(
    r"\b(?:revert\w*|undid|undo(?:ne)?|roll(?:ed)? (?:\w+ )?back|back(?:ed)? (?:\w+ )?out|took \w+ (?:back )?out|"
    r"(?:removed|dropped|stashed|discarded) (?:it|that|them)|reopen\w*|abandon\w*)\b",
    re.IGNORECASE,
)
_WENT_WRONG = re.compile(r"\b(?:fail(?:s|ed|ing)|broke|broken|crashe[sd])\b", re.IGNORECASE)
_REFERS_BACK = re.compile(r"\b(?:it|that|this|them|these|changes?|the rest|but|however)\b", re.IGNORECASE)
_PREPOSITION = re.compile(r" (?:for|about|to|in|on|of|around|from|with|when|that|by|into|so|at|before|after) ")
_DIRECTION = re.compile(r"\b(from|to|with|before|after) (?:the |an? )?(\S+)", re.IGNORECASE)
_BESIDES = re.compile(r"(?: with | and (?:all|the) ).*")
_PLACE = re.compile(r" (?:in|for) ([^,;:]+)")
_SWEEPING = ("replace", "remove", "rename", "move", "update")
_OPPOSITES = ({"from", "to"}, {"before", "after"})
# Work about a thing is not the thing: a test for retries does not add retries.
_ABOUT = frozenset(
    terms("test spec docs documentation comment note ticket issue design proposal example mock metric benchmark flag")
)
_FILLER = frozenset(terms("up out new missing remaining proper support logic"))
_TOO_GENERAL = _ABOUT | frozenset(terms("bug code error build migration change rest lint typo"))


class Deed(NamedTuple):
    """A verb, and what it is done to."""

    group: str  # empty if the verb is not known, in which case it stays among the words
    text: str
    words: frozenset[str]


class _Sentence(NamedTuple):
    text: str
    words: frozenset[str]
    is_action: bool


class Report:
    """A text that may tell of finished work. With `is_commit`, "Add retries" does too, as its first line."""

    def __init__(self, text: str, *, is_commit: bool = False) -> None:
        self._text, self._is_commit = text[:_READ_CHARS], is_commit
        self._words = _words(self._text)
        self._verdicts: dict[Deed, bool | None] = {}

    @cached_property
    def _sentences(self) -> list[_Sentence]:
        subject, _, body = self._text.partition("\n") if self._is_commit else ("", "", self._text)
        actions = prose.next_actions(body)
        said = [*filter(None, [subject]), *prose.sentences(body)]
        return [_Sentence(each, _words(each), each in actions) for each in said]

    def mentions(self, task: Deed) -> bool:
        """Whether it has all the task's words. This is far cheaper than a verdict, which needs it to be so."""
        return task.words <= self._words

    def verdict(self, task: Deed) -> bool | None:
        """True if it completes the task, False if it takes that back, and None if it does neither."""
        if task not in self._verdicts:
            self._verdicts[task] = self._judge(task) if self.mentions(task) else None
        return self._verdicts[task]

    def _judge(self, task: Deed) -> bool | None:
        found = None
        for place, (sentence, words, is_action) in enumerate(self._sentences):
            is_about = task.words <= words
            if not (is_about or found):
                continue
            follows_on = found and (_REFERS_BACK.search(sentence) or 2 * len(task.words & words) >= len(task.words))
            if _UNDONE.search(sentence):
                found = False
            elif _DOUBT.search(sentence) or is_action or (follows_on and _WENT_WRONG.search(sentence)):
                found = None if follows_on else found
            elif is_about:
                deeds = list(_deeds(sentence, may_command=self._is_commit and not place))
                if any(_does(each, task) for each in deeds):
                    found = True
                elif task.group == "add" and any(each.group == "remove" and task.words <= each.words for each in deeds):
                    found = False
        return found


def tasks(action: str) -> list[Deed]:
    """The parts of a next action, all of which must be done. There are none if it is too vague to judge."""
    if len(action) > _MOST_ACTION_CHARS:
        return []
    found = []
    for sentence in prose.sentences(action):
        text = _REASON.sub("", sentence)
        while lead := _LEAD.match(text):
            text = text[lead.end() :]
        if passive := _PASSIVE_ACTION.match(text):
            text = f"{passive[2]} {passive[1]}"
        for clause in _clauses(text):
            verb, _, rest = clause.partition(" ")
            group = "" if _PREPOSITION.match(f" {rest}") else _group(verb)  # "retry on a timeout" names a feature
            found.append(Deed(group, rest if group else clause, _words(rest if group else clause)))
    return found if all(each.words - _TOO_GENERAL for each in found) else []


def is_request(sentence: str) -> bool:
    """Whether it asks for something, as "Also rotate the key" does."""
    verb = sentence.partition(" ")[0]
    return bool(_LEAD.match(sentence) or (_group(verb) and not _is_past(verb)))


def is_done(parts: Sequence[Deed], reports: Sequence[Report]) -> bool:
    """Whether, for each part, the last of the reports to speak of it says that it is done."""
    verdicts = ((report.verdict(part) for report in reversed(reports)) for part in parts)
    return bool(parts) and all(next((each for each in found if each is not None), False) for found in verdicts)


def _words(text: str) -> frozenset[str]:
    return frozenset(terms(text)) - _FILLER


def _group(verb: str) -> str:
    return _GROUP.get(stem(_IRREGULAR.get(verb.lower(), verb.lower())), "")


def _is_past(verb: str) -> bool:
    return verb.lower().endswith("ed") or verb.lower() in (*_IRREGULAR, "set", "split")


def _clauses(sentence: str) -> Iterator[str]:
    """Split where "and" or a comma is followed by another verb."""
    start = 0
    for join in _JOIN.finditer(sentence):
        if _group(join[1]) and not join[1].endswith(("s", "ing")):
            yield sentence[start : join.start()]
            start = join.end()
    yield sentence[start:]


def _deeds(sentence: str, *, may_command: bool) -> Iterator[Deed]:
    """What the sentence says was done."""
    kind, area = sentence.partition(":")[0].partition("(")[0].lower(), ""
    for clause in _clauses(sentence):
        text = _SUBJECT.sub("", clause)
        if may_command and (prefix := _AREA.match(text)):
            area, text = prefix[1], text[prefix.end() :]
        verb, _, rest = text.partition(" ")
        if may_command and kind in ("test", "tests", "docs"):
            area += f" {kind}"
        if _is_past(verb) or (may_command and _group(verb) and not verb.endswith("ing")):
            yield Deed(_group(verb), rest, _words(f"{area} {text}"))
        elif (passive := _PASSIVE_REPORT.match(text)) and _is_past(passive[2]):
            yield Deed(_group(passive[2]), passive[1] + passive[3], _words(text))
        elif may_command and kind in ("feat", "fix"):
            yield Deed("add" if kind == "feat" else "fix", text, _words(f"{area} {text}"))


def _does(deed: Deed, task: Deed) -> bool:
    if not task.words <= deed.words:
        return False
    # "Added caching" does "cache", and "Cached" does "add caching".
    names_the_verb = deed.group == "add" and task.group in map(_GROUP.get, _words(_head(deed.text)))
    verb_is_the_thing = task.group in ("", "add") and bool((deed.words - _words(deed.text)) & _words(_head(task.text)))
    is_same_verb = deed.group in (task.group, "finish") or (task.group in ("", "finish") and deed.group == "add")
    if not (is_same_verb or names_the_verb or (verb_is_the_thing and deed.group not in ("remove", "disable"))):
        return False
    extra = _words(deed.text) - task.words
    besides = _words(_BESIDES.sub("", deed.text, 1)) ^ _words(deed.text)
    if task.group != "document" and (deed.words - task.words - besides) & _ABOUT - {stem(task.group)}:
        return False
    if len(task.words) == 1 and extra:  # "Update the README" is not done by any one change to it
        return False
    place = _PLACE.search(deed.text)
    if task.group in _SWEEPING and place and not _words(place[1]) & task.words:  # done in one place out of many
        return False
    # What was worked on must be the task's own object, and not "a log line for" it.
    is_same_object = names_the_verb or verb_is_the_thing or _noun(_head(deed.text)) & task.words
    return bool(is_same_object) and _has_same_direction(deed.text, task.text)


def _head(text: str) -> str:
    return _PREPOSITION.split(text, 1)[0]


def _noun(phrase: str) -> frozenset[str]:
    """The last word of each thing that the phrase lists: a "cache key helper" is a helper, and not a cache key."""
    things = re.split(r", | and ", re.sub(r" \(.*", "", phrase))
    lasts = (next(filter(None, map(_words, reversed(thing.split()))), frozenset[str]()) for thing in things)
    return frozenset[str]().union(*lasts)


def _has_same_direction(done: str, asked: str) -> bool:
    """Moving from A to B is not moving from B to A."""
    one, other = ({(word.lower(), _words(thing)) for word, thing in _DIRECTION.findall(each)} for each in (done, asked))
    if any(thing == same and {word, its} in _OPPOSITES for word, thing in one for its, same in other):
        return False
    heads = _words(_head(done)), _words(_head(asked))
    return not (any(thing <= heads[1] for _, thing in one if thing) and any(t <= heads[0] for _, t in other if t))
