"""Summarising without an LLM: select what matters, group what belongs together, and drop repeats."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sidecar.curation.claims import Claim
from sidecar.dates import time
from sidecar.fairness import paced
from sidecar.memory.record import Record
from sidecar.text import completion, prose
from sidecar.text.completion import Report
from sidecar.text.terms import terms
from sidecar.text.values import one_line

TO_DO_TYPES = ("todo", "next", "next_action")
# The events that may tell of finished work.
REPORT_TYPES = ("commit", "work_session", "deploy", "fix", "done")

_SECTION_OF_KIND = {"fact": "facts", "lesson": "lessons", "principle": "principles", "entity": "about"}
_SECTION_OF_TYPE = {
    "decision": "decisions",
    **dict.fromkeys(("finding", "discovery", "fact", "observation", "incident"), "facts"),
    **dict.fromkeys(("question", "open_question"), "questions"),
    **dict.fromkeys((*TO_DO_TYPES, "blocker"), "next"),
}
_NOISE_TYPES = (
    "tool_result",
    "tool_call",
    "tool_output",
    "heartbeat",
    "log",
    "debug",
    "curated_text",
    "file",
    "checkpoint",
)
_LOW_IMPORTANCE = 0.2
_TOGETHER = 10 * time.MINUTE
_RELATED = 0.3
_OPEN_TOPICS = 60
_TITLES_SHOWN = 3
_AREA = re.compile(r"[\w./{},*-]+(?:\([\w./-]+\))?: ")
_CHORE = re.compile(r"\b(?:tests?|docs?|typos?|rename|refactor|clean ?up|t\d+)\b", re.IGNORECASE)
_WARNS = re.compile(r"\b(?:never|don't|do not|avoid) (?:run|use|call)\b", re.IGNORECASE)
_SUPPOSED = re.compile(r"\b(?:thought|assumed|suspected|at first|initially)\b", re.IGNORECASE)
_REFERS_BACK = re.compile(r"(?:That|Th[ei]se?|It|They|Instead|However|But|Also|And)\b")
_SAYS_WHAT = re.compile(
    r"\b(?:because|culprit|root cause|turned out|actually|so that|instead|therefore|now|fix(?:es|ed)?|let's)\b",
    re.IGNORECASE,
)


def worth_reading(record: Record) -> bool:
    """Tool output, what its author marked as unimportant, and notes like "ok" are left out."""
    fields = record.fields
    if fields.get("type") in _NOISE_TYPES or fields.get("importance", 1) <= _LOW_IMPORTANCE:
        return False
    if record.origin == "captured":
        return record.is_capture or fields.get("type") == "command"
    return _section(record) != "done" or len(set(terms(f"{record.heading} {record.content[:200]}"))) >= 3


def action_of(to_do: Record) -> str:
    """What a to-do event asks for: its title, and whatever else its text asks for."""
    if not to_do.heading:
        return to_do.content
    asked = filter(completion.is_request, prose.sentences(to_do.content))
    return "\n\n".join(dict.fromkeys([to_do.heading, *asked, *prose.next_actions(to_do.content)]))


def report_of(record: Record) -> Report:
    if record.type == "commit":
        return Report(record.content or record.heading, is_commit=True)
    return Report(record.content if record.is_capture else f"{record.heading}\n\n{record.content}")


def finished_at(record: Record) -> int:
    """A commit's time is rounded down to the second, so take the end of that second."""
    return record.at + (time.SECOND - 1) * (record.type == "commit")


def claims(records: Sequence[Record]) -> Iterator[Claim]:
    work = []
    for record in paced(records):
        section, weight = _section(record), _weight(record)
        sentences = prose.sentences(record.content)
        loose_ends = list(_loose_ends(record, sentences))
        if section == "done":
            work.append(record)
        elif section == "commands":
            line, _, outcome = record.content.partition("\n")
            note = " (failed)" if outcome.startswith("It failed") else ""
            yield Claim(section, f"`{one_line(line, 160)}`{note}", (record,), weight)
        else:
            yield Claim(section, gist(record), (record,), weight)
        if section not in ("commands", "questions", "next"):
            yield from (claim for claim in loose_ends if claim.section != section)
            # A command that a note only mentions in passing is not one that was run.
            ran = (record.type == "work_session" or len(sentences) <= 4) and not _WARNS.search(record.content[:6000])
            for command in prose.commands(record.content)[:4] if ran and record.type != "commit" else ():
                yield Claim("commands", f"`{command}`", (record,), weight / 2)
    yield from map(_describe, paced(_topics(work)))


