"""The shapes of replies.

They are typed dictionaries, so mypy checks the code that builds them and nothing is validated at run time.
The OpenAPI document is generated from them, and the tests check every reply against it.
"""

from typing import Annotated, Any, Literal, NotRequired, TypeVar, final

from pydantic import Field
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from sidecar.memory.caller import Role, Visibility
from sidecar.memory.record import BranchStatus, FileRef, Lifecycle, Origin
from sidecar.text.values import Json

JobStatus = Literal["queued", "running", "done", "failed"]
LlmState = Literal["off", "unknown", "ok", "slow", "failing"]
Capture = Literal["off", "tools", "turns"]
Action = Literal["said", "given", "wrote", "changed", "restored", "archived", "replaced", "forgot", "hidden"]

T = TypeVar("T")


class Page(list[T]):
    """One page of a list. Over REST, these two travel as `X-Next-Cursor` and `X-Total-Count`."""

    next_cursor: str | None = None
    total: int | None = None  # the length of the whole list, if it is counted


def about(text: str) -> object:
    return Field(description=text)


Caveat = Annotated[str, about("If it is unmerged, dropped, reverted, disputed or a skill that is not enabled.")]


class ErrorDetail(TypedDict):
    code: str
    message: str


class Error(TypedDict):
    error: ErrorDetail


class Record(TypedDict):
    """The fields of its kind, and these."""

    id: str
    uid: str
    kind: str
    content: str
    metadata: Annotated[Any, about("An object, unless it came from a database of the original tool.")]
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
    files: list[FileRef]
    pinned: bool
    branch: str | None
    commit: str | None
    branch_status: NotRequired[Annotated[BranchStatus, about("If it was learned on another branch than the default.")]]
    caveat: NotRequired[Caveat]
    owner: str
    version: int
    origin: Origin
    lifecycle: Lifecycle
    created_at: str
    updated_at: str


class Author(TypedDict):
    key: str
    owner: str
    agent: str | None
    session: str | None
    imported: bool
    name: NotRequired[Annotated[str, about("The owner's name. Exports leave it out.")]]


class Version(Record):
    effective_at: str
    holds_from: str
    holds_until: str | None
    recorded_at: str
    by: Author


class Links(TypedDict):
    cited_by: list[str]
    speaker: Annotated[str, about("The name of whoever said or wrote it.")]
    times_given: int
    amended_by: NotRequired[list[str]]
    entities: NotRequired[list[str]]
    mentioned_by: NotRequired[Annotated[list[str], about("For an entity.")]]
    feedback: NotRequired[Annotated[dict[str, int], about("For a skill.")]]
    recommendation: NotRequired[Annotated[str, about("For a skill.")]]
    versions: NotRequired[Annotated[list[Version], about("With history.")]]


class LinkedRecord(Record, Links):
    pass


class LogEntry(Record):
    headline: Annotated[str, about("Its title, name or first words.")]
    speaker: Annotated[str, about("The name of whoever said or wrote it.")]
    said_at: str
    times_given: Annotated[int, about("How often it went to an agent's session.")]


class Secret(TypedDict):
    field: str
    kind: str


class Redacted(TypedDict):
    redacted: NotRequired[Annotated[list[Secret], about("Each secret that was taken out, if there was any.")]]


class Updated(Record, Redacted):
    pass


class _Receipt(Redacted):
    id: str
    uid: str
    version: int
    timestamp: NotRequired[Annotated[str, about("For events and lessons.")]]
    created_at: NotRequired[Annotated[str, about("For summaries.")]]
    effective_at: NotRequired[Annotated[str, about("For facts.")]]
    updated_at: NotRequired[Annotated[str, about("For entities, principles, facts and skills.")]]


@final
class Stored(_Receipt):
    pass


@final
class Remembered(_Receipt):
    kind: Annotated[str, about("`principle` for a rule or preference, otherwise `event`.")]
    title: str
    visibility: Visibility


class Draft(TypedDict):
    type: Literal["note", "rule", "preference"]
    title: str
    content: str
    files: list[str]
    session: str | None
    audience: Literal["team", "review", "owner"]


