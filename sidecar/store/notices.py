"""What a working session should hear unasked. Each notice leaves a receipt, so it is given once."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence

from sidecar.memory import failures, time
from sidecar.memory.caller import WORKER
from sidecar.memory.filters import Condition, active
from sidecar.memory.kinds import EVENT, LESSON, STATE, SUMMARY
from sidecar.memory.observations import Observation
from sidecar.memory.package import Item, Notice, Shown
from sidecar.memory.record import Record
from sidecar.memory.values import one_line
from sidecar.store import fixes, receipts
from sidecar.store.memories import Memories
from sidecar.store.sessions import Session

RECENTLY = 10 * time.MINUTE
_MOST_FOR_A_FILE = 3
_LEAD_IN = 100


def _is_own(memories: Memories, version: Record) -> bool:
    caller = memories.caller
    # An agent's tool calls often do not name the session that its hooks do.
    unnamed = version.by_session is None and version.by_agent is not None and version.by_agent == caller.agent
    return version.by_owner == caller.owner and (version.by_session == caller.session or unnamed)


def corrections(memories: Memories) -> tuple[list[Notice], list[Shown]]:
    """What has changed under the session; and receipts to bring up to date without a word."""
    notices, silent = [], []
    for uid, then in receipts.outdated(memories):
        now = next(iter(memories.matches(uid)), None)
        if now is None:  # purged, or made private: its text is not to be repeated
            notices.append(Notice(f"A memory that you were shown ({uid}) has been withdrawn.", [(uid, receipts.SPENT)]))
        elif then and (change := _news(memories, then, now)):
            notices.append(_correction(memories, then, now, change.by_agent or change.by_owner))
        else:
            silent.append((uid, now.version))
    return notices, silent


def _said(record: Record) -> tuple[object, ...]:
    return record.heading, record.content, record.fields.get("value"), record.fields.get("status"), record.lifecycle


def _news(memories: Memories, then: Record, now: Record) -> Record | None:
    """The version in which someone else made it say what it says now."""
    # The scratchpad and summaries are rewritten all the time, and archiving or merging makes nothing untrue.
    if now.kind in (STATE.name, SUMMARY.name) or now.lifecycle == "archived" or _said(then) == _said(now):
        return None
    later = (each for each in memories.history(now.uid) if each.version > then.version)
    change = next((each for each in later if _said(each) == _said(now)), now)
    merged = change.by_key == WORKER.key_id and change.lifecycle == "superseded"
    return None if merged or _is_own(memories, change) else change


def _correction(memories: Memories, then: Record, now: Record, who: str) -> Notice:
    shown = [(now.uid, now.version)]
    if now.lifecycle == "active":
        status = f" (now {now.fields['status']})" if now.fields.get("status", "enabled") != "enabled" else ""
        start = len(os.path.commonprefix([then.content, now.content])) - _LEAD_IN  # noqa: RUF071 (these are not paths)
        changed_part = "… " + now.content[start : start + 10 * _LEAD_IN] if start > 0 else None
        return Notice(f"Updated by {who}{status} since you saw it:", shown, now, changed_part)
    for successor in memories.matches(now.fields.get("superseded_by") or ""):
        if successor.lifecycle == "active":
            return Notice(f"{who} replaced {now.id} with:", [*shown, (successor.uid, successor.version)], successor)
    return Notice(f"No longer holds, withdrawn by {who}: {now.id} ({one_line(now.title, 80)}).", shown)


def about_events(
    memories: Memories, events: Sequence[Observation], seen: Mapping[str, int]
) -> tuple[list[Notice | Item], list[Shown]]:
    """Known fixes for errors, the memory of files, and others at work on them; and the files now touched."""
    found: list[Notice | Item] = []
    touched = []
    for event in events:
        if event.kind == "command" and event.ok is False and (failure := failures.recognise(event.output)):
            found += _known_fix(memories, failure.fingerprint)
        elif event.kind == "file" and event.path:
            found += _other_editors(memories, event.path)
            if (key := _key("file", event.path)) not in seen:
                found += _tied_to(memories, event.path)
                touched.append((key, receipts.SPENT))
    return found, touched


def _key(*parts: str) -> str:
    """A receipt for something that is not a memory. Hashed, since a receipt outlives a purge."""
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:24]


def _known_fix(memories: Memories, fingerprint: str) -> Iterator[Notice]:
    for lesson in memories.matches(fixes.lesson_id(fingerprint), LESSON.name):
        if (
            lesson.lifecycle == "active"
            and lesson.expires > memories.now
            and lesson.by_session != memories.caller.session
        ):
            # Even if the briefing listed it: now is when it matters.
            shown = [(_key("error", fingerprint), receipts.SPENT), (lesson.uid, lesson.version)]
            yield Notice("This error has been seen before:", shown, lesson)


def _tied_to(memories: Memories, path: str) -> list[Item]:
    tied = Condition("mark", "in", [f"file:{path}"])
    conditions = [*active(EVENT.name, LESSON.name), tied, Condition("type", "in", ["decision"], EVENT.name)]
    records = [each for each in memories.newest(conditions, 20) if each.by_session != memories.caller.session]
    records.sort(key=lambda record: -record.fields.get("importance", 0.5))
    return [Item("notices", each, "tied to a file", lead=f"About {path}:") for each in records[:_MOST_FOR_A_FILE]]


def _other_editors(memories: Memories, path: str) -> Iterator[Notice]:
    """From others' private captures, this says only who, where and when."""
    edits = [
        *active(EVENT.name),
        Condition("origin", "in", ["captured"]),
        Condition("type", "in", ["file"]),
        Condition("mark", "in", [f"file:{path}"]),
        Condition("at", ">=", memories.now - RECENTLY),
    ]
    for edit in memories.including(None).newest(edits, 20):
        session = Session(memories.project.id, edit.owner, edit.fields.get("session", ""))
        if session != receipts.session_of(memories) and receipts.is_live(memories.tx, session):
            metadata, minutes = edit.fields.get("metadata", {}), (memories.now - edit.at) // time.MINUTE
            where = f" on branch {metadata['branch']}" if "branch" in metadata else ""
            when = f"{minutes} min ago" if minutes else "just now"
            text = f"{edit.fields.get('agent') or 'Another agent'} edited {path}{where} {when}, and is still at work."
            yield Notice(text, [(_key("editor", path, session.owner, session.name), receipts.SPENT)])
