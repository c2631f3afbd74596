"""Operations that exist for the console's sake. Like all others, they work over REST, MCP and the command too."""

from typing import Annotated

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.inputs import Input, Number
from sidecar.operations.call import Call
from sidecar.operations.registry import NoInput, operation
from sidecar.store.queries import signins


class Activity(Input):
    days: Annotated[int, Number] = Field(30, ge=1, le=366, description="How many days, up to the latest one.")
    offset_minutes: Annotated[int, Number] = Field(0, ge=-1440, le=1440, description="How far ahead of UTC days end.")


@operation("GET P/activity", "read")
async def activity(call: Call, args: Activity) -> list[replies.Activity]:
    """Count the events and lessons of each day by agent."""
    rows = await call.read(lambda memories: memories.activity(args.days, args.offset_minutes * time.MINUTE))
    return [{"day": time.iso(day * time.DAY)[:10], "agent": agent, "count": count} for day, agent, count in rows]


@operation("POST /v1/console/link", "read", command="console", changes_data=True)
async def console_link(call: Call, args: NoInput) -> replies.Link:
    """Make a link that signs in to the console as the caller: once, within five minutes."""
    token = await call.runtime.db.write(lambda tx: signins.issue(tx, "link", call.caller.key_id))
    return {"path": f"/admin#/signin?token={token}"}
