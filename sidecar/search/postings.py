"""The inverted index: for each term, the rows that hold it and how often."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from sidecar.search.arrays import Array

# A word in the heading counts as this many in the content.
HEADING_WEIGHT = 3
# Merging stops here, which bounds the time and memory of any one merge.
_FULL_SEGMENT = 1_000_000
_BYTES_PER_TERM = 170


class _Segment:
    """Postings of a run of rows, sorted by term."""

    def __init__(self, terms: Array, rows: Array, counts: Array) -> None:
        starts = np.flatnonzero(np.diff(terms, prepend=-1))
        self.terms = terms[starts].astype(np.int32)
        self.starts = np.append(starts, len(terms)).astype(np.int32)
        self.rows = rows.astype(np.int32, copy=False)
        self.counts = counts

    def places(self, numbers: Array) -> Array:
        return np.minimum(np.searchsorted(self.terms, numbers), len(self.terms) - 1)

    def merged(self, later: "_Segment") -> "_Segment":
        terms = np.concatenate([np.repeat(each.terms, np.diff(each.starts)) for each in (self, later)])
        order = np.argsort(terms, kind="stable")
        rows, counts = np.append(self.rows, later.rows), np.append(self.counts, later.counts)
        return _Segment(terms[order], rows[order], counts[order])


class Postings:
    def __init__(self) -> None:
        self.vocabulary: defaultdict[str, int] = defaultdict(count().__next__)
        self._segments: list[_Segment] = []

    @property
    def nbytes(self) -> int:
        arrays = sum(5 * len(segment.rows) + 8 * len(segment.terms) for segment in self._segments)
        return arrays + _BYTES_PER_TERM * len(self.vocabulary)

    def add(self, first_row: int, texts: Sequence[str]) -> Array:
        """Index rows of space-separated terms, and return their lengths."""
        number = self.vocabulary.__getitem__
        weighted = ((text.partition("\n")[0] + " ") * (HEADING_WEIGHT - 1) + text for text in texts)
        numbered = [np.fromiter(map(number, text.split()), np.int64) for text in weighted]
        lengths = np.array([len(terms) for terms in numbered])
        plain: Array = lengths - (HEADING_WEIGHT - 1) * np.array(
            [len(text.partition("\n")[0].split()) for text in texts]
        )
        if not lengths.any():
            return plain
        rows = np.repeat(np.arange(first_row, first_row + len(texts)), lengths)
        pairs, counts = np.unique(np.concatenate(numbered) << 32 | rows, return_counts=True)
        segments = self._segments
        segments.append(_Segment(pairs >> 32, pairs & 0xFFFFFFFF, np.minimum(counts, 255).astype(np.uint8)))
        while len(segments) > 1 and len(segments[-2].rows) < min(2 * len(segments[-1].rows), _FULL_SEGMENT):
            segments[-2:] = [segments[-2].merged(segments[-1])]
        return plain

    def frequencies(self, terms: Sequence[str]) -> list[int]:
        """How many rows hold each term, whoever can see them."""
        numbers = np.array([self.vocabulary.get(term, -1) for term in terms], np.int32)
        total = np.zeros(len(terms), np.int64)
        for segment in self._segments:
            places = segment.places(numbers)
            total += (segment.starts[places + 1] - segment.starts[places]) * (segment.terms[places] == numbers)
        return list(total.tolist())

    def lookup(self, terms: Sequence[str]) -> list[tuple[Array, Array]]:
        """Each term's rows, ascending, and counts."""
        numbers = np.array([self.vocabulary.get(term, -1) for term in terms], np.int32)
        rows: list[list[Array]] = [[np.empty(0, np.int32)] for _ in terms]
        counts: list[list[Array]] = [[np.empty(0, np.uint8)] for _ in terms]
        for segment in self._segments:
            places = segment.places(numbers)
            starts, ends = segment.starts[places].tolist(), segment.starts[places + 1].tolist()
            for i in np.flatnonzero(segment.terms[places] == numbers).tolist():
                rows[i].append(segment.rows[starts[i] : ends[i]])
                counts[i].append(segment.counts[starts[i] : ends[i]])
        return [(np.concatenate(r), np.concatenate(c)) for r, c in zip(rows, counts, strict=True)]
