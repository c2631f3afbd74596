"""Past sessions of Claude Code and Codex, which go into the same private archive as what hooks capture."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from itertools import islice
from pathlib import Path

from sidecar.cli.backend import Backend, connect
from sidecar.cli.importing.source import SkipList
from sidecar.cli.progress import progress
from sidecar.client.repository import repository
from sidecar.client.resolver import choose_project, find_server
from sidecar.errors import Invalid
from sidecar.hosts.transcripts import Transcript, recognise
from sidecar.telemetry import configure_logging
from sidecar.text.values import Json

_BATCH = 200
_LEARNED_FROM = ("prompt", "reply", "file")
_COUNTS = ("stored", "duplicates", "ignored", "refused")


def of_this_repository(folder: Path | None, skipped: SkipList) -> list[Transcript]:
    """Only the sessions of the current repository. Hosts keep those of all repositories in one folder."""
    if not (here := repository(os.getcwd())):
        raise Invalid("--transcripts takes the sessions of one repository, so run it inside that repository")
    if folder:
        folder.lstat()
    found, elsewhere = [], Counter[str]()
    for each in _below([folder] if folder else _usual_folders(), skipped):
        if (repo := repository(each.cwd)) and repo.common_dir == here.common_dir:
            found.append(each)
        else:
            elsewhere[each.cwd] += 1
    for cwd, count in elsewhere.items():
        skipped.add(cwd, f"not in this repository (sessions: {count})")
    return found


def upload(transcripts: list[Transcript], claims: Json, skipped: SkipList, *, learn: bool) -> Json:
    configure_logging("warning")
    return asyncio.run(_upload(transcripts, claims, learn)) | _left_out(transcripts, skipped)


def preview(transcripts: list[Transcript], claims: Json, skipped: SkipList) -> Json:
    """The notes and rules that `upload` would learn."""
    configure_logging("warning")
    return asyncio.run(_preview(transcripts, claims)) | _left_out(transcripts, skipped)


def _left_out(transcripts: list[Transcript], skipped: SkipList) -> Json:
    for each in transcripts:
        for number in each.unread:
            skipped.add(f"{each.path}, line {number}", "not one whole JSON object of at most 64 MiB")
    return skipped.report()


def _usual_folders() -> list[Path]:
    claude, codex = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude", os.environ.get("CODEX_HOME") or "~/.codex"
    return [Path(claude, "projects").expanduser(), Path(codex, "sessions").expanduser()]


def _below(folders: list[Path], skipped: SkipList) -> Iterator[Transcript]:
    for folder in folders:
        for path in sorted(folder.rglob("*.[jJ][sS][oO][nN][lL]")):
            try:
                if path.parent.name == "subagents":
                    skipped.add(str(path), "a subagent's transcript")
                elif path.is_file() and (found := recognise(str(path))):
                    yield found
                else:
                    skipped.add(str(path), "not a transcript of Claude Code or Codex")
            except OSError as error:
                skipped.add(str(path), error.strerror or "unreadable")


def _connect(claims: Json, transcript: Transcript | None = None) -> AbstractAsyncContextManager[Backend]:
    name = choose_project(find_server(project=claims.get("project")), os.getcwd()).value
    acting = {"agent": transcript.host, "session": transcript.session} if transcript else {}
    return connect({"project": name, **acting})


def _batches(events: Iterator[Json]) -> Iterator[list[Json]]:
    while batch := list(islice(events, _BATCH)):
        yield batch


async def _upload(transcripts: list[Transcript], claims: Json, learn: bool) -> Json:
    counts, spoken_in = Counter[str](), set[str]()
    with progress("Importing", len(transcripts)) as advance:
        for each in transcripts:
            async with _connect(claims, each) as backend:
                for batch in _batches(each.events()):
                    reply = await backend.call("observe", {"events": batch, "archive": True})
                    counts.update({count: reply[count] for count in _COUNTS})
                    spoken_in.add(each.session)
            advance(1)
    report: Json = {"format": "transcripts", "sessions": len(transcripts), **{name: counts[name] for name in _COUNTS}}
    if learn:
        async with _connect(claims) as backend:
            asked = {"sessions": sorted(spoken_in)}
            report["jobs"] = (await backend.call("learn", asked))["jobs"] if spoken_in else []
    return report


async def _preview(transcripts: list[Transcript], claims: Json) -> Json:
    drafts = []
    async with _connect(claims) as backend:
        with progress("Reading", len(transcripts)) as advance:
            for each in transcripts:
                for batch in _batches(event for event in each.events() if event["kind"] in _LEARNED_FROM):
                    reply = await backend.call("learn", {"events": batch, "dry_run": True})
                    drafts += [draft | {"session": each.session} for draft in reply["drafts"]]
                advance(1)
    return {"format": "transcripts", "sessions": len(transcripts), "dry_run": True, "drafts": drafts}
