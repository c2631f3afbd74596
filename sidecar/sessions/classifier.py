"""Tells what a sentence does: lays down a rule, settles a detail, asks for work, and so on.

It is fitted from the sentences in `examples/` when it is first needed, so it follows any change of embedding model.
Without a model it goes by words alone.
"""

import asyncio
import re
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise

import numpy as np

from sidecar.memory.terms import fold
from sidecar.models.embedder import Embedder, Floats
from sidecar.models.embeddings import Embeddings
from sidecar.models.regression import Regression

_MODEL_WAIT_SECONDS = 30
_SENTENCE_CHARS = 500
_EMBEDDED_CHARS = 1000
_MOST_CACHED = 2000
_CODE = re.compile(r"`[^`]+`|\b\w++(?:[_./]\w++)+(?:\(\))?")
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+|\d+|[?!:,;=%]")


@dataclass(frozen=True)
class Reading:
    probabilities: dict[str, float]
    vector: Floats | None

    def chance(self, *labels: str) -> float:
        return sum(self.probabilities[label] for label in labels)


@cache
def examples() -> tuple[list[str], list[str]]:
    """Their labels and their sentences."""
    sources = sorted((each for each in (files(__package__) / "examples").iterdir()), key=lambda each: each.name)
    rows = [line.split("\t") for each in sources for line in each.read_text(encoding="utf-8").splitlines()]
    return [label for label, _ in rows], [sentence for _, sentence in rows]


def features(sentence: str) -> set[str]:
    """Words and their pairs. A vector says what a sentence is about, and these say how it is put."""
    plain = _CODE.sub(" CODE ", fold(sentence[:_SENTENCE_CHARS]).casefold().replace("'", ""))
    tokens = ["0" if token[0].isdigit() else token for token in _TOKEN.findall(plain)]
    pairs = (f"{one} {other}" for one, other in pairwise(["^", *tokens, "$"]))
    return {*tokens, *pairs, f"length {min(len(tokens).bit_length(), 6)}"}


def _no_vectors(count: int) -> Floats:
    return np.zeros((count, 0), np.float32)


def _fit(vectors: Floats | None) -> Regression:
    labels, sentences = examples()
    return Regression(list(map(features, sentences)), _no_vectors(len(labels)) if vectors is None else vectors, labels)


def _readings(model: Regression, sentences: Sequence[str], vectors: Floats | None) -> list[Reading]:
    given = _no_vectors(len(sentences)) if vectors is None else vectors
    rows = model.probabilities(list(map(features, sentences)), given).tolist()
    return [
        Reading(dict(zip(model.labels, row, strict=True)), None if vectors is None else vectors[place])
        for place, row in enumerate(rows)
    ]


class Classifier:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._by_words: asyncio.Future[Regression] | None = None
        self._by_meaning: Regression | None = None
        self._fitting = asyncio.Lock()
        # A subject's turns are read again each time that it grows.
        self._vectors: OrderedDict[str, Floats] = OrderedDict()

    def closeness(self, one: Floats, other: Floats) -> float:
        """The cosine of two unit vectors, scaled so that unrelated texts score 0 with any model."""
        unrelated = self._embeddings.unrelated
        return (float(one @ other) - unrelated) / max(1 - unrelated, 0.05)

    def prepare(self) -> asyncio.Future[Regression]:
        """Start fitting the model that goes by words, which takes about half a second."""
        self._by_words = self._by_words or asyncio.ensure_future(asyncio.to_thread(_fit, None))
        return self._by_words

    async def read_words(self, sentences: Sequence[str]) -> list[Reading]:
        """For a request that must not wait for the embedding model."""
        return _readings(await asyncio.shield(self.prepare()), sentences, None) if sentences else []

    async def read(self, sentences: Sequence[str]) -> list[Reading]:
        if not sentences:
            return []
        if (vectors := await self.embed(sentences)) is not None and (model := await self._fitted_by_meaning()):
            return await asyncio.to_thread(_readings, model, sentences, vectors)
        return await self.read_words(sentences)

    async def embed(self, texts: Sequence[str]) -> Floats | None:
        """Unit vectors, or None if there is no model to be had."""
        await self._embeddings.start(_MODEL_WAIT_SECONDS)
        if not (embedder := self._embeddings.embedder) or self._embeddings.resting:
            return None
        texts = [text[:_EMBEDDED_CHARS] for text in texts]
        found = {text: self._vectors[text] for text in texts if text in self._vectors}
        new = [text for text in dict.fromkeys(texts) if text not in found]
        if (vectors := await self._embed(embedder, new)) is None:
            return None
        found.update(zip(new, vectors, strict=True))
        for text, vector in found.items():
            self._vectors[text] = vector
            self._vectors.move_to_end(text)
        while len(self._vectors) > _MOST_CACHED:
            self._vectors.popitem(last=False)
        return np.array([found[text] for text in texts], np.float32).reshape(len(texts), embedder.dimensions)

    async def _embed(self, embedder: Embedder, texts: Sequence[str]) -> Floats | None:
        """A batch at a time, so that new memories get their vectors meanwhile."""
        vectors = np.zeros((len(texts), embedder.dimensions), np.float32)
        for start in range(0, len(texts), embedder.batch):
            if (batch := await self._embeddings.passages(embedder, texts[start : start + embedder.batch])) is None:
                return None
            vectors[start : start + embedder.batch] = batch
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9))

    async def _fitted_by_meaning(self) -> Regression | None:
        async with self._fitting:
            embedder = None if self._by_meaning else self._embeddings.embedder
            if embedder and (vectors := await self._embed(embedder, examples()[1])) is not None:
                self._by_meaning = await asyncio.to_thread(_fit, vectors)
            return self._by_meaning
