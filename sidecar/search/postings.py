"""The inverted index: for each term, the rows that hold it and how often."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sidecar.search.arrays import Array, Codes

# A word in the heading counts as this many in the content.
HEADING_WEIGHT = 3
# Merging stops here, which bounds the time and memory of any one merge.
_FULL_SEGMENT = 1_000_000
_BYTES_PER_TERM = 170


class _Segment(NamedTuple):
    """Postings of a run of rows, sorted by term."""

    terms: Array  # each one once
    starts: Array  # where each term's postings begin, and then where the last ends
    rows: Array
    counts: Array

    @classmethod
    def of(cls, terms: Array, rows: Array, counts: Array) -> "_Segment":
        """From one term, row and count for each posting."""
        starts = np.flatnonzero(np.diff(terms, prepend=-1))
        bounds = np.append(starts, len(terms)).astype(np.int32)
        return cls(terms[starts].astype(np.int32), bounds, rows.astype(np.int32, copy=False), counts)

    def keeping(self, kept: Array, new_rows: Array) -> "_Segment":
        stays = kept.take(self.rows)
        if stays.all():
            return self._replace(rows=new_rows.take(self.rows))
        terms = np.repeat(self.terms, np.diff(self.starts))
        return _Segment.of(terms[stays], new_rows.take(self.rows[stays]), self.counts[stays])

    def places(self, numbers: Array) -> Array:
        return np.minimum(np.searchsorted(self.terms, numbers), len(self.terms) - 1)

    def merged(self, later: "_Segment") -> "_Segment":
        terms = np.concatenate([np.repeat(each.terms, np.diff(each.starts)) for each in (self, later)])
        order = np.argsort(terms, kind="stable")
        rows, counts = np.append(self.rows, later.rows), np.append(self.counts, later.counts)
        return _Segment.of(terms[order], rows[order], counts[order])


class Postings:
    def __init__(self) -> None:
        self.vocabulary = Codes()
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
        segments.append(_Segment.of(pairs >> 32, pairs & 0xFFFFFFFF, np.minimum(counts, 255).astype(np.uint8)))
        while len(segments) > 1 and len(segments[-2].rows) < min(2 * len(segments[-1].rows), _FULL_SEGMENT):
            segments[-2:] = [segments[-2].merged(segments[-1])]
        return plain

    def keep(self, kept: Array) -> None:
        """Drop the other rows, and the terms that only they held. The rest are numbered anew."""
        new_rows = np.cumsum(kept, dtype=np.int32) - 1
        for place, segment in enumerate(self._segments):
            self._segments[place] = segment.keeping(kept, new_rows)
        self._segments = [each for each in self._segments if len(each.rows)]
        self.vocabulary.keep(each.terms for each in self._segments)

    def arrays(self) -> dict[str, Array]:
        parts = ((place, each._asdict()) for place, each in enumerate(self._segments))
        named = {f"segment {place} {name}": array for place, each in parts for name, array in each.items()}
        return named | self.vocabulary.arrays("term")

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.vocabulary = Codes.from_arrays("term", arrays)
        while f"segment {(place := len(self._segments))} rows" in arrays:
            self._segments.append(_Segment(*(arrays[f"segment {place} {name}"] for name in _Segment._fields)))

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
        rows: list[list[Array]] = [[] for _ in terms]
        counts: list[list[Array]] = [[] for _ in terms]
        for segment in self._segments:
            places = segment.places(numbers)
            starts, ends = segment.starts[places].tolist(), segment.starts[places + 1].tolist()
            for i in np.flatnonzero(segment.terms[places] == numbers).tolist():
                rows[i].append(segment.rows[starts[i] : ends[i]])
                counts[i].append(segment.counts[starts[i] : ends[i]])
        return [(r[0], c[0]) if len(r) == 1 else _joined(r, c) for r, c in zip(rows, counts, strict=True)]


def _joined(rows: list[Array], counts: list[Array]) -> tuple[Array, Array]:
    return (np.concatenate(rows), np.concatenate(counts)) if rows else (np.empty(0, np.int32), np.empty(0, np.uint8))
