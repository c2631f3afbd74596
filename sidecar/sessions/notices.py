"""Notices for a running session, such as corrections and known fixes. A receipt stops each from repeating."""

import os
from collections.abc import Iterator
from dataclasses import replace

from sidecar.dates import time
from sidecar.memory.filters import Condition, active
from sidecar.memory.kinds import EVENT, STATE, SUMMARY
from sidecar.memory.record import Record
from sidecar.sessions import fixes
from sidecar.sessions.context_block import Item, remark
from sidecar.sessions.observations import Observation
from sidecar.sessions.reports import Reporter
from sidecar.store.queries import receipts, sessions
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.receipts import Shown
from sidecar.store.queries.sessions import Session
from sidecar.text.values import one_line

RECENTLY = 10 * time.MINUTE
_LAYER = "notices"
_LEAD_IN = 100


def _is_own(memories: Memories, version: Record) -> bool:
    caller = memories.caller
    # An agent's tool calls often carry no session id, although its hooks do. Match those by the agent's name.
    unnamed = version.by_session is None and version.by_agent is not None and version.by_agent == caller.agent
    return version.by_owner == caller.owner and (version.by_session == caller.session or unnamed)


def corrections(reporter: Reporter) -> tuple[list[Item], list[Shown]]:
    """Return notices of changes to what the session was shown, and the receipts to update without a notice."""
    memories = reporter.memories
    notices, silent = [], []
    for uid, then in receipts.outdated(memories):
        now = next(iter(memories.matches(uid)), None)
        if now is None:  # purged or made private, so the notice must not quote it
            text = f"A memory that you were shown ({uid}) has been withdrawn."
            notices.append(remark(_LAYER, text, (uid, receipts.FINAL)))
        elif then and (change := _notable_change(memories, then, now)):
            notices.append(_correction(reporter, then, now, reporter.name(change.by_owner)))
        else:
            silent.append((uid, now.version))
    for later in receipts.amending(memories):
        if not _is_own(memories, later) and later.holds_on(reporter.branch):
            notices.append(reporter.item(_LAYER, later, "This changes part of what you were shown:"))
    return notices, silent


def _said(record: Record) -> tuple[object, ...]:
    heading = "" if record.is_learned else record.heading  # a note's title is not shown, and an LLM may rewrite it
    is_dropped = record.branch_status == "dropped"
    return heading, record.content, record.fields.get("value"), record.status, record.lifecycle, is_dropped


def _notable_change(memories: Memories, then: Record, now: Record) -> Record | None:
    """The version that changed `then` into `now`, if someone else wrote it and it deserves a notice."""
    # The scratchpad and summaries are rewritten all the time, and archiving or merging makes nothing untrue.
    if now.kind in (STATE.name, SUMMARY.name) or now.lifecycle == "archived" or _said(then) == _said(now):
        return None
    later = (each for each in memories.history(now.uid) if each.version > then.version)
    change = next((each for each in later if _said(each) == _said(now)), now)
    return None if change.is_merged_copy or _is_own(memories, change) else change


def _correction(reporter: Reporter, then: Record, now: Record, who: str) -> Item:
    shown = (now.uid, now.version)
    if now.branch_status == "dropped":
        return remark(_LAYER, f"No longer holds: {now.id}. {reporter.caveat(now)}", shown)
    if now.lifecycle == "active":
        status = f" (now {now.status})" if now.status not in (None, "enabled") else ""
        start = len(os.path.commonprefix([then.content, now.content])) - _LEAD_IN  # noqa: RUF071 (these are not paths)
        changed_part = "… " + now.content[start : start + 10 * _LEAD_IN] if start > 0 else ""
        return reporter.item(_LAYER, now, f"Updated by {who}{status} since you saw it:", changed_part)
    for successor in reporter.memories.matches(now.superseded_by or ""):
        if successor.lifecycle == "active":
            item = reporter.item(_LAYER, successor, f"{who} replaced {now.id} with this:")
            return replace(item, receipts=[shown, *item.receipts])
    return remark(_LAYER, f"No longer holds, withdrawn by {who}: {now.id} ({one_line(now.title, 80)}).", shown)


def about(reporter: Reporter, event: Observation) -> Iterator[Item]:
    """The known fix for an error, and who else is at work on a file."""
    if event.failure:
        yield from fixes.known(reporter, event.failure.fingerprint)
    elif event.kind == "file" and event.path:
        yield from _other_editors(reporter, event.path)


def _other_editors(reporter: Reporter, path: str) -> Iterator[Item]:
    """Warn of other live sessions that edited this file. Their captures are private: give only who, where and when."""
    memories = reporter.memories
    edits = [
        *active(EVENT.name),
        Condition("origin", "in", ["captured"]),
        Condition("type", "in", ["file"]),
        Condition("mark", "in", [f"file:{path}"]),
        Condition("at", ">=", memories.now - RECENTLY),
    ]
    for edit in memories.including(None).newest(edits, 20):
        session = Session(memories.project.id, edit.owner, (edit.session or ""))
        if edit.is_capture and session != sessions.of(memories) and sessions.is_live(memories.tx, session):
            minutes = (memories.now - edit.at) // time.MINUTE
            where = f" on branch {edit.metadata['branch']}" if "branch" in edit.metadata else ""
            when = f"{minutes} min ago" if minutes else "just now"
            text = f"{reporter.name(edit.owner)} edited {path}{where} {when}, and is still at work."
            yield remark(_LAYER, text, receipts.once("editor", path, session.owner, session.name))
