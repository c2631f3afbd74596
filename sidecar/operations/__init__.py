"""What the product does. Importing a topic's module registers its operations."""

from sidecar.operations import (  # noqa: F401
    briefing,
    console,
    context,
    export,
    forgetting,
    hooks,
    inbox,
    jobs,
    keys,
    learning,
    llm,
    memories,
    policy,
    repositories,
    search,
    stats,
    transfer,
)
from sidecar.operations.registry import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation"]
