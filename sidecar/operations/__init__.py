"""What the product does. Importing a topic's module registers its operations."""

from sidecar.operations import briefing, export, keys, memories, search, stats
from sidecar.operations.registry import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation", "briefing", "export", "keys", "memories", "search", "stats"]
