"""Regenerates `words.npz` and `fitted.json`."""

import asyncio
from pathlib import Path

import numpy as np

from sidecar.models.local import LocalEmbedder
from sidecar.models.regression import OnFeatures, OnVectors
from sidecar.sessions import examples
from sidecar.sessions.features import features
from sidecar.settings import Settings
from sidecar.text.values import dumps


def save_on_words() -> None:
    labels, sentences = examples.load()
    model = OnFeatures.fitted(list(map(features, sentences)), labels)
    known = np.frombuffer("\n".join(model.columns).encode(), np.uint8)
    np.savez_compressed(
        str(examples.ON_WORDS), known=known, rarity=model.rarity, weights=model.weights.astype(np.float16)
    )


def main() -> None:
    save_on_words()
    embedder, given = LocalEmbedder(Settings.model_fields["embedding_model"].default), examples.load()
    model = OnVectors.fitted(asyncio.run(embedder.passages(given.sentences)), given.labels)
    rounded = {name: values.astype(float).round(4).tolist() for name, values in vars(model).items()}
    Path(str(examples.FITTED)).write_text(dumps({"fingerprint": given.fingerprint(embedder.id), **rounded}) + "\n")


if __name__ == "__main__":
    main()
