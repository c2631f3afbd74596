"""The single entry point for operations: it authorises, validates, runs and records metrics."""

import hashlib
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from sidecar.errors import Forbidden, Invalid, Problem
from sidecar.memory.caller import EVERY_PROJECT, Caller
from sidecar.memory.inputs import Input, Label, ProjectName, validate
from sidecar.operations.call import Call, Wait
from sidecar.operations.registry import Operation
from sidecar.operations.schemas import from_text
from sidecar.runtime.process import Runtime
from sidecar.store.queries.idempotency import Retry
from sidecar.telemetry import OPERATION_SECONDS, OPERATIONS, fault, log
from sidecar.text.redaction import redact
from sidecar.text.values import Json, clean


class Claims(Input):
    """What a caller says about itself, beside an operation's own arguments."""

    project: ProjectName | None = None
    agent: Label | None = None
    session: Label | None = None
    branch: Label | None = None
    commit: Label | None = None


async def invoke(
    runtime: Runtime,
    operation: Operation,
    caller: Caller,
    claims: Json,
    arguments: Json,
    idempotency_key: str | None = None,
    render: Callable[[Any, str], Awaitable[Any]] | None = None,
    disconnect: Wait | None = None,
) -> Any:
    """Run the operation and return its reply, or raise a Problem.

    `render(reply, tenant)` runs before the tenant's scheduling slot is released, so that encoding a large reply counts
    as that tenant's work.
    """
    started, outcome = time.perf_counter(), "ok"
    try:
        call = authorise(runtime, operation, caller, claims)
        call = replace(call, disconnect=disconnect) if disconnect else call
        async with runtime.fairness.turn(call.project, caller.key_id, writes=operation.changes_data) as tenant:
            reply = await _run(operation, call, arguments, idempotency_key)
            return await render(reply, tenant) if render else reply
    except Problem as problem:
        outcome = problem.code
        raise
    except Exception as error:
        outcome = Problem.code
        log.error("operation_failed", operation=operation.name, **fault(error))
        raise Problem("internal error; the server's log has the details") from error
    finally:
        OPERATIONS.labels(operation.name, outcome).inc()
        OPERATION_SECONDS.labels(operation.name).observe(time.perf_counter() - started)


async def _run(operation: Operation, call: Call, arguments: Json, idempotency_key: str | None) -> Any:
    arguments = clean(from_text(arguments, operation.schema), depth=-2 if operation.stream else 0)
    checked = validate(operation.input, arguments)
    if idempotency_key:
        request = _digest(operation.name, call.caller.scopes, arguments)
        call = replace(call, retry=Retry(_digest(call.caller.owner, idempotency_key), request))
    if operation.changes_data and call.runtime.in_background:
        call = replace(call, analysis=await call.runtime.fairness.analyse(arguments))
    reply = await operation.run(call, checked)
    return reply.model_dump() if isinstance(reply, BaseModel) else reply


def authorise(runtime: Runtime, operation: Operation, caller: Caller, claims: Json) -> Call:
    given = {name: value for name, value in claims.items() if value not in (None, "")}
    claimed = validate(Claims, clean(given))
    project = covered_project(caller, claimed.project) if operation.in_project else ""
    if not caller.has_role(operation.role):
        raise Forbidden(f"{operation.name} needs a key with the {operation.role} role; this one has {caller.role}")
    if not operation.is_open_to(caller):
        raise Forbidden(f"{operation.name} needs a key; a program that signed in with OAuth cannot call it")
    if operation.whole_server and not caller.covers(EVERY_PROJECT):
        raise Forbidden(f"{operation.name} governs the server, so it needs an admin key on every project (*)")
    labels = (claimed.agent, claimed.session, claimed.branch, claimed.commit)
    if any(labels):
        agent, session, branch, commit = (name and redact(name)[0] for name in labels)
        caller = replace(caller, claimed_agent=agent, session=session, branch=branch, commit=commit)
    return Call(runtime, caller, project)


def covered_project(caller: Caller, named: str | None) -> str:
    if named is None:
        if len(caller.projects) > 1 or caller.projects[0] == EVERY_PROJECT:
            raise Invalid(f"project: required, since this key covers {', '.join(caller.projects)}")
        return caller.projects[0]
    if not caller.covers(named):
        raise Forbidden(f"this key does not cover that project; it covers {', '.join(caller.projects)}")
    return named


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
