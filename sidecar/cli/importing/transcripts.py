"""Past sessions of Claude Code and Codex, which go into the same private archive as what hooks capture."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sidecar import settings
from sidecar.cli.backend import connect
from sidecar.cli.progress import progress
from sidecar.hosts import config, project
from sidecar.hosts.transcripts import Transcript, recognise
from sidecar.memory.errors import Invalid
from sidecar.memory.values import Json
from sidecar.telemetry import configure_logging

_BATCH = 200
_COUNTS = ("stored", "duplicates", "ignored", "refused")


def of_this_repository(folder: Path | None) -> list[Transcript]:
    """Hosts keep all of a user's work in one place, and the rest of it is not this project's business."""
    if not (here := project.repository(os.getcwd())):
        raise Invalid("--transcripts takes the sessions of one repository, so run it inside that repository")
    if folder:
        folder.lstat()
    return [
        each
        for each in _below([folder] if folder else _usual_folders())
        if (repo := project.repository(each.cwd)) and repo.common_dir == here.common_dir
    ]


def upload(transcripts: list[Transcript], claims: Json) -> Json:
    configure_logging("warning")
    return asyncio.run(_upload(transcripts, claims))


def _usual_folders() -> list[Path]:
    claude, codex = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude", os.environ.get("CODEX_HOME") or "~/.codex"
    return [Path(claude, "projects").expanduser(), Path(codex, "sessions").expanduser()]


def _below(folders: list[Path]) -> Iterator[Transcript]:
    for folder in folders:
        for path in sorted(folder.rglob("*.jsonl")):
            if path.is_file() and path.parent.name != "subagents" and (found := recognise(str(path))):
                yield found


async def _upload(transcripts: list[Transcript], claims: Json) -> Json:
    loaded, counts = settings.load(), Counter[str]()
    name = claims.get("project") or project.resolve(config.load(), os.getcwd())
    with progress("Importing", len(transcripts)) as advance:
        for each in transcripts:
            events = each.events()
            async with connect(loaded, {"project": name, "agent": each.host, "session": each.session}) as backend:
                while batch := list(islice(events, _BATCH)):
                    reply = await backend.call("observe", {"events": batch, "archive": True})
                    counts.update({count: reply[count] for count in _COUNTS})
            advance(1)
    return {"format": "transcripts", "sessions": len(transcripts), **{count: counts[count] for count in _COUNTS}}
