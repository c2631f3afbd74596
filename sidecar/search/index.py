"""One project's search index. It is only a cache, updated whenever the project's `change` counter advances."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sidecar.memory.filters import Condition
from sidecar.search.arrays import Array, Codes, Growing
from sidecar.search.chronology import Chronology
from sidecar.search.postings import Postings
from sidecar.search.vectors import Vectors
from sidecar.store.database import Row
from sidecar.store.queries import index_changes
from sidecar.store.queries.memories import Memories

_SEQ, _VALID_TO = index_changes.COLUMNS.index("seq"), index_changes.COLUMNS.index("valid_to")
_BYTES_PER_NAME = 150
_BYTES_WHEN_EMPTY = 40_000
_TIDIED_FROM = 1000  # from this many rows, ended versions are dropped once they are the majority


class Identity(NamedTuple):
    """An index is of no use once any of these differs."""

    project_id: int
    epoch: int
    model: str | None


class Index:
    def __init__(self, identity: Identity, dimensions: int) -> None:
        self.identity = identity
        self.numbering = 0  # rises whenever rows get new numbers
        self._change = -1
        self._erasures = 0
        self._columns = {
            **{name: Growing(np.int64) for name in index_changes.NUMBERS},
            **{name: Growing(np.float64) for name in index_changes.SHARES},
            **{name: Growing(np.int32) for name in index_changes.NAMES},
            "length": Growing(np.float32),
        }
        # Text columns are stored as integer codes, which these dictionaries assign. 0 stands for null.
        self.names = {name: Codes([(None, 0)]) for name in index_changes.NAMES}
        self.postings = Postings()
        self.chronology = Chronology()
        self.vectors = Vectors(dimensions)

    def __len__(self) -> int:
        return len(self._columns["seq"])

    def __getitem__(self, column: str) -> Array:
        return self._columns[column].values

    @property
    def nbytes(self) -> int:
        columns = sum(column.values.nbytes for column in self._columns.values())
        names = _BYTES_PER_NAME * sum(map(len, self.names.values()))
        return _BYTES_WHEN_EMPTY + columns + names + self.postings.nbytes + self.vectors.nbytes + self.chronology.nbytes

    def arrays(self) -> dict[str, Array]:
        """All that it holds, as it is now. Only the columns that change in place need copying for that."""
        found = {name: column.values for name, column in (self._columns | self.vectors.columns).items()}
        found |= {name: found[name].copy() for name in ("valid_to", "scope", "first", "count")}
        for name, codes in self.names.items():
            found |= codes.arrays(name)
        return found | self.postings.arrays()

    @classmethod
    def from_arrays(
        cls, identity: Identity, dimensions: int, arrays: Mapping[str, Array], change: int, erasures: int
    ) -> "Index":
        index = cls(identity, dimensions)
        index._change, index._erasures = change, erasures
        for name, column in (index._columns | (index.vectors.columns if identity.model else {})).items():
            column.replace(arrays[name])
        index.vectors.add(len(index), [], [])
        index.names = {name: Codes.from_arrays(name, arrays) for name in index.names}
        index.postings.restore(arrays)
        index.chronology.catch_up(index["session"], index["at"])
        return index

    def _keep(self, kept: Array) -> None:
        for column in self._columns.values():
            column.replace(column.values[kept])
        for name, codes in self.names.items():
            codes.keep([self[name]])
        self.postings.keep(kept)
        self.vectors.keep(kept)
        self.chronology = Chronology()
        self.numbering += 1

    def follow(self, memories: Memories) -> None:
        """Catch up with a read's snapshot. Never call it in a write: later writes may share its change number."""
        project = memories.project
        if project.change == self._change:
            return
        if project.erasures != self._erasures and len(self):
            self._keep(self._among(index_changes.every_seq(memories)))
        for page in index_changes.changes(
            memories, self._change, self.identity.model, ended=self._change >= 0 or memories.in_the_past
        ):
            self._take(page)
        unended = self["valid_to"] > memories.now
        if not memories.in_the_past and len(self) > _TIDIED_FROM and 2 * np.count_nonzero(unended) < len(self):
            self._keep(unended)
        self.chronology.catch_up(self["session"], self["at"])
        self._change, self._erasures = project.change, project.erasures

    def _take(self, page: list[Row]) -> None:
        last = int(self["seq"][-1]) if len(self) else -1
        if new := [row for row in page if row[_SEQ] > last]:
            columns = dict(zip(index_changes.COLUMNS, zip(*new, strict=True), strict=False))
            self._columns["length"].extend(self.postings.add(len(self), columns.pop("terms")))
            for name, values in columns.items():
                names = self.names.get(name)
                self._columns[name].extend([names[value] for value in values] if names else values)
        embedded = self.vectors.count.values
        rows, blobs = [], []
        for row, changed in zip(self._places([each[_SEQ] for each in page]).tolist(), page, strict=True):
            if row < 0:  # it had ended before this index was built
                continue
            self["valid_to"][row] = changed[_VALID_TO]
            self["scope"][row] = self.names["scope"][changed[index_changes.COLUMNS.index("scope")]]
            if changed[-1] and not (row < len(embedded) and embedded[row]):
                rows.append(row)
                blobs.append(changed[-1])
        self.vectors.add(len(self), rows, blobs)

    def _places(self, seqs: Sequence[int]) -> Array:
        """The row of each version, or -1."""
        if not len(self):
            return np.full(len(seqs), -1)
        places = np.minimum(np.searchsorted(self["seq"], seqs), len(self) - 1)
        return np.where(self["seq"][places] == np.asarray(seqs), places, -1)

    def in_effect(self, memories: Memories) -> Array:
        """Rows that this caller can see and that are in effect. Statistics come from these alone."""
        if memories.known_at is not None:
            return self._among(memories.seqs_in_effect())
        now = memories.now
        in_effect = (self["valid_from"] <= now) & (self["valid_to"] > now) & (self["expires"] > now)
        return np.asarray(in_effect if memories.scopes is None else in_effect & self.named("scope", memories.scopes))

    def _among(self, seqs: Sequence[int]) -> Array:
        places, found = self._places(seqs), np.zeros(len(self), bool)
        found[places[places >= 0]] = True
        return found

    def meeting(self, memories: Memories, conditions: Sequence[Condition]) -> Array:
        mask = np.ones(len(self), bool)
        for column, test, value, only_for in conditions:
            if column == "mark":
                mask &= self._among(index_changes.marked(memories, value))
            elif only_for:
                mask &= ~self.named("kind", [only_for]) | self.named(column, value)
            elif test == "in":
                mask &= self.named(column, value)
            else:
                mask &= self[column] >= value if test == ">=" else self[column] <= value
        return mask

    def named(self, column: str, values: Sequence[str]) -> Array:
        names, found = self.names[column], np.zeros(len(self), bool)
        for number in {names[value] for value in values if value in names}:
            found |= self[column] == number
        return found
