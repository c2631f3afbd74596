"""The shapes of replies. Operations build plain JSON; these describe it, and the tests hold them to it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from sidecar.memory.caller import Role, Visibility
from sidecar.memory.record import Lifecycle, Origin
from sidecar.text.values import Json


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class ErrorDetail(Reply):
    code: str
    message: str


class Error(Reply):
    error: ErrorDetail


class Record(Reply):
    """The fields of its kind, and these."""

    id: str
    uid: str
    kind: str
    content: str
    metadata: Any = Field(description="An object, unless it came from a database of the original tool.")
    tags: list[str]
    agent: str | None
    session: str | None
    visibility: Visibility
    importance: float
    confidence: float | None
    expires_at: str | None
    sources: list[str]
    supersedes: list[str]
    amends: list[str]
    files: list[str | Json]
    pinned: bool
    owner: str
    version: int
    origin: Origin
    lifecycle: Lifecycle
    created_at: str
    updated_at: str


class Stored(Reply):
    """With `timestamp` (events, lessons), `created_at` (summaries) or `updated_at`."""

    id: str
    uid: str
    version: int
    redacted: list[Json] = Field([], description="The field and kind of each secret that was taken out.")


class Remembered(Stored):
    kind: str = Field(description="`principle` for a rule or preference, otherwise `event`.")
    title: str
    visibility: Visibility


class Learned(Reply):
    dry_run: bool
    sessions: list[str]
    jobs: list[str] = Field(description="One a session; its result lists what was stored.")
    drafts: list[Json] = Field(description="With dry_run: the type, title, content, files and audience of each.")


class Changed(Stored):
    """A purge adds `erased` and `withdrawn` (uids), and the `job` that clears the files."""

    lifecycle: Lifecycle | Literal["purged"]


class Named(Reply):
    uid: str
    kind: str
    id: str | None = Field(description="Null for another owner's private memory.")


class Undone(Reply):
    dry_run: bool
    removed: list[Named]
    restored: list[Named]
    kept: list[Named]


class Deleted(Reply):
    erased: int
    job: str


class Imported(Reply):
    added: int
    updated: int
    unchanged: int
    failed: int
    redacted: int
    renamed: list[Json]
    errors: list[Json]


class AuditEntry(Reply):
    id: int
    at: str
    project: str
    action: str
    key_id: str
    owner: str
    detail: Json


class Job(Reply):
    id: str
    kind: str
    status: Literal["queued", "running", "done", "failed"]
    attempts: int
    created_at: str
    finished_at: str | None
    error: str | None
    result: Json | None


class Hit(Reply):
    """With `timestamp` (events, lessons) or `updated_at`."""

    type: str
    id: str
    uid: str
    title: str
    snippet: str
    score: float = Field(description="Negative; lower is better.")
    relevance: float = Field(description="0 to 1, comparable between queries.")
    agent: str | None
    project: str
    explain: dict[str, float] | None = Field(None, description="On request: signals that add up to minus the score.")


class State(Reply):
    content: str
    updated_at: str | None


class StateWritten(Reply):
    updated_at: str


class AgedState(State):
    age_hours: float | None
    stale: bool


class Session(Reply):
    state: AgedState
    hot_events: list[Record]
    principles: list[Record]
    recent_summary: Record | None
    recent_lessons: list[Record]
    pinned: list[Record] = Field([], description="Only if there are any.")
    counts: dict[str, int]


class File(Reply):
    path: str = Field(description="Two records can share a name, and so a path; add the uid to tell them apart.")
    uid: str
    content: str


class Files(Reply):
    files: list[File]
    next_cursor: str | None


class EmbeddingStatus(Reply):
    status: Literal["off", "loading", "ready", "failed"]
    model: str | None
    error: str | None


class Health(Reply):
    status: str


class Ready(Health):
    version: str
    embeddings: EmbeddingStatus


class Stats(Reply):
    project: str
    counts: dict[str, int]
    total: int
    stored_bytes: int
    quota_bytes: int | None
    pending: int
    jobs: dict[str, int]
    embeddings: EmbeddingStatus


class Project(Reply):
    name: str
    created_at: str | None
    updated_at: str | None


class Key(Reply):
    id: str
    label: str
    projects: list[str]
    role: Role
    owner: str
    agent: str | None
    created_at: str
    expires_at: str | None
    revoked_at: str | None
    used_at: str | None


class NewKey(Key):
    key: str = Field(description="The secret. It is shown only here.")


class Identity(Reply):
    key_id: str
    owner: str
    agent: str | None
    role: Role
    projects: list[str]


class Held(Reply):
    """The write waits in the review inbox."""

    id: str
    review: str
    note: str


class Queued(Reply):
    """A command on the database file runs the job at once, and prints all about it."""

    id: str
    status: str


class LlmTest(Reply):
    ok: bool
    model: str | None
    error: str | None


class Proposal(Reply):
    """A principle, skill or held write also has the `type` and `data` that would be stored."""

    id: str
    kind: Literal["conflict", "principle", "skill", "archive", "held"]
    status: Literal["open", "accepted", "rejected"]
    reason: str
    sources: list[str]
    memories: list[Json]
    created_at: str


class Decided(Reply):
    id: str
    status: str
    memory: Json | None


class TrackRecord(Reply):
    id: str
    feedback: dict[str, int]
    recommendation: str


class PackageItem(Reply):
    layer: str
    kind: str
    id: str
    uid: str
    version: int
    date: str
    author: str
    origin: Origin
    files: list[str | Json]
    line: str = Field(description="Its part of the text.")


class Injection(Reply):
    text: str = Field(description="Empty if there is nothing to say.")
    items: list[PackageItem]


class Context(Injection):
    tokens: int
    trace: list[Json] = Field(description="Each candidate's layer, id, reason, cost and outcome.")


class Observed(Injection):
    stored: int
    duplicates: int
    ignored: int
    refused: int
    capture: Literal["off", "tools", "turns"]
    message: str = Field(description="A line for the user on what was learned from their words; usually empty.")


class WorkingSession(Reply):
    id: str
    owner: str
    agent: str | None
    started_at: str
    last_at: str
    last_hook_at: str | None
    ended_at: str | None


class LlmSettings(Reply):
    url: str | None
    model: str | None
    has_key: bool
    disable_json_mode: bool
    from_environment: bool


class Activity(Reply):
    day: str
    agent: str | None
    count: int


class Link(Reply):
    path: str
