"""Finding memories by what they say."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, TypeVar

from pydantic import Field

from sidecar import limits, replies
from sidecar.fairness import collected
from sidecar.memory.filters import parse_filters
from sidecar.memory.inputs import Limit, ProjectName, Share
from sidecar.memory.kinds import KindNames
from sidecar.operations.as_of import AsOf
from sidecar.operations.call import Call
from sidecar.operations.invoke import covered_project
from sidecar.operations.registry import operation
from sidecar.store.queries.deliveries import Delivery
from sidecar.store.queries.memories import Memories
from sidecar.text.values import Json

if TYPE_CHECKING:
    from sidecar.search.hits import Hit
    from sidecar.search.stages import Request

T = TypeVar("T")

MODEL_WAIT_SECONDS = 60
CATCH_UP_SECONDS = 5
USED_HITS = 3  # only the top hits count as used and so decay more slowly; the rest are seldom read

QueryText = Annotated[str, Field(max_length=limits.QUERY_CHARS)]


class Search(AsOf):
    query: QueryText = Field(description='A question or keywords. "A phrase" must match; word* is a prefix.')
    types: KindNames | None = Field(None, description="Kinds to search; all by default.")
    filters: Json | None = Field(None, description="As for recall.")
    limit: Limit = 10
    min_relevance: Share | None = Field(None, description="Replaces the floor below which nothing is returned.")
    also: list[ProjectName] = Field([], max_length=10, description="Further projects to search, such as conventions.")
    explain: bool = Field(False, description="Add each signal's share of the score.")


async def ready_to_search(call: Call) -> None:
    """When a command runs directly on the database, there is no worker, so embed the pending texts here."""
    runtime = call.runtime
    if not runtime.in_background:
        await runtime.services.embeddings.start(MODEL_WAIT_SECONDS)
        await runtime.worker.catch_up(await call.read(lambda memories: memories.project.id), CATCH_UP_SECONDS)


async def find(call: Call, request: "Request", view: Callable[[Memories], Memories]) -> list["Hit"]:
    async def read(work: Callable[[Memories], T]) -> T:
        return await call.read(lambda memories: work(view(memories)))

    await ready_to_search(call)
    return await call.runtime.services.searcher.search(call.project, read, request)


def _delivery(hit: "Hit") -> Delivery:
    why = f"The agent's `search` found it (relevance {hit.relevance:.2f})."
    return Delivery(hit.record.uid, hit.record.version, why, hit.record.titled(hit.snippet))


@operation("POST P/search", "read", tool=("query", "types", "filters", "limit"))
async def search(call: Call, args: Search) -> list[replies.Hit]:
    """Find what the team already knows, by meaning and by keyword. Use before deciding something, touching
    unfamiliar code or debugging an error, and before storing, to avoid a repeat. Hits are snippets, best
    first; get reads one in full."""
    from sidecar.search.hits import merge_projects
    from sidecar.search.stages import Request

    kinds = args.types or []
    request = Request(args.query, kinds, parse_filters(args.filters, kinds), args.limit, args.min_relevance)
    names = [covered_project(call.caller, name) for name in dict.fromkeys([call.project, *args.also])]
    found = {name: await find(replace(call, project=name), request, args.view) for name in names}
    merged = merge_projects(found)
    call.runtime.uses.update(hit.record.uid for _, hit in merged[: min(args.limit, USED_HITS)])
    call.gave((_delivery(hit) for name, hit in merged[: args.limit] if name == call.project), args)
    return await collected(
        (hit.present(name, explain=args.explain) for name, hit in merged[: args.limit]), call.project
    )