class Learned(TypedDict):
    dry_run: bool
    sessions: list[str]
    jobs: Annotated[list[str], about("One a session; its result lists what was stored.")]
    drafts: Annotated[list[Draft], about("With dry_run: what would be stored.")]


class Changed(Redacted):
    id: str
    uid: str
    version: int
    lifecycle: Lifecycle | Literal["purged"]
    erased: NotRequired[Annotated[list[str], about("After a purge: the uids of all that was erased.")]]
    withdrawn: NotRequired[Annotated[list[str], about("After a purge: the uids of all that was forgotten.")]]
    job: NotRequired[Annotated[str, about("After a purge: the job that clears the database's files.")]]


class Named(TypedDict):
    uid: str
    kind: str
    id: Annotated[str | None, about("Null for another owner's private memory.")]
    title: Annotated[str | None, about("Likewise.")]
    fields: Annotated[list[str], about("Those that were restored, or that were kept.")]


class Undone(TypedDict):
    dry_run: bool
    changed: Annotated[bool, about("Whether anything changed or, with dry_run, would.")]
    message: str
    owner: Annotated[str | None, about("Whose writes these are.")]
    removed: list[Named]
    restored: list[Named]
    kept: Annotated[list[Named], about("Someone else has changed these since.")]
    withdrawn: Annotated[list[Named], about("Derived memories that quoted the writes. They are made again.")]
    left_inbox: Annotated[list[str], about("The titles of writes that no longer wait for review.")]


class BulkResult(TypedDict):
    dry_run: bool
    changed: Annotated[list[Named], about("For a purge, also what is erased with them. Only a dry run has titles.")]
    withdrawn: Annotated[list[Named], about("What rests on them, and is forgotten or made again.")]
    job: Annotated[str | None, about("After a purge: the job that clears the database's files.")]


class Deleted(TypedDict):
    erased: int
    job: str


Renamed = TypedDict("Renamed", {"from": str, "to": str})


class LineError(TypedDict):
    line: int
    message: str


class Imported(TypedDict):
    added: int
    updated: int
    unchanged: int
    failed: int
    redacted: int
    renamed: list[Renamed]
    errors: list[LineError]


class AuditEntry(TypedDict):
    id: int
    at: str
    project: str
    action: str
    key_id: str
    key_label: str | None
    owner: str
    owner_name: str
    detail: Json
    subject: Annotated[str | None, about("The label of the key that it was done to.")]
    opens_private_of: Annotated[str | None, about("The person whose private memories the actor can read with it.")]


class Job(TypedDict):
    id: str
    kind: str
    status: JobStatus
    attempts: int
    created_at: str
    finished_at: str | None
    error: str | None
    result: Json | None


class Hit(TypedDict):
    type: str
    id: str
    uid: str
    title: str
    snippet: str
    score: Annotated[float, about("Negative; lower is better.")]
    relevance: Annotated[float, about("0 to 1, comparable between queries.")]
    agent: str | None
    project: str
    caveat: NotRequired[Caveat]
    status: NotRequired[Annotated[str, about("For a skill.")]]
    timestamp: NotRequired[Annotated[str, about("For events and lessons.")]]
    updated_at: NotRequired[Annotated[str, about("For the other kinds.")]]
    explain: NotRequired[Annotated[dict[str, float], about("On request: signals that add up to minus the score.")]]


class State(TypedDict):
    content: str
    updated_at: str | None


class VersionedState(State):
    version: Annotated[int, about("For `expected_version`; 0 if it was never set.")]


class StateWritten(Redacted):
    updated_at: str


class AgedState(State):
    age_hours: float | None
    stale: bool


class Session(TypedDict):
    state: AgedState
    hot_events: list[Record]
    principles: list[Record]
    recent_summary: Record | None
    recent_lessons: list[Record]
    pinned: NotRequired[Annotated[list[Record], about("Only if there are any.")]]
    counts: dict[str, int]


class File(TypedDict):
    path: Annotated[str, about("Two records can share a name, and so a path; add the uid to tell them apart.")]
    uid: str
    content: str


class Files(TypedDict):
    files: list[File]
    next_cursor: str | None


