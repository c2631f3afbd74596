"""Policies and the audit log, of a project and of the server."""

from dataclasses import replace

from pydantic import Field

from sidecar import replies
from sidecar.dates import time
from sidecar.errors import Forbidden
from sidecar.memory.caller import EVERY_PROJECT
from sidecar.memory.inputs import Count, Input, Limit
from sidecar.memory.policy import Policy, ServerPolicy
from sidecar.operations.call import Call
from sidecar.operations.registry import NoInput, operation
from sidecar.records.writer import Writer
from sidecar.store.queries import audit, projects, schedule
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


async def _audit_page(call: Call, project: str | None, args: AuditPage) -> list[replies.AuditEntry]:
    return [
        {
            "id": entry.seq,
            "at": time.iso(entry.at),
            "project": entry.project,
            "action": entry.action,
            "key_id": entry.key_id,
            "owner": entry.owner,
            "detail": entry.detail,
        }
        for entry in await call.runtime.db.read(lambda tx: audit.newest(tx, project, args.limit, args.before))
    ]


@operation("GET P/audit", "admin", command="audit")
async def get_audit(call: Call, args: AuditPage) -> list[replies.AuditEntry]:
    """List the project's key, policy, purge, undo, import and export actions, newest first."""
    return await _audit_page(call, call.project, args)


@operation("GET /v1/audit", "admin", command="server-audit", whole_server=True)
async def get_server_audit(call: Call, args: AuditPage) -> list[replies.AuditEntry]:
    """List the audited actions of every project and of the server, newest first."""
    return await _audit_page(call, None, args)
