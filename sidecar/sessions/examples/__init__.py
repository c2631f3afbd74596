"""Made-up, model-labelled sentences that the classifier learns from: a label, a tab and a sentence on each line.

Fitting takes seconds, which a new server's first hook cannot spare. So the model on words is kept in `words.npz`, and
the one on the default model's embeddings in `fitted.json`. After changing the examples or the features, run
`python -m sidecar.sessions.examples`.
"""

import hashlib
import json
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from sidecar.models.regression import OnFeatures, OnVectors
from sidecar.text.values import dumps

FITTED = files(__name__) / "fitted.json"
ON_WORDS = files(__name__) / "words.npz"

LABELS = (
    "rule",  # a convention for all future work
    "constraint",  # a lasting fact about the team's environment
    "change",  # a rule or constraint, said to have changed
    "decision",  # how one function or feature must behave
    "amendment",  # changes a part of an earlier decision
    "reversal",  # withdraws an earlier decision or rule
    "reason",
    "adoption",  # accepts the agent's suggestion as a habit
    "assent",  # approves the agent's proposal this once
    "task",
    "report",  # describes a symptom
    "question",
    "general",  # needs no knowledge of the project
    "exception",  # holds only this once
    "hypothetical",
    "personal",
    "preference",  # the speaker's own taste
    "chat",
)


class Examples(NamedTuple):
    labels: list[int]
    sentences: list[str]

    def fingerprint(self, model: str) -> str:
        return hashlib.sha256(dumps([model, LABELS, *self]).encode()).hexdigest()


def load() -> Examples:
    sources = sorted((each for each in files(__name__).iterdir() if each.name.endswith(".tsv")), key=str)
    rows = [line.split("\t") for each in sources for line in each.read_text(encoding="utf-8").splitlines()]
    return Examples([LABELS.index(label) for label, _ in rows], [sentence for _, sentence in rows])


def on_words() -> OnFeatures:
    with ON_WORDS.open("rb") as file, np.load(file) as saved:
        known = saved["known"].tobytes().decode().split("\n")
        return OnFeatures(known, saved["rarity"], saved["weights"].astype(np.float32))


def already_fitted(model: str) -> OnVectors | None:
    """None unless the file was made with this embedding model, from the examples as they are now."""
    saved = json.loads(FITTED.read_bytes())
    if saved["fingerprint"] != load().fingerprint(model):
        return None
    return OnVectors(np.array(saved["centre"], np.float32), np.array(saved["weights"], np.float32))
