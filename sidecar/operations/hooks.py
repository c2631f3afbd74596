"""The server's side of hooks: it stores what they capture, and decides what little to inject."""

from dataclasses import replace

from pydantic import Field

from sidecar.memory import limits, package, time
from sidecar.memory.errors import Invalid, NotFound, quoted
from sidecar.memory.filters import Condition, active
from sidecar.memory.inputs import Input, Label, Limit
from sidecar.memory.kinds import EVENT
from sidecar.memory.observations import Observation
from sidecar.memory.package import Item, Notice, Package, Shown
from sidecar.memory.redaction import redact
from sidecar.memory.values import Json
from sidecar.operations import context, replies
from sidecar.operations.briefing import GetState
from sidecar.operations.call import Call
from sidecar.operations.context import Budget, Layers
from sidecar.operations.registry import OneSession, operation
from sidecar.store import fixes, notices, quota, receipts, sessions
from sidecar.store.memories import Memories
from sidecar.store.receipts import Progress
from sidecar.store.writer import Writer

TASK_SHARE = 0.5
_NOTICE_TOKENS = 1000
_NOTICED_EVENTS = 20
# A host that fires one event twice does so within this time.
_TWICE = 5 * time.SECOND


class Observe(Input):
    events: list[Observation] = Field(max_length=limits.ITEMS, description="One session's events, oldest first.")
    session: Label | None = Field(None, description="Instead of X-Session.")
    inject: bool = Field(False, description="The host can show the model text in answer to the last event.")
    archive: bool = Field(False, description="These come from a past transcript: store them and do no more.")
    budget_tokens: Budget = 2000


def _capture(writer: Writer, event: Observation) -> str:
    policy = writer.project.rules.project
    fields = event.as_event(policy.capture) if writer.project.rules.is_open("write") else None
    if fields is None:
        return "ignored"
    if quota.is_used_up(writer.project):  # not an error, or the session would lose its briefing too
        return "refused"
    at = min(time.parse(event.at), writer.now) if event.at else writer.now
    slot = (time.parse(event.at) if event.at else at) // _TWICE
    ids = [f"cap-{event.identity(writer.caller.session or '')}-{slot + step:x}" for step in (0, -1, 1)]
    if any(writer.matches(id_) for id_ in ids):
        return "duplicates"
    expires = time.iso(writer.now + policy.capture_days * time.DAY)
    common = {"id": ids[0], "timestamp": time.iso(at), "visibility": "agent", "expires_at": expires}
    try:
        stored = writer.store(EVENT, fields | common, "captured")
        if event.kind == "command" and event.ok and not writer.importing:
            fixes.learn(writer, stored)
    except Invalid:  # it holds an excluded term
        return "refused"
    return "stored"


def _advance(writer: Writer, state: Progress, event: Observation) -> None:
    session = receipts.session_of(writer)
    state.ended_at = writer.now if event.kind == "end" else None
    if event.kind == "end":
        sessions.queue_summary(writer.tx, session, only_if_behind=True)
    restarts = (
        event.kind == "start" and event.source in ("clear", "compact") and writer.now - state.restarted_at > _TWICE
    )
    # A host may report a compaction's summary just after the start that followed it.
    late_summary = bool(event.text) and writer.now - state.restarted_at <= _TWICE
    if restarts or (event.kind == "compact" and not late_summary):
        state.briefed, state.restarted_at = 0, writer.now if restarts else 0
        state.prompted = state.prompted and int(event.source != "clear")
        receipts.note_compacted(writer.tx, session)


async def _observe(call: Call, args: Observe, *, capturing: bool) -> Json:
    if args.session:
        call = replace(call, caller=replace(call.caller, session=redact(args.session)[0]))
    if not call.caller.session:
        raise Invalid("session: required; send X-Session or a session argument")
    call = replace(call, retry=None)  # events carry their own identity

    def record(writer: Writer) -> tuple[Json, Progress, dict[str, int]]:
        counts = dict.fromkeys(("stored", "duplicates", "ignored", "refused"), 0)
        session = receipts.session_of(writer)
        state = receipts.progress(writer.tx, session)
        writer.importing = args.archive
        for event in args.events:
            counts[_capture(writer, event) if capturing else "ignored"] += 1
            if not args.archive:
                _advance(writer, state, event)
        if not args.archive:
            receipts.save_progress(writer, state)
        rules = writer.project.rules
        about = {
            "capture": rules.project.capture if rules.is_open("write") else "off",
            "readable": rules.is_open("read"),
        }
        return counts | about, state, receipts.seen(writer.tx, session)

    reply, state, seen = await call.write(record, gated=False)
    wanted = args.inject and args.events and not args.archive and reply["readable"]
    return reply | (await _injection(call, args, state, seen) if wanted else {"text": "", "items": []})