class EmbeddingStatus(TypedDict):
    status: Literal["off", "loading", "ready", "failed"]
    model: str | None
    error: str | None


class Health(TypedDict):
    status: str


class Ready(Health):
    version: str
    embeddings: EmbeddingStatus


class EmbeddingStats(EmbeddingStatus):
    missing: int


class LlmStats(TypedDict):
    model: str | None
    tokens_today: int
    daily_tokens: int
    state: Annotated[LlmState, about("As the last call showed; `unknown` before the first.")]
    error: str | None
    since: Annotated[str | None, about("When it entered this state.")]


class Stats(TypedDict):
    project: str
    counts: dict[str, int]
    total: int
    stored_bytes: int
    quota_bytes: int | None
    pending: int
    jobs: dict[str, int]
    llm: LlmStats
    embeddings: EmbeddingStats


class Project(TypedDict):
    name: str
    created_at: str | None
    updated_at: str | None


class Key(TypedDict):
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
    made_by: NotRequired[Annotated[str, about("In lists: who else has had its secret, if it is in a person's name.")]]


class NewKey(Key):
    key: Annotated[str, about("The secret. It is shown only here.")]


class Invitation(TypedDict):
    token: Annotated[str, about("It is shown only here.")]
    name: str
    projects: list[str]
    role: Role
    expires_at: str
    url: Annotated[str | None, about("The server's AGENTMEM_PUBLIC_URL.")]


class Joined(Key):
    key: Annotated[str | None, about("The secret, or null if the projects were added to the key that was sent.")]
    invited_to: list[str]


class Grant(TypedDict):
    id: str
    client: Annotated[str, about("The name that the program gave itself.")]
    redirect_uri: str
    owner: str
    owner_name: str
    key_id: str
    project: str
    role: Role
    created_at: str
    refreshed_at: str


class Identity(TypedDict):
    key_id: str
    owner: str
    name: Annotated[str, about("The owner, as teammates see it.")]
    agent: str | None
    role: Role
    projects: list[str]


@final
class Held(Redacted):
    """The write waits in the review inbox."""

    id: str
    updated_at: str
    review: str
    note: str


class Queued(Redacted):
    """A command on the database file runs the job at once, and prints all about it."""

    id: str
    status: str


class LlmTest(TypedDict):
    ok: bool
    model: str | None
    error: str | None


class Excerpt(TypedDict):
    uid: str
    id: str
    title: str
    content: str
    lifecycle: Lifecycle


class Proposer(TypedDict):
    key_id: str
    owner: str
    key_agent: str | None
    claimed_agent: str | None
    session: str | None


class ProposedWrite(TypedDict, total=False):
    """Empty for a conflict, and for a memory to archive. A decided proposal has no `data`."""

    type: str
    data: Json
    by: Annotated[Proposer, about("For a held write.")]
    derived_from: Annotated[list[str], about("For an observed fix: the uids of its captures.")]


class Proposal(ProposedWrite):
    id: str
    kind: Literal["conflict", "principle", "skill", "archive", "held"]
    status: Literal["open", "accepted", "rejected"]
    reason: str
    sources: list[str]
    memories: list[Excerpt]
    by_name: Annotated[str | None, about("Who made a held write.")]
    created_at: str


class Reference(TypedDict):
    id: str
    uid: str


class Decided(TypedDict):
    id: str
    status: str
    memory: Reference | None


class TrackRecord(TypedDict):
    id: str
    feedback: dict[str, int]
    recommendation: str


class ContextItem(TypedDict):
    layer: str
    kind: str
    id: str
    uid: str
    version: int
    date: str
    author: str
    origin: Origin
    files: list[FileRef]
    line: Annotated[str, about("Its part of the text.")]


class Injection(TypedDict):
    text: Annotated[str, about("Empty if there is nothing to say.")]
    items: list[ContextItem]


class TraceEntry(TypedDict):
    layer: str
    id: str | None
    why: str
    tokens: int
    outcome: str


class Context(Injection):
    tokens: int
    trace: Annotated[list[TraceEntry], about("What became of each candidate.")]


