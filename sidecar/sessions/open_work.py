"""Takes the next actions that later work has completed out of what an agent is given.

Nothing is stored: each briefing is checked as it is read. So an action is open again as soon as the report that closed
it is forgotten or reverted, and only what the reader may see can close anything.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from sidecar.curation import claims, extract
from sidecar.dates import time
from sidecar.memory.filters import Condition, active
from sidecar.memory.kinds import EVENT, SUMMARY
from sidecar.memory.record import Record
from sidecar.records import branches
from sidecar.store.queries import repositories
from sidecar.store.queries.memories import Memories
from sidecar.text import completion, prose
from sidecar.text.completion import Report
from sidecar.text.terms import words
from sidecar.text.values import one_line

if TYPE_CHECKING:
    from sidecar.search.hits import Hit

_EVENTS_READ = 300
_REPLIES_READ = 60
_SUMMARIES_READ = 40
_MOST_ACTIONS = 60
_MOST_VERDICTS = 300
_MOST_SOURCES_READ = 400
_OPENING_CHARS = 40
_SEARCHED_CHARS = 12_000
_LOOK_BACK = 90 * time.DAY
_CITATION = re.compile(r" \[[^\[\]\n]*\]$")
_NEXT = f"## {claims.SECTIONS['next'][0]}"


class _Evidence(NamedTuple):
    record: Record
    text: str
    report: Report


class OpenWork:
    """One reader's view of what is still to do. The reports are loaded only once there is an action to check."""

    def __init__(self, memories: Memories) -> None:
        self._memories = memories
        self._actions_left, self._sources_left = _MOST_ACTIONS, _MOST_SOURCES_READ
        self._verdicts_left = _MOST_VERDICTS
        self._sources: dict[str, list[Record]] = {}
        self._wordings: dict[str, str] = {}

    def hits(self, hits: Iterable["Hit"]) -> Iterator["Hit"]:
        """Search hits without finished to-dos, and with summaries as `current` gives them."""
        for hit in hits:
            if not self._is_closed(hit.record):
                record = self.current(hit.record)
                yield hit if record.content == hit.record.content else replace(hit, record=record, snippet="")

    def _is_closed(self, record: Record) -> bool:
        """Whether it is a to-do event that has been done. A pin stays until someone removes it."""
        is_to_do = record.kind == EVENT.name and str(record.type).lower() in extract.TO_DO_TYPES and not record.pinned
        return is_to_do and self._is_done(extract.action_of(record), record)

    def current(self, record: Record) -> Record:
        """A summary or captured turn, without its finished actions. Any other memory is returned as it is."""
        if record.kind == SUMMARY.name and not record.pinned:
            content = self._summary(record)
        elif record.is_capture:
            done = [each for each in prose.next_actions(record.content) if self._is_done(each, record)]
            content = prose.without(record.content, done)
        else:
            return record
        return replace(record, fields=record.fields | {"content": content})

    def _summary(self, summary: Record) -> str:
        listed = [each.text for each in claims.read(summary) if each.section == "next"]
        lines = [_CITATION.sub("", line).removeprefix("- ") for line in summary.content.splitlines()]
        quoted = [each for line in lines if line not in listed for each in prose.next_actions(line)]
        done = [each for each in dict.fromkeys(listed + quoted) if self._is_done(each, summary)]
        if not done:
            return summary.content
        kept = []
        for line, text in zip(summary.content.splitlines(), lines, strict=True):
            # Other sections may quote the reply in which the action was named.
            rest = text if text in listed and text not in done else prose.without(text, done)
            if rest or not text:
                kept.append(line.replace(text, rest, 1))
        return re.sub(rf"(?m)^{_NEXT}(?:\n\n|\n?\Z)", "", "\n".join(kept)).strip()

    def _about(self, parts: list[completion.Deed]) -> list[_Evidence]:
        """The reports that have a part's words. If they are too many to judge, there are none, and it stays open."""
        found = [each for each in self._evidence if any(map(each.report.mentions, parts))] if parts else []
        if len(found) * len(parts) > min(self._verdicts_left, _MOST_VERDICTS // 5):
            return []
        self._verdicts_left -= len(found) * len(parts)
        return found

    def _may_be_done(self, action: str) -> bool:
        """A check of its opening alone, which spares most briefings from reading a summary's sources."""
        openings = {action, action.partition(" (")[0], action.partition(": ")[0]}
        firsts = [part for each in openings for part in completion.tasks(each)[:1]]
        return any(each.report.verdict(part) for part in firsts for each in self._about([part]))

    def _is_done(self, action: str, holder: Record) -> bool:
        self._actions_left -= 1
        if self._actions_left < 0 or not self._may_be_done(action):
            return False
        if holder.kind == SUMMARY.name and (source := self._origin(holder, action)):
            # A summary may add its source's title to what it quotes.
            is_to_do = str(source.type).lower() in extract.TO_DO_TYPES
            action = action.removesuffix(f" ({one_line(source.heading, 70)})")
            action, holder = extract.action_of(source) if is_to_do else action, source
        parts = completion.tasks(action)
        bearing = [each for each in self._about(parts) if any(each.report.verdict(part) is not None for part in parts)]
        if not bearing:
            return False
        since = max(self._times(holder))
        dated = [(min(self._times(self._origin(each.record, each.text) or each.record)), each) for each in bearing]
        later = [each for at, each in sorted(dated, key=lambda pair: pair[0]) if at > since]
        return completion.is_done(parts, [each.report for each in later])

    def _times(self, record: Record) -> list[int]:
        """When its words may have been said. A summary is written later, and may be rewritten at any time."""
        if record.kind == SUMMARY.name and record.origin == "derived":
            sources = self._sources_of(record)
            return [each.at for each in sources] if 0 < len(sources) == len(record.sources) else [0, record.at]
        return [extract.finished_at(record)]

    def _origin(self, summary: Record, text: str) -> Record | None:
        """The latest memory or capture that a summary's line quotes. It may be private, so it is never shown."""
        opening = words(text.partition(" (")[0].partition(" With it: ")[0][:_OPENING_CHARS]).rstrip()
        sources = self._sources_of(summary) if summary.kind == SUMMARY.name else []
        for source in sorted(sources, key=lambda each: -each.at):
            if source.uid not in self._wordings:
                self._wordings[source.uid] = words(source.titled_content[:_SEARCHED_CHARS])
            if opening in self._wordings[source.uid]:
                is_earlier_summary = source.kind == SUMMARY.name and source.seq < summary.seq
                return (self._origin(source, text) if is_earlier_summary else None) or source
        return None

    def _sources_of(self, summary: Record) -> list[Record]:
        if summary.uid not in self._sources:
            uids = summary.sources[: self._sources_left]
            self._sources_left -= len(uids)
            everyone = self._memories.including(None)
            self._sources[summary.uid] = [each for uid in uids for each in everyone.matches(uid)]
        return self._sources[summary.uid]

    @cached_property
    def _evidence(self) -> list[_Evidence]:
        """Recent commits and reports of work, the reader's own replies, and what teammates' sessions have shared."""
        memories = self._memories

        branch = branches.checkout_of(memories)["branch"]

        def counts_here(record: Record) -> bool:
            if record.is_capture and record.branch not in (None, branch):  # a capture has no branch status
                return repositories.is_default(memories.tx, memories.project.id, str(record.branch))
            return record.holds_on(branch) and not record.reverted_by

        def newest(kind: str, types: tuple[str, ...], limit: int) -> list[Record]:
            recent = Condition("at", ">=", memories.now - _LOOK_BACK)
            found = memories.newest([*active(kind), Condition("type", "in", list(types)), recent], limit)
            return [each for each in found if counts_here(each)]

        events = newest(EVENT.name, extract.REPORT_TYPES, _EVENTS_READ) + newest(EVENT.name, ("reply",), _REPLIES_READ)
        found = [_Evidence(each, each.content, extract.report_of(each)) for each in events]
        for summary in newest(SUMMARY.name, ("session",), _SUMMARIES_READ):
            lines = [each.text for each in claims.read(summary) if each.section == "done"]
            found += [_Evidence(summary, line, Report(line.replace(" With it: ", " "))) for line in lines]
        return found
