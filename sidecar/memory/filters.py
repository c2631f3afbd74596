"""Filters, reduced to conditions that both SQL and the search index can apply."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, Field

from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.memory.inputs import EndTime, Input, Label, OneOrMany, Share, Time, validate
from sidecar.memory.kinds import KINDS, KindNames, Path, Tags
from sidecar.memory.record import MARKED_FIELDS, BranchStatus, Lifecycle, Origin
from sidecar.text.values import Json


class Condition(NamedTuple):
    column: str  # a column of a record, or `mark`
    test: Literal["in", "not in", ">=", "<="]  # `not in` is for marks, and only SQL can apply it
    value: Any
    only_for: str | None = None  # if set, the condition applies only to records of this kind


class Filters(Input):
    kind: KindNames | None = Field(None, description="One kind or several.")
    type: Tags | None = Field(None, description="One `type` or several, of any kind.")
    event_type: Tags | None = Field(None, description="Events of this `type`.")
    entity_type: Tags | None = Field(None, description="Entities of this `type`.")
    lesson_type: Tags | None = Field(None, description="Lessons of this `type`.")
    summary_type: Tags | None = Field(None, description="Summaries of this `type`.")
    fact_type: Tags | None = Field(None, description="Facts of this `type`.")
    key: Label | None = Field(None, description="Facts with this key.")
    subject: Label | None = Field(None, description="Facts about this subject.")
    status: Label | None = Field(None, description="Skills with this status.")
    period: Label | None = Field(None, description="Summaries of this period.")
    branch: Label | None = Field(None, description="Learned on this branch.")
    branch_status: BranchStatus | None = Field(None, description="Learned on a branch that now has this status.")
    tier: Literal["hot", "warm", "cold"] | None = Field(None, description="By age: 72 hours, 30 days, older.")
    since: Time | None = Field(None, description="At or after this time.")
    until: EndTime | None = Field(None, description="At or before this time; a date includes that day.")
    tags: Tags | None = Field(
        None, validation_alias=AliasChoices("tags", "tag"), description="Has every one of these tags."
    )
    agent: Tags | None = Field(None, description="By this agent, or one of these.")
    session: Tags | None = Field(None, description="From this session, or one of these.")
    owner: Label | None = Field(None, description="Created by this owner.")
    min_importance: Share | None = Field(
        None, validation_alias=AliasChoices("min_importance", "importance"), description="At least this."
    )
    file: Annotated[list[Path], Field(max_length=100), OneOrMany] | None = Field(
        None, validation_alias=AliasChoices("file", "files"), description="Tied to this path, or one of these."
    )
    origin: Annotated[list[Origin], Field(max_length=10), OneOrMany] | None = Field(
        None, description="One origin or several."
    )
    lifecycle: Annotated[list[Lifecycle], Field(max_length=10), OneOrMany] | None = Field(
        None, description="`active` unless given; the others list what was set aside."
    )

    def conditions(self, kinds: Sequence[str], now: int) -> list[Condition]:
        found = [
            Condition("kind", "in", list(kinds or KINDS)),
            Condition("lifecycle", "in", self.lifecycle or ["active"]),
        ]
        for column in ("kind", "type", "agent", "session", "origin"):
            if values := getattr(self, column):
                found.append(Condition(column, "in", values))
        if typed := {kind: types for kind in KINDS if (types := getattr(self, f"{kind}_type", None))}:
            found.append(Condition("kind", "in", list(typed)))
            found += [Condition("type", "in", types, kind) for kind, types in typed.items()]
        if self.owner:
            found.append(Condition("owner", "in", [self.owner]))
        if self.tier:
            first, last = time.tier_bounds(self.tier, now)
            found += [Condition("at", ">=", first), Condition("at", "<=", last)]
        if self.since:
            found.append(Condition("at", ">=", time.parse(self.since)))
        if self.until:
            found.append(Condition("at", "<=", time.parse(self.until)))
        if self.min_importance is not None:
            found.append(Condition("importance", ">=", self.min_importance))
        if self.file:
            found.append(Condition("mark", "in", [f"file:{path}" for path in self.file]))
        for name in MARKED_FIELDS:
            if value := getattr(self, name):
                found.append(Condition("mark", "in", [f"{name}:{value}"]))
        return found + [Condition("mark", "in", [f"tag:{tag}"]) for tag in self.tags or []]


def parse_filters(given: Json | None, kinds: Sequence[str]) -> Filters:
    """Validate filters, refusing those that belong to a kind that was not asked for."""
    foreign = {f"{kind}_type" for kind in KINDS if kinds and kind not in kinds}
    if misplaced := sorted(foreign.intersection(given or {})):
        valid = ", ".join(name for name in Filters.model_fields if name not in foreign)
        raise Invalid(f"filters.{misplaced[0]}: unknown for {', '.join(kinds)}; valid are {valid}")
    return validate(Filters, given or {}, "filters")


def active(*kinds: str) -> list[Condition]:
    return [Condition("kind", "in", list(kinds or KINDS)), Condition("lifecycle", "in", ["active"])]
