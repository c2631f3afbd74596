"""Who works in a project, and which keys bear a person's name."""

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.caller import EVERY_PROJECT
from sidecar.operations import keys as managing
from sidecar.operations.call import Call
from sidecar.operations.registry import NoInput, operation
from sidecar.store.queries import keys, sessions
from sidecar.store.queries.memories import Memories


@operation("GET P/people", "read")
async def people(call: Call, args: NoInput) -> list[replies.Person]:
    """List who has a key or a session here, and when each of their agents last worked. Only an admin sees others."""

    def read(memories: Memories) -> list[replies.Person]:
        found: dict[str, replies.Person] = {}

        def person(owner: str) -> replies.Person:
            name = keys.display_name(memories.tx, owner)
            return found.setdefault(owner, {"owner": owner, "name": name, "roles": [], "used_at": None, "hosts": []})

        for key in keys.every(memories.tx):
            is_here = key.covers(call.project) and key.works and key.role != "metrics"
            if is_here and (key.owner == call.caller.owner or call.caller.has_role("admin")):
                holder = person(key.owner)
                holder["roles"] = sorted({*holder["roles"], key.role})
                holder["used_at"] = max(filter(None, [holder["used_at"], time.iso_or_none(key.used_at)]), default=None)
        for owner, agent, count, last_at, hooked_at in sessions.by_host(memories):
            last, hooked = time.iso(last_at), time.iso_or_none(hooked_at)
            person(owner)["hosts"].append({"agent": agent, "sessions": count, "last_at": last, "last_hook_at": hooked})
        return sorted(found.values(), key=lambda each: each["name"].casefold())

    return await call.read(read, gated=False)


@operation("GET /v1/whoami/keys", "read", command="key mine")
async def my_keys(call: Call, args: NoInput) -> list[replies.Key]:
    """List the working keys in the caller's name. Whoever made one can read the caller's private memories with it."""
    caller = call.caller
    return await call.runtime.db.read(
        lambda tx: managing.present_all(
            tx,
            [
                key
                for key in keys.every(tx)
                if key.owner == caller.owner
                and key.works
                and (EVERY_PROJECT in key.projects or any(map(caller.covers, key.projects)))
            ],
        )
    )
