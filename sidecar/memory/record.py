"""One version of one memory."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NotRequired, TypeVar, cast

from typing_extensions import TypedDict

from sidecar.dates import time
from sidecar.memory.caller import WORKER, Visibility
from sidecar.memory.kinds import STORED, SUMMARY
from sidecar.text.values import Json, dumps, one_line

Origin = Literal["deliberate", "captured", "imported", "derived"]
# Replies call this `lifecycle`, since `status` is a field of skills.
Lifecycle = Literal["active", "archived", "superseded", "forgotten"]
BranchStatus = Literal["unmerged", "merged", "dropped"]


class HashedPart(TypedDict):
    name: str
    hash: str


class HashedFile(TypedDict):
    path: str
    sha256: str
    text_sha256: NotRequired[str]
    parts: NotRequired[list[HashedPart]]
    former_paths: NotRequired[list[str]]


FileRef = str | HashedFile


def path_of(file: FileRef) -> str:
    return file if isinstance(file, str) else file["path"]


class NewFields(TypedDict, total=False):
    """The fields of a memory that the server writes itself. A caller's are validated by the models in `kinds`."""

    id: str
    type: str
    title: str
    name: str
    period: str
    content: str
    timestamp: str
    expires_at: str | None
    branch: str | None
    commit: str | None
    visibility: Visibility
    confidence: float
    event_count: int
    sources: list[str]
    files: list[str]
    metadata: Json


DEFAULT_IMPORTANCE = 0.5
PINNED = "pinned"
MARKED_FIELDS = ("key", "subject", "status", "period", "branch", "branch_status")


def new_uid(now: int) -> str:
    """Time first, so that new rows land together in an index."""
    return f"m{now:011x}{secrets.token_hex(7)}"


def fact_mark(fields: Json) -> str:
    """The mark that identifies a fact by its subject and key. All its versions share it."""
    return "fact:" + dumps([fields.get("subject"), fields.get("key")])


def looks_captured(fields: Json) -> bool:
    """Whether a script recorded this event, going by the conventions of the original tool's clients."""
    metadata = fields.get("metadata")
    from_file = isinstance(metadata, dict) and bool(metadata.get("source_path"))
    return from_file or fields.get("title", "").startswith("Task:")


T = TypeVar("T")


class _Field(Generic[T]):
    """An attribute that reads the entry of the same name in `Record.fields`, so that mypy knows its name and type."""

    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, record: "Record", owner: type) -> T:
        return cast(T, record.fields.get(self._name, self._default))


