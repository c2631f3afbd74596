"""The session briefing, and the state that heads it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Literal

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.filters import Condition, active
from sidecar.memory.inputs import Content, Count, Input, Label
from sidecar.memory.kinds import EVENT, LESSON, PRINCIPLE, STATE, SUMMARY, state_id
from sidecar.memory.record import Record
from sidecar.operations.as_of import AsOf
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.records import branches, caveats
from sidecar.records.writer import Writer
from sidecar.sessions.classic_briefing import HOT_TYPES, MOST_LESSONS, Briefing, choose_events, present_state
from sidecar.sessions.open_work import OpenWork
from sidecar.store.queries.deliveries import Delivery
from sidecar.store.queries.memories import Memories


class Scoped(Input):
    scope: Label | None = Field(None, description="Names a scratchpad other than the project's common one.")


class GetState(AsOf, Scoped):
    pass


class Session(GetState):
    format: Literal["json", "compact"] = Field("json", description="An object, or short text.")


def gather(memories: Memories, scope: str | None) -> Briefing:
    hot = [
        *active(EVENT.name),
        Condition("type", "in", list(HOT_TYPES)),
        Condition("at", ">=", time.tier_bounds("hot", memories.now)[0]),
    ]

    def here(conditions: list[Condition]) -> Iterator[Record]:
        return branches.holding_here(memories, memories.scan(conditions))

    lessons = (each for each in here(active(LESSON.name)) if not memories.is_consolidated(each))
    summary = next((each for each in here(active(SUMMARY.name)) if each.type != "profile"), None)
    briefing = Briefing(
        now=memories.now,
        state=memories.state(scope),
        events=choose_events(here(hot)),
        principles=list(memories.scan(active(PRINCIPLE.name))),
        summary=OpenWork(memories).current(summary) if summary else None,
        lessons=list(islice(lessons, MOST_LESSONS)),
        pinned=memories.pinned(),
    )
    return replace(briefing, caveats=caveats.of(memories, briefing.listed))


@operation("GET P/session", "read", tool=("format",))
async def session(call: Call, args: Session) -> replies.Session | str:
    """Call once before starting work: the project's current state, the last three days' decisions and
    findings, the team's principles and recent lessons."""
    briefing = await call.read(lambda memories: gather(args.view(memories), args.scope))
    call.gave((Delivery(each.uid, each.version, "The agent called `session`.") for each in briefing.listed), args)
    return briefing.as_text() if args.format == "compact" else briefing.as_json()


@operation("GET P/state", "read", tool=("scope",))
async def get_state(call: Call, args: GetState) -> replies.VersionedState:
    """Read the scratchpad of what is being worked on now."""
    state = await call.read(lambda memories: args.view(memories).state(args.scope))
    return {**present_state(state), "version": state.version if state else 0}


class SetState(Scoped):
    content: Content = Field(description="The whole new text.")
    expected_version: Count | None = Field(
        None, description="Fail with 409 unless it is at this version (`get_state`)."
    )


@operation("PUT P/state", "write", tool=("content", "scope"))
async def set_state(call: Call, args: SetState) -> replies.StateWritten:
    """Replace the scratchpad with the current focus, next steps and blockers. Call when the focus shifts
    and before you stop, so that the next session can carry on."""

    def write(writer: Writer) -> replies.StateWritten:
        changes = args.model_dump(exclude={"scope"}) | {"id": state_id(args.scope), "visibility": "shared"}
        return {"updated_at": writer.store(STATE, changes).updated_at, **writer.take_redacted()}

    return await call.write(write)
