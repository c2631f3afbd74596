"""What each kind of job reports when it is done. Callers read it as the job's `result`."""

from typing import Literal, NotRequired, TypedDict

from sidecar.replies import TrackRecord
from sidecar.store.queries.retention import Removed


class Method(TypedDict):
    """How a text was made. It is also stored in that text's metadata."""

    method: Literal["extractive", "llm"]
    model: NotRequired[str]
    note: NotRequired[str]
    fingerprint: NotRequired[str | None]  # of a period's memories, to tell later whether they have changed


class Summarised(TypedDict, total=False):
    """For `digest`, `summarize` and `profile`. It also has the fields of Method, unless a caller's summary was kept."""

    summary: str | None
    uid: str
    content: str
    skipped: str
    skills: list[str]
    skill_candidates: list[str]
    method: Literal["extractive", "llm"]
    model: str
    note: str
    fingerprint: str | None


class Consolidated(Method):
    examined: int
    compared: int
    merged: int
    linked: int
    archived: int
    proposed: dict[str, int]


class OpenProposal(TypedDict):
    proposal: str
    reason: str
    sources: list[str]


class Reviewed(Method):
    conflicts: list[OpenProposal]
    stale: list[str]
    promote: list[OpenProposal]
    archive: list[OpenProposal]
    skills: list[TrackRecord]


class Candidate(TypedDict):
    type: str
    kind: str
    content: str
    id: NotRequired[str]
    outcome: NotRequired[Literal["already known", "would be stored", "stored", "refused"]]
    reason: NotRequired[str]


class Curated(Method):
    dry_run: bool
    candidates: list[Candidate]
    left_out: int


class Titled(TypedDict):
    id: str
    title: str


class Learned(TypedDict):
    learned: list[Titled]


class Reindexed(TypedDict):
    texts: int


class Scrubbed(TypedDict):
    scrubbed: bool


Result = Summarised | Consolidated | Reviewed | Curated | Learned | Removed | Reindexed | Scrubbed
