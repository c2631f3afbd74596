"""The project's policy, and the server's policy, which applies to every project as well."""

import json
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from sidecar.dates.calendar import check_zone
from sidecar.errors import GateClosed, Invalid, quoted
from sidecar.memory.caller import Visibility
from sidecar.memory.inputs import Count, Input, Label, Number
from sidecar.text.values import Json, normalised

Quota = Annotated[float, Field(ge=0, le=2**30), Number]


class ServerPolicy(Input):
    read_enabled: bool = Field(True, description="The read gate.")
    write_enabled: bool = Field(True, description="The write gate.")
    excluded_terms: Annotated[list[Label], Field(max_length=1000)] = Field(
        [], description="A write that holds one of these, in any letter case, is refused."
    )
    llm_daily_tokens: Count = Field(1_000_000, description="Once spent in a UTC day, jobs extract instead.")
    quota_mb: Quota = Field(0, description="The MiB that a project without its own quota may store; 0 is no limit.")


class Policy(ServerPolicy):
    default_visibility: Visibility = Field("shared", description="For a new memory that names none.")
    owner_only_edits: bool = Field(False, description="Only its owner or an admin may change a shared memory.")
    require_review: bool = Field(
        False, description="Learned rules, and principles, pins and enabled skills by non-admin keys, wait for review."
    )
    share: Literal["notes", "review", "off"] = Field(
        "notes", description="What is learned from conversations is shared at once, after review, or not at all."
    )
    capture: Literal["off", "tools", "turns"] = Field("turns", description="What hooks may record.")
    inject: bool = Field(True, description="Hooks give agents memories. Without it, agents must ask through tools.")
    import_commits: bool = Field(True, description="Import new commits on the default branch in the background.")
    llm_daily_tokens: Count = Field(200_000, description="Once spent in a UTC day, jobs extract instead.")
    quota_mb: Quota = Field(0, description="In place of the server's, unless 0. Only an admin on * can set it.")
    capture_days: Annotated[int, Number] = Field(14, ge=1, le=3650, description="Then a raw capture expires.")
    schedule_enabled: bool = Field(True, description="Digest, consolidate and tidy once a day.")
    schedule_time: str = Field("03:00", pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$", description="When, as HH:MM.")
    schedule_zone: Annotated[Label, AfterValidator(check_zone)] = Field("UTC", description="Also sets where days end.")
    catch_up_days: Annotated[int, Field(ge=1, le=90), Number] = Field(
        7, description="How far back a missing or outdated digest is made."
    )
    quiet_minutes: Annotated[float, Number] = Field(30, gt=0, le=10_000, description="Then a session is summarised.")
    retention_days: Annotated[int, Field(ge=0, le=36_500), Number] = Field(
        30, description="Then expired memories and ended jobs are removed."
    )

    def audience(self, learned: str) -> Literal["team", "review", "owner"]:
        """Who initially sees a note, rule or preference that was learned from a conversation."""
        if learned == "preference" or self.share == "off":
            return "owner"
        return "review" if self.share == "review" or (learned == "rule" and self.require_review) else "team"


class Rules:
    def __init__(self, project: Policy, server: ServerPolicy) -> None:
        self.project = project
        self.server = server
        self.quota_bytes = math.ceil((project.quota_mb or server.quota_mb) * 2**20) or None
        self._excluded = {_folded(term): term for term in (*project.excluded_terms, *server.excluded_terms)}

    def is_open(self, gate: Literal["read", "write"]) -> bool:
        return all(getattr(policy, f"{gate}_enabled") for policy in (self.server, self.project))

    def require_open(self, gate: Literal["read", "write"]) -> None:
        if not self.is_open(gate):
            where = "this project" if getattr(self.server, f"{gate}_enabled") else "this server"
            doing = "Reading" if gate == "read" else "Writing"
            raise GateClosed(f"{doing} memory is switched off for {where}. An admin can set {gate}_enabled to true.")

    def refuse_excluded(self, fields: Json) -> None:
        for name, value in fields.items() if self._excluded else ():
            text = _folded("\n".join(_texts(value)))
            for folded, term in self._excluded.items():
                if folded in text:
                    raise Invalid(f"data.{name}: holds {quoted(term)}, one of the policy's excluded_terms")


@lru_cache(maxsize=256)
def rules(project: str, server: str | None) -> Rules:
    """From the stored JSON of the two policies."""
    return Rules(
        Policy.model_construct(**json.loads(project)), ServerPolicy.model_construct(**json.loads(server or "{}"))
    )


def _folded(text: str) -> str:
    return " ".join(normalised("NFKC", text).casefold().split())


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
