"""The common event format that every host's hooks are translated to, and how each event is stored."""

import hashlib
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from sidecar import limits
from sidecar.hosts import host_text, shortening
from sidecar.hosts.events import SPEECH_CHARS
from sidecar.memory.inputs import Id, Label, Time
from sidecar.memory.kinds import Path
from sidecar.memory.record import NewFields
from sidecar.sessions import failures
from sidecar.text import prose
from sidecar.text.values import dumps, one_line

CHECKPOINT_CHARS = 2000
_Output = Annotated[str, Field(max_length=20_000)]
_Text = Annotated[str, Field(max_length=limits.CONTENT_BYTES)]


class Observation(BaseModel):
    # Unknown fields are ignored, so that a newer hook can talk to an older server.
    model_config = ConfigDict(defer_build=True)

    kind: Literal["start", "prompt", "reply", "command", "file", "compact", "end", "tool"] = Field(
        description="`tool` is any other tool call: nothing is stored, but it is a chance to inject."
    )
    id: Id | None = Field(None, description="The host's own id for it, if it has one.")
    at: Time | None = Field(None, description="When it happened; the same on every delivery.")
    text: _Text = Field("", description="The prompt, reply, command line, or summary at compaction.")
    source: Label | None = Field(
        None, description="start: startup, resume, clear or compact. command: `output` if that gave its outcome."
    )
    ok: bool | None = Field(None, description="command: whether it succeeded, if known.")
    output: _Output = Field("", description="command: the end of what a failed one printed.")
    path: Path | None = Field(None, description="file: its path in the repository.")
    former_paths: list[Path] = Field([], max_length=10, description="file: its earlier paths in this checkout.")
    edited: bool = Field(False, description="file: changed, rather than only read.")
    branch: Label | None = None
    commit: Label | None = None
    repository: Label | None = Field(None, description="Tells apart the repositories that share a project.")
    subagent: Label | None = Field(None, description="The subagent that it happened in, if it was not the main agent.")
    notify: bool = Field(False, description="The host can show its user a line in answer to this event.")

    @cached_property
    def said(self) -> str:
        """The text without what the host or agentmem injected. Older hooks and scripts do not strip that themselves."""
        clean = {"prompt": host_text.typed, "compact": host_text.compaction_summary}.get(self.kind, host_text.unframed)
        text = clean(self.text).strip()
        return text if len(text) <= SPEECH_CHARS else shortening.speech(text, SPEECH_CHARS)

    @cached_property
    def failure(self) -> failures.Failure | None:
        return failures.recognise(self.output) if self.kind == "command" and self.ok is False else None

    def identity(self, session: str) -> str:
        what = [session, self.kind, self.id, self.said, self.path, self.edited, self.ok]
        return hashlib.sha256(dumps(what).encode()).hexdigest()[:12]

    def as_event(self, capture: str) -> NewFields | None:
        """The fields of its capture, or None if there is nothing that this policy stores."""
        said = self.said
        if capture == "off":
            return None
        if self.kind == "file" and self.path and self.edited:
            title, branch = f"Edited {self.path}", {"branch": self.branch} if self.branch else {}
            return {"type": "file", "title": title, "content": title, "files": [self.path], "metadata": branch}
        if self.kind == "command" and said:
            return self._command()
        # A subagent's prompts and replies pass between agents: no person said them.
        if capture != "turns" or self.subagent:
            return None
        if self.kind == "compact":
            content = said[:CHECKPOINT_CHARS] or "The context was compacted."
            return {"type": "checkpoint", "title": "Checkpoint", "content": content}
        if self.kind in ("prompt", "reply") and said:
            return {"type": self.kind, "title": one_line([*prose.sentences(said), said][0], 100), "content": said}
        return None

    def _command(self) -> NewFields:
        output = host_text.plain_output(self.output)[-shortening.OUTPUT_CHARS :]
        outcome = {True: "It succeeded.", False: f"It failed.\n{output}", None: ""}[self.ok]
        error = {"fingerprint": self.failure.fingerprint, "error": self.failure.line} if self.failure else {}
        content = f"{one_line(self.said, 400)}\n{outcome}".strip()
        title = one_line(self.said, 100)
        return {"type": "command", "title": title, "content": content, "metadata": {"ok": self.ok} | error}
