"""The job queue, as callers see it."""

from dataclasses import asdict
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sidecar.dates import calendar
from sidecar.errors import Conflict, Forbidden, Invalid, NotFound, quoted
from sidecar.memory.caller import Visibility
from sidecar.memory.inputs import Content, Id, Input, Label, Limit
from sidecar.operations import replies
from sidecar.operations.call import Call
from sidecar.operations.registry import OneSession, operation
from sidecar.records.writer import Writer
from sidecar.store.queries import jobs, quota, sessions
from sidecar.store.queries.memories import Memories
from sidecar.text.values import Json, dumps

MOST_WAITING = 200

_Period = Annotated[str, AfterValidator(lambda name: calendar.parse(name).name)]
# The fields that each kind takes.
_TAKES = {
    "digest": {"date"},
    "summarize": {"session", "period"},
    "curate": {"text", "dry_run", "visibility"},
    "profile": {"agent", "person"},
}


class StartJob(Input):
    kind: Literal["digest", "summarize", "consolidate", "curate", "review", "profile", "retention", "reindex"]
    date: _Period | None = Field(None, description="digest: the day, in the project's time zone; today by default.")
    session: Label | None = Field(None, description="summarize: a session.")
    period: _Period | None = Field(None, description="summarize: a day, week (2026-W10) or month (2026-03).")
    text: Content | None = Field(None, description="curate: the text to pick memories from.")
    dry_run: bool | None = Field(None, description="curate: list the candidates, and store nothing.")
    visibility: Visibility | None = Field(None, description="curate: for what is stored.")
    agent: Label | None = Field(None, description="profile: an agent, instead of the project.")
    person: Label | None = Field(None, description="profile: a person, instead of the project.")


def _queue_sessions(writer: Writer, name: str) -> str:
    caller, found = writer.caller, sessions.named(writer.tx, writer.project.id, name)
    own = [each for each in found if each.owner == caller.owner] or (found if caller.has_role("admin") else [])
    chosen = own or [sessions.Session(writer.project.id, caller.owner, name)]
    return str([sessions.queue_summary(writer.tx, each) for each in chosen][-1])


def _submit(writer: Writer, args: StartJob) -> str:
    payload = args.model_dump(exclude_none=True, exclude={"kind"})
    if extra := sorted(payload.keys() - _TAKES.get(args.kind, set())):
        raise Invalid(f"{extra[0]}: not a field of a {args.kind} job")
    if jobs.counts(writer.tx, writer.project.id)["queued"] >= MOST_WAITING:
        raise Conflict(f"{MOST_WAITING} jobs are already waiting in this project; let them finish, or cancel some")
    match args.kind:
        case "reindex" | "retention" if not writer.caller.has_role("admin"):
            raise Forbidden(f"a {args.kind} job needs a key with the admin role")
        case "digest":
            today = calendar.date_of(writer.now, writer.project.rules.project.schedule_zone)
            payload = {"period": args.date or today.isoformat()}
            if calendar.parse(payload["period"]).type != "day":
                raise Invalid("date: must be a day like 2026-03-02; summarize takes a week or month")
        case "summarize" if len(payload) != 1:
            raise Invalid("give either `session` or `period`")
        case "summarize" if args.session:
            return _queue_sessions(writer, args.session)
        case "profile" if len(payload) > 1:
            raise Invalid("give either `agent` or `person`")
        case "curate":
            if not (args.text or "").strip():
                raise Invalid("text: required for a curate job")
            payload = writer.screen(payload) | {"caller": asdict(writer.caller)}
            visibility = args.visibility or writer.project.rules.project.default_visibility
            scope = writer.scope_for(
                {"visibility": visibility, "agent": writer.caller.agent, "session": writer.caller.session}
            )
            id_ = jobs.submit(writer.tx, writer.project.id, args.kind, payload, owner=scope or writer.caller.owner)
            quota.enforce_on_waiting(writer.tx, writer.project)
            return id_
    payload = writer.screen(payload)
    return jobs.submit(
        writer.tx, writer.project.id, args.kind, payload, dedupe=args.kind + (dumps(payload) if payload else "")
    )


def _find(memories: Memories, id_: str) -> Json:
    for job in jobs.describe(memories.tx, memories.project.id, memories.caller, 1, id=id_):
        return job
    raise NotFound(f"id: no job {quoted(id_)} in this project")


async def _queued(call: Call, id_: str, more: Json) -> Json:
    if call.runtime.in_background:
        return {"id": id_, "status": "queued", **more}
    await call.finish_jobs()
    return await call.read(lambda memories: _find(memories, id_) | more, gated=False)


@operation("POST P/jobs", "write", replies.Queued, command="job start", status=202)
async def start_job(call: Call, args: StartJob) -> Json:
    """Queue a digest, summary, consolidation, curation, review or profile."""
    return await _queued(call, *await call.write(lambda writer: (_submit(writer, args), writer.take_redacted())))


@operation("POST P/sessions/{id}/end", "write", replies.Queued, status=202)
async def end_session(call: Call, args: OneSession) -> Json:
    """End a session, which queues its summary."""
    return await _queued(call, await call.write(lambda writer: _queue_sessions(writer, args.id)), {})


class OneJob(Input):
    id: Id = Field(description="The job's id.")


@operation("GET P/jobs/{id}", "read", replies.Job, command="job get")
async def get_job(call: Call, args: OneJob) -> Json:
    """Read a job's status, and its result or error."""
    return await call.read(lambda memories: _find(memories, args.id))


class ListJobs(Input):
    status: Literal["queued", "running", "done", "failed"] | None = None
    limit: Limit = 50


@operation("GET P/jobs", "read", list[replies.Job], command="job list")
async def list_jobs(call: Call, args: ListJobs) -> list[Json]:
    """List jobs, newest first."""
    return await call.read(lambda m: jobs.describe(m.tx, m.project.id, m.caller, args.limit, status=args.status))


@operation("POST P/jobs/{id}/retry", "write", replies.Queued, command="job retry")
async def retry_job(call: Call, args: OneJob) -> Json:
    """Give a failed or cancelled job a fresh set of attempts."""

    def write(writer: Writer) -> str:
        if (status := _find(writer, args.id)["status"]) != "failed":
            raise Conflict(f"id: that job is {status}, and only a failed one can be retried")
        jobs.retry(writer.tx, args.id)
        return args.id

    return await _queued(call, await call.write(write), {})


@operation("POST P/jobs/{id}/cancel", "write", replies.Job, command="job cancel")
async def cancel_job(call: Call, args: OneJob) -> Json:
    """Stop a job that has not finished. It has no effect, and is listed as failed."""

    def write(writer: Writer) -> Json:
        job = _find(writer, args.id)
        if job["status"] == "done" or job["kind"] in (jobs.SCRUB, jobs.EMBED):
            raise Conflict("id: that job is done, or is upkeep that cannot be cancelled")
        jobs.cancel(writer.tx, args.id)
        return _find(writer, args.id)

    return await call.write(write)
