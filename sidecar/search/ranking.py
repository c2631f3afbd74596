"""Orders rows by how well they answer a query. A score is the sum of named signals.

A row is first scored on its own words and meaning. It is then raised part of the way towards a better neighbour:
a short answer, for example, gains from the question before it. It never passes the neighbour that raised it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sidecar.search.arrays import Array, best, distinct
from sidecar.search.index import Index
from sidecar.search.keywords import Keywords
from sidecar.search.neighbours import Neighbours
from sidecar.search.proximity import Proximity
from sidecar.search.query_hints import QueryHints
from sidecar.search.semantic import Semantic
from sidecar.text.terms import ASKS

# docs/search.md says what each is, and what it is worth.
WEIGHTS = {
    "keywords": 2.5,
    "meaning": 0.45,
    "proximity": 1.6,
    "passages": 0.25,
    "author": 1.0,
    "date": 2.0,
    "reply": 0.27,
    "nearby_words": 0.35,
    "session": 0.3,
    "batch": 1.2,
    "fragment": 0.8,
    "importance": 0.4,
    "confidence": 0.3,
    "origin": 0.8,
}

_NEAREST_PASSAGES = 400
_SEEDS = 32
_READ_FOR_PROXIMITY = 24
_FRAGMENT_TERMS = 50  # around this length a text starts to stand on its own
_SLIGHT_TERMS = 25
_MOST_LIFT = 0.9


@dataclass(frozen=True)
class Ranking:
    """Best first."""

    rows: Array
    signals: dict[str, Array]
    scores: Array
    relevance: Array
    similarity: Array  # NaN without a vector


class Ranker:
    def __init__(
        self,
        index: Index,
        keywords: Keywords,
        semantic: Semantic | None,
        hints: QueryHints,
        known: Array,
        proximity: Proximity,
    ) -> None:
        self._index = index
        self._keywords = keywords
        self._semantic = semantic
        self._hints = hints
        self._known = known
        self._proximity = proximity

    def rank(self, allowed: Array, by_words: Array, count: int) -> Ranking:
        """Rank about `count` allowed rows: the best of `by_words`, and of those nearest in meaning."""
        candidates = self._candidates(allowed, by_words, count)
        scores = _total(self._own(candidates)[0].values())
        candidates, seeds = candidates[best(scores, count)], candidates[best(scores, _SEEDS)]
        neighbours = Neighbours.around(self._index, self._known, candidates, seeds)
        rows = neighbours.rows
        signals, parts, coverage, similarity = self._own(rows)
        answers = self._answers(neighbours)
        signals |= self._lifts(neighbours, signals, parts, coverage, answers) | self._priors(rows)
        relevance = self._relevance(neighbours, coverage, similarity, answers)
        scores = _total(signals.values())
        shown = np.flatnonzero(allowed[rows] & (relevance > 0))
        top = shown[best(scores[shown], _READ_FOR_PROXIMITY)]
        signals["proximity"] = np.zeros(len(rows))
        signals["proximity"][top] = WEIGHTS["proximity"] * self._proximity.of(rows[top], parts[:, top])
        scores += signals["proximity"]
        order = shown[np.lexsort((-rows[shown], -self._index["at"][rows[shown]], -scores[shown]))]
        ordered = {name: values[order] for name, values in signals.items()}
        return Ranking(rows[order], ordered, scores[order], relevance[order], similarity[order])

    def _candidates(self, allowed: Array, by_words: Array, count: int) -> Array:
        found = [by_words]
        hinted = self._hints.selecting(self._index, allowed)
        if hinted is not None:
            found += [self._keywords.candidates(hinted, count), np.flatnonzero(hinted)[-count:]]
        for among in (allowed, hinted):
            if self._semantic and among is not None:
                found.append(self._index.vectors.nearest(self._semantic.query, among, max(_NEAREST_PASSAGES, count)))
        return distinct(np.concatenate(found))

    def _own(self, rows: Array) -> tuple[dict[str, Array], Array, Array, Array]:
        parts = self._keywords.by_term(rows)
        parts /= max(parts.sum(axis=0).max(initial=0), 1e-9)
        coverage = self._keywords.coverage(parts)
        signals = {
            "keywords": parts.sum(axis=0, dtype=float),
            "author": self._hints.by_author(self._index, rows),
            "date": self._hints.in_period(self._index, rows),
        }
        similarity = np.full(len(rows), np.nan)
        if self._semantic:
            similarity, standard = self._semantic.of(rows)
            # Until its vector arrives, a row is as close in meaning as its words suggest.
            signals["meaning"] = np.where(np.isnan(standard), 5 * coverage, standard)
            # A row with many passages is more likely to have one that matches by chance, so penalise it.
            signals["passages"] = -np.log(np.maximum(self._index.vectors.count.values[rows], 1))
        return _weighted(signals), parts, coverage, similarity

    def _lifts(
        self, neighbours: Neighbours, own: dict[str, Array], parts: Array, coverage: Array, answers: Array
    ) -> dict[str, Array]:
        rows = neighbours.rows
        match = np.maximum(_total(values for name, values in own.items() if name not in ("author", "date")), 0)
        leader = neighbours.leaders(match)
        gap = match[leader] - match
        affinity = 0.5 * (coverage > 0)
        if self._semantic and not neighbours.in_session.all():
            directions = self._semantic.directions(rows)
            affinity = (4 * np.einsum("ij,ij->i", directions, directions[leader])).clip(0, 1)
        # Records stored together are often one piece of work, especially a few similar ones.
        share = np.minimum(WEIGHTS["batch"] * affinity / np.sqrt(1 + neighbours.sizes() / 8), _MOST_LIFT)
        batch = {"batch": ~neighbours.in_session * gap * share}
        if not neighbours.in_session.any():
            return batch
        length = np.maximum(self._index["length"][rows], 1)
        # Only short texts gain from their neighbours. A long note has enough words to be judged alone.
        neighbour_weight = neighbours.in_session / (1 + (length / _FRAGMENT_TERMS) ** 3)
        beside = np.maximum.reduce([neighbours.shifted(parts, steps) for steps in (-2, -1, 1, 2)])
        # Penalise very short events in projects that hold conversations: "ok, thanks" is close to every query in
        # embedding space and answers none.
        brevity = np.log(length / _SLIGHT_TERMS).clip(-1.5, 0) * neighbours.in_session.mean()
        signals = {
            "reply": neighbour_weight * np.maximum(neighbours.shifted(match, 1) - match, 0) * (1 + answers),
            "nearby_words": WEIGHTS["keywords"] * neighbour_weight * np.maximum(beside - parts, 0).sum(axis=0),
            "session": neighbour_weight * gap,
            "fragment": brevity
            * (1 - coverage**2)
            * (self._index["kind"][rows] == self._index.names["kind"].get("event")),
        }
        lifts = _weighted(signals) | batch
        names = ("reply", "nearby_words", "session")
        scale = np.minimum(1, _MOST_LIFT * gap / np.maximum(_total(lifts[name] for name in names), 1e-9))
        return lifts | {name: lifts[name] * scale for name in names}

    def _answers(self, neighbours: Neighbours) -> Array:
        """Whether each row comes straight after a question in its session."""
        if not neighbours.in_session.any():
            return neighbours.in_session
        [(asking, _)] = self._index.postings.lookup([ASKS])
        return np.asarray(neighbours.in_session & neighbours.shifted(np.isin(neighbours.rows, asking, kind="table"), 1))

    def _priors(self, rows: Array) -> dict[str, Array]:
        index = self._index
        origin, origins = index["origin"][rows], index.names["origin"]
        return _weighted(
            {
                "importance": index["importance"][rows] - 0.5,
                "confidence": np.nan_to_num(index["confidence"][rows] - 0.8),
                "origin": -1.0 * (origin == origins.get("captured")) - 0.5 * (origin == origins.get("derived")),
            }
        )

    def _relevance(self, neighbours: Neighbours, coverage: Array, similarity: Array, answers: Array) -> Array:
        """From 0 to 1, combining the evidence as independent probabilities. Unlike a score, it is not relative."""
        by_words = np.where(np.isnan(similarity), 0.9 * coverage, 0.7 * coverage**2.5)
        relevance = 1 - (1 - np.nan_to_num(similarity)) * (1 - by_words)
        relevance = 1 - (1 - relevance) * (
            1 - 0.2 * self._hints.by_author(self._index, neighbours.rows) * (relevance > 0)
        )
        if self._hints.ask_for_the_period:
            inside = self._hints.in_period(self._index, neighbours.rows) == 1
            relevance = np.maximum(relevance, 0.4 * inside)
        return np.asarray(np.maximum(relevance, 0.7 * answers * neighbours.shifted(relevance, 1)))


def _total(signals: Iterable[Array]) -> Array:
    return np.asarray(sum(signals))


def _weighted(signals: dict[str, Array]) -> dict[str, Array]:
    return {name: WEIGHTS[name] * values.astype(float) for name, values in signals.items()}


def cut_off(ranking: Ranking, rows_searched: int, far_above_baseline: float, min_relevance: float | None) -> Array:
    """Which rows to keep: none if the best could be an accidental match, otherwise all that are not far below it."""
    if min_relevance is not None:
        return np.asarray(ranking.relevance.round(3) >= min_relevance)
    floor = min(0.16 + 0.048 * math.log10(max(rows_searched, 1)), 0.38)
    # Near-duplicates rarely add accidental matches, so cap the threshold.
    floor = min(floor, max(far_above_baseline, 0.22))
    top = ranking.relevance.max(initial=0)
    judged = (top >= floor) & (ranking.relevance >= max(0.7 * floor, 0.35 * top))
    # Without a vector an accidental match looks like a real one, so every keyword match is kept.
    return np.asarray(judged | np.isnan(ranking.similarity))
