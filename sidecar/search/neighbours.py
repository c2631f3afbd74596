"""A memory's neighbours: the others of its session or, if it has none, those stored at about the same time."""

from dataclasses import dataclass

import numpy as np

from sidecar.dates import time
from sidecar.search.arrays import Array, distinct
from sidecar.search.index import Index

REACH = 12
BATCH_GAP = 10 * time.MINUTE


@dataclass(frozen=True)
class Neighbours:
    """Rows in time order within each group. A group is a session, or a batch of rows stored close together."""

    rows: Array
    in_session: Array
    group: Array
    follows: Array  # whether a row comes straight after the one before it, in the same group

    @classmethod
    def around(cls, index: Index, known: Array, candidates: Array, seeds: Array) -> "Neighbours":
        """The candidates, plus the rows of the same group within REACH of a seed (one of the best candidates)."""
        order, place = index.chronology.order, index.chronology.place
        beside = (place[seeds][:, None] + np.arange(-REACH, REACH + 1)).clip(0, len(order) - 1)
        places = distinct(np.append(beside, place[candidates]))
        run = np.cumsum(np.diff(places, prepend=-2) > 1)
        seen = known[order[places]]
        rows, run = order[places[seen]], run[seen]
        session, at = index["session"][rows], index["at"][rows]
        same_session, adjacent = np.diff(session, prepend=-1) == 0, np.diff(run, prepend=-1) == 0
        together = same_session & ((session > 0) | (adjacent & (np.diff(at, prepend=0) <= BATCH_GAP)))
        group = np.cumsum(~together)
        kept = np.isin(group, group[np.isin(rows, candidates, kind="table")], kind="table")
        return cls(rows[kept], session[kept] > 0, np.cumsum(~together[kept]) - 1, (together & adjacent)[kept])

    def shifted(self, values: Array, steps: int) -> Array:
        """For each row, the value of the row `steps` before it (after it, if negative), or 0."""
        into, source = (slice(1, None), slice(-1))[:: 1 if steps > 0 else -1]
        for _ in range(abs(steps)):
            moved = np.zeros_like(values)
            moved[..., into] = values[..., source] * self.follows[1:]
            values = moved
        return values

    def leaders(self, scores: Array) -> Array:
        """For each row, the position of the best in its group."""
        order = np.lexsort((scores, self.group))
        return np.asarray(order[np.cumsum(np.bincount(self.group)) - 1][self.group])

    def sizes(self) -> Array:
        return np.asarray(np.bincount(self.group)[self.group])
