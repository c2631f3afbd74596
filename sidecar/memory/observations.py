"""The one set of events that every host's hooks are translated to, and what each is stored as."""

import hashlib
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from sidecar.memory import failures, prose
from sidecar.memory.inputs import Id, Label, Time
from sidecar.memory.kinds import Path
from sidecar.memory.package import CLOSE, OPEN
from sidecar.memory.values import Json, dumps, one_line

TURN_CHARS = 2000
OUTPUT_CHARS = 1200
_Text = Annotated[str, Field(max_length=20_000)]


class Observation(BaseModel):
    # Unknown fields are ignored, so that a newer hook can talk to an older server.
    model_config = ConfigDict(defer_build=True)

    kind: Literal["start", "prompt", "reply", "command", "file", "compact", "end", "tool"] = Field(
        description="`tool` is any other tool call: nothing is stored, but it is a chance to inject."
    )
    id: Id | None = Field(None, description="The host's own id for it, if it has one.")
    at: Time | None = Field(None, description="When it happened; the same on every delivery.")
    text: _Text = Field("", description="The prompt, reply, command line, or summary at compaction.")
    source: Label | None = Field(None, description="start: startup, resume, clear or compact.")
    ok: bool | None = Field(None, description="command: whether it succeeded, if known.")
    output: _Text = Field("", description="command: the end of what a failed one printed.")
    path: Path | None = Field(None, description="file: its path in the repository.")
    edited: bool = Field(False, description="file: changed, rather than only read.")
    branch: Label | None = None

    @property
    def said(self) -> str:
        """The text without anything that we injected ourselves."""
        first, *rest = self.text.split(OPEN)
        return (first + "".join(part.split(CLOSE, 1)[-1] for part in rest)).strip()

    def identity(self, session: str) -> str:
        what = [session, self.kind, self.id, self.said, self.path, self.edited, self.ok]
        return hashlib.sha256(dumps(what).encode()).hexdigest()[:12]

    def as_event(self, capture: str) -> Json | None:
        """The fields of its capture, or None if there is nothing that this policy stores."""
        said = self.said[:TURN_CHARS]
        branch = {"branch": self.branch} if self.branch else {}
        if capture == "off":
            return None
        if self.kind == "file" and self.path and self.edited:
            title = f"Edited {self.path}"
            return {"type": "file", "title": title, "content": title, "files": [self.path], "metadata": branch}
        if self.kind == "command" and said:
            outcome = {True: "It succeeded.", False: f"It failed.\n{self.output[-OUTPUT_CHARS:]}", None: ""}[self.ok]
            content = f"{one_line(said, 400)}\n{outcome}".strip()
            failure = failures.recognise(self.output) if self.ok is False else None
            metadata = {"ok": self.ok} | (
                {"fingerprint": failure.fingerprint, "error": failure.line} if failure else {}
            )
            return {"type": "command", "title": one_line(said, 100), "content": content, "metadata": metadata}
        if capture == "turns" and self.kind == "compact":
            return {"type": "checkpoint", "title": "Checkpoint", "content": said or "The context was compacted."}
        if capture == "turns" and self.kind in ("prompt", "reply") and said:
            return {"type": self.kind, "title": one_line([*prose.sentences(said), said][0], 100), "content": said}
        return None
