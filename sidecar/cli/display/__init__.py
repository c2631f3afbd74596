"""Shows a reply to a person at a terminal. A command without a view of its own gets a table or a list of fields."""

from collections.abc import Callable
from typing import Any

from rich.console import Console

from sidecar.cli.display import importing, memories, setup
from sidecar.cli.display.parts import View, fields, table

_AUDIT = table("at", "action", "owner", "project", "detail")
_VIEWS: dict[str, Callable[[Any], View]] = {
    "search": memories.hits,
    "recall": memories.records,
    "log": memories.log,
    "get": memories.record,
    "update": memories.record,
    "remember": memories.remembered,
    "state": memories.state,
    "context": memories.context,
    "why": memories.explanation,
    "timeline": memories.timeline,
    "import": importing.result,
    "up": setup.report,
    "join": setup.report,
    "down": setup.stopped,
    "invite": setup.invitation,
    "doctor": setup.checks,
    "sessions": table("id", "owner_name", "agent", "branch", "last_at", "ended_at"),
    "key list": table("id", "label", "owner", "role", "projects", "expires_at", "revoked_at", "used_at"),
    "grant list": table("id", "client", "owner_name", "project", "role", "refreshed_at"),
    "job list": table("id", "kind", "status", "created_at", "error"),
    "review list": memories.proposals,
    "audit": _AUDIT,
    "server-audit": _AUDIT,
}


def show(command: str, reply: Any) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        for part in (fields if isinstance(reply, str) else _VIEWS.get(command, fields))(reply):
            # A line that is to be copied must not be broken, so the terminal wraps it.
            console.print(part, soft_wrap=getattr(part, "no_wrap", None))
    print("\n".join(line.rstrip() for line in captured.get().rstrip().split("\n")))
