"""Git commits as events, and the marks that reverts leave on them."""

import re
from typing import Annotated

from pydantic import Field

from sidecar import limits
from sidecar.dates import time
from sidecar.memory.caller import SHARED
from sidecar.memory.inputs import Content, Input, validate
from sidecar.memory.kinds import EVENT
from sidecar.memory.record import Record
from sidecar.records.writer import Writer
from sidecar.store.queries import repositories
from sidecar.text.values import CONTROL, Json, one_line

_SHA = "^([0-9a-f]{40}|[0-9a-f]{64})$"
_LAST_SECOND = 253_370_764_799  # of the year 9998
_LONGEST_CHAIN = 50

Sha = Annotated[str, Field(pattern=_SHA)]


class Commit(Input):
    sha: Sha
    author: str
    seconds: int = Field(description="The author's date, since 1970.")
    message: Content
    files: list[str] = Field([], max_length=limits.ITEMS)
    reverts: list[Sha] = Field([], max_length=limits.ITEMS)

    def event(self) -> Json:
        author = one_line(self.author, limits.LABEL_CHARS) or "unknown"
        usable = (path for path in self.files if path.strip() and len(path) <= limits.ID_CHARS)
        return {
            "id": _event_id(self.sha),
            "type": "commit",
            "title": one_line(self.message.partition("\n")[0], 300) or self.sha[:12],
            "content": self.message,
            "timestamp": time.iso(min(max(self.seconds, 0), _LAST_SECOND) * 1000),
            "agent": author,
            "files": [path for path in usable if not CONTROL.search(path)],
            "metadata": {"commit": self.sha, "author": author} | ({"reverts": self.reverts} if self.reverts else {}),
        }


def _event_id(sha: str) -> str:
    return f"commit-{sha[:12]}"


def add(writer: Writer, commit: Commit) -> bool:
    """Store a commit for the whole team, unless it is here, even as forgotten, or was purged."""
    server, id_ = writer.as_server(), _event_id(commit.sha)
    server.importing = True
    # Someone's private import does not stand in for the team's. But a commit that was made private stays so.
    first_versions = (server.history(each.uid)[0] for each in server.matches(id_, EVENT.name))
    is_known = any(each.fields.get("visibility", "shared") == "shared" for each in first_versions)
    if (
        is_known
        or server.within((SHARED,)).matches(id_, EVENT.name)
        or repositories.was_erased(server.tx, server.project.id, id_)
    ):
        return False
    fields = validate(EVENT.fields, commit.event() | {"visibility": "shared"}, "commit").changes()
    follow_reverts(server, server.store(EVENT, fields, "imported"))
    return True


def _is_commit(record: Record) -> bool:
    return record.kind == EVENT.name and record.type == "commit"


def note_reverts(writer: Writer, event: Record) -> None:
    """Remember what this event reverts, if it is a commit that the team can see."""
    listed = event.metadata.get("reverts") if _is_commit(event) and not event.scope else None
    for sha in listed[: limits.ITEMS] if isinstance(listed, list) else ():
        if isinstance(sha, str) and re.match(_SHA, sha):
            repositories.add_revert(writer.tx, writer.project.id, _event_id(sha), event.id)


def follow_reverts(writer: Writer, event: Record) -> None:
    """If this imported event is a commit, bring `reverted_by` up to date on it and on all that it reverts."""
    if not _is_commit(event):
        return
    note_reverts(writer, event)
    server, tx, project_id = writer.as_server(), writer.tx, writer.project.id
    standing: dict[str, str | None] = {}

    def standing_revert(id_: str, depth: int = 0) -> str | None:
        """A revert of this commit that has not been reverted itself."""
        if id_ not in standing:
            standing[id_] = None  # imported lines can claim a cycle, though git cannot make one
            reverts = repositories.reverts_of(tx, project_id, id_) if depth < _LONGEST_CHAIN else []
            standing[id_] = next((each for each in reverts if not standing_revert(each, depth + 1)), None)
        return standing[id_]

    waiting, seen = [event.id], {event.id}
    while waiting:
        revert = standing_revert(id_ := waiting.pop())
        for record in server.matches(id_, EVENT.name):
            if record.reverted_by != revert:
                server.amend(record, {"reverted_by": revert}, record.lifecycle)
        waiting += (new := set(repositories.reverted_in(tx, project_id, id_)) - seen)
        seen |= new
