"""Classifies a sentence as a rule, a decision, a task and so on; `examples.LABELS` has the full list.

It combines two regression models, one on the sentence's words and one on its embedding. Both are fitted from
`examples/`, so the second adapts to any embedding model. Without an embedding model, only the first is used.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sidecar.models.embedder import Embedder, Floats
from sidecar.models.embeddings import Embeddings
from sidecar.models.regression import OnFeatures, OnVectors, softmax
from sidecar.sessions import examples
from sidecar.sessions.features import features

_MODEL_WAIT_SECONDS = 30
_WORDS_VOTE, _MEANING_VOTE = 0.75, 0.4
_EMBEDDED_CHARS = 1000
_MOST_CACHED = 2000


@dataclass(frozen=True)
class Prediction:
    probabilities: dict[str, float]

    def chance(self, *labels: str) -> float:
        return sum(self.probabilities[label] for label in labels)


def _readings(scores: Floats) -> list[Prediction]:
    return [Prediction(dict(zip(examples.LABELS, row, strict=True))) for row in softmax(scores).tolist()]


class Classifier:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._by_words: asyncio.Future[OnFeatures] | None = None
        self._by_meaning: OnVectors | None = None
        self._fitting = asyncio.Lock()
        # An LRU cache of embeddings, since all the turns of a subject are classified again whenever one is added.
        self._vectors: OrderedDict[str, Floats] = OrderedDict()

    def closeness(self, one: Floats, other: Floats) -> float:
        """The cosine of two unit vectors, scaled so that unrelated texts score 0 with any model."""
        unrelated = self._embeddings.unrelated
        return (float(one @ other) - unrelated) / max(1 - unrelated, 0.05)

    def prepare(self) -> asyncio.Future[OnFeatures]:
        """Start loading the word-based model."""
        self._by_words = self._by_words or asyncio.ensure_future(asyncio.to_thread(examples.on_words))
        return self._by_words

    async def read_words(self, sentences: Sequence[str]) -> list[Prediction]:
        """Classify by words alone, for a request that must not wait for the embedding model."""
        return _readings(await self._word_scores(sentences)) if sentences else []

    async def read(self, sentences: Sequence[str]) -> list[Prediction]:
        if not sentences:
            return []
        scores = await self._word_scores(sentences)
        if (vectors := await self.embed(sentences)) is not None and (model := await self._fitted_by_meaning()):
            scores = _WORDS_VOTE * scores + _MEANING_VOTE * model.scores(vectors)
        return _readings(scores)

    async def _word_scores(self, sentences: Sequence[str]) -> Floats:
        model = await asyncio.shield(self.prepare())
        return await asyncio.to_thread(lambda: model.scores(list(map(features, sentences))))

    async def embed(self, texts: Sequence[str]) -> Floats | None:
        """Unit vectors, or None if no embedding model is available."""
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
        """Embed one batch at a time, so that the embedding of new memories can run between batches."""
        vectors = np.zeros((len(texts), embedder.dimensions), np.float32)
        for start in range(0, len(texts), embedder.batch):
            if (batch := await self._embeddings.passages(embedder, texts[start : start + embedder.batch])) is None:
                return None
            vectors[start : start + embedder.batch] = batch
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9))

    async def _fitted_by_meaning(self) -> OnVectors | None:
        async with self._fitting:
            if not self._by_meaning and (embedder := self._embeddings.embedder):
                self._by_meaning = await asyncio.to_thread(examples.already_fitted, embedder.id)
                self._by_meaning = self._by_meaning or await self._fit_on_vectors(embedder)
            return self._by_meaning

    async def _fit_on_vectors(self, embedder: Embedder) -> OnVectors | None:
        labels, sentences = await asyncio.to_thread(examples.load)
        # Only every other example is used, to halve the time before a new server can start learning.
        vectors = await self._embed(embedder, sentences[::2])
        return None if vectors is None else await asyncio.to_thread(OnVectors.fitted, vectors, labels[::2])
