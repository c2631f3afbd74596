"""What the product does. Importing a topic's module registers its operations."""

from sidecar.operations import briefing, export, forgetting, jobs, keys, memories, policy, search, stats, transfer  # noqa: F401
from sidecar.operations.registry import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation"]
