"""The rules for writing memories. Every store, update and forget goes through `Writer`."""

from dataclasses import replace

from sidecar import limits, replies
from sidecar.dates import time
from sidecar.errors import Conflict, Invalid, NotFound, Problem, quoted
from sidecar.memory.caller import SHARED, WORKER, Caller
from sidecar.memory.kinds import EVENT, FACT, LESSON, OF_ONE_VALUE, REFERENCES, STORED, SUMMARY, Kind
from sidecar.memory.record import Lifecycle, NewFields, Origin, Record, fact_mark, looks_captured, new_uid
from sidecar.records import branches
from sidecar.records.revisions import Revisions, check_required, without_nulls
from sidecar.store.database import Tx
from sidecar.store.queries import projects, sessions
from sidecar.store.queries.memories import only
from sidecar.store.queries.projects import Project
from sidecar.text.analysis import AS_NEEDED, Analysis
from sidecar.text.redaction import redact_json
from sidecar.text.values import Json, one_line

# A null clears most fields. For these it is ignored, because many clients send null to mean "not given".
_NOT_CLEARED = ("id", "timestamp", "effective_at", "visibility", "agent", "session", "expected_version")
_LINKS = ("source_lessons", "supersedes")


class Writer(Revisions):
    def __init__(self, tx: Tx, project: Project, caller: Caller, analysis: Analysis = AS_NEEDED) -> None:
        super().__init__(tx, project, caller, analysis)
        self._analysis = analysis
        self._redacted: list[replies.Secret] = []

    def store(self, kind: Kind, given: Json | NewFields, origin: Origin = "deliberate") -> Record:
        """Create a memory, or update the one that has this id or fact key."""
        changes = self.admit(given)
        existing = self.target(kind, changes)
        id_ = changes.pop("id", None)
        if existing is None:
            self._check_version(changes, 0)
            return self._create(kind, id_, self._with_uids(changes, {}), origin)
        if existing.lifecycle == "forgotten" or existing.expires <= self.now:
            # Reuse the id, but clear the old fields, so that forgotten or expired data does not come back.
            kept = {"visibility", "created_at", "key", "subject", "branch", "commit"}  # `_moved` sets the last two
            gone = dict.fromkeys(existing.fields.keys() - kept)
            changes = gone | {kind.clock: self.stamp} | self._authored(changes)
        elif kind is FACT and "content" in changes:
            author = {} if existing.scope else {"agent": self.caller.agent, "session": self.caller.session}
            changes = dict.fromkeys(OF_ONE_VALUE) | author | {kind.clock: self.stamp} | changes
        is_rewritten = changes.get("content", existing.content) != existing.content or existing.lifecycle != "active"
        if "content" in changes and (origin == "derived" or (existing.origin == "derived" and is_rewritten)):
            existing, changes = _taken_over(existing, changes, origin)
        return self._change(existing, changes, "active" if "content" in changes else existing.lifecycle)

    def update(self, record: Record, given: Json) -> Record:
        changes = self.admit(given)
        if changes.pop("id", record.id) not in (record.id, record.uid):
            raise Invalid("data.id: an id cannot change; store a new memory that supersedes this one")
        if record.kind == FACT.name and "effective_at" in changes:
            if not changes.keys() & {"content", "value"}:
                raise Invalid("data.effective_at: a value's time cannot move; send the content that held from then")
            changes = dict.fromkeys(OF_ONE_VALUE) | changes
        if (
            changes.get("content") not in (None, record.content) and record.is_learned
        ):  # its heading quotes the words that are being replaced
            changes = dict.fromkeys(STORED[record.kind].heading, one_line(changes["content"], 100)) | changes
        if changes.get("content", record.content) != record.content and record.origin == "derived":
            record = replace(record, origin="deliberate")
        return self._change(record, changes, record.lifecycle)

    def admit(self, given: Json | NewFields) -> Json:
        """Prepare the given fields for storage: redact secrets, and raise if the policy excludes them."""
        changes = self.screen({k: v for k, v in given.items() if v is not None or k not in _NOT_CLEARED})
        if self.caller.key_agent:
            changes.pop("agent", None)
        if changes.get("tags"):
            changes["tags"] = list(dict.fromkeys(changes["tags"]))
        return changes

    def screen(self, fields: Json) -> Json:
        screened = {}
        for name, value in fields.items():
            # Redact a fact's value together with its key, so that a key such as "password" marks it as a secret.
            label = fields.get("key") if name == "value" else None
            cleaned, found = redact_json({label: value} if label else value, self._analysis.redact)
            screened[name] = next(iter(cleaned.values())) if label and isinstance(cleaned, dict) else cleaned
            self._redacted += [{"field": name, "kind": kind} for kind in dict.fromkeys(found)]
        self.project.rules.refuse_excluded(screened)
        return screened

    def take_redacted(self) -> replies.Redacted:
        """What was redacted since the last call, as a part of a reply."""
        found, self._redacted = self._redacted, []
        return {"redacted": found} if found else {}

    def target(self, kind: Kind, changes: Json) -> Record | None:
        """The record that these fields would update."""
        scope = self.scope_for(self._new(changes))
        wider = self.including(scope)
        if kind is FACT and changes.get("key"):
            keyed = wider.last_marked(fact_mark(changes), scope)
            if keyed or "id" not in changes:
                return keyed
        if not (ref := changes.get("id") or self._default_id(kind, changes)):
            return None
        named = wider.matches(ref)
        if other := next((each for each in named if each.uid == ref and each.kind != kind.name), None):
            raise Invalid(f"data.id: that uid belongs to a record of the kind {other.kind}")
        # Without a visibility, any record that the caller can see will do, so a private one stays private.
        found = [record for record in named if record.kind == kind.name]
        if "visibility" in changes:
            found = [record for record in found if record.scope == scope or record.uid == ref]
        if not found:
            return None
        record = only([each for each in found if each.lifecycle != "forgotten"] or found[:1], ref)
        if "id" not in changes and record.lifecycle != "forgotten" and self._default_id(kind, record.fields) != ref:
            raise Conflict(f"data.id: the default id {quoted(ref)} belongs to a renamed record; give an id")
        return record

    def _with_uids(self, changes: Json, before: Json) -> Json:
        """Resolve references to uids. Existing references are kept, even if the caller cannot see their targets."""
        for name in REFERENCES:
            if refs := changes.get(name):
                uids = [ref if ref in before.get(name, ()) else self._uid(ref, name) for ref in refs]
                changes = changes | {name: list(dict.fromkeys(uids))}
        return changes

    def _uid(self, ref: str, field: str) -> str:
        # A session's summary cites its captures, which are private.
        seeing = self.including(None) if self.caller == WORKER else self
        try:
            return seeing.find(ref).uid
        except Problem as problem:
            error = Invalid if isinstance(problem, NotFound) else type(problem)
            raise error(f"data.{field}: {problem.message.removeprefix('id: ')}", **problem.details) from None

    def _authored(self, changes: Json) -> Json:
        """Add the caller's agent and session to the changes, unless the changes set them."""
        return without_nulls({"agent": self.caller.agent, "session": self.caller.session}) | changes

    def _new(self, changes: Json) -> Json:
        default = self.project.rules.project.default_visibility
        return without_nulls(({} if default == "shared" else {"visibility": default}) | self._authored(changes))

    def _default_id(self, kind: Kind, fields: Json) -> str | None:
        id_ = kind.default_id(self.project.name, fields)
        if id_ and len(id_) > limits.ID_CHARS:
            raise Invalid(f"data.id: the default id would be over {limits.ID_CHARS} characters; give one")
        return id_

    def _check_version(self, changes: Json, *current: int) -> None:
        if (expected := changes.pop("expected_version", current[0])) not in current:
            raise Conflict(
                f"expected_version: the memory is at version {current[0]}, not {expected}; read it again",
                version=current[0],
            )

    def _placed(self, kind: Kind, fields: Json, origin: Origin) -> Json:
        """Add the caller's branch and commit to new text, unless it names its own, and the status of that branch."""
        if not (origin == "imported" or "branch" in fields or branches.is_for_every_branch(kind.name, fields)):
            fields = branches.checkout_of(self) | fields
        is_capture = origin == "captured"  # it records what happened, which stays true whatever becomes of the branch
        return fields | {"branch_status": None if is_capture else branches.first_status(self, kind.name, fields)}

    def _moved(self, record: Record, changes: Json) -> Json:
        """The changes, with any that put the memory on another branch.

        Correcting a memory leaves it on its branch, wherever that is done. A fact's new value, and new text for what
        was dropped or forgotten, belong where they are written.
        """
        kind, fields = STORED[record.kind], record.fields | changes
        if branches.is_for_every_branch(kind.name, fields):
            return changes | {"branch_status": None}
        is_new_text = changes.get("content", record.content) != record.content or record.lifecycle == "forgotten"
        is_movable = kind is FACT or record.lifecycle == "forgotten" or record.branch_status == "dropped"
        # A client may send a record back as it was read, with the branch that it had.
        if changes.get("branch", record.branch) != record.branch or (is_new_text and is_movable):
            return self._placed(kind, changes, "imported" if self.importing else "deliberate")
        return changes

    def _create(self, kind: Kind, id_: str | None, changes: Json, origin: Origin) -> Record:
        fields = {kind.clock: self.stamp, **self._new(changes), "created_at": self.stamp, "updated_at": self.stamp}
        check_required(kind, fields)
        fields = without_nulls(self._placed(kind, changes | fields, origin))  # a null branch in the changes means none
        at = self.now if fields[kind.clock] == self.stamp else time.parse(fields[kind.clock])
        scope = self.scope_for(fields)
        id_ = id_ or self._default_id(kind, fields)
        if kind is FACT and id_ and any(r.scope == scope for r in self.including(scope).matches(id_, kind.name)):
            id_ = None  # a different subject and key gave the same default id, so use a dated id
        # An event that looks as if a script logged it counts as captured, but only if it is shared. A private capture
        # is taken to come from a hook, and may be used in the session's shared summary.
        scripted = origin == "deliberate" and kind is EVENT and not scope and looks_captured(fields)
        record = Record(
            uid=new_uid(self.now),
            version=1,
            kind=kind.name,
            id=id_ or projects.next_dated_id(self.tx, self.project),
            scope=scope,
            owner=self.caller.owner,
            origin="captured" if scripted else origin,
            lifecycle="active",
            at=at,
            # Only a fact can be scheduled. Otherwise a client's fast clock would hide what it just stored.
            valid_from=at if kind is FACT else min(at, self.now),
            valid_until=time.FOREVER,
            valid_to=time.FOREVER,
            fields=fields,
            **self.signature(),
        )
        if "session" in fields and origin in ("deliberate", "captured") and not self.importing:
            sessions.touch(self.tx, sessions.Session(self.project.id, record.owner, fields["session"]), self.now)
        return self._follow_links(self.timeline.insert(self.reviewed(record)), changes)

    def _change(self, record: Record, changes: Json, lifecycle: Lifecycle) -> Record:
        self.check_editable(record)
        # After a backdated write, the highest version is not the one in effect. The caller may have read either.
        self._check_version(changes, record.version, self.timeline.latest_version(record.uid))
        kind, changes = STORED[record.kind], self._with_uids(changes, record.fields)
        for name in REFERENCES:
            if record.uid in (changes.get(name) or ()):
                raise Invalid(f"data.{name}: a memory cannot refer to itself")
        if changes.get("visibility", "shared") not in ("shared", record.fields.get("visibility")):
            changes = self._authored(changes)
        links = {name: set(changes.get(name) or ()) - set(record.fields.get(name, ())) for name in _LINKS}
        changes = self._moved(record, changes) | {"updated_at": self.stamp}
        if kind is SUMMARY:
            changes[kind.clock] = self.stamp
        if kind is FACT and fact_mark(record.fields | changes) != fact_mark(record.fields):
            raise Invalid("data.key, data.subject: these name a fact; store a new one that supersedes it")
        if kind is FACT and changes.keys() & {"content", "value", "effective_at"}:
            return self._follow_links(self.new_value(record, changes, lifecycle), links)
        return self._follow_links(self.amend(record, changes, lifecycle), links)

    def _follow_links(self, record: Record, links: Json) -> Record:
        def affected(other: Record) -> bool:
            # A private memory must not change, or show up in, what others see.
            return record.scope in (SHARED, other.scope)

        for ref in links.get("source_lessons") or ():
            for lesson in filter(affected, self.matches(ref, LESSON.name)):
                if lesson.consolidated_to != record.id and self.may_edit(lesson):
                    self.amend(lesson, {"consolidated_to": record.id}, lesson.lifecycle)
        for uid in links.get("supersedes") or ():
            old = self.find(uid)
            if record.lifecycle != "active":
                raise Invalid(f"data.supersedes: this memory is {record.lifecycle}, so it cannot replace another")
            if not affected(old):
                raise Invalid("data.supersedes: a private memory cannot replace one that others can see")
            self.check_editable(old)
            if not (record.is_settled or (old.branch == record.branch and not old.is_settled)):
                # Other branches still go by the old one. So until it is merged, agents are given both.
                record = self.amend(record, {"amends": list(dict.fromkeys([*record.amends, uid]))}, "active")
            elif old.lifecycle in ("active", "archived"):
                self.amend(old, {"superseded_by": record.uid}, "superseded", since=record.valid_from)
        return record


def _taken_over(record: Record, changes: Json, origin: Origin) -> tuple[Record, Json]:
    """When a caller's text replaces generated text, or the reverse, drop the old origin, sources and metadata."""
    return replace(record, origin=origin), {"sources": None, "metadata": None} | changes