async def _injection(call: Call, args: Observe, state: Progress, seen: dict[str, int]) -> Json:
    """A briefing once, a task package once, and after that only strong matches that are new to the session."""
    event, layers, budget = args.events[-1], Layers(), args.budget_tokens
    if not state.briefed:
        layers |= await call.read(lambda memories: context.standing(memories, None))
    else:
        budget = int(budget * TASK_SHARE)
    # A host that cannot inject at a prompt passes it on with the next event that can.
    prompt = next((each.said for each in reversed(args.events) if each.kind == "prompt"), "")
    if not prompt and not state.prompted and event.kind != "start":
        prompt = await call.read(_last_prompt)
    if prompt:
        found = await context.for_task(call, prompt[:2000], GetState(), only_strong=bool(state.prompted))
        layers |= {
            name: [i for i in items if i.record.by_session != call.caller.session] for name, items in found.items()
        }

    def gather(memories: Memories) -> tuple[list[Notice | Item], list[Shown]]:
        corrected, silent = notices.corrections(memories)
        found, touched = notices.about_events(memories, args.events[-_NOTICED_EVENTS:], seen)
        return [*corrected, *found], silent + touched

    told, silent = await call.read(gather)
    made = package.assemble({**layers, "notices": told}, budget, seen)
    progress = replace(state, briefed=1, prompted=state.prompted or int(bool(prompt)))
    return (await _deliver(call, made, silent, seen, (state, progress))).present()


async def _deliver(
    call: Call, made: Package, silent: list[Shown], seen: dict[str, int], step: tuple[Progress, Progress] | None = None
) -> Package:
    """Write the receipts. What a concurrent call, such as the same event fired twice, has just shown is left out."""

    def note(writer: Writer) -> Package:
        session = receipts.session_of(writer)
        meanwhile = receipts.seen(writer.tx, session).items() - seen.items()
        new = Package([item for item in made.items if item.receipts[0] not in meanwhile], made.trace)
        receipts.note_shown(writer, [*silent, *new.receipts])
        if step:
            latest = receipts.progress(writer.tx, session)
            receipts.save_progress(writer, replace(latest, briefed=step[1].briefed, prompted=step[1].prompted))
        return new

    changes = made.items or silent or (step and step[0] != step[1])
    return await call.write(note, gated=False) if changes else made


async def corrections_for(call: Call) -> str:
    """For an agent without hooks: what has changed under its session, to go with its next tool result."""

    def gather(memories: Memories) -> tuple[list[Notice], list[Shown], dict[str, int]]:
        return *notices.corrections(memories), receipts.seen(memories.tx, receipts.session_of(memories))

    told, silent, seen = await call.read(gather)
    return (await _deliver(call, package.assemble({"notices": told}, _NOTICE_TOKENS, seen), silent, seen)).text


def _last_prompt(memories: Memories) -> str:
    mine = [Condition("session", "in", [memories.caller.session]), Condition("type", "in", ["prompt"])]
    found = memories.newest([*active(EVENT.name), *mine, Condition("at", ">=", memories.now - time.HOUR)], 1)
    return found[0].content if found else ""


@operation("POST P/observe", "write", replies.Observed)
async def observe(call: Call, args: Observe) -> Json:
    """For hooks: store a session's events as the capture policy allows, and return any text to inject."""
    return await _observe(call, args, capturing=True)


@operation("POST P/inject", "read", replies.Observed, changes_data=True)
async def inject(call: Call, args: Observe) -> Json:
    """For hooks with a read key: like observe, but nothing is captured."""
    return await _observe(call, args, capturing=False)


class Sessions(Input):
    limit: Limit = 50


@operation("GET P/sessions", "read", list[replies.WorkingSession], command="sessions")
async def list_sessions(call: Call, args: Sessions) -> list[Json]:
    """List the caller's own sessions, or for an admin everyone's, the latest first."""
    return await call.read(lambda memories: receipts.listing(memories, args.limit))


@operation("GET P/sessions/{id}", "read", replies.WorkingSession)
async def get_session(call: Call, args: OneSession) -> Json:
    """Read a session, with the receipts of what it was shown."""

    def read(memories: Memories) -> Json:
        found = receipts.listing(memories, limits.ITEMS, args.id)
        for each in sorted(found, key=lambda each: each["owner"] != call.caller.owner):
            return each | {"shown": receipts.shown_to(memories, each["owner"], args.id)}
        raise NotFound(f"id: no session {quoted(args.id)} that this key may read")

    return await call.read(read)
