"""Finds a server and calls it. `Client` and `AsyncClient` are the Python library; docs/python.md shows them in use.

Hooks import this package's other modules and cannot afford the library's imports, so its names load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidecar import replies
    from sidecar.client.library import AsyncClient, Client
    from sidecar.errors import Conflict, Forbidden, Invalid, NotFound, Problem, RateLimited, Unauthorized, Unavailable

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "Forbidden",
    "Invalid",
    "NotFound",
    "Problem",
    "RateLimited",
    "Unauthorized",
    "Unavailable",
    "replies",
]


def _load(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "replies":
        return import_module("sidecar.replies")
    return getattr(import_module("sidecar.client.library" if name.endswith("Client") else "sidecar.errors"), name)


if not TYPE_CHECKING:  # a type checker that saw it would accept any misspelled name
    __getattr__ = _load