def _section(record: Record) -> str:
    type_ = str(record.type).lower()
    return _SECTION_OF_KIND.get(record.kind) or (
        "commands" if type_ == "command" else _SECTION_OF_TYPE.get(type_, "done")
    )


def _weight(record: Record) -> float:
    return record.importance * (1 + min(len(record.content), 2000) / 2000)


def _loose_ends(record: Record, sentences: list[str]) -> Iterator[Claim]:
    actions = prose.next_actions(record.content)
    for place, sentence in enumerate(sentences):
        # A question in the middle of a note is usually answered by the next sentence.
        left_open = sentence.endswith("?") and all(
            s.endswith("?") or prose.LEFT_TO_DO.search(s) for s in sentences[place:]
        )
        tests = {
            "next": sentence in actions,
            "questions": left_open or prose.UNSETTLED.search(sentence),
            "decisions": prose.DECIDED.search(sentence) and record.type != "commit",
        }
        if section := next((name for name, passed in tests.items() if passed), None):
            # Out of a long note, a sentence needs the title to be understood.
            about = f" ({one_line(record.heading, 70)})" if len(sentences) > 4 and record.heading else ""
            yield Claim(section, one_line(sentence, 220) + about, (record,), _weight(record) / 2)


def gist(record: Record, most: int = 280) -> str:
    """Its title, with the sentence that best says what or why."""
    title, sentences = one_line(record.heading, 120), prose.sentences(record.content)
    if len(record.content) + len(title) <= most:
        body = one_line(record.content)
    else:
        asked = set(terms(title))

        def worth(place: int) -> float:
            sentence = sentences[place]
            whole = len(sentence) <= most - len(title) and sentence.endswith((".", "!", "。"))
            tells = (
                min(len(asked & set(terms(sentence))), 3)
                + 2 * bool(_SAYS_WHAT.search(sentence))
                - 5 * bool(_SUPPOSED.search(sentence))
            )
            return tells + 3 * whole - 2 * bool(_REFERS_BACK.match(sentence)) - place / 3

        body = sentences[max(range(len(sentences)), key=worth)] if sentences else ""
    if not title or set(terms(title)) <= set(terms(body)):
        return one_line(body or title, most)
    return one_line(f"{title.rstrip('.')}{'.' if ':' in title else ':'} {body}" if body else title, most)


def _topics(records: list[Record]) -> list[list[Record]]:
    """Group records into topics by similar titles. Records close in time from one session need less similarity."""
    titles = {record.uid: set(terms(record.title)) for record in records}
    holders = Counter(term for found in titles.values() for term in found)
    rarity = {term: math.log(1 + (len(records) + 20) / count) for term, count in holders.items()}

    def affinity(record: Record, other: Record) -> float:
        one, two = titles[record.uid], titles[other.uid]
        shared = sum(rarity[term] for term in one & two) / (math.fsum(rarity[term] for term in one | two) or 1)
        same_session = all(record.fields.get(name) == other.fields.get(name) for name in ("agent", "session"))
        return shared + _RELATED * 0.9 * (same_session and record.at - other.at <= _TOGETHER)

    topics: list[list[Record]] = []
    for record in paced(sorted(records, key=lambda record: (record.at, record.seq))):
        scored = [(max(affinity(record, each) for each in topic[-6:]), topic) for topic in topics[-_OPEN_TOPICS:]]
        score, topic = max(scored, key=lambda pair: pair[0], default=(0, []))
        if score >= _RELATED:
            topic.append(record)
        else:
            topics.append([record])
    return topics


def _describe(topic: list[Record]) -> Claim:
    weight = sum(map(_weight, topic))

    def prominence(record: Record) -> float:
        # The main record of a series tends to be the longest, and to come after the steps that prepare for it.
        lateness = 1 + 0.5 * topic.index(record) / len(topic) if len(topic) < 100 else 1
        chore = 0.4 if _CHORE.search(record.title) else 1
        return record.importance * math.sqrt(min(len(record.content), 3000) + 50) * lateness * chore

    ranked = sorted(topic, key=prominence, reverse=True)
    titles = list(dict.fromkeys(one_line(record.title, 100).rstrip(".") for record in ranked))
    if len(titles) == 1:  # all have the same title, so describe them by their content
        return Claim("done", "; ".join(dict.fromkeys(gist(each) for each in ranked[:2])), tuple(ranked), weight)
    area = _AREA.match(titles[0])
    others = "; ".join(title.removeprefix(area[0] if area else "") for title in titles[1:_TITLES_SHOWN])
    more = f"; and {len(topic) - _TITLES_SHOWN} more" if len(titles) > _TITLES_SHOWN else ""
    return Claim("done", f"{titles[0]}. With it: {others}{more}.", tuple(ranked), weight)
