"""The `as_of` and `known_at` arguments, for reading memory as it was at an earlier time."""

from pydantic import Field

from sidecar.dates import time
from sidecar.memory.inputs import EndTime, Input
from sidecar.store.queries.memories import Memories


class AsOf(Input):
    as_of: EndTime | None = Field(None, description="Answer with what held at this time.")
    known_at: EndTime | None = Field(None, description="Use only what had been recorded by this time.")

    def view(self, memories: Memories) -> Memories:
        as_of, known_at = (None if text is None else time.parse(text) for text in (self.as_of, self.known_at))
        return memories.at(as_of, known_at)