class Observed(Injection):
    stored: int
    duplicates: int
    ignored: int
    refused: int
    capture: Capture
    readable: bool
    message: Annotated[str, about("A line for the user on what was learned from their words; usually empty.")]


class WorkingSession(TypedDict):
    id: str
    owner: str
    owner_name: str
    agent: str | None
    branch: str | None
    started_at: str
    last_at: str
    last_hook_at: str | None
    ended_at: str | None


class Shown(TypedDict):
    uid: str
    id: str
    title: str
    version: int
    shown_at: str


class SessionWithReceipts(WorkingSession):
    shown: list[Shown]
    summary: Annotated[str | None, about("Its summary's uid.")]


class TimelineEntry(TypedDict):
    """Fields about a memory are null for a remark of the server's, and if the memory is private, expired or purged."""

    at: str
    action: Annotated[Action, about("`said` is a capture, of the given `type`. `hidden` is private or expired.")]
    kind: str | None
    type: str | None
    uid: str | None
    id: str | None
    title: str | None
    text: Annotated[str | None, about("As it was shown or written. After a purge in the project, the memory's own.")]
    why: Annotated[str | None, about("For what was given.")]
    subagent: str | None


class Explanation(TypedDict):
    session: WorkingSession | None
    entries: Annotated[list[TimelineEntry], about("Its prompts and what it was given, oldest first.")]
    earlier: Annotated[int, about("How many earlier entries are left out; `timeline` has them.")]


class Verdict(TypedDict):
    uid: str
    title: Annotated[str | None, about("Null for another person's private memory.")]
    given: bool
    why: str


class PreviewStep(TypedDict):
    event: Annotated[str, about("`start`, `prompt` or `file`.")]
    text: Annotated[str, about("As the hook gets it. The hook itself then marks memories whose files have changed.")]
    tokens: int
    given: list[Verdict]


class Preview(TypedDict):
    steps: list[PreviewStep]
    omitted: Annotated[list[Verdict], about("Rules that are left out, and whatever else did not fit.")]
    expected: Verdict | None
    note: str | None


class HostActivity(TypedDict):
    agent: str | None
    sessions: int
    last_at: str
    last_hook_at: str | None


class Person(TypedDict):
    owner: str
    name: str
    roles: Annotated[list[Role], about("Those of their working keys.")]
    used_at: str | None
    hosts: list[HostActivity]


class LlmSettings(TypedDict):
    url: str | None
    model: str | None
    has_key: bool
    key_error: Annotated[str | None, about("Why the saved key cannot be used.")]
    disable_json_mode: bool
    from_environment: bool


class Activity(TypedDict):
    day: str
    agent: str | None
    count: int


class Link(TypedDict):
    path: str


class Unsettled(TypedDict):
    uid: str
    branch: str
    commit: str | None
    status: BranchStatus
    learned_at: Annotated[int, about("In milliseconds since 1970.")]
    mine: Annotated[bool, about("The caller's clones may report its branch as dropped.")]
    clone: Annotated[str | None, about("The clone that has, or had, its branch.")]
    tip: Annotated[str | None, about("The branch's latest commit of its own, as that clone reported it.")]


class BranchWork(TypedDict):
    tip: str
    base: str | None
    samples: Annotated[list[list[str]], about("Hashes of some of the lines that the branch changed.")]
    subjects: Annotated[list[str], about("Hashes of its commits' subjects.")]


class RepositoryStatus(TypedDict):
    now: Annotated[int, about("The server's clock, in milliseconds since 1970.")]
    writable: bool
    import_commits: bool
    default_branch: str | None
    imported_commit: Annotated[str | None, about("The default branch has been imported up to this commit.")]
    imported_seconds: Annotated[int | None, about("When that was committed, since 1970.")]
    memories: list[Unsettled]
    work: list[BranchWork]


class RepositoryReport(TypedDict):
    merged: Annotated[int, about("Memories that changed to this status.")]
    dropped: int
    unmerged: int
    imported: Annotated[int, about("Commits that were new.")]
    refused: Annotated[int, about("Commits that cannot be stored, such as those that the policy excludes.")]
    renamed: Annotated[int, about("Renames of files that were new.")]
