"""Export and import in the JSON Lines format, which has one line for each version of a memory."""

import hashlib
import json
import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from sidecar import limits, replies
from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.memory.caller import SHARED
from sidecar.memory.inputs import Input, Label, Number, Time, validate
from sidecar.memory.kinds import FACT, REFERENCES, STATE, STORED, Kind, KindName
from sidecar.memory.record import Lifecycle, Origin, Record, fact_mark
from sidecar.records import commits, derived, presentation
from sidecar.records.revisions import check_required, without_nulls
from sidecar.records.writer import Writer
from sidecar.text.values import Json, dumps

FORMAT = 1

Outcome = Literal["added", "updated", "unchanged"]

# The original tool stored any text in these, and such records must survive an export and import.
_FREE_TEXT_FIELDS = ("id", "type", "name", "period", "title", "timestamp", "source_event_id", "consolidated_to")
_STAMPS = ("created_at", "updated_at", "superseded_by", "branch_status", "reverted_by")
_MARKER = re.compile(r"\[REDACTED:[\w-]{1,40}\]")
_LISTED_AT_ONCE, _MOST_LISTED = 100, 100_000
_Name = Annotated[str, Field(max_length=limits.ID_CHARS)]


def line_of(record: Record, now: int) -> Json:
    return {
        "type": record.kind,
        "data": {"id": record.id, **record.fields},
        "format": FORMAT,
        "uid": record.uid,
        "version": record.version,
        "current": record.valid_to > max(now, record.valid_from),
        "lifecycle": record.lifecycle,
        "owner": record.owner,
        "origin": record.origin,
        "scope": json.loads(record.scope) if record.scope else None,
        "at": time.iso(record.at),
        "effective_at": time.iso(record.valid_from),
        "effective_until": None if record.valid_until == time.FOREVER else time.iso(record.valid_until),
        "recorded_at": time.iso(record.recorded_at),
        "by": presentation.author(record),
    }


class PlainLine(Input):
    type: KindName
    data: Json
    archived: bool | None = None


class Author(Input):
    key: Label
    owner: Label
    agent: Label | None = None
    session: Label | None = None
    imported: bool = False


class VersionLine(Input):
    type: Annotated[str, Field(pattern=f"^({'|'.join(STORED)})$")]
    data: Json
    format: Literal[1]
    uid: Annotated[str, Field(pattern="^m[0-9a-f]{25}$")]
    version: Annotated[int, Field(ge=1, lt=2**31), Number]
    current: bool
    lifecycle: Lifecycle
    owner: Label
    origin: Origin
    scope: tuple[Literal["agent", "session", "owner"], _Name, _Name] | None
    at: Time
    effective_at: Time
    effective_until: Time | None
    recorded_at: Time
    by: Author


