"""Looking back at sessions: which there were, what happened in one, and why it was given what it was."""

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.errors import NotFound, quoted
from sidecar.memory.inputs import Input, Label
from sidecar.operations.call import Call
from sidecar.operations.memories import Private
from sidecar.operations.paging import Paged
from sidecar.operations.registry import OneSession, operation
from sidecar.replies import Page
from sidecar.sessions import timeline
from sidecar.store.queries import deliveries, keys, receipts, sessions
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.sessions import Session, SessionRow

_STEPS_EXPLAINED = 300


def _present(memories: Memories, session: SessionRow) -> replies.WorkingSession:
    return {
        "id": session.name,
        "owner": session.owner,
        "owner_name": keys.display_name(memories.tx, session.owner),
        "agent": session.agent,
        "branch": session.branch,
        "started_at": time.iso(session.started_at),
        "last_at": time.iso(session.last_at),
        "last_hook_at": time.iso_or_none(session.hooked_at),
        "ended_at": time.iso_or_none(session.ended_at),
    }


class Whose(Input):
    owner: Label | None = Field(None, description="For admins: whose session. The caller's own comes first.")


def _find(memories: Memories, name: str | None, owner: str | None) -> SessionRow | None:
    """The latest session that fits, preferring the caller's own."""
    owners = [owner] if owner else [memories.caller.owner, None]
    return next((each for whose in owners for each in sessions.listing(memories, 1, name=name, owner=whose)), None)


def _require(memories: Memories, name: str, owner: str | None) -> SessionRow:
    if not (found := _find(memories, name, owner)):
        raise NotFound(f"id: no session {quoted(name)} that this key may read")
    return found


class Sessions(Paged):
    owner: Label | None = Field(None, description="Only this owner's.")
    host: Label | None = Field(None, description="Only those of this agent, such as codex.")


@operation("GET P/sessions", "read", command="sessions")
async def list_sessions(call: Call, args: Sessions) -> Page[replies.WorkingSession]:
    """List the caller's own sessions, or for an admin everyone's, the latest first."""

    def read(memories: Memories) -> Page[replies.WorkingSession]:
        found = sessions.listing(memories, args.limit, args.offset, owner=args.owner, agent=args.host)
        total = sessions.count(memories, owner=args.owner, agent=args.host)
        return args.page((_present(memories, each) for each in found), total)

    return await call.read(read)


class GetSession(Whose, OneSession):
    pass


@operation("GET P/sessions/{id}", "read")
async def get_session(call: Call, args: GetSession) -> replies.SessionWithReceipts:
    """Read a session, with the receipts of what it was shown."""

    def read(memories: Memories) -> replies.SessionWithReceipts:
        session = _require(memories, args.id, args.owner)
        shown: list[replies.Shown] = [
            {"uid": record.uid, "id": record.id, "title": record.title, "version": version, "shown_at": time.iso(at)}
            for record, version, at in receipts.shown_to(memories, session.owner, args.id)
        ]
        period = sessions.summary_period(memories.tx, Session(memories.project.id, session.owner, session.name))
        summaries = (each.uid for each in memories.active_marked([f"period:{period}"], 5) if each.type == "session")
        return {**_present(memories, session), "shown": shown, "summary": next(summaries, None)}

    return await call.read(read)


class Timeline(Private, Paged, GetSession):
    pass


def _steps(memories: Memories, session: SessionRow, *, only_prompts: bool) -> list[deliveries.Step]:
    key = Session(memories.project.id, session.owner, session.name)
    return deliveries.steps(memories.tx, key, only_prompts=only_prompts)


def _entries(
    memories: Memories, session: SessionRow, steps: list[deliveries.Step], *, private: bool
) -> list[replies.TimelineEntry]:
    view = timeline.view_of(memories, session, private=private)
    return list(timeline.entries(view, steps, is_whole=view is not memories))


@operation("GET P/timeline/{id}", "read")
async def timeline_(call: Call, args: Timeline) -> Page[replies.TimelineEntry]:
    """Tell a session in order: what was said, given, written, changed and forgotten, with the text as it was shown."""

    def read(memories: Memories) -> Page[replies.TimelineEntry]:
        session = _require(memories, args.id, args.owner)
        steps = _steps(memories, session, only_prompts=False)
        return args.page(_entries(memories, session, steps[args.span], private=args.private), len(steps))

    await args.audit(call)
    return await call.read(read)


class Why(Whose):
    id: Label | None = Field(None, description="A session's id; by default the last.")


@operation("GET P/why", "read")
async def why(call: Call, args: Why) -> replies.Explanation:
    """Show what the last session was given after each prompt, and why."""

    def read(memories: Memories) -> replies.Explanation:
        session = _require(memories, args.id, args.owner) if args.id else _find(memories, None, args.owner)
        if not session:
            return {"session": None, "entries": [], "earlier": 0}
        steps = _steps(memories, session, only_prompts=True)
        return {
            "session": _present(memories, session),
            "entries": _entries(memories, session, steps[-_STEPS_EXPLAINED:], private=False),
            "earlier": max(len(steps) - _STEPS_EXPLAINED, 0),
        }

    return await call.read(read)
