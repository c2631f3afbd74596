"""Finding memories by what they say."""

from typing import Annotated

from pydantic import Field

from sidecar.memory import limits
from sidecar.memory.filters import parse_filters
from sidecar.memory.inputs import Input, Limit, Share
from sidecar.memory.kinds import KindNames
from sidecar.memory.values import Json
from sidecar.operations import replies
from sidecar.operations.call import Call
from sidecar.operations.registry import operation

MODEL_WAIT_SECONDS = 60
CATCH_UP_SECONDS = 5

QueryText = Annotated[str, Field(max_length=limits.QUERY_CHARS)]


class Search(Input):
    query: QueryText = Field(description='A question or keywords. "A phrase" must match; word* is a prefix.')
    types: KindNames | None = Field(None, description="Kinds to search; all by default.")
    filters: Json | None = Field(None, description="As for recall.")
    limit: Limit = 10
    min_relevance: Share | None = Field(None, description="Replaces the floor below which nothing is returned.")
    explain: bool = Field(False, description="Add each signal's share of the score.")


async def ready_to_search(call: Call) -> None:
    """A command on the database file has no worker behind it, so it embeds what is owed itself."""
    runtime = call.runtime
    if not runtime.in_background:
        await runtime.services.embeddings.start(MODEL_WAIT_SECONDS)
        await runtime.worker.catch_up(await call.read(lambda memories: memories.project.id), CATCH_UP_SECONDS)


@operation("POST P/search", "read", list[replies.Hit], tool=("query", "types", "filters", "limit"))
async def search(call: Call, args: Search) -> list[Json]:
    """Find what the team already knows, by meaning and by keyword. Use before deciding something, touching
    unfamiliar code or debugging an error, and before storing, to avoid a repeat. Hits are snippets, best
    first; get reads one in full."""
    from sidecar.search.search import Request

    kinds = args.types or []
    request = Request(args.query, kinds, parse_filters(args.filters, kinds), args.limit, args.min_relevance)
    await ready_to_search(call)
    return [
        hit.present(call.project, explain=args.explain)
        for hit in await call.runtime.services.searcher.search(call.project, call.read, request)
    ]
