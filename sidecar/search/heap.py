"""Hands freed memory back to the system, which glibc otherwise keeps after an index is built or dropped."""

import ctypes
import sys

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release() -> None:
    if _trim:
        _trim(0)
