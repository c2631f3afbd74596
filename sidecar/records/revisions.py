"""Writes new versions of a memory, which take effect now or, for a fact, at its `effective_at`."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Self

from sidecar.dates import time
from sidecar.errors import Conflict, Forbidden, Invalid, NeedsReview
from sidecar.memory.caller import SHARED, WORKER, Caller, scope_of
from sidecar.memory.kinds import FACT, PRINCIPLE, STATE, STORED, Kind
from sidecar.memory.record import Lifecycle, Record, fact_mark
from sidecar.records import derived, merges
from sidecar.store.database import Tx
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.projects import Project
from sidecar.store.queries.timeline import Timeline
from sidecar.text.analysis import Analysis
from sidecar.text.statements import wording
from sidecar.text.values import Json


class Revisions(Memories):
    def __init__(self, tx: Tx, project: Project, caller: Caller, analysis: Analysis) -> None:
        super().__init__(tx, project, caller)
        self.timeline = Timeline(tx, project, analysis)
        self.importing = False
        self.stamp = time.iso(self.now)
        self.withdrawn: list[Record] = []  # derived memories that this transaction has outdated

    def as_server(self) -> Self:
        """A writer in the same transaction that sees every scope, and signs as the server."""
        server = copy(self)
        server.caller, server.scopes, server.importing = WORKER, None, False
        return server

    def signature(self) -> Json:
        caller = self.caller
        return {
            "recorded_at": self.now,
            "by_key": caller.key_id,
            "by_owner": caller.owner,
            "by_agent": caller.agent,
            "by_session": caller.session,
            "by_import": int(self.importing),
        }

    def scope_for(self, fields: Json, owner: str | None = None) -> str:
        visibility = fields.get("visibility", "shared")
        if visibility == "session" and not fields.get("session"):
            raise Invalid("data.visibility: `session` needs a session; send X-Session or a session argument")
        return scope_of(visibility, owner or self.caller.owner, fields.get("agent"), fields.get("session"))

    def _changes_audience(self, old: Record, fields: Json) -> bool:
        return self.scope_for(fields, old.owner) != self.scope_for(old.fields, old.owner)

    def may_edit(self, record: Record) -> bool:
        own = record.owner == self.caller.owner or record.kind == STATE.name
        return own or not self.project.rules.project.owner_only_edits or self.caller.has_role("admin")

    def check_editable(self, record: Record) -> None:
        if not self.may_edit(record):
            raise Forbidden("the policy owner_only_edits lets only this memory's owner or an admin change it")

    def reviewed(self, record: Record) -> Record:
        """Return the record, or raise NeedsReview if the require_review policy reserves it for admins.

        The policy covers shared principles, pins and enabled skills, because they instruct every agent.
        """
        instructs = record.kind == PRINCIPLE.name or record.pinned or record.status == "enabled"
        guarded = self.project.rules.project.require_review and not self.caller.has_role("admin")
        if instructs and guarded and record.lifecycle == "active" and record.scope == SHARED:
            raise NeedsReview(f"under the require_review policy, an admin must accept this {record.kind}")
        return record

    def set_lifecycle(self, record: Record, lifecycle: Lifecycle) -> Record:
        self.check_editable(record)
        if record.lifecycle == lifecycle:
            return record
        if lifecycle == "active":
            derived.refuse_if_outdated(self, record)
        # A learned memory was shared without its owner asking. So when the owner forgets it, make it private too, which
        # hides its history from the team.
        is_retraction = lifecycle == "forgotten" and record.is_learned and record.owner == self.caller.owner
        changed = self.amend(record, {"visibility": "owner"} if is_retraction else {}, lifecycle)
        if lifecycle == "forgotten":
            self._reinstate_replaced(record)
        return changed

    def _reinstate_replaced(self, retracted: Record) -> None:
        """Reactivate the memories that a forgotten learned memory superseded, since that link was only inferred."""
        for uid in retracted.supersedes if retracted.is_learned else ():
            for old in self.matches(uid):
                if old.lifecycle != "superseded" or old.superseded_by != retracted.uid:
                    continue
                if old.owner == retracted.owner and wording(old.content) == wording(retracted.content):
                    # the owner had said the same thing earlier, so forget that too
                    self.set_lifecycle(old, "forgotten")
                else:
                    self.amend(old, {}, "active")

    def amend(self, record: Record, changes: Json, lifecycle: Lifecycle, since: int | None = None) -> Record:
        """Apply changes from now on: to the present version, and to any that are yet to take effect."""
        start = self.now if since is None else since
        return [  # noqa: RUF015 (every version is written; the first is the present one)
            self._write(
                replace(old, origin=record.origin), changes, lifecycle, max(old.valid_from, start), old.valid_to
            )
            for old in list(self._spans(record, start))
        ][0]

    def new_value(self, record: Record, changes: Json, lifecycle: Lifecycle) -> Record:
        """Set a fact's value from `effective_at` onwards, except where a value with a later time applies.

        For example, if values were set for March and June, one backdated to April holds from April until June.
        """
        changes = {"effective_at": time.iso(max(self.now, record.valid_from))} | changes
        start = time.parse(changes["effective_at"])
        if self._changes_audience(record, without_nulls(record.fields | changes)):
            if start > self.now:
                raise Invalid("data.visibility: change it and schedule a value in two steps")
            # The new value first, so that the old one is never shown to the new audience.
            audience: Json = {name: changes.pop(name) for name in ("visibility", "agent", "session") if name in changes}
            return self.amend(self.new_value(record, changes, lifecycle), audience, lifecycle)
        written: list[tuple[int, int]] = []
        spans = self._spans(record, start)
        first = next(spans)
        for span in chain([first], spans):
            is_later_value = span.at > start and span.lifecycle != "forgotten"
            if is_later_value and record.lifecycle != "forgotten":
                break
            if is_later_value or (span.lifecycle in ("superseded", "archived") and span.valid_from > start):
                continue
            begin = max(span.valid_from, start)
            if written and written[-1][1] == begin:
                begin = written.pop()[0]
            written.append((begin, span.valid_to))
        if first.valid_from > start:  # earlier than every value so far
            written.insert(0, (start, first.valid_from))
        return [self._write(record, changes, lifecycle, begin, end) for begin, end in written][0]  # noqa: RUF015

    def _spans(self, record: Record, after: int) -> Iterator[Record]:
        return self.including(None).unended_versions(record.uid, after)

    def _write(self, old: Record, changes: Json, lifecycle: Lifecycle, start: int, end: int) -> Record:
        kind = STORED[old.kind]
        fields = without_nulls(old.fields | changes | ({"superseded_by": None} if lifecycle == "active" else {}))
        check_required(kind, fields)
        new = replace(
            old,
            scope=self._move(old, fields) if self._changes_audience(old, fields) else old.scope,
            lifecycle=lifecycle,
            at=time.parse(changes[kind.clock]) if kind.clock in changes else old.at,
            valid_from=start,
            valid_until=end,
            fields=fields,
            **self.signature(),
        )
        self.reviewed(old)  # taking an instruction away changes what agents do, too
        return self.append(old, self.reviewed(new))

    def append(self, old: Record, new: Record) -> Record:
        """Write the version, and bring up to date what was derived from the old one or merged into it."""
        written = self.timeline.append(new)
        merges.follow(self, old, written)  # first, since what quotes a copy that comes back is still true
        derived.follow(self, old, written)
        return written

    def _move(self, old: Record, fields: Json) -> str:
        if old.owner != self.caller.owner:
            raise Forbidden("data.visibility: only a memory's owner can change who sees it")
        return self.rescope(old, self.scope_for(fields))

    def rescope(self, old: Record, scope: str) -> str:
        there = self.including(scope)
        rivals = there.matches(old.id, old.kind)
        if old.kind == FACT.name and "key" in old.fields:
            rivals += there.marked(fact_mark(old.fields))
        if any(each.scope == scope and each.uid != old.uid for each in rivals):
            raise Conflict("data.visibility: another memory with this id or key already has that visibility")
        # Hiding a memory hides its past too. Sharing one shares only what it says from now on.
        if scope != SHARED:
            self.timeline.move_history(old.uid, scope)
        return scope


def without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def check_required(kind: Kind, fields: Json) -> None:
    if missing := [name for name in kind.required if name not in fields]:
        raise Invalid("; ".join(f"data.{name}: required for {kind.plural}" for name in missing))
