"""Converts records to the form in which API replies show them."""

from typing import cast

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.kinds import EVENT, FACT, STORED
from sidecar.memory.record import DEFAULT_IMPORTANCE, Record
from sidecar.text.values import Json

_DEFAULTS: Json = {
    "metadata": {},
    "tags": [],
    "agent": None,
    "session": None,
    "visibility": "shared",
    "importance": DEFAULT_IMPORTANCE,
    "confidence": None,
    "expires_at": None,
    "sources": [],
    "supersedes": [],
    "amends": [],
    "files": [],
    "pinned": False,
    "branch": None,
    "commit": None,
}


def all_fields(record: Record) -> Json:
    """Its id and stored fields, with the default of each field that it lacks."""
    shown = {"id": record.id, **record.fields}
    for name, value in (STORED[record.kind].defaults | _DEFAULTS).items():
        shown.setdefault(name, value)
    return shown


def present(record: Record, now: int, caveat: str | None = None) -> replies.Record:
    shown = all_fields(record) | ({"caveat": caveat} if caveat else {})
    if record.kind == EVENT.name:
        shown["tier"] = time.tier(record.at, now)
    # Which fields there are depends on the kind, so mypy cannot check them.
    return {
        **cast(replies.Record, shown),
        "kind": record.kind,
        "uid": record.uid,
        "owner": record.owner,
        "version": record.version,
        "origin": record.origin,
        "lifecycle": record.lifecycle,
    }


def present_version(record: Record, now: int) -> replies.Version:
    return {
        **present(record, now),
        "effective_at": time.iso(record.at if record.kind == FACT.name else record.valid_from),
        "holds_from": time.iso(record.valid_from),
        "holds_until": None if record.valid_to == time.FOREVER else time.iso(record.valid_to),
        "recorded_at": time.iso(record.recorded_at),
        "by": author(record),
    }


def author(record: Record) -> replies.Author:
    """Who wrote this version."""
    return {
        "key": record.by_key,
        "owner": record.by_owner,
        "agent": record.by_agent,
        "session": record.by_session,
        "imported": bool(record.by_import),
    }


def stored_reply(record: Record) -> replies.Stored:
    """What `store` answers: the id, with the time by which records of that kind are ordered."""
    clocks = [STORED[record.kind].clock, *(["updated_at"] if record.kind == FACT.name else [])]
    stamped = cast(replies.Stored, {"id": record.id} | {name: record.fields[name] for name in clocks})
    return {**stamped, "uid": record.uid, "version": record.version}
