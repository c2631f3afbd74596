"""Regenerates `fitted.json`."""

import asyncio
from pathlib import Path

from sidecar.models.local import LocalEmbedder
from sidecar.models.regression import OnVectors
from sidecar.sessions import examples
from sidecar.settings import Settings
from sidecar.text.values import dumps


def main() -> None:
    embedder, given = LocalEmbedder(Settings.model_fields["embedding_model"].default), examples.load()
    model = OnVectors.fitted(asyncio.run(embedder.passages(given.sentences)), given.labels)
    rounded = {name: values.astype(float).round(4).tolist() for name, values in vars(model).items()}
    Path(str(examples.FITTED)).write_text(dumps({"fingerprint": given.fingerprint(embedder.id), **rounded}) + "\n")


if __name__ == "__main__":
    main()
