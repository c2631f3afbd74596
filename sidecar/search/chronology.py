"""An index's rows ordered by session and then time, kept up as rows arrive."""

import numpy as np

from sidecar.search.arrays import Array

_TIME_BITS = 42


class Chronology:
    def __init__(self) -> None:
        self._keys = np.empty(0, np.int64)
        self.order = np.empty(0, np.int32)
        self.place = np.empty(0, np.int32)

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes + self.order.nbytes + self.place.nbytes

    def catch_up(self, sessions: Array, times: Array) -> None:
        """Insert the rows that were added to the index since the last call."""
        known = len(self.order)
        if known == len(times):
            return
        keys = sessions[known:].astype(np.int64) << _TIME_BITS | times[known:].clip(0, 2**_TIME_BITS - 1)
        arrival = np.argsort(keys, kind="stable")
        places = np.searchsorted(self._keys, keys[arrival], side="right")
        self._keys = np.insert(self._keys, places, keys[arrival])
        self.order = np.insert(self.order, places, known + arrival)
        self.place = np.append(self.place, np.empty(len(keys), np.int32))
        self.place[self.order[places[0] :]] = np.arange(places[0], len(self.order), dtype=np.int32)