@dataclass(frozen=True, slots=True)
class Record:
    uid: str
    version: int
    kind: str
    id: str
    scope: str
    owner: str
    origin: Origin
    lifecycle: Lifecycle
    at: int  # the kind's clock field, as an instant
    valid_from: int
    valid_until: int  # the end of this version's span, as originally written
    valid_to: int  # the end of its span now, which a later version may have moved earlier
    recorded_at: int
    by_key: str
    by_owner: str
    by_agent: str | None
    by_session: str | None
    by_import: int  # 1 if an import wrote this version
    fields: Json  # as stored; read them through the attributes below
    seq: int = 0  # its row, once stored

    # A field that a record's kind does not have reads as its default.
    content = _Field("")
    type = _Field("")
    name = _Field("")
    period = _Field("")
    trigger = _Field("")
    updated_at = _Field("")
    status = _Field[str | None](None)
    key = _Field[str | None](None)
    subject = _Field[str | None](None)
    agent = _Field[str | None](None)
    session = _Field[str | None](None)
    visibility = _Field[Visibility]("shared")
    importance = _Field(DEFAULT_IMPORTANCE)
    confidence = _Field[float | None](None)
    pinned = _Field(False)
    event_count = _Field(0)
    tags = _Field[Sequence[str]](())
    files = _Field[Sequence[FileRef]](())
    sources = _Field[Sequence[str]](())
    supersedes = _Field[Sequence[str]](())
    amends = _Field[Sequence[str]](())
    superseded_by = _Field[str | None](None)
    consolidated_to = _Field[str | None](None)
    branch = _Field[str | None](None)
    commit = _Field[str | None](None)
    branch_status = _Field[BranchStatus | None](None)  # None for what was learned on the default branch, or on none
    reverted_by = _Field[str | None](None)

    @property
    def heading(self) -> str:
        return " ".join(filter(None, map(self.fields.get, STORED[self.kind].heading)))

    @property
    def title(self) -> str:
        return self.name or self.heading or one_line(self.content[:400], 80) or self.id

    @property
    def titled_content(self) -> str:
        return self.titled(self.content)

    def titled(self, text: str) -> str:
        """Prefix `text`, which is the content or an excerpt, with the heading unless that would only repeat it."""
        heading = one_line(self.heading, 120)
        repeats = heading.removesuffix("…") in one_line(text[:400])[: len(heading) + 40]
        return text if repeats or self.is_learned or self.kind == SUMMARY.name else f"{heading}: {text}"

    @property
    def metadata(self) -> Json:
        """Empty if it is not an object, as in some databases of the original tool."""
        return found if isinstance(found := self.fields.get("metadata"), dict) else {}

    @property
    def is_capture(self) -> bool:
        """Whether this is a private event exactly as a hook stored it.

        A script's event also has the origin `captured`, but it starts out shared. If it is made private later, its
        version is above 1.
        """
        return self.origin == "captured" and bool(self.scope) and self.version == 1

    @property
    def is_learned(self) -> bool:
        """Whether it is a note or rule that quotes a conversation."""
        return self.origin == "derived" and "said_at" in self.metadata

    @property
    def is_withdrawn(self) -> bool:
        """Whether the server forgot it because a source changed. Unlike what a person forgot, it may be made again."""
        return self.lifecycle == "forgotten" and self.by_key == WORKER.key_id

    @property
    def is_merged_copy(self) -> bool:
        """Whether consolidation found that it repeats another memory. The server supersedes for no other reason."""
        return self.lifecycle == "superseded" and self.by_key == WORKER.key_id

    def rewords(self, old: "Record") -> bool:
        # When an LLM gives a note a better title, the note says the same as before.
        retitled = old.heading != self.heading and not (old.is_learned and self.by_key == WORKER.key_id)
        return retitled or any(old.fields.get(name) != self.fields.get(name) for name in ("content", "value"))

    def hides(self, old: "Record") -> bool:
        # Hiding a memory moves its earlier versions too, so only their fields say that they were shared.
        return old.visibility == "shared" != self.visibility

    @property
    def is_settled(self) -> bool:
        """Whether it is the project's, as opposed to work on an unmerged or dropped branch."""
        return self.branch_status in (None, "merged")

    def holds_on(self, branch: str | None) -> bool:
        return self.is_settled or (self.branch_status == "unmerged" and self.branch == branch)

    @property
    def said_at(self) -> int:
        """When its words were said, which for a learned rule may be long before it was stored."""
        try:
            return time.parse(str(self.metadata["said_at"])) if self.is_learned else self.at
        except ValueError:  # a caller has edited the metadata
            return self.at

    @property
    def expires(self) -> int:
        deadline = self.fields.get("expires_at")
        return time.parse(deadline) if deadline else time.FOREVER

    @property
    def paths(self) -> list[str]:
        return list(map(path_of, self.files))

    @property
    def digest(self) -> int:
        """Identifies the text that is embedded, so that equal text shares its vectors."""
        text = dumps([self.heading, self.content]).encode()
        return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), signed=True)

    @property
    def marks(self) -> set[str]:
        """The record's secondary index keys, such as `tag:billing` or `file:src/app.py`."""
        shown = STORED[self.kind].defaults | self.fields
        return {
            *(f"tag:{tag}" for tag in self.tags),
            *(f"file:{path}" for path in self.paths),
            *(f"source:{uid}" for uid in self.sources),
            *(f"amends:{uid}" for uid in self.amends),
            *([PINNED] if self.pinned else []),
            *(f"{name}:{value}" for name in MARKED_FIELDS if (value := shown.get(name))),
            *([fact_mark(self.fields)] if "key" in self.fields else []),
        }
