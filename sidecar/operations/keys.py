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
from sidecar.operations.grants import end_uncovered
from sidecar.operations.registry import NoInput, operation
from sidecar.store.database import Tx
from sidecar.store.queries import audit, idempotency, keys, projects
from sidecar.store.queries.keys import Key
from sidecar.text.redaction import redact


def _owner(name: str) -> str:
    if ":" in name:
        raise ValueError("must not contain a colon")
    return name


Owner = Annotated[Label, AfterValidator(_owner)]
_Name = Annotated[str, AfterValidator(lambda name: name if name == EVERY_PROJECT else check_project(name))]
Covered = Annotated[list[_Name], Field(min_length=1, max_length=limits.ITEMS)]


class NewKey(Input):
    label: Label = Field(description="What the key is for.")
    projects: Covered = Field([], description="Names, or * for all. Required, except with the metrics role.")
    role: Role = Field("write", description="`metrics` reads /metrics and nothing else.")
    owner: Owner | None = Field(None, description="Groups one person's keys; by default the key is its own owner.")
    agent: Label | None = Field(None, description="The agent that every call with this key counts as.")
    expires: Deadline | None = Field(None, description="A duration such as 90d, or a time.")

    @property
    def covered(self) -> list[str]:
        if not self.projects and self.role != "metrics":
            raise Invalid("projects: required; name some with --projects, or give * for all")
        return self.projects or [EVERY_PROJECT]


def present(key: Key) -> replies.Key:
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


def present_all(tx: Tx, listed: Sequence[Key]) -> list[replies.Key]:
    makers, shown = audit.key_makers(tx), list(map(present, listed))
    for each in shown:
        if each["id"] in makers:
            each["made_by"] = keys.display_name(tx, makers[each["id"]])
    return shown


def _may_manage(caller: Caller, projects: Sequence[str]) -> bool:
    return all(caller.covers(name) for name in projects)


def find(tx: Tx, caller: Caller, id_: str) -> Key:
    for key in keys.every(tx, id_):
        if _may_manage(caller, key.projects):
            return key
    shown = quoted(id_) if not id_.startswith("am_") else "like that (give the id, not the key)"
    raise NotFound(f"id: no key {shown} within this key's projects; `agentmem key list` shows them")


def _bounded_expiry(tx: Tx, caller: Caller, expires_at: int | None) -> int | None:
    """Cap a new key's expiry at the caller's own, or an expiring key could create one that outlives it."""
    ends = [key.expires_at for key in keys.every(tx, caller.key_id)] + [expires_at]
    return min((end for end in ends if end is not None), default=None)


def _audit(tx: Tx, call: Call, action: str, key: Key, **more: bool) -> None:
    for project in key.projects:
        audit.record(tx, project, call.caller, action, {"id": key.id, "role": key.role, "owner": key.owner, **more})


async def changing(call: Call, write: Callable[[Tx], Key]) -> Key:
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


def _distinct(projects: Sequence[str]) -> tuple[str, ...]:
    return (EVERY_PROJECT,) if EVERY_PROJECT in projects else tuple(dict.fromkeys(projects))


def check_allowed(tx: Tx, caller: Caller, owner: str | None, projects: Sequence[str]) -> None:
    """Refuse a key that would reach beyond the caller's own projects."""
    if not _may_manage(caller, projects):
        raise Forbidden(f"projects: a key cannot be wider than its maker's ({', '.join(caller.projects)})")
    if not all(_may_manage(caller, key.projects) for key in keys.every(tx) if key.owner == owner):
        raise Forbidden("owner: that owner has keys beyond this key's projects; choose another name")


def _check_metrics(role: Role, projects: Sequence[str]) -> None:
    if role == "metrics" and EVERY_PROJECT not in projects:
        raise Invalid("projects: metrics are those of the whole server, so leave this out or give *")


def _future(expires: str | None) -> int | None:
    if expires and time.parse(expires) <= time.now():
        raise Invalid("expires: that time has already passed")
    return time.parse(expires) if expires else None


def add(tx: Tx, call: Call, args: NewKey, secret: dict[str, str], *, invited: bool = False) -> Key:
    _check_metrics(args.role, args.covered)
    check_allowed(tx, call.caller, args.owner, args.covered)
    is_first = invited and not any(key.owner == args.owner for key in keys.every(tx))
    key = Key(
        projects=_distinct(args.covered),
        id=secret["id"],
        label=redact(args.label)[0],
        role=args.role,
        owner=args.owner or f"key:{secret['id']}",
        agent=args.agent,
        hash=secret["hash"],
        hint=secret["hint"],
        created_at=time.now(),
        expires_at=_bounded_expiry(tx, call.caller, _future(args.expires)),
    )
    _insert(tx, call, key)
    _audit(tx, call, "key_create", key, **({"first_invitation": True} if is_first else {}))
    return key


