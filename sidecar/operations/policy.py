"""Policies and the audit log, of a project and of the server."""

from dataclasses import replace
from functools import cache, partial

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.errors import Forbidden
from sidecar.memory.caller import EVERY_PROJECT
from sidecar.memory.inputs import Count, Input, Label, Limit
from sidecar.memory.policy import Policy, ServerPolicy
from sidecar.operations.call import Call
from sidecar.operations.registry import NoInput, operation
from sidecar.records.writer import Writer
from sidecar.replies import Page
from sidecar.store.database import Tx
from sidecar.store.queries import audit, keys, projects, schedule
from sidecar.text.values import Json


def apply(writer: Writer, changes: ServerPolicy) -> Json:
    rules, given = writer.project.rules, changes.model_dump(exclude_unset=True)
    before = rules.project if isinstance(changes, Policy) else rules.server
    if given.get("quota_mb", before.quota_mb) != before.quota_mb and not writer.caller.covers(EVERY_PROJECT):
        raise Forbidden("quota_mb: only an admin key on every project (*) can change a quota")
    projects.set_policy(writer.tx, writer.project, before.model_dump(exclude_unset=True) | given)
    if any(name.startswith("schedule_") for name in given):
        schedule.reset_schedule(writer.tx, writer.project)
    # Audit only the number of excluded terms, since the terms themselves must not be stored.
    detail = given | ({"excluded_terms": len(given["excluded_terms"])} if "excluded_terms" in given else {})
    audit.record(writer.tx, writer.project.name, writer.caller, "policy", detail)
    return before.model_dump() | given


@operation("GET P/policy", "read")
async def get_policy(call: Call, args: NoInput) -> Policy:
    """Read the project's policy."""
    return await call.read(lambda memories: memories.project.rules.project, gated=False)


@operation("PATCH P/policy", "admin")
async def set_policy(call: Call, args: Policy) -> Policy:
    """Change the named parts of the project's policy."""
    return Policy.model_construct(**await call.write(lambda writer: apply(writer, args), gated=False))


@operation("GET /v1/policy", "admin", whole_server=True)
async def get_server_policy(call: Call, args: NoInput) -> ServerPolicy:
    """Read the policy that every project is under."""
    return await call.read(lambda memories: memories.project.rules.server, gated=False)


@operation("PATCH /v1/policy", "admin", whole_server=True)
async def set_server_policy(call: Call, args: ServerPolicy) -> ServerPolicy:
    """Change the named parts of the policy that every project is under."""
    changed = await replace(call, project=EVERY_PROJECT).write(lambda writer: apply(writer, args), gated=False)
    return ServerPolicy.model_construct(**changed)


class AuditPage(Input):
    limit: Limit = 100
    before: Count | None = Field(None, description="For the next page: the id of the last entry.")
    cursor: Count | None = Field(None, description="The same as `before`.")
    action: Label | None = Field(None, description="Only this action, such as key_revoke.")
    owner: Label | None = Field(None, description="Only what this owner did.")


async def _audit_page(call: Call, project: str | None, args: AuditPage) -> Page[replies.AuditEntry]:
    def read(tx: Tx) -> Page[replies.AuditEntry]:
        equal = {"project": project, "action": args.action, "owner": args.owner}
        found = audit.newest(tx, args.limit + 1, args.before or args.cursor, **equal)
        labels, name = {key.id: key.label for key in keys.every(tx)}, cache(partial(keys.display_name, tx))
        page = Page[replies.AuditEntry](
            {
                "id": entry.seq,
                "at": time.iso(entry.at),
                "project": entry.project,
                "action": entry.action,
                "key_id": entry.key_id,
                "key_label": labels.get(entry.key_id),
                "owner": entry.owner,
                "owner_name": name(entry.owner),
                "detail": entry.detail,
                "subject": labels.get(entry.detail.get("id", "")),
                "opens_private_of": entry.opens_private_of and name(entry.opens_private_of),
            }
            for entry in found[: args.limit]
        )
        page.total = audit.count(tx, **equal)
        page.next_cursor = str(page[-1]["id"]) if len(found) > args.limit else None
        return page

    return await call.runtime.db.read(read)


@operation("GET P/audit", "admin", command="audit")
async def get_audit(call: Call, args: AuditPage) -> Page[replies.AuditEntry]:
    """List the project's key, policy, purge, undo, import and export actions, newest first."""
    return await _audit_page(call, call.project, args)


@operation("GET /v1/audit", "admin", command="server-audit", whole_server=True)
async def get_server_audit(call: Call, args: AuditPage) -> Page[replies.AuditEntry]:
    """List the audited actions of every project and of the server, newest first."""
    return await _audit_page(call, None, args)
