"""Orders rows by how well they answer a query. A score is the sum of named signals.

A row first earns a score of its own, from words and meaning. Its company can then close part of the gap to
a better row, but never all of it, so a neighbour does not displace the match that lifted it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sidecar.dates import time
from sidecar.search.arrays import Array, best, distinct
from sidecar.search.index import Index
from sidecar.search.keywords import Keywords
from sidecar.search.neighbours import Company
from sidecar.search.query_hints import Cues
from sidecar.search.semantic import Meaning
from sidecar.text.terms import ASKS

# docs/search.md says what each is, and what it is worth.
WEIGHTS = {
    "keywords": 2.5,
    "meaning": 0.45,
    "passages": 0.15,
    "author": 1.0,
    "date": 2.0,
    "reply": 0.27,
    "nearby_words": 0.35,
    "session": 0.3,
    "batch": 1.2,
    "fragment": 0.8,
    "importance": 0.4,
    "confidence": 0.3,
    "recency": 0.05,
    "origin": 0.8,
}

_NEAREST_PASSAGES = 400
_SEEDS = 32
_FRAGMENT_TERMS = 50  # around this length a text starts to stand on its own
_SLIGHT_TERMS = 25
_MOST_LIFT = 0.9
_RECENT = 90 * time.DAY


@dataclass(frozen=True)
class Ranking:
    """Best first."""

    rows: Array
    signals: dict[str, Array]
    scores: Array
    relevance: Array
    similarity: Array  # NaN without a vector


class Ranker:
    def __init__(self, index: Index, keywords: Keywords, meaning: Meaning | None, cues: Cues, known: Array) -> None:
        self._index = index
        self._keywords = keywords
        self._meaning = meaning
        self._cues = cues
        self._known = known

    def rank(self, allowed: Array, by_words: Array, count: int) -> Ranking:
        """Rank about `count` allowed rows: the best of `by_words`, and of those nearest in meaning."""
        candidates = self._candidates(allowed, by_words, count)
        scores = _total(self._own(candidates)[0].values())
        candidates, seeds = candidates[best(scores, count)], candidates[best(scores, _SEEDS)]
        company = Company.around(self._index, self._known, candidates, seeds)
        rows = company.rows
        signals, parts, coverage, similarity = self._own(rows)
        answers = self._answers(company)
        signals |= self._lifts(company, signals, parts, coverage, answers) | self._priors(rows)
        relevance = self._relevance(company, coverage, similarity, answers)
        scores = _total(signals.values())
        order = np.lexsort((-rows, -self._index["at"][rows], -scores))
        order = order[allowed[rows[order]] & (relevance[order] > 0)]
        ordered = {name: values[order] for name, values in signals.items()}
        return Ranking(rows[order], ordered, scores[order], relevance[order], similarity[order])

    def _candidates(self, allowed: Array, by_words: Array, count: int) -> Array:
        found = [by_words]
        cued = self._cues.selecting(self._index, allowed)
        if cued is not None:
            found += [self._keywords.candidates(cued, count), np.flatnonzero(cued)[-count:]]
        for among in (allowed, cued):
            if self._meaning and among is not None:
                found.append(self._index.vectors.nearest(self._meaning.query, among, max(_NEAREST_PASSAGES, count)))
        return distinct(np.concatenate(found))

    def _own(self, rows: Array) -> tuple[dict[str, Array], Array, Array, Array]:
        parts = self._keywords.by_term(rows)
        parts /= max(parts.sum(axis=0).max(initial=0), 1e-9)
        coverage = self._keywords.coverage(parts, self._cues.subject)
        signals = {
            "keywords": parts.sum(axis=0, dtype=float),
            "author": self._cues.by_author(self._index, rows),
            "date": self._cues.in_period(self._index, rows),
        }
        similarity = np.full(len(rows), np.nan)
        if self._meaning:
            similarity, standard = self._meaning.of(rows)
            # Until its vector arrives, a row is as close in meaning as its words suggest.
            signals["meaning"] = np.where(np.isnan(standard), 5 * coverage, standard)
            # The best of many passages is high by chance alone.
            signals["passages"] = -np.log(np.maximum(self._index.vectors.count.values[rows], 1))
        return _weighted(signals), parts, coverage, similarity

    def _lifts(
        self, company: Company, own: dict[str, Array], parts: Array, coverage: Array, answers: Array
    ) -> dict[str, Array]:
        rows = company.rows
        match = np.maximum(_total(values for name, values in own.items() if name not in ("author", "date")), 0)
        leader = company.leaders(match)
        gap = match[leader] - match
        length = np.maximum(self._index["length"][rows], 1)
        # Only a fragment leans on its neighbours. A note that stands on its own would be misjudged by them.
        leaning = company.in_session / (1 + (length / _FRAGMENT_TERMS) ** 3)
        beside = np.maximum.reduce([company.shifted(parts, steps) for steps in (-2, -1, 1, 2)])
        # In a project of conversations, "ok, thanks" is near every query in meaning and answers none.
        slight = np.log(length / _SLIGHT_TERMS).clip(-1.5, 0) * company.in_session.mean() if len(rows) else length
        signals = {
            "reply": leaning * np.maximum(company.shifted(match, 1) - match, 0) * (1 + answers),
            "nearby_words": WEIGHTS["keywords"] * leaning * np.maximum(beside - parts, 0).sum(axis=0),
            "session": gap * (leaning + (company.in_session - leaning) / 3),
            "fragment": slight
            * (1 - coverage**2)
            * (self._index["kind"][rows] == self._index.names["kind"].get("event")),
        }
        kinship = 0.5 * (coverage > 0)
        if self._meaning and len(rows):
            directions = self._meaning.directions(rows)
            kinship = (4 * np.einsum("ij,ij->i", directions, directions[leader])).clip(0, 1)
        # Records stored together are often one piece of work: the more so, the fewer and the more alike they are.
        share = np.minimum(WEIGHTS["batch"] * kinship / np.sqrt(1 + company.sizes() / 8), _MOST_LIFT)
        lifts = _weighted(signals) | {"batch": ~company.in_session * gap * share}
        names = ("reply", "nearby_words", "session")
        scale = np.minimum(1, _MOST_LIFT * gap / np.maximum(_total(lifts[name] for name in names), 1e-9))
        return lifts | {name: lifts[name] * scale for name in names}

    def _answers(self, company: Company) -> Array:
        """Whether each row comes straight after a question in its session."""
        if not company.in_session.any():
            return company.in_session
        [(asking, _)] = self._index.postings.lookup([ASKS])
        return np.asarray(company.in_session & company.shifted(np.isin(company.rows, asking, kind="table"), 1))

    def _priors(self, rows: Array) -> dict[str, Array]:
        index = self._index
        at, origin, origins = index["at"][rows], index["origin"][rows], index.names["origin"]
        return _weighted(
            {
                "importance": index["importance"][rows] - 0.5,
                "confidence": np.nan_to_num(index["confidence"][rows] - 0.8),
                # From the newest row rather than from now, so that a score does not drift.
                "recency": np.exp((at - at.max(initial=0)) / _RECENT),
                "origin": -1.0 * (origin == origins.get("captured")) - 0.5 * (origin == origins.get("derived")),
            }
        )

    def _relevance(self, company: Company, coverage: Array, similarity: Array, answers: Array) -> Array:
        """The chance-like sum of the evidence. Unlike a score, it does not depend on the other rows."""
        by_words = np.where(np.isnan(similarity), 0.9 * coverage, 0.7 * coverage**2.5)
        relevance = 1 - (1 - np.nan_to_num(similarity)) * (1 - by_words)
        relevance = 1 - (1 - relevance) * (1 - 0.2 * self._cues.by_author(self._index, company.rows) * (relevance > 0))
        if self._cues.ask_for_the_period:
            inside = self._cues.in_period(self._index, company.rows) == 1
            relevance = np.maximum(relevance, 0.4 * inside)
        return np.asarray(np.maximum(relevance, 0.7 * answers * company.shifted(relevance, 1)))


def _total(signals: Iterable[Array]) -> Array:
    return np.asarray(sum(signals))


def _weighted(signals: dict[str, Array]) -> dict[str, Array]:
    return {name: WEIGHTS[name] * values.astype(float) for name, values in signals.items()}


def worth_showing(ranking: Ranking, rows_searched: int, far_above_usual: float, min_relevance: float | None) -> Array:
    """Nothing, unless something beats what chance gives among this many rows; then whatever is not far below."""
    if min_relevance is not None:
        return np.asarray(ranking.relevance.round(3) >= min_relevance)
    floor = min(0.16 + 0.048 * math.log10(max(rows_searched, 1)), 0.38)
    # Many rows that are all alike give chance no more tries than a few would.
    floor = min(floor, max(far_above_usual, 0.22))
    top = ranking.relevance.max(initial=0)
    judged = (top >= floor) & (ranking.relevance >= max(0.7 * floor, 0.35 * top))
    # Without a vector there is no telling a chance word from a real match, so any word counts.
    return np.asarray(judged | np.isnan(ranking.similarity))
