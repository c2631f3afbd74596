"""The rules of a write. Whoever stores, updates or forgets comes through here."""

from dataclasses import replace

from sidecar.memory import limits, time
from sidecar.memory.caller import SHARED, Caller, scope_of
from sidecar.memory.errors import Conflict, Forbidden, Invalid, NotFound, Problem, quoted
from sidecar.memory.kinds import EVENT, LESSON, STORED, Kind
from sidecar.memory.record import Lifecycle, Origin, Record, looks_captured, new_uid
from sidecar.memory.values import Json
from sidecar.store import projects
from sidecar.store.database import Tx
from sidecar.store.memories import Memories, only
from sidecar.store.projects import Project
from sidecar.store.timeline import Timeline

# For these, null is how many clients say "not given".
_NOT_CLEARED = ("id", "timestamp", "visibility", "agent", "session", "expected_version")


_LINKS = ("source_lessons", "supersedes")


class Writer(Memories):
    def __init__(self, tx: Tx, project: Project, caller: Caller) -> None:
        super().__init__(tx, project, caller)
        self.timeline = Timeline(tx, project)
        self._stamp = time.iso(self.now)

    def store(self, kind: Kind, given: Json, origin: Origin = "deliberate") -> Record:
        """Create a memory, or update the one that has this id."""
        changes = self._admit(given)
        id_ = changes.pop("id", None)
        existing = self._target(kind, id_, changes)
        if existing is None:
            self._check_version(0, changes)
            return self._create(kind, id_, self._with_uids(changes, {}), origin)
        if existing.lifecycle == "forgotten" or existing.expires <= self.now:
            # Its id is free again: nothing that was thrown away comes back with the new text.
            gone = dict.fromkeys(existing.fields.keys() - {"visibility", "created_at"})
            changes = gone | {kind.clock: self._stamp} | self._authored(changes)
        return self._change(existing, changes, "active" if "content" in changes else existing.lifecycle)

    def update(self, record: Record, given: Json) -> Record:
        changes = self._admit(given)
        if changes.pop("id", record.id) not in (record.id, record.uid):
            raise Invalid("data.id: an id cannot change; store a new memory that supersedes this one")
        return self._change(record, changes, record.lifecycle)

    def set_lifecycle(self, record: Record, lifecycle: Lifecycle) -> Record:
        if record.lifecycle == lifecycle:
            return record
        return self._amend(record, {}, lifecycle)

    def _admit(self, given: Json) -> Json:
        changes = {k: v for k, v in given.items() if v is not None or k not in _NOT_CLEARED}
        if self.caller.key_agent:
            changes.pop("agent", None)
        if changes.get("tags"):
            changes["tags"] = list(dict.fromkeys(changes["tags"]))
        return changes

    def _with_uids(self, changes: Json, before: Json) -> Json:
        """References become uids. One that the record already has stays, even if its target is out of sight."""
        for name in ("sources", "supersedes"):
            if refs := changes.get(name):
                uids = [ref if ref in before.get(name, ()) else self._uid(ref, name) for ref in refs]
                changes = changes | {name: list(dict.fromkeys(uids))}
        return changes

    def _uid(self, ref: str, field: str) -> str:
        try:
            return self.find(ref).uid
        except Problem as problem:
            error = Invalid if isinstance(problem, NotFound) else type(problem)
            raise error(f"data.{field}: {problem.message.removeprefix('id: ')}", **problem.details) from None

    def _authored(self, changes: Json) -> Json:
        """The changes with the caller's agent and session, where they name none."""
        return _without_nulls({"agent": self.caller.agent, "session": self.caller.session}) | changes

    def _scope(self, fields: Json) -> str:
        visibility = fields.get("visibility", "shared")
        if visibility == "session" and not fields.get("session"):
            raise Invalid("data.visibility: `session` needs a session; send X-Session or a session argument")
        return scope_of(visibility, self.caller.owner, fields.get("agent"), fields.get("session"))

    def _default_id(self, kind: Kind, fields: Json) -> str | None:
        if not kind.id_pattern or any(fields.get(name) is None for name in kind.required if name != "content"):
            return None
        id_ = kind.id_pattern.format_map({**fields, "project": self.project.name})
        if len(id_) > limits.ID_CHARS:
            raise Invalid(f"data.id: the default id would be over {limits.ID_CHARS} characters; give one")
        return id_

    def _target(self, kind: Kind, id_: str | None, changes: Json) -> Record | None:
        """Without a visibility, any record that the caller can see will do, so a private one stays private."""
        if not (ref := id_ or self._default_id(kind, changes)):
            return None
        scope = self._scope(self._authored(changes))
        named = self._including(scope).matches(ref)
        if other := next((each for each in named if each.uid == ref and each.kind != kind.name), None):
            raise Invalid(f"data.id: that uid belongs to a record of the kind {other.kind}")
        found = [record for record in named if record.kind == kind.name]
        if "visibility" in changes:
            found = [record for record in found if record.scope == scope or record.uid == ref]
        if not found:
            return None
        record = only([each for each in found if each.lifecycle != "forgotten"] or found[:1], ref)
        if not id_ and record.lifecycle != "forgotten" and self._default_id(kind, record.fields) != ref:
            raise Conflict(f"data.id: the default id {quoted(ref)} belongs to a renamed record; give an id")
        return record

    def _including(self, scope: str) -> Memories:
        """A write may name one of its owner's agents or sessions in the record instead of a header."""
        wider = Memories(self.tx, self.project, self.caller)
        wider.scopes = (*self.scopes, scope)
        return wider

    def _check_version(self, actual: int, changes: Json) -> None:
        if (expected := changes.pop("expected_version", actual)) != actual:
            raise Conflict(
                f"expected_version: the memory is at version {actual}, not {expected}; read it again", version=actual
            )

    def _create(self, kind: Kind, id_: str | None, changes: Json, origin: Origin) -> Record:
        fields = _without_nulls(self._authored(changes))
        fields = {kind.clock: self._stamp, **fields, "created_at": self._stamp, "updated_at": self._stamp}
        _require(kind, fields)
        at = time.parse(fields[kind.clock])
        record = Record(
            uid=new_uid(self.now),
            version=1,
            kind=kind.name,
            id=id_ or self._default_id(kind, fields) or projects.next_dated_id(self.tx, self.project),
            scope=self._scope(fields),
            owner=self.caller.owner,
            origin="captured" if origin == "deliberate" and kind is EVENT and looks_captured(fields) else origin,
            lifecycle="active",
            at=at,
            valid_from=min(at, self.now),  # a client's fast clock must not hide what it just stored
            valid_until=time.FOREVER,
            valid_to=time.FOREVER,
            fields=fields,
            **self._signature(),
        )
        return self._follow_links(self.timeline.insert(record), changes)

    def _change(self, record: Record, changes: Json, lifecycle: Lifecycle) -> Record:
        self._check_version(self.timeline.latest_version(record.uid), changes)
        kind, changes = STORED[record.kind], self._with_uids(changes, record.fields)
        if record.uid in (*(changes.get("sources") or ()), *(changes.get("supersedes") or ())):
            raise Invalid("data.sources, data.supersedes: a memory cannot refer to itself")
        if changes.get("visibility", "shared") not in ("shared", record.fields.get("visibility")):
            changes = self._authored(changes)
        stamps = {"updated_at": self._stamp}
        if kind.clock != "timestamp":
            stamps[kind.clock] = self._stamp
        links = {name: set(changes.get(name) or ()) - set(record.fields.get(name, ())) for name in _LINKS}
        return self._follow_links(self._amend(record, changes | stamps, lifecycle), links)

    def _amend(self, record: Record, changes: Json, lifecycle: Lifecycle) -> Record:
        """Apply changes from now on: to the present version, and to any that are yet to take effect."""
        kind, written = STORED[record.kind], []
        if lifecycle == "active":
            changes = changes | {"superseded_by": None}
        for old in self._including(record.scope).remaining("uid", record.uid):
            fields = _without_nulls(old.fields | changes)
            _require(kind, fields)
            new = replace(
                old,
                scope=self._rescope(old, fields),
                lifecycle=lifecycle,
                at=time.parse(changes[kind.clock]) if kind.clock in changes else old.at,
                valid_from=max(old.valid_from, self.now),
                valid_until=old.valid_to,
                fields=fields,
                **self._signature(),
            )
            written.append(self.timeline.append(new))
        return written[0]

    def _rescope(self, old: Record, fields: Json) -> str:
        scope = self._scope(fields)
        if scope == old.scope:
            return scope
        if old.owner != self.caller.owner:
            raise Forbidden("data.visibility: only a memory's owner can change who sees it")
        if any(r.scope == scope and r.uid != old.uid for r in self._including(scope).matches(old.id, old.kind)):
            raise Conflict("data.visibility: another memory with this id already has that visibility")
        # Hiding a memory hides its past too. Sharing one shares only what it says from now on.
        if scope != SHARED:
            self.timeline.move_history(old.uid, old.scope, scope)
        return scope

    def _follow_links(self, record: Record, changes: Json) -> Record:
        def affected(other: Record) -> bool:
            # A private memory must not change, or show up in, what others see.
            return record.scope in (SHARED, other.scope)

        for ref in changes.get("source_lessons") or ():
            for lesson in filter(affected, self.matches(ref, LESSON.name)):
                if lesson.fields.get("consolidated_to") != record.id:
                    self._amend(lesson, {"consolidated_to": record.id}, lesson.lifecycle)
        for uid in changes.get("supersedes") or ():
            old = self.find(uid)
            if record.lifecycle != "active":
                raise Invalid(f"data.supersedes: this memory is {record.lifecycle}, so it cannot replace another")
            if not affected(old):
                raise Invalid("data.supersedes: a private memory cannot replace one that others can see")
            if old.lifecycle in ("active", "archived"):
                self._amend(old, {"superseded_by": record.uid}, "superseded")
        return record

    def _signature(self) -> Json:
        caller = self.caller
        return {
            "recorded_at": self.now,
            "by_key": caller.key_id,
            "by_owner": caller.owner,
            "by_agent": caller.agent,
            "by_session": caller.session,
        }


def _without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _require(kind: Kind, fields: Json) -> None:
    if missing := [name for name in kind.required if name not in fields]:
        raise Invalid("; ".join(f"data.{name}: required for {kind.plural}" for name in missing))
