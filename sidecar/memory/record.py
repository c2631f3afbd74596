"""One version of one memory."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Literal

from sidecar.dates import time
from sidecar.memory.kinds import EVENT, FACT, STORED, SUMMARY
from sidecar.text.values import Json, dumps, one_line

Origin = Literal["deliberate", "captured", "imported", "derived"]
# Replies call this `lifecycle`, since `status` is a field of skills.
Lifecycle = Literal["active", "archived", "superseded", "forgotten"]

COMMON_DEFAULTS: Json = {
    "metadata": {},
    "tags": [],
    "agent": None,
    "session": None,
    "visibility": "shared",
    "importance": 0.5,
    "confidence": None,
    "expires_at": None,
    "sources": [],
    "supersedes": [],
    "amends": [],
    "files": [],
    "pinned": False,
}
PINNED = "pinned"


def new_uid(now: int) -> str:
    """Time first, so that new rows land together in an index."""
    return f"m{now:011x}{secrets.token_hex(7)}"


def fact_mark(fields: Json) -> str:
    """What one fact's values have in common."""
    return "fact:" + dumps([fields.get("subject"), fields.get("key")])


def looks_captured(fields: Json) -> bool:
    """How clients of the original tool mark an event that a script recorded."""
    metadata = fields.get("metadata")
    from_file = isinstance(metadata, dict) and bool(metadata.get("source_path"))
    return from_file or fields.get("title", "").startswith("Task:")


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
    valid_until: int  # where this version ended when it was recorded
    valid_to: int  # where it ends now that later versions are known
    recorded_at: int
    by_key: str
    by_owner: str
    by_agent: str | None
    by_session: str | None
    by_import: int  # 1 if an import wrote this version
    fields: Json
    seq: int = 0  # its row, once stored

    @property
    def content(self) -> str:
        return str(self.fields["content"])

    @property
    def heading(self) -> str:
        return " ".join(filter(None, map(self.fields.get, STORED[self.kind].heading)))

    @property
    def author(self) -> Json:
        by = {"key": self.by_key, "owner": self.by_owner, "agent": self.by_agent, "session": self.by_session}
        return by | {"imported": bool(self.by_import)}

    @property
    def title(self) -> str:
        return self.fields.get("name") or self.heading or one_line(self.content[:400], 80) or self.id

    @property
    def titled_content(self) -> str:
        return self.titled(self.content)

    def titled(self, text: str) -> str:
        """Its content or a part of that, after its heading if that says anything more."""
        heading = one_line(self.heading, 120)
        repeats = heading.removesuffix("…") in one_line(text[:400])[: len(heading) + 40]
        return text if repeats or self.is_learned or self.kind == SUMMARY.name else f"{heading}: {text}"

    @property
    def metadata(self) -> Json:
        """Empty if it is not an object, as in some databases of the original tool."""
        return found if isinstance(found := self.fields.get("metadata"), dict) else {}

    @property
    def is_capture(self) -> bool:
        """Whether a hook stored this very text.

        A script's event also has the origin `captured`, but starts out shared, so a private one is a later version.
        """
        return self.origin == "captured" and bool(self.scope) and self.version == 1

    @property
    def is_learned(self) -> bool:
        """Whether it is a note or rule that quotes a conversation."""
        return self.origin == "derived" and "said_at" in self.metadata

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
        return [file if isinstance(file, str) else file["path"] for file in self.fields.get("files", [])]

    @property
    def digest(self) -> int:
        """Identifies the text that is embedded, so that equal text shares its vectors."""
        text = dumps([self.heading, self.content]).encode()
        return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), signed=True)

    @property
    def marks(self) -> set[str]:
        """What it can be looked up by, besides its own columns."""
        shown = STORED[self.kind].defaults | self.fields
        return {
            *(f"tag:{tag}" for tag in self.fields.get("tags", [])),
            *(f"file:{path}" for path in self.paths),
            *(f"source:{uid}" for uid in self.fields.get("sources", [])),
            *(f"amends:{uid}" for uid in self.fields.get("amends", [])),
            *([PINNED] if self.fields.get("pinned") else []),
            *(f"{name}:{value}" for name in ("key", "subject", "status", "period") if (value := shown.get(name))),
            *([fact_mark(self.fields)] if "key" in self.fields else []),
        }

    def present(self, now: int) -> Json:
        shown = {"id": self.id, **self.fields}
        for name, value in (STORED[self.kind].defaults | COMMON_DEFAULTS).items():
            shown.setdefault(name, value)
        if self.kind == EVENT.name:
            shown["tier"] = time.tier(self.at, now)
        return shown | {
            "kind": self.kind,
            "uid": self.uid,
            "owner": self.owner,
            "version": self.version,
            "origin": self.origin,
            "lifecycle": self.lifecycle,
        }

    def present_version(self, now: int) -> Json:
        return self.present(now) | {
            "effective_at": time.iso(self.at if self.kind == FACT.name else self.valid_from),
            "holds_from": time.iso(self.valid_from),
            "holds_until": None if self.valid_to == time.FOREVER else time.iso(self.valid_to),
            "recorded_at": time.iso(self.recorded_at),
            "by": self.author,
        }
