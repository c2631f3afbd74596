"""What a query says besides its subject: who wrote the memory, and when."""

import re
from dataclasses import dataclass

import numpy as np

from sidecar.dates import time
from sidecar.search import periods
from sidecar.search.arrays import Array
from sidecar.search.index import Index
from sidecar.text.terms import terms, words

# Work is written up after it is done, so memories just after a period count for more than those just before.
_LEAD = time.DAY
_LAG = 5 * time.DAY
_JUST_OUTSIDE = 0.8
_COMMON_NAME = 0.1
_MOST_AUTHORS = 2000


@dataclass(frozen=True)
class QueryHints:
    authors: list[str]
    periods: list[periods.Period]
    subject: set[str]  # the query's terms without the authors and dates
    to_embed: str
    ask_for_the_period: bool  # true for "what happened yesterday", false for "redis yesterday"

    @classmethod
    def read(cls, text: str, index: Index, known: Array, now: int) -> "QueryHints":
        found, rest = periods.find(text, now)
        spaced, subject, to_embed = words(text), set(terms(rest)), text
        names = [name for name in index.names["agent"] if name][-_MOST_AUTHORS:]
        mentioned = [name for name in names if terms(name) and _is_in(name, spaced)]
        authors = sorted(name for name in mentioned if (index.named("agent", [name]) & known).any())
        for name in authors:
            subject -= set(terms(name))
            # A name that appears in many memories says nothing about the subject, but would dominate the query's
            # embedding, so remove it.
            holders = min(np.count_nonzero(known[rows]) for rows, _ in index.postings.lookup(terms(name)))
            if holders > max(_COMMON_NAME * np.count_nonzero(known), 3):
                to_embed = re.sub(rf"\b{re.escape(name)}\b(['’]s\b)?", "", to_embed, flags=re.IGNORECASE)
        about_nothing = not subject or (len(subject) <= 2 and spaced.startswith(" what "))
        return cls(authors, found, subject, to_embed if subject else text, bool(found) and about_nothing)

    def by_author(self, index: Index, rows: Array) -> Array:
        if not self.authors:
            return np.zeros(len(rows), bool)
        return np.isin(index["agent"][rows], [index.names["agent"].get(name, -1) for name in self.authors])

    def in_period(self, index: Index, rows: Array) -> Array:
        at, nearness = index["at"][rows], np.zeros(len(rows))
        for start, end in self.periods:
            distance = np.maximum((start - at) / _LEAD, (at - end + 1) / _LAG)
            nearness = np.maximum(nearness, np.where(distance > 0, _JUST_OUTSIDE * np.exp(-distance.clip(0, 30)), 1))
        return nearness

    def selecting(self, index: Index, allowed: Array) -> Array | None:
        """The allowed rows that match every hint, or None if the query has no hint."""
        if not self.authors and not self.periods:
            return None
        chosen = allowed & index.named("agent", self.authors) if self.authors else allowed
        within = np.zeros(len(index), bool)
        for start, end in self.periods:
            within |= (index["at"] >= start) & (index["at"] < end)
        return chosen & within if self.periods else chosen


def _is_in(name: str, spaced: str) -> bool:
    """Whether the query has the whole name, or the first word of a name like `claude-code` or `Ada Lovelace`."""
    parts = words(name).split()
    return f" {' '.join(parts)} " in spaced or (len(parts) > 1 and len(parts[0]) > 2 and f" {parts[0]} " in spaced)
