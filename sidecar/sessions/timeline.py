"""Tells a session as it happened: what was said, given, written, changed and forgotten."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.kinds import STATE
from sidecar.memory.record import Record
from sidecar.store.queries import deliveries
from sidecar.store.queries.deliveries import Delivery, Step
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.sessions import SessionRow
from sidecar.text.terms import terms
from sidecar.text.values import one_line

MATCHES_PROMPT = "It matches the prompt"

_TITLE_CHARS = 120
_TEXT_CHARS = 12_000
_WORDS_NAMED = 6
_MOVES: dict[str, replies.Action] = {"forgotten": "forgot", "archived": "archived", "superseded": "replaced"}


def view_of(memories: Memories, session: SessionRow, *, private: bool) -> Memories:
    """What the session could see, if it is the caller's own or the caller asked for others' private memories."""
    if session.owner != memories.caller.owner and not private:
        return memories
    reader = replace(memories.caller, owner=session.owner, claimed_agent=session.agent, session=session.name)
    return memories.within(reader.scopes)


def entries(memories: Memories, steps: Sequence[Step], *, is_whole: bool) -> Iterator[replies.TimelineEntry]:
    """`is_whole` says that `memories` includes the session's private scopes, which the server's remarks may quote."""
    given = deliveries.by_seq(memories.tx, [each.seq for each in steps if each.is_delivery])
    written = {each.seq: each for each in memories.by_seq([each.seq for each in steps if not each.is_delivery])}
    prompt = ""
    for step in steps:
        if step.is_delivery:
            delivery, subagent = given[step.seq]
            yield {**_given(memories, step.at, delivery, prompt, is_whole), "subagent": subagent or None}
        elif (record := written.get(step.seq)) and record.expires > memories.now:
            prompt = record.content if record.is_capture and record.type == "prompt" else prompt
            yield _entry(step.at, _action(memories, record), record, record.content)
        else:
            yield _entry(step.at, "hidden", None, None)


def _entry(at: int, action: replies.Action, record: Record | None, text: str | None) -> replies.TimelineEntry:
    title = record and ("The state" if record.kind == STATE.name else one_line(record.title, _TITLE_CHARS))
    return {
        "at": time.iso(at),
        "action": action,
        "kind": record.kind if record else None,
        "type": record.type if record else None,
        "uid": record.uid if record else None,
        "id": record.id if record else None,
        "title": title or None,
        "text": text[:_TEXT_CHARS] + "…" * (len(text) > _TEXT_CHARS) if text else None,
        "why": None,
        "subagent": None,
    }


def _action(memories: Memories, record: Record) -> replies.Action:
    if record.is_capture:
        return "said"
    if record.lifecycle != "active":
        return _MOVES[record.lifecycle]
    before = _version(memories, record.uid, record.version - 1)
    return "wrote" if not before else "changed" if before.lifecycle == "active" else "restored"


def _version(memories: Memories, uid: str, number: int) -> Record | None:
    return next((each for each in memories.versions(uid, number, version=number)), None)


def _given(memories: Memories, at: int, delivery: Delivery, prompt: str, is_whole: bool) -> replies.TimelineEntry:
    record = _version(memories, delivery.uid, delivery.version) if delivery.uid else None
    why = delivery.why
    if record and why.startswith(MATCHES_PROMPT) and (words := _in_common(prompt, record)):
        why += f" Words in common: {', '.join(words)}."
    text = (delivery.shown or record.titled_content) if record else None
    if is_whole and not delivery.uid:
        text = delivery.shown
    return {**_entry(at, "given", record, text), "why": why}


def _in_common(prompt: str, record: Record) -> list[str]:
    known = set(terms(record.titled_content[:_TEXT_CHARS]))
    words = dict.fromkeys(re.findall(r"\w+", prompt.lower()))
    return [word for word in words if known.intersection(terms(word))][:_WORDS_NAMED]
