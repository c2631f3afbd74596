"""Inviting a teammate. The invitation holds a token, and the key is made only when the teammate joins."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.errors import Invalid, Unauthorized
from sidecar.memory.caller import Caller
from sidecar.memory.inputs import Deadline, Input
from sidecar.operations import keys
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.runtime.process import Runtime
from sidecar.store.database import Tx
from sidecar.store.queries import audit, invitations
from sidecar.store.queries.invitations import Invitation
from sidecar.store.queries.keys import Key

_USUAL, _LONGEST = time.DAY, 7 * time.DAY
_GONE = "that invitation was used, replaced or has expired; ask for a new one, made with `agentmem invite`"


class Invite(Input):
    name: keys.Owner = Field(description="The teammate's name, as others will see it.")
    projects: keys.Covered = Field(description="Names, or * for all.")
    role: Literal["read", "write", "admin"] = "write"
    expires: Deadline | None = Field(None, description="When the invitation lapses: 1d by default, at most 7d.")


@operation("POST /v1/invitations", "admin")
async def invite(call: Call, args: Invite) -> replies.Invitation:
    """Make a single-use token that gives a teammate a key in their own name, through `agentmem join`."""
    expires_at = time.parse(args.expires) if args.expires else time.now() + _USUAL
    if not time.now() < expires_at <= time.now() + _LONGEST:
        raise Invalid("expires: must be within the next 7 days")
    invitation = Invitation(call.caller.key_id, args.name, args.role, args.projects, expires_at)

    def write(tx: Tx) -> str:
        keys.check_allowed(tx, call.caller, args.name, args.projects)
        invitations.replace_for(tx, invitation)
        for project in args.projects:
            audit.record(tx, project, call.caller, "invite", {"owner": args.name, "role": args.role})
        return invitations.issue(tx, invitation)

    return {
        "token": await call.runtime.db.write(write),
        "name": args.name,
        "projects": args.projects,
        "role": args.role,
        "expires_at": time.iso(expires_at),
        "url": call.runtime.settings.public_url,
    }


async def join(runtime: Runtime, token: str, present: Caller | None) -> replies.Joined:
    """Exchange a token for a key. If the teammate has a key here already (`present`), add the projects to that one."""
    if not (invitation := await runtime.db.read(lambda tx: invitations.find(tx, token))):
        raise Unauthorized(_GONE)
    try:
        call = Call(runtime, await runtime.keyring.caller_of(invitation.key_id), "")
    except Unauthorized:
        raise Unauthorized("the key that made this invitation no longer works; ask for a new invitation") from None
    is_same_person = present and (present.owner, present.role) == (invitation.owner, invitation.role)
    secret, columns = await runtime.keyring.mint()

    def write(tx: Tx) -> Key:
        if not invitations.spend(tx, token):
            raise Unauthorized(_GONE)
        if present and is_same_person:
            old = keys.find(tx, call.caller, present.key_id)
            return keys.change(tx, call, old, replace(old, projects=(*old.projects, *invitation.projects)))
        wanted = keys.NewKey(
            label=invitation.owner, owner=invitation.owner, role=invitation.role, projects=invitation.projects
        )
        return keys.add(tx, call, wanted, columns, invited=True)

    key = await keys.changing(call, write)
    return {**keys.present(key), "key": None if is_same_person else secret, "invited_to": invitation.projects}
