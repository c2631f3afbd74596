"""Queues work without being asked: once a day for each project, and for each session that has gone quiet."""

from datetime import timedelta
from functools import partial
from typing import NamedTuple

from sidecar.curation import digest, recheck, summaries
from sidecar.dates import calendar, time
from sidecar.memory.caller import WORKER
from sidecar.memory.filters import Condition, active
from sidecar.records import derived
from sidecar.records.writer import Writer
from sidecar.store.database import Database, Tx
from sidecar.store.queries import clock, consolidation, jobs, projects, retention, schedule, server_settings, sessions
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.sessions import Session
from sidecar.telemetry import log

TICK_SECONDS = 2


class _Owed(NamedTuple):
    daily: list[tuple[str, int]]  # a project, and the time at which its run became due
    quiet: list[Session]
    ahead: list[str]  # projects that were written to while the clock was ahead
    stranded_jobs: bool
    recheck: bool


def _owed(tx: Tx) -> _Owed:
    every, last_run = {each.id: each for each in projects.every(tx)}, schedule.schedule_states(tx)
    daily, ahead = [], []
    for project in every.values():
        policy = project.rules.project
        due = calendar.last_due(project.now, policy.schedule_time, policy.schedule_zone)
        is_due = due > last_run[project.id] or clock.is_ahead(last_run[project.id], project.now)
        if clock.is_ahead(project.updated_at, time.now()):
            ahead.append(project.name)
        elif policy.schedule_enabled and is_due:
            daily.append((project.name, due))
    quiet = [
        session
        for session, last_at, has_ended in sessions.unsummarised(tx)
        if has_ended
        or (project := every[session.project_id]).now - last_at > project.rules.project.quiet_minutes * time.MINUTE
    ]
    room = {id_: jobs.free_slots(tx, id_) for id_ in {session.project_id for session in quiet}}
    quiet = [session for session in quiet if room[session.project_id]]
    return _Owed(daily, quiet, ahead, jobs.any_stranded(tx), server_settings.wants_recheck(tx))


async def tick(db: Database) -> None:
    daily, quiet, ahead, has_stranded_jobs, wants_recheck = await db.read(_owed)
    for name in ahead:
        log.warning("clock_moved_back", project=name)
        await db.write(partial(projects.lock, name=name), name)  # which rewinds it
    if has_stranded_jobs:
        await db.write(jobs.release_stranded)
    if wants_recheck:
        await db.write(recheck.queue)
    for name, due in daily:
        await db.write(partial(_queue_daily, name, due))
    for session in quiet:
        await db.write(partial(sessions.queue_summary, session=session, only_if_behind=True))


def _queue_daily(name: str, due: int, tx: Tx) -> None:
    project = projects.find(tx, name)
    if not schedule.claim_schedule(tx, project, due):
        return
    memories, policy = Memories(tx, project, WORKER), project.rules.project
    today = calendar.date_of(due, policy.schedule_zone)
    days = [today - timedelta(back) for back in range(policy.catch_up_days, 0, -1)]
    for period in dict.fromkeys(of(day) for of in (calendar.day, calendar.week, calendar.month) for day in days):
        mark = digest.fingerprint(memories, period)
        present = summaries.stored(memories, period.type, period.name)
        is_up_to_date = any(each.metadata.get("fingerprint", "") == mark for each in present)
        if period.last < today and (mark or present) and not is_up_to_date:
            # The dedupe key includes the fingerprint, so the same input is never paid for twice, even if its job
            # failed.
            kind = "digest" if period.type == "day" else "summarize"
            jobs.enqueue_once(tx, project.id, kind, {"period": period.name}, f"{period.name} {mark}")
    for summary in summaries.expired(memories):
        derived.withdraw(Writer(tx, projects.lock(tx, name), WORKER), summary)
    if consolidation.unconsolidated(memories, 1) or _may_have_faded(memories, due):
        jobs.enqueue(tx, project.id, "consolidate", dedupe="consolidate")
    if retention.is_due(tx, project):
        jobs.enqueue(tx, project.id, "retention", dedupe="retention")


def _may_have_faded(memories: Memories, due: int) -> bool:
    """Whether there are captures old enough to decay, which makes consolidation due even without new writes."""
    old = [*active("event"), Condition("origin", "in", ["captured"]), Condition("at", "<=", due - 35 * time.DAY)]
    return bool(memories.including(None).newest(old, 1))
