"""An admin's erasing of a memory with all that came of it, or of a project."""

from sidecar.memory.kinds import PRINCIPLE
from sidecar.memory.record import Record
from sidecar.records.revisions import Revisions
from sidecar.store.database import Tx
from sidecar.store.queries import jobs, projects, sessions
from sidecar.store.queries.erasure import erase
from sidecar.store.queries.projects import Project
from sidecar.text.values import dumps

_PROJECT_TABLES = "records marks vectors jobs replies sessions receipts announcements proposals tallies".split()  # noqa: SIM905


def purge(writer: Revisions, record: Record) -> tuple[list[Record], list[Record]]:
    """Erase a memory and what the server derived from it. Forget what callers concluded from it.

    Return what was erased and what was forgotten.
    """
    everyone = writer.including(None)
    for survivor in everyone.matches(record.fields.get("superseded_by") or ""):
        if record.uid in [each.uid for each in everyone.merged_into(survivor)]:
            record = survivor  # it has the same text, and took on the copy's tags and metadata
    # A learned note or rule quotes its captures, so its words would outlive it there.
    sources = record.fields.get("sources", ()) if record.is_learned else ()
    quoted = {uid: each for uid in sources for each in everyone.matches(uid) if each.is_capture}
    erased = {each.uid: each for each in (record, *everyone.merged_into(record), *quoted.values())}
    if quoted:  # read again without those turns, the session's open note would lose what it quotes of them
        session = sessions.Session(writer.project.id, record.owner, record.fields.get("session", ""))
        sessions.set_learn_from(writer.tx, session, None)
    withdrawn, waiting = dict[str, Record](), list(erased)
    while waiting:
        source = waiting.pop()
        for citing in everyone.ever_marked(f"source:{source}"):
            if citing.is_learned and source in quoted:  # it quotes other sentences of that turn
                continue
            if citing.origin == "derived" and source in erased and citing.uid not in erased:
                erased[citing.uid] = citing
                waiting.append(citing.uid)
            elif source in citing.fields.get("sources", ()) and citing.uid not in erased | withdrawn:
                withdrawn[citing.uid] = citing
                waiting.append(citing.uid)
    forgotten = [
        writer.amend(each, {}, "forgotten")
        for uid, each in withdrawn.items()
        if uid not in erased and each.lifecycle != "forgotten"
    ]
    tx, project = writer.tx, writer.project
    for principle in erased.values():
        _unname(tx, project, principle)
    erase(tx, project, list(erased))
    # A saved reply or a job's payload may quote it, with or without naming it.
    tx.many("DELETE FROM replies WHERE project_id = ? AND reply LIKE ?", [(project.id, f"%{uid}%") for uid in erased])
    jobs.blank(tx, project.id)
    return list(erased.values()), forgotten


def _unname(tx: Tx, project: Project, principle: Record) -> None:
    """A principle's id holds its name, and its lessons repeat the id in every version."""
    if principle.kind == PRINCIPLE.name:
        naming = dumps({"consolidated_to": principle.id})[1:-1]
        tx.run(
            "UPDATE records SET fields = REPLACE(fields, ?, ?) "
            "WHERE project_id = ? AND kind = 'lesson' AND REPLACE(fields, ?, '') <> fields",
            [naming, '"consolidated_to":null', project.id, naming],
        )


def delete_project(tx: Tx, project: Project) -> int:
    """Empty a project. Its row stays, unlisted, so that every cache sees the change."""
    [(count,)] = tx.all("SELECT COUNT(DISTINCT uid) FROM records WHERE project_id = ?", [project.id])
    for table in _PROJECT_TABLES:
        tx.run(f"DELETE FROM {table} WHERE project_id = ?", [project.id])
    tx.run("UPDATE projects SET epoch = epoch + 1, created_at = 0, stored_bytes = 0 WHERE id = ?", [project.id])
    projects.set_policy(tx, project, project.rules.project.model_dump(include={"quota_mb"}, exclude_unset=True))
    return int(count)
