"""Managing keys. An admin can manage a key only if the admin's own key covers all of that key's projects."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field

from sidecar import limits, replies
from sidecar.dates import time
from sidecar.errors import Conflict, Forbidden, Invalid, NotFound, quoted
from sidecar.memory.caller import EVERY_PROJECT, Caller, Role
from sidecar.memory.inputs import Deadline, Id, Input, Label, check_project
from sidecar.operations.call import Call
from sidecar.operations.registry import NoInput, operation
from sidecar.store.database import Tx
from sidecar.store.queries import audit, idempotency, keys, projects
from sidecar.store.queries.keys import Key
from sidecar.text.redaction import redact


def _owner(name: str) -> str:
    if ":" in name:
        raise ValueError("must not contain a colon")
    return name


_Covered = Annotated[str, AfterValidator(lambda name: name if name == EVERY_PROJECT else check_project(name))]


class NewKey(Input):
    label: Label = Field(description="What the key is for.")
    projects: list[_Covered] = Field(min_length=1, max_length=limits.ITEMS, description="Names, or * for all.")
    role: Role = "write"
    owner: Annotated[Label, AfterValidator(_owner)] | None = Field(
        None, description="Groups one person's keys; by default the key is its own owner."
    )
    agent: Label | None = Field(None, description="The agent that every call with this key counts as.")
    expires: Deadline | None = Field(None, description="A duration such as 90d, or a time.")


def _present(key: Key) -> replies.Key:
    return {
        "id": key.id,
        "label": key.label,
        "role": key.role,
        "owner": key.owner,
        "agent": key.agent,
        "projects": list(key.projects),
        "created_at": time.iso(key.created_at),
        "expires_at": time.iso_or_none(key.expires_at),
        "revoked_at": time.iso_or_none(key.revoked_at),
        "used_at": time.iso_or_none(key.used_at),
    }


def _may_manage(caller: Caller, projects: Sequence[str]) -> bool:
    return all(caller.covers(name) for name in projects)


def _find(tx: Tx, caller: Caller, id_: str) -> Key:
    for key in keys.every(tx, id_):
        if _may_manage(caller, key.projects):
            return key
    shown = quoted(id_) if not id_.startswith("am_") else "like that (give the id, not the key)"
    raise NotFound(f"id: no key {shown} within this key's projects; `agentmem key list` shows them")


def _bounded_expiry(tx: Tx, caller: Caller, expires_at: int | None) -> int | None:
    """Cap a new key's expiry at the caller's own, or an expiring key could create one that outlives it."""
    ends = [key.expires_at for key in keys.every(tx, caller.key_id)] + [expires_at]
    return min((end for end in ends if end is not None), default=None)


def _audit(tx: Tx, call: Call, action: str, key: Key) -> None:
    for project in key.projects:
        audit.record(tx, project, call.caller, action, {"id": key.id, "role": key.role, "owner": key.owner})


async def _change(call: Call, write: Callable[[Tx], Key]) -> Key:
    """Change keys under a lock that all replicas share, since each change first checks the existing keys."""

    def locked(tx: Tx) -> Key:
        projects.lock(tx, EVERY_PROJECT)
        return write(tx)

    key = await call.runtime.db.write(locked, EVERY_PROJECT)
    call.runtime.keyring.forget()
    return key


def _insert(tx: Tx, call: Call, key: Key) -> None:
    """Insert the key. A retried request gets a Conflict that names the first key, whose secret is not stored."""
    if call.retry and (first := idempotency.once(tx, 0, call.retry, lambda: key.id)) != key.id:
        raise Conflict(f"Idempotency-Key: this request already made key {first}; rotate it for a new secret")
    keys.insert(tx, key)


@operation("POST /v1/keys", "admin", command="key create")
async def create_key(call: Call, args: NewKey) -> replies.NewKey:
    """Make a key, no wider and no longer-lived than the caller's own. Its secret is shown once."""
    if not _may_manage(call.caller, args.projects):
        raise Forbidden(f"projects: a key cannot be wider than its maker's ({', '.join(call.caller.projects)})")
    expires_at = time.parse(args.expires) if args.expires else None
    if expires_at is not None and expires_at <= time.now():
        raise Invalid("expires: that time has already passed")
    token, secret = await call.runtime.keyring.mint()

    def write(tx: Tx) -> Key:
        if not all(_may_manage(call.caller, key.projects) for key in keys.every(tx) if key.owner == args.owner):
            raise Forbidden("owner: that owner has keys beyond this key's projects; choose another name")
        key = Key(
            projects=(EVERY_PROJECT,) if EVERY_PROJECT in args.projects else tuple(dict.fromkeys(args.projects)),
            id=secret["id"],
            label=redact(args.label)[0],
            role=args.role,
            owner=args.owner or f"key:{secret['id']}",
            agent=args.agent,
            hash=secret["hash"],
            hint=secret["hint"],
            created_at=time.now(),
            expires_at=_bounded_expiry(tx, call.caller, expires_at),
        )
        _insert(tx, call, key)
        _audit(tx, call, "key_create", key)
        return key

    key = await _change(call, write)
    return {"key": token, **_present(key)}


@operation("GET /v1/keys", "admin", command="key list")
async def list_keys(call: Call, args: NoInput) -> list[replies.Key]:
    """List keys, without their secrets."""
    return [_present(key) for key in await call.runtime.db.read(keys.every) if _may_manage(call.caller, key.projects)]


class OneKey(Input):
    id: Id = Field(description="The key's id.")


@operation("DELETE /v1/keys/{id}", "admin", command="key revoke")
async def revoke_key(call: Call, args: OneKey) -> replies.Key:
    """Stop a key from working, on every server within a second."""

    def write(tx: Tx) -> Key:
        key = _find(tx, call.caller, args.id)
        if keys.revoke(tx, key.id):
            _audit(tx, call, "key_revoke", key)
        return _find(tx, call.caller, args.id)

    key = await _change(call, write)
    return _present(key)


@operation("POST /v1/keys/{id}/rotate", "admin", command="key rotate")
async def rotate_key(call: Call, args: OneKey) -> replies.NewKey:
    """Revoke a key and make its successor, with the same owner, agent, projects, role and expiry."""
    token, secret = await call.runtime.keyring.mint()

    def write(tx: Tx) -> Key:
        old = _find(tx, call.caller, args.id)
        if (old.expires_at or time.FOREVER) <= time.now() or not keys.revoke(tx, old.id):
            raise Conflict("id: that key is revoked or expired; create a new one")
        new = replace(
            old,
            id=secret["id"],
            hash=secret["hash"],
            hint=secret["hint"],
            created_at=time.now(),
            expires_at=_bounded_expiry(tx, call.caller, old.expires_at),
            used_at=None,
        )
        _insert(tx, call, new)
        _audit(tx, call, "key_rotate", old)
        _audit(tx, call, "key_create", new)
        return new

    key = await _change(call, write)
    return {"key": token, **_present(key)}


@operation("GET /v1/whoami", "read")
async def whoami(call: Call, args: NoInput) -> replies.Identity:
    """Say who the key is, and what it covers."""
    caller = call.caller
    return {
        "key_id": caller.key_id,
        "owner": caller.owner,
        "agent": caller.agent,
        "role": caller.role,
        "projects": list(caller.projects),
    }
