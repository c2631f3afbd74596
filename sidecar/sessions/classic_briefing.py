"""The reply of the `session` operation, in the original tool's format. Hooks use `briefing` instead."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.record import Record, looks_captured
from sidecar.records.presentation import present
from sidecar.text.values import one_line

HOT_TYPES = ("work_session", "finding", "decision")
MOST_EVENTS = 15
MOST_LESSONS = 10
SUMMARY_CHARS = 2000


def choose_events(newest_first: Iterable[Record]) -> list[Record]:
    """Choose up to MOST_EVENTS, deliberate before captured. Of same-titled events within a day, keep the newest."""
    deliberate: list[Record] = []
    captured: list[Record] = []
    kept_at: dict[str, int] = {}
    for event in newest_first:
        title = one_line(event.title).casefold()
        if kept_at.get(title, time.FOREVER) - event.at <= time.DAY:
            continue
        kept_at[title] = event.at
        group = captured if event.origin == "captured" or looks_captured(event.fields) else deliberate
        if len(group) < MOST_EVENTS:
            group.append(event)
        if len(deliberate) == MOST_EVENTS:
            break
    return sorted((deliberate + captured)[:MOST_EVENTS], key=lambda event: (-event.at, -event.seq))


def present_state(state: Record | None) -> replies.State:
    if state is None:
        return {"content": "", "updated_at": None}
    return {"content": state.content, "updated_at": state.updated_at}


@dataclass(frozen=True)
class Briefing:
    now: int
    state: Record | None
    events: list[Record]
    principles: list[Record]
    summary: Record | None
    lessons: list[Record]
    pinned: list[Record]
    caveats: dict[str, str] = field(default_factory=dict)  # by uid

    @property
    def listed(self) -> list[Record]:
        return [*self.events, *self.principles, *self.lessons, *self.pinned]

    @property
    def stale(self) -> bool:
        return not self.state or not self.state.content.strip() or self.now - self.state.at > time.DAY

    def as_json(self) -> replies.Session:
        def shown(records: list[Record]) -> list[replies.Record]:
            return [present(record, self.now, self.caveats.get(record.uid)) for record in records]

        age = round((self.now - self.state.at) / time.HOUR, 1) if self.state else None
        lists = {"hot_events": self.events, "principles": self.principles, "recent_lessons": self.lessons}
        reply: replies.Session = {
            "state": {**present_state(self.state), "age_hours": age, "stale": self.stale},
            "hot_events": shown(self.events),
            "principles": shown(self.principles),
            "recent_lessons": shown(self.lessons),
            "recent_summary": present(self.summary, self.now) if self.summary else None,
            "counts": {name: len(records) for name, records in lists.items()},
        }
        if self.pinned:
            reply["pinned"] = shown(self.pinned)
        return reply

    def as_text(self) -> str:
        state = [f"=STATE ({time.short_date(self.state.at) if self.state else 'never'})="]
        if self.stale:
            state.append("! STALE STATE")
        if self.state and self.state.content:
            state.append(self.state.content)
        sections = {
            "EVENTS": [_row(f"{time.short_date(e.at)} {time.iso(e.at)[11:16]}", e) for e in self.events],
            "PRINCIPLES": [f"- {one_line(p.title)}: {one_line(p.content)}" for p in self.principles],
            "LESSONS": [_row(time.short_date(lesson.at), lesson) for lesson in self.lessons],
        }
        if self.pinned:
            sections["PINNED"] = [f"- {one_line(each.titled_content)}" for each in self.pinned]
        if noted := {each.uid: each for each in self.listed if each.uid in self.caveats}:
            sections["CAVEATS"] = [f"- {one_line(each.title)}: {self.caveats[uid]}" for uid, each in noted.items()]
        blocks = [state, *([f"={name} ({len(rows)})=", *rows] for name, rows in sections.items())]
        if self.summary and self.summary.origin == "derived":
            blocks.append([f"=SUMMARY ({one_line(self.summary.title)})=", _opening(self.summary.content)])
        return "\n\n".join("\n".join(block) for block in blocks)


def _opening(text: str) -> str:
    text = text.replace("\n\n", "\n")
    return (
        text if len(text) <= SUMMARY_CHARS else text[:SUMMARY_CHARS].rpartition("\n")[0] + "\n… (recall has the rest)"
    )


def _row(when: str, record: Record) -> str:
    return one_line(f"{when} | {record.type} | {record.title}")
