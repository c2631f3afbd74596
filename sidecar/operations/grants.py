"""The programs that people have signed in with OAuth."""

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.errors import NotFound, quoted
from sidecar.memory.caller import Caller
from sidecar.memory.inputs import Id, Input
from sidecar.operations.call import Call
from sidecar.operations.registry import NoInput, operation
from sidecar.store.database import Tx
from sidecar.store.queries import audit, grants, keys
from sidecar.store.queries.grants import Grant
from sidecar.store.queries.keys import Key


def note(tx: Tx, caller: Caller, action: str, grant: Grant, **more: str) -> None:
    detail = {"grant": grant.id, "client": grant.client_name, "role": grant.role, "owner": grant.owner, **more}
    audit.record(tx, grant.project, caller, action, detail)


def end(tx: Tx, caller: Caller, grant: Grant, reason: str) -> None:
    if grants.delete(tx, grant.id):
        note(tx, caller, "grant_revoke", grant, reason=reason)


def end_uncovered(tx: Tx, caller: Caller, key: Key) -> None:
    """Otherwise they would be hidden from the list, and work again if the key got their project back."""
    for grant in grants.of_key(tx, key.id):
        if not key.covers(grant.project):
            end(tx, caller, grant, "its key lost the project")


def _managed(tx: Tx, caller: Caller) -> list[Grant]:
    parents = {key.id: key for key in keys.every(tx) if key.works}
    mine = (each for each in grants.every(tx) if each.owner == caller.owner or caller.has_role("admin"))
    working = (each for each in mine if each.key_id in parents and parents[each.key_id].covers(each.project))
    return [each for each in working if caller.covers(each.project)]


def _present(tx: Tx, grant: Grant) -> replies.Grant:
    return {
        "id": grant.id,
        "client": grant.client_name,
        "redirect_uri": grant.redirect_uri,
        "owner": grant.owner,
        "owner_name": keys.display_name(tx, grant.owner),
        "key_id": grant.key_id,
        "project": grant.project,
        "role": grant.role,
        "created_at": time.iso(grant.created_at),
        "refreshed_at": time.iso(grant.refreshed_at),
    }


@operation("GET /v1/grants", "read", command="grant list")
async def list_grants(call: Call, args: NoInput) -> list[replies.Grant]:
    """List the programs that the caller has signed in with OAuth or, for an admin, that anyone has."""
    return await call.runtime.db.read(lambda tx: [_present(tx, each) for each in _managed(tx, call.caller)])


class OneGrant(Input):
    id: Id = Field(description="The grant's id.")


@operation("DELETE /v1/grants/{id}", "read", command="grant revoke", changes_data=True)
async def revoke_grant(call: Call, args: OneGrant) -> replies.Grant:
    """Sign a program out, at once and on every server."""

    def write(tx: Tx) -> replies.Grant:
        for grant in _managed(tx, call.caller):
            if grant.id == args.id:
                end(tx, call.caller, grant, "revoked")
                return _present(tx, grant)
        raise NotFound(f"id: no grant {quoted(args.id)} that this key may revoke; `agentmem grant list` shows them")

    return await call.runtime.db.write(write)
