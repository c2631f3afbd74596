"""The job queue, as callers see it."""

from dataclasses import asdict, replace
from typing import Annotated, Literal, cast

from pydantic import AfterValidator, Field

from sidecar import replies
from sidecar.dates import calendar, time
from sidecar.errors import Conflict, Forbidden, Invalid, NotFound, quoted
from sidecar.memory.caller import Visibility
from sidecar.memory.inputs import Content, Id, Input, Label
from sidecar.operations.call import Call
from sidecar.operations.paging import Paged
from sidecar.operations.registry import OneSession, operation
from sidecar.records.writer import Writer
from sidecar.replies import Page
from sidecar.store.queries import jobs, quota, sessions
from sidecar.store.queries.job_payloads import OfPeriod, OfText, Payload
from sidecar.store.queries.jobs import JobRow
from sidecar.store.queries.memories import Memories
from sidecar.text.values import dumps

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


def _queue_sessions(writer: Writer, name: str, *, ending: bool = False) -> str:
    caller, found = writer.caller, sessions.named(writer.tx, writer.project.id, name)
    own = [each for each in found if each.owner == caller.owner] or (found if caller.has_role("admin") else [])
    chosen = own or [sessions.Session(writer.project.id, caller.owner, name)]
    for session in chosen:
        # If the queue is full, ending the session keeps the schedule from waiting for it to go quiet.
        if not (id_ := sessions.queue_summary(writer.tx, session)) or ending:
            sessions.mark_ended(writer.tx, session, writer.now)
    return id_ or ""


def _payload(writer: Writer, args: StartJob) -> Payload:
    given = args.model_dump(exclude_none=True, exclude={"kind"})
    match args.kind:
        case "reindex" | "retention" if not writer.caller.has_role("admin"):
            raise Forbidden(f"a {args.kind} job needs a key with the admin role")
        case "digest":
            day = args.date or calendar.date_of(writer.now, writer.project.rules.project.schedule_zone).isoformat()
            if calendar.parse(day).type != "day":
                raise Invalid("date: must be a day like 2026-03-02; summarize takes a week or month")
            return OfPeriod(period=day)
        case "summarize" if len(given) != 1:
            raise Invalid("give either `session` or `period`")
        case "profile" if len(given) > 1:
            raise Invalid("give either `agent` or `person`")
        case "curate":
            if not (args.text or "").strip():
                raise Invalid("text: required for a curate job")
            return cast(OfText, writer.screen(given) | {"caller": asdict(replace(writer.caller, more_scopes=()))})
    return cast(Payload, writer.screen(given))


def _submit(writer: Writer, args: StartJob) -> str:
    if extra := sorted(args.model_dump(exclude_none=True).keys() - {"kind", *_TAKES.get(args.kind, ())}):
        raise Invalid(f"{extra[0]}: not a field of a {args.kind} job")
    refuse_if_full(writer)
    if args.session and not args.period:
        return _queue_sessions(writer, args.session)
    caller, payload = writer.caller, _payload(writer, args)
    if args.kind != "curate":
        dedupe = args.kind + (dumps(payload) if payload else "")
        return jobs.submit(writer.tx, writer.project.id, args.kind, payload, dedupe=dedupe)
    # The job's payload and result hold the caller's text, so the job is as private as the memories that it stores. Even
    # if they are shared, it belongs to the caller.
    visibility = args.visibility or writer.project.rules.project.default_visibility
    scope = writer.scope_for({"visibility": visibility, "agent": caller.agent, "session": caller.session})
    id_ = jobs.submit(writer.tx, writer.project.id, args.kind, payload, owner=scope or caller.owner)
    quota.enforce_on_waiting(writer.tx, writer.project)
    return id_


def refuse_if_full(writer: Writer) -> None:
    if not jobs.free_slots(writer.tx, writer.project.id):
        raise Conflict(f"{jobs.MOST_WAITING} jobs are already waiting in this project; let them finish, or cancel some")


def _present(job: JobRow) -> replies.Job:
    return {
        "id": job.id,
        "kind": job.kind,
        "status": job.status,
        "attempts": job.attempts,
        "error": job.error,
        "created_at": time.iso(job.created_at),
        "finished_at": time.iso_or_none(job.finished_at),
        "result": job.result,
    }


def _find(memories: Memories, id_: str) -> replies.Job:
    for job in jobs.describe(memories.tx, memories.project.id, memories.caller, 1, id=id_):
        return _present(job)
    raise NotFound(f"id: no job {quoted(id_)} in this project")


async def _queued(call: Call, id_: str, redacted: replies.Redacted) -> replies.Queued:
    if not id_:
        return {"id": "", "status": "deferred"}
    if call.runtime.in_background:
        return {"id": id_, "status": "queued", **redacted}
    await call.finish_jobs()
    finished = await call.read(lambda memories: _find(memories, id_), gated=False)
    return cast(replies.Queued, {**finished, **redacted})


@operation("POST P/jobs", "write", command="job start", status=202)
async def start_job(call: Call, args: StartJob) -> replies.Queued:
    """Queue a digest, summary, consolidation, curation, review or profile."""
    return await _queued(call, *await call.write(lambda writer: (_submit(writer, args), writer.take_redacted())))


@operation("POST P/sessions/{id}/end", "write", status=202)
async def end_session(call: Call, args: OneSession) -> replies.Queued:
    """End a session, which queues its summary. If the queue is full, the status is `deferred` and there is no id:
    the summary is queued as soon as there is room."""
    return await _queued(call, await call.write(lambda writer: _queue_sessions(writer, args.id, ending=True)), {})


class OneJob(Input):
    id: Id = Field(description="The job's id.")


@operation("GET P/jobs/{id}", "read", command="job get")
async def get_job(call: Call, args: OneJob) -> replies.Job:
    """Read a job's status, and its result or error."""
    return await call.read(lambda memories: _find(memories, args.id))


class ListJobs(Paged):
    status: Literal["queued", "running", "done", "failed"] | None = None
    kind: Label | None = Field(None, description="Such as digest.")


@operation("GET P/jobs", "read", command="job list")
async def list_jobs(call: Call, args: ListJobs) -> Page[replies.Job]:
    """List jobs, newest first."""

    def read(memories: Memories) -> Page[replies.Job]:
        whose = memories.tx, memories.project.id, memories.caller
        found = jobs.describe(*whose, args.limit, args.offset, status=args.status, kind=args.kind)
        return args.page(map(_present, found), jobs.count_listed(*whose, status=args.status, kind=args.kind))

    return await call.read(read)


@operation("POST P/jobs/{id}/retry", "write", command="job retry")
async def retry_job(call: Call, args: OneJob) -> replies.Queued:
    """Give a failed or cancelled job a fresh set of attempts."""

    def write(writer: Writer) -> str:
        if (status := _find(writer, args.id)["status"]) != "failed":
            raise Conflict(f"id: that job is {status}, and only a failed one can be retried")
        jobs.retry(writer.tx, args.id)
        return args.id

    return await _queued(call, await call.write(write), {})


@operation("POST P/jobs/{id}/cancel", "write", command="job cancel")
async def cancel_job(call: Call, args: OneJob) -> replies.Job:
    """Stop a job that has not finished. It has no effect, and is listed as failed."""

    def write(writer: Writer) -> replies.Job:
        job = _find(writer, args.id)
        if job["status"] == "done" or job["kind"] in (jobs.SCRUB, jobs.EMBED):
            raise Conflict("id: that job is done, or is upkeep that cannot be cancelled")
        jobs.cancel(writer.tx, args.id)
        return _find(writer, args.id)

    return await call.write(write)
