"""The kinds of memory: the fields that each takes, its default id, and the time that orders it."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sidecar import limits
from sidecar.errors import quoted
from sidecar.memory.caller import Visibility
from sidecar.memory.inputs import Content, Count, Deadline, Id, Input, Label, OneOrMany, Share, Time, Title
from sidecar.text.values import Json

# Replies carry these. They are ignored on input, so that a record can be read, edited and stored back.
SERVER_FIELDS = frozenset(
    """uid kind owner version origin lifecycle tier created_at updated_at superseded_by cited_by redacted
    entities mentioned_by amended_by feedback recommendation branch_status reverted_by caveat
    speaker times_given headline said_at""".split()  # noqa: SIM905
)
# Fields that name other memories. They are stored as uids.
REFERENCES = ("sources", "supersedes", "amends")
# These belong to one value of a fact, and do not carry over to the next.
OF_ONE_VALUE = ("value", *REFERENCES, "expires_at")


def repository_path(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


Path = Annotated[Id, AfterValidator(repository_path)]


_Sha256 = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]
MOST_FORMER_PATHS = 10


class Part(Input):
    name: Annotated[str, Field(max_length=201)] = Field(description="A function, method or class.")
    hash: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]


class File(Input):
    path: Path
    sha256: _Sha256 | None = None
    text_sha256: _Sha256 | None = Field(None, description="Of the text with LF and no BOM. The client fills it in.")
    parts: list[Part] | None = Field(None, max_length=limits.ITEMS, description="The client fills them in.")
    former_paths: list[Path] | None = Field(None, max_length=MOST_FORMER_PATHS, description="Its paths before renames.")


Ids = Annotated[list[Id], Field(max_length=limits.ITEMS), OneOrMany]
Tags = Annotated[list[Label], Field(max_length=100), OneOrMany]
_PathOrFile = Annotated[File, BeforeValidator(lambda item: {"path": item} if isinstance(item, str) else item)]
Files = Annotated[list[_PathOrFile], Field(max_length=limits.ITEMS), OneOrMany]


class Fields(Input):
    """What a caller may set. All are optional here, because an update names only what changes."""

    id: Id | None = Field(None, description="Storing an existing id, or a uid, updates that record.")
    content: Content | None = None
    metadata: Json | None = None
    tags: Tags | None = None
    agent: Label | None = Field(None, description="The author; a key's own agent name overrides it.")
    session: Label | None = None
    visibility: Visibility | None = None
    importance: Share | None = None
    confidence: Share | None = None
    expires_at: Deadline | None = Field(None, description="A time, or a duration such as 7d.")
    sources: Ids | None = Field(None, description="Ids or uids of the memories that this one rests on.")
    supersedes: Ids | None = Field(None, description="Ids or uids of the memories that this one replaces.")
    amends: Ids | None = Field(None, description="Ids or uids of memories that this one changes in part.")
    files: Files | None = Field(None, description="Repository paths, each as text or as {path, sha256}.")
    pinned: bool | None = Field(None, description="Give it whole in every briefing.")
    branch: Label | None = Field(None, description="The git branch on which it was learned.")
    commit: Label | None = Field(None, description="The commit that was checked out then.")
    expected_version: Count | None = Field(
        None, description="Fail with 409 unless the record is at this version; 0 means that it must be new."
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_server_fields(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if name not in SERVER_FIELDS}
        return data

    def changes(self) -> Json:
        """The fields that the caller named; null clears one."""
        given = self.model_dump(exclude_unset=True)
        if self.files:
            given["files"] = [file.model_dump(exclude_none=True) if file.sha256 else file.path for file in self.files]
        return given


class Event(Fields):
    type: Label | None = None
    title: Title | None = None
    timestamp: Time | None = None


class Entity(Fields):
    type: Label | None = None
    name: Label | None = None


class Lesson(Event):
    source_event_id: Id | None = None
    consolidated_to: Id | None = None


class Principle(Fields):
    name: Label | None = None
    source_lessons: Ids | None = None


class Summary(Fields):
    type: Label | None = None
    period: Label | None = None
    event_count: Count | None = None


class Fact(Fields):
    key: Label | None = Field(None, description="Storing the same key again gives the fact a new value.")
    subject: Label | None = Field(None, description="What the key is about, if several things have it.")
    type: Label | None = None
    value: Any = Field(None, description="Any JSON.")
    effective_at: Time | None = Field(None, description="When the value takes effect: now, earlier or later.")


class Skill(Fields):
    name: Label | None = None
    trigger: Title | None = Field(None, description="When to use it.")
    status: Literal["draft", "enabled", "disabled", "retired"] | None = None


@dataclass(frozen=True)
class Kind:
    name: str
    plural: str
    fields: type[Fields]
    required: tuple[str, ...]
    clock: str  # the field that orders it, and that `store` returns
    heading: tuple[str, ...]  # the fields that serve as its title
    id_pattern: str | None = None  # without one, an id is a date and a counter, such as 2026-03-02-001
    defaults: Json = field(default_factory=dict)

    def default_id(self, project: str, fields: Json) -> str | None:
        if self is FACT and fields.get("key"):
            return "/".join(filter(None, [project, self.plural, fields.get("subject"), fields["key"]]))
        if not self.id_pattern or any(fields.get(name) is None for name in self.required if name != "content"):
            return None
        return self.id_pattern.format_map({**fields, "project": project})


_TITLED = ("type", "title", "content")
_BY_TYPE = "{project}/{type}s/"

EVENT = Kind("event", "events", Event, _TITLED, "timestamp", ("title",))
ENTITY = Kind("entity", "entities", Entity, ("type", "name", "content"), "updated_at", ("name",), _BY_TYPE + "{name}")
LESSON = Kind(
    "lesson",
    "lessons",
    Lesson,
    _TITLED,
    "timestamp",
    ("title",),
    defaults=dict.fromkeys(("source_event_id", "consolidated_to")),
)
PRINCIPLE = Kind(
    "principle",
    "principles",
    Principle,
    ("name", "content"),
    "updated_at",
    ("name",),
    "{project}/{name}",
    {"source_lessons": []},
)
SUMMARY = Kind(
    "summary",
    "summaries",
    Summary,
    ("type", "period", "content"),
    "created_at",
    ("period",),
    _BY_TYPE + "{period}",
    {"event_count": 0},
)
FACT = Kind(
    "fact",
    "facts",
    Fact,
    ("content",),
    "effective_at",
    ("subject", "key"),
    defaults=dict.fromkeys(("key", "subject", "type", "value")),
)
SKILL = Kind(
    "skill",
    "skills",
    Skill,
    ("name", "content"),
    "updated_at",
    ("name", "trigger"),
    "{project}/skills/{name}",
    {"trigger": None, "status": "draft"},
)
# The scratchpad is versioned like any record, but is neither listed nor searched.
STATE = Kind("state", "state", Fields, ("content",), "updated_at", ())

KINDS = {kind.name: kind for kind in (EVENT, ENTITY, LESSON, PRINCIPLE, SUMMARY, FACT, SKILL)}
STORED = {**KINDS, STATE.name: STATE}


def kind_name(text: str) -> str:
    for kind in KINDS.values():
        if text.strip().lower() in (kind.name, kind.plural):
            return kind.name
    raise ValueError(f"unknown kind {quoted(text)}; valid are {', '.join(k.plural for k in KINDS.values())}")


def state_id(scope: str | None) -> str:
    return f"state/{scope}" if scope else "state"


KindName = Annotated[str, AfterValidator(kind_name)]
KindNames = Annotated[list[KindName], Field(max_length=100), OneOrMany]