class Importer:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._with_history = writer.caller.has_role("admin")
        self._seeing = writer.including(None) if self._with_history else writer
        writer.importing = True
        self.renamed: list[replies.Renamed] = []
        self._extended: set[str] = set()

    def finish(self) -> None:
        """Call after the last line, since a later line may have brought a derived memory up to date itself."""
        derived.withdraw_outdated(self._writer, self._extended)

    def take(self, line: Json) -> Outcome:
        if "format" not in line:
            plain = validate(PlainLine, line)
            kind = STORED[plain.type]
            return self._store(kind, validate(kind.fields, plain.data, "data").changes(), plain.archived)
        version = validate(VersionLine, line)
        record = self._record(version)
        if not version.current and not self._with_history:
            return "unchanged"
        if not (latest := self._seeing.last_version(record.uid)):
            return self._add(record)
        if latest.kind != record.kind:
            raise Invalid(f"uid: it belongs to a record of the kind {latest.kind}")
        # With history, an earlier version that says the same is not this one: the memory has gone back to it.
        since = record.version if self._with_history else 0
        if any(_same_content(each, record) for each in self._seeing.versions(record.uid, since, digest=record.digest)):
            return "unchanged"
        return self._extend(latest, record, version.current)

    def _store(self, kind: Kind, given: Json, archived: bool | None) -> Outcome:
        writer = self._writer
        changes = writer.admit(given)
        if "id" not in changes and not kind.default_id(writer.project.name, changes):
            changes["id"] = "import-" + _digest(kind.name, changes)[:16]  # so that a second import finds it
        existing = writer.target(kind, changes)
        if existing:
            said = {name: value for name, value in changes.items() if name not in ("id", *REFERENCES)}
            # Against the last import, not an edit made here since: a file that has not changed must not revert it.
            imported = writer.including(existing.scope).last_version(existing.uid, imported=True)
            alike = (each for each in (existing, imported) if each and archived in (None, each.lifecycle == "archived"))
            shown = map(presentation.all_fields, alike)
            if any(all(each.get(name) == value for name, value in said.items()) for each in shown):
                return "unchanged"
            if archived is not None and existing.lifecycle == "archived":
                writer.set_lifecycle(existing, "active")  # or a fact's backdated value would end where it was archived
        stored = writer.store(kind, changes, "imported")
        commits.follow_reverts(writer, writer.set_lifecycle(stored, "archived") if archived else stored)
        return "updated" if existing else "added"

    def _local(self, uid: str) -> str:
        """Map an imported uid to the uid to use in this project.

        Uids are unique across projects. If this one belongs to a memory that the caller cannot see, use a substitute.
        The substitute is deterministic, so that a second import finds it.
        """
        writer = self._writer
        owner = None if self._with_history else writer.caller.owner
        stand_in = uid[:12] + _digest(writer.project.name, owner, uid)[:14]
        taken = writer.timeline.is_taken(uid)
        if self._seeing.exists(stand_in) or (taken and not self._seeing.exists(uid)):
            return stand_in
        return uid

    def _record(self, line: VersionLine) -> Record:
        writer, kind = self._writer, STORED[line.type]
        fields = writer.screen(_checked(kind, line.data))
        id_ = fields.pop("id")
        for name in REFERENCES & fields.keys():
            fields[name] = [self._local(uid) for uid in fields[name]]
        if "superseded_by" in fields:
            fields["superseded_by"] = self._local(fields["superseded_by"])
        record = Record(
            uid=self._local(line.uid),
            version=line.version,
            kind=kind.name,
            id=id_,
            scope=dumps(line.scope) if line.scope else SHARED,
            owner=line.owner,
            origin=line.origin,
            lifecycle=line.lifecycle,
            at=time.parse(line.at),
            valid_from=time.parse(line.effective_at),
            valid_until=time.parse(line.effective_until) if line.effective_until else time.FOREVER,
            valid_to=time.FOREVER,
            recorded_at=time.parse(line.recorded_at),
            by_key=line.by.key,
            by_owner=line.by.owner,
            by_agent=line.by.agent,
            by_session=line.by.session,
            by_import=int(line.by.imported),
            fields=fields,
        )
        if self._with_history:
            return record
        # Only an admin may keep the original authors. Anyone else becomes the author of what they import.
        caller = writer.caller
        fields = without_nulls(fields | {"agent": caller.agent, "session": caller.session or fields.get("session")})
        mine = {"owner": caller.owner, "origin": "imported", "scope": writer.scope_for(fields), **writer.signature()}
        return replace(record, version=1, fields=fields, **mine)

    def _add(self, record: Record) -> Outcome:
        writer = self._writer
        there = writer.including(record.scope)
        if record.key and (rival := there.last_marked(fact_mark(record.fields), record.scope)):
            return self._merge_value(rival, record)  # a key identifies one fact, so this is a value of it
        if any(each.scope == record.scope for each in there.matches(record.id, record.kind)):
            joint = "/imported-" if record.id == STATE.name else "~"
            self.renamed.append({"from": record.id, "to": f"{record.id[:490]}{joint}{record.uid[-8:]}"})
            record = replace(record, id=self.renamed[-1]["to"])
        # Leave the first version open-ended. If no later version is imported, the memory could not be found otherwise.
        writer.timeline.insert(writer.reviewed(replace(record, valid_until=time.FOREVER)))
        commits.note_reverts(writer, record)  # the lines have their own `reverted_by`, but a later commit may change it
        return "added"

    def _merge_value(self, fact: Record, record: Record) -> Outcome:
        known = any(each.content == record.content for each in self._seeing.versions(fact.uid, at=record.at))
        if known or record.lifecycle != "active":
            return "unchanged"
        self._writer.check_editable(fact)
        self._writer.new_value(fact, dict.fromkeys(fact.fields) | record.fields, "active")
        return "updated"

    def _extend(self, latest: Record, record: Record, current: bool) -> Outcome:
        writer = self._writer
        writer.check_editable(latest)
        record = replace(record, id=latest.id)
        if self._with_history and record.version > latest.version:
            if record.scope not in (SHARED, latest.scope):
                writer.timeline.move_history(record.uid, record.scope)
            writer.timeline.append(record, record.version)
            self._extended.add(record.uid)
            return "updated"
        if not current:
            return "unchanged"
        # Both sides have changed it, or the line was edited. It becomes the next version here.
        present = self._seeing.matches(record.uid)[0]
        changes = dict.fromkeys(present.fields) | record.fields
        for name in ("visibility", "agent", "session"):
            changes[name] = present.fields.get(name)
        if record.kind == FACT.name:
            writer.new_value(present, changes, record.lifecycle)
        else:
            clock = STORED[record.kind].clock
            writer.amend(present, changes | {clock: time.iso(record.at)}, record.lifecycle)
        return "updated"


