"""Works out what a memory would say now if some of its versions had never been written.

Each version is read as the changes that it made to the one before. Replaying only the changes that still stand takes
back one person's edit to the content, and keeps the tag that someone else added afterwards.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import pairwise

from sidecar.memory.kinds import FACT, OF_ONE_VALUE, STORED
from sidecar.memory.record import Record
from sidecar.text.values import Json

Group = tuple[str, ...]

# Parts that make sense only together, so that a change to one counts as a change to all.
LIFECYCLE = ("lifecycle", "superseded_by")
_BRANCH = ("branch", "commit", "branch_status")
_TEXT = ("content", "origin")
_VALUE = (*_TEXT, "effective_at", *OF_ONE_VALUE, *_BRANCH)


def _parts(version: Record) -> Json:
    return version.fields | {"lifecycle": version.lifecycle, "origin": version.origin}


def changes(old: Record, new: Record) -> set[Group]:
    groups = (LIFECYCLE, _VALUE) if new.kind == FACT.name else (LIFECYCLE, _TEXT, _BRANCH)
    before, after = _parts(old), _parts(new)
    names = (name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    return {next((group for group in groups if name in group), (name,)) for name in names}


def covers(version: Record, moment: int) -> bool:
    return version.valid_from <= moment < version.valid_until


def covering(history: Sequence[Record], moment: int) -> list[Record]:
    """The versions that were written for this moment, in order. Only a fact has others."""
    return [each for each in history if each.valid_from <= moment < each.valid_until]


def steps(line: Sequence[Record], among: Set[int]) -> Iterator[tuple[Record, set[Group]]]:
    """Each version after the first whose number is in `among`, with what it changed."""
    return ((new, changes(old, new)) for old, new in pairwise(line) if new.version in among)


def replayed(history: Sequence[Record], line: Sequence[Record], standing: Set[int], moment: int) -> Record:
    """The memory at `moment`, going by the versions whose numbers are in `standing`. `line` is those `covering` it."""
    if not standing:
        return replace(line[-1], lifecycle="forgotten")
    state, valued = line[0], line[0]
    for version, changed in steps(line, standing):
        state = _taking(state, version, changed)
        valued = version if _VALUE in changed else valued
    if state.kind == FACT.name:
        # A backdated value ended where a later one began. If that one is gone, the backdated value goes on.
        ended = (each for each in history if each.valid_until <= moment and each.version in standing)
        later = [each for each in ended if each.at > state.at and each.version > valued.version]
        if later:
            return _taking(state, max(later, key=lambda each: (each.at, each.version)), {_VALUE})
        if not any(each.version in standing for each in line):
            # The same holds for a value that was backdated to before the first.
            earlier = [each for each in history if each.valid_until <= moment and each.version in standing]
            if earlier:
                return max(earlier, key=lambda each: (each.at, each.version))
    return state if any(each.version in standing for each in line) else replace(line[-1], lifecycle="forgotten")


def _taking(state: Record, version: Record, groups: Set[Group]) -> Record:
    names, given = {name for group in groups for name in group}, _parts(version)
    parts: Json = _parts(state) | {name: given.get(name) for name in names}
    lifecycle, origin = parts.pop("lifecycle"), parts.pop("origin")
    fields = {name: value for name, value in parts.items() if value is not None}
    at = version.at if STORED[state.kind].clock in names else state.at
    return replace(state, lifecycle=lifecycle, origin=origin, at=at, fields=fields)
