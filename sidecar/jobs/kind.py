"""What a job kind provides."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sidecar.memory.values import Json
from sidecar.models.embeddings import Embeddings
from sidecar.search.searcher import Searcher
from sidecar.store.database import Database, Tx
from sidecar.store.jobs import Job


@dataclass(frozen=True)
class Services:
    db: Database
    embeddings: Embeddings
    searcher: Searcher


# A job does its slow work outside any transaction and returns its effects. They commit with its completion.
Effects = Callable[[Tx], Json | None]
Handler = Callable[[Services, Job], Awaitable[Effects]]