def _same_content(known: Record, new: Record) -> bool:
    """Whether the stored version `known` has the same content as the imported version `new`."""
    ignored = {"agent", "session", "visibility", STORED[new.kind].clock, "updated_at"}
    names = (known.fields.keys() | new.fields.keys()) - ignored
    same = all(known.fields.get(name) == new.fields.get(name) for name in names)
    return same and (known.lifecycle, known.at) == (new.lifecycle, new.at)


def _checked(kind: Kind, data: Json) -> Json:
    data = without_nulls(data)
    check_required(kind, data)
    texts = [name for name in (*_FREE_TEXT_FIELDS, *_STAMPS) if name in (*kind.fields.model_fields, *_STAMPS)]
    kept = {name: data[name] for name in texts if name in data}
    for name in ("id", kind.clock, "created_at", "updated_at"):
        if name not in data:
            raise Invalid(f"data.{name}: required")
    for name, value in kept.items():
        most = limits.CONTENT_BYTES if name == "title" else limits.ID_CHARS
        if not isinstance(value, str) or len(_as_inputs(value)[0]) > most:
            raise Invalid(f"data.{name}: must be text of at most {most} characters")
    if "metadata" in data:
        kept["metadata"] = data["metadata"]
    # The server can take a memory past the limits on input. A merge joins lists, a digest lists all its sources, and
    # the marker of a redacted secret may be longer than the secret.
    for name in data.keys() - kept.keys() - {"value"}:
        if (parts := _as_inputs(data[name])) != [data[name]]:
            for part in parts:
                validate(kind.fields, {name: part}, "data")
            kept[name] = data[name]
    rest = validate(kind.fields, {name: value for name, value in data.items() if name not in kept}, "data").changes()
    rest.pop("expected_version", None)
    return {name: (kept | rest)[name] for name in data if name in kept or name in rest}


def _as_inputs(value: Any) -> list[Any]:
    """The value as a caller could have sent it: a long list in parts, and text with its markers cut short."""
    if isinstance(value, list) and len(value) <= _MOST_LISTED:
        items = [_as_inputs(item)[0] if isinstance(item, str) else item for item in value]
        return [items[start : start + _LISTED_AT_ONCE] for start in range(0, len(items) or 1, _LISTED_AT_ONCE)]
    return [_MARKER.sub("x", value) if isinstance(value, str) else value]


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
