"""What the product does. Importing a topic's module registers its operations."""

from sidecar.operations import (  # noqa: F401
    briefing,
    bulk,
    console,
    context,
    export,
    forgetting,
    grants,
    hooks,
    inbox,
    invitations,
    jobs,
    keys,
    learning,
    llm,
    log,
    memories,
    people,
    policy,
    preview,
    repositories,
    search,
    sessions,
    stats,
    transfer,
)
from sidecar.operations.registry import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation"]
