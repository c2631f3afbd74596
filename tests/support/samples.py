"""Names, times and records to send."""

import time
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

MIB = 1024 * 1024

# The least that each kind must be given.
REQUIRED = {
    "event": {"type": "decision", "title": "A title", "content": "Some content"},
    "entity": {"type": "service", "name": "billing", "content": "Some content"},
    "lesson": {"type": "failure", "title": "A title", "content": "Some content"},
    "principle": {"name": "keep-notes", "content": "Some content"},
    "summary": {"type": "week", "period": "2026-W10", "content": "Some content"},
}
PLURAL = {
    "event": "events",
    "entity": "entities",
    "lesson": "lessons",
    "principle": "principles",
    "summary": "summaries",
}
KINDS = list(REQUIRED)  # those of the original tool
REQUIRED |= {"fact": {"content": "Some content"}, "skill": {"name": "deploy", "content": "Some content"}}
PLURAL |= {"fact": "facts", "skill": "skills"}
ALL_KINDS = list(REQUIRED)


def fresh_name() -> str:
    return f"p{uuid.uuid4().hex[:12]}"


def ago(**delta: float) -> str:
    """A past time, written as the server writes times."""
    return (datetime.now(UTC) - timedelta(**delta)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def moment() -> str:
    """A time strictly after every write so far, and before the next."""
    time.sleep(0.003)
    now = ago()
    time.sleep(0.003)
    return now


def item(kind: str = "event", /, **data: Any) -> dict[str, Any]:
    """A `store` body, with the required fields that `data` omits filled in."""
    return {"type": kind, "data": REQUIRED[kind] | data}
