"""What is stored, and what background work is still owed."""

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.caller import EVERY_PROJECT
from sidecar.memory.kinds import KINDS
from sidecar.operations.call import Call
from sidecar.operations.registry import NoInput, operation
from sidecar.store.queries import jobs, keys, llm_state, projects, usage, vectors
from sidecar.store.queries.memories import Memories


@operation("GET P/stats", "read")
async def stats(call: Call, args: NoInput) -> replies.Stats:
    """Count the memories that the caller can see. `pending` is how much background work is still owed."""
    embeddings, chat = call.runtime.services.embeddings, await call.runtime.services.chat()
    if not call.runtime.in_background:
        await embeddings.start(60)
    status = embeddings.describe()
    model = embeddings.embedder.id if embeddings.embedder else None

    def read(memories: Memories) -> replies.Stats:
        counts = memories.counts()
        health = llm_state.health(memories.tx, chat.id if chat else None)
        missing = 0 if embeddings.off else vectors.count_missing(memories, model)
        return {
            "project": call.project,
            "counts": {kind.plural: counts.get(name, 0) for name, kind in KINDS.items()},
            "total": sum(counts.values()),
            "stored_bytes": memories.project.stored_bytes,
            "quota_bytes": memories.project.rules.quota_bytes,
            "pending": missing * embeddings.will_embed + jobs.count_pending(memories.tx, memories.project.id),
            "jobs": jobs.counts(memories.tx, memories.project.id),
            "llm": {
                "model": chat.name if chat else None,
                "tokens_today": usage.tokens_spent(memories.tx, memories.project.id)[0],
                "daily_tokens": memories.project.rules.project.llm_daily_tokens,
                "state": health.state,
                "error": health.error,
                "since": time.iso_or_none(health.since),
            },
            "embeddings": {**status, "missing": missing},
        }

    return await call.read(read)


@operation("GET /v1/projects", "read", command="projects")
async def list_projects(call: Call, args: NoInput) -> list[replies.Project]:
    """List the projects that the key covers. One that a key names but that is still empty has no dates."""
    named = set(call.caller.projects)
    if call.caller.has_role("admin"):  # a project begins with its first key
        working = (key for key in await call.runtime.db.read(keys.every) if key.works)
        named |= {name for key in working for name in key.projects if call.caller.covers(name)}
    named.discard(EVERY_PROJECT)
    listed = {name: replies.Project(name=name, created_at=None, updated_at=None) for name in named}
    for project in await call.runtime.db.read(projects.every):
        if call.caller.covers(project.name):
            listed[project.name] = {
                "name": project.name,
                "created_at": time.iso(project.created_at),
                "updated_at": time.iso(project.updated_at),
            }
    return [listed[name] for name in sorted(listed)]