def change(tx: Tx, call: Call, old: Key, new: Key) -> Key:
    if not old.works:
        raise Conflict("id: that key is revoked or expired; create a new one")
    _check_metrics(new.role, new.projects)
    check_allowed(tx, call.caller, old.owner, new.projects)
    new = replace(new, projects=_distinct(new.projects))
    # Access that the caller grants must not outlive the caller's own.
    if set(new.projects) - set(old.projects) and new.expires_at != _bounded_expiry(tx, call.caller, new.expires_at):
        raise Forbidden("projects: that key outlives this one, which therefore cannot widen it")
    if new != old:
        keys.update(tx, new)
        _audit(tx, call, "key_update", replace(new, projects=_distinct([*old.projects, *new.projects])))
        end_uncovered(tx, call.caller, new)
    return new


@operation("POST /v1/keys", "admin", command="key create")
async def create_key(call: Call, args: NewKey) -> replies.NewKey:
    """Make a key, no wider and no longer-lived than the caller's own. Its secret is shown once."""
    token, secret = await call.runtime.keyring.mint()
    return {"key": token, **present(await changing(call, lambda tx: add(tx, call, args, secret)))}


@operation("GET /v1/keys", "admin", command="key list")
async def list_keys(call: Call, args: NoInput) -> list[replies.Key]:
    """List keys, without their secrets."""
    return await call.runtime.db.read(
        lambda tx: present_all(tx, [key for key in keys.every(tx) if _may_manage(call.caller, key.projects)])
    )


class OneKey(Input):
    id: Id = Field(description="The key's id.")


class ChangeKey(OneKey):
    label: Label | None = Field(None, description="What the key is for.")
    projects: Covered | None = Field(None, description="In place of those that it covers.")


@operation("PATCH /v1/keys/{id}", "admin", command="key update")
async def update_key(call: Call, args: ChangeKey) -> replies.Key:
    """Change a key's label or projects. Its secret stays the same."""

    def write(tx: Tx) -> Key:
        old = find(tx, call.caller, args.id)
        label = redact(args.label)[0] if args.label else old.label
        return change(tx, call, old, replace(old, label=label, projects=tuple(args.projects or old.projects)))

    return present(await changing(call, write))


@operation("DELETE /v1/keys/{id}", "admin", command="key revoke")
async def revoke_key(call: Call, args: OneKey) -> replies.Key:
    """Stop a key from working, on every server within a second."""

    def write(tx: Tx) -> Key:
        key = find(tx, call.caller, args.id)
        if keys.revoke(tx, key.id):
            _audit(tx, call, "key_revoke", key)
        return find(tx, call.caller, args.id)

    key = await changing(call, write)
    return present(key)


class Rotate(OneKey):
    expires: Deadline | None = Field(None, description="A duration such as 90d, or a time; by default the old key's.")
    never_expires: bool = Field(False, description="Drop the old key's expiry.")


@operation("POST /v1/keys/{id}/rotate", "admin", command="key rotate")
async def rotate_key(call: Call, args: Rotate) -> replies.NewKey:
    """Revoke a key and make its successor, with the same owner, agent, projects, role and expiry."""
    token, secret = await call.runtime.keyring.mint()

    def write(tx: Tx) -> Key:
        old = find(tx, call.caller, args.id)
        if not old.works or not keys.revoke(tx, old.id):
            raise Conflict("id: that key is revoked or expired; create a new one")
        new = replace(
            old,
            id=secret["id"],
            hash=secret["hash"],
            hint=secret["hint"],
            created_at=time.now(),
            expires_at=_bounded_expiry(
                tx, call.caller, _future(args.expires) or (None if args.never_expires else old.expires_at)
            ),
            used_at=None,
        )
        _insert(tx, call, new)
        _audit(tx, call, "key_rotate", old)
        _audit(tx, call, "key_create", new)
        return new

    key = await changing(call, write)
    return {"key": token, **present(key)}


@operation("GET /v1/whoami", "read")
async def whoami(call: Call, args: NoInput) -> replies.Identity:
    """Say who the key is, and what it covers."""
    caller = call.caller
    return {
        "key_id": caller.key_id,
        "owner": caller.owner,
        "name": await call.runtime.db.read(lambda tx: keys.display_name(tx, caller.owner)),
        "agent": caller.agent,
        "role": caller.role,
        "projects": list(caller.projects),
    }
