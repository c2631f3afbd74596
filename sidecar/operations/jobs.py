"""The job queue, as callers see it."""

from pydantic import Field

from sidecar.memory.errors import NotFound, quoted
from sidecar.memory.inputs import Id, Input
from sidecar.memory.values import Json
from sidecar.operations import replies
from sidecar.operations.call import Call
from sidecar.operations.registry import operation
from sidecar.store import jobs


class OneJob(Input):
    id: Id = Field(description="The job's id.")


@operation("GET P/jobs/{id}", "read", replies.Job, command="job get")
async def get_job(call: Call, args: OneJob) -> Json:
    """Read a job's status, and its result or error."""
    if job := await call.read(lambda memories: jobs.describe(memories.tx, memories.project.id, args.id)):
        return job
    raise NotFound(f"id: no job {quoted(args.id)} in this project")
