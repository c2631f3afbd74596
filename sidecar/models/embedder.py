"""The interface of an embedder, and the errors that models raise."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class ModelError(Exception):
    """The message is safe to log and show: it never quotes a memory."""

    is_free = False  # true if the model cannot have done any work, so the call costs no tokens
    is_outage = False  # true if the model is away for now, so a job waits without using up its attempts

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unreachable(ModelError):
    """Nothing was sent, so trying again costs nothing."""

    is_free = is_outage = True


class CannotStart(ModelError):
    """The model's program could not be run."""

    is_free = True


class Embedder(Protocol):
    id: str  # vectors are compared only within one id
    dimensions: int
    batch: int  # how many passages to embed before each commit

    async def query(self, text: str) -> Floats: ...

    async def passages(self, texts: Sequence[str]) -> Floats: ...

    async def close(self) -> None: ...
