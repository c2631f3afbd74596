"""Keeps one busy tenant from slowing the others, which share its event loop and its GIL.

The rest of the program uses only the names below: one `Fairness` on the runtime, and three helpers for long loops.
"""

from sidecar.fairness.admission import Fairness
from sidecar.fairness.limits import Limits
from sidecar.fairness.yielding import collected, encoded, paced

__all__ = ["Fairness", "Limits", "collected", "encoded", "paced"]
