"""Gives a new project what its repository already knows, and offers what other memory tools hold."""

import asyncio
import os
import re
import shlex
import sys
from collections.abc import Awaitable, Callable, Iterator
from itertools import chain
from pathlib import Path

import click

from sidecar.cli.backend import Backend, Remote
from sidecar.cli.importing import folders, markdown, peers
from sidecar.cli.importing.run import import_path
from sidecar.cli.importing.source import Advanced, Item, Source
from sidecar.cli.importing.upload import Upload
from sidecar.cli.progress import progress
from sidecar.client import AsyncClient
from sidecar.client.failures import Failure
from sidecar.client.repository import Repo
from sidecar.errors import Problem
from sidecar.hosts.git import log, sync
from sidecar.hosts.git.clone import Clone
from sidecar.hosts.git.program import Git
from sidecar.text.values import Json

_INSTRUCTIONS = re.compile(
    r"(.*/)?(AGENTS|CLAUDE|GEMINI|CONVENTIONS)\.md|\.(cursor|windsurf|cline|roo)rules|\.goosehints"
    r"|\.github/copilot-instructions\.md|(\.(claude|cursor|roo|windsurf)/rules|\.clinerules|\.github/instructions"
    r"|\.kiro/steering)/.+"
)
_DECISIONS = re.compile(
    r"(?:^|/)(?:adrs?|decisions?|decision[-_](?:records|log)|architecture[-_]decisions)(?:/|\.md$)", re.I
)
_NOT_OURS = {"node_modules", "vendor", "third_party", "fixtures", "testdata"}
_REPORTED = ("added", "updated", "unchanged", "skipped", "more_skipped", "skipped_by_reason", "warnings")


def documents(root: Path) -> list[Path]:
    """The instruction and decision files. A file that git ignores is personal, so it is not shared with the team."""
    names = map(os.fsdecode, Git(str(root)).stream("ls-files", "-zco", "--exclude-standard", separator=b"\0"))
    wanted = (name for name in names if _INSTRUCTIONS.fullmatch(name) or _DECISIONS.search(name))
    ours = (root / name for name in sorted(set(wanted)) if _NOT_OURS.isdisjoint(name.split("/")))
    paths = (path for path in ours if "template" not in path.name.lower())
    return [path for path in paths if folders.is_document(path) and path.is_file() and not path.is_symlink()]


def _read_all(paths: list[Path]) -> Source:
    def items(path: Path) -> Iterator[Item]:
        yield from (item for item in markdown.read(path).items if not isinstance(item, Advanced))
        yield Advanced(1)

    return Source("markdown", chain.from_iterable(map(items, paths)), len(paths))


async def _send_history(backend: Backend, repo: Repo) -> Json:
    """Sends commits as the background sync does, so that the policy applies, and a purged commit stays away."""
    state = await backend.call("repository_status", {"name": repo.name})
    if not (state["writable"] and state["import_commits"]):
        raise Problem("not imported, since the policy import_commits is off, or this key only reads")
    clone, added, total = Clone(repo, state["default_branch"]), 0, 0
    if main := clone.main or clone.local_main:
        chosen = ["--no-merges", f"--max-count={sync.MOST_COMMITS}", main]
        total = int(clone.git.lines("rev-list", "--count", *chosen, "--")[0])
        with progress("Importing history", total) as advance:
            for batch in sync.batches(log.commits(clone.git, ["--reverse", *chosen])):
                news = {"name": repo.name, "default_branch": clone.default, "commits": batch}
                added += (await backend.call("repository_report", news))["imported"]
                advance(len(batch))
    elif repo.commit:
        raise Problem("the default branch is unknown; `git remote set-head origin --auto` finds it")
    return {"added": added, "updated": 0, "unchanged": total - added, "skipped": []}


class Seeder:
    def __init__(self, url: str, key: str, project: str, repo: Repo) -> None:
        self._server = url, key, project
        self._repo, self._root = repo, Path(repo.root)

    def _import(self, work: Callable[[Backend], Awaitable[Json]]) -> Json:
        """A source that cannot be read is reported, and the setup goes on."""

        async def run() -> Json:
            async with AsyncClient(*self._server, retries=0) as client:
                return await work(Remote(client))

        try:
            report = asyncio.run(run())
        except (Problem, Failure, OSError) as error:
            return {"error": str(error)}
        return {name: report[name] for name in _REPORTED if name in report}

    def commits(self) -> Json:
        return self._import(lambda backend: _send_history(backend, self._repo))

    def documents(self) -> Json:
        paths: list[Path] = []

        async def work(backend: Backend) -> Json:
            paths.extend(documents(self._root))
            return await Upload(backend).run(_read_all(paths))

        return {**self._import(work), "files": [path.relative_to(self._root).as_posix() for path in paths]}

    def other_tools(self) -> list[Json]:
        """Imports a store only if the person agrees, because its memories become the team's."""
        offers: list[Json] = []
        for store in peers.found(self._root):
            command = shlex.join(["agentmem", "import", *store.arguments])
            offers.append({"product": store.product, "path": str(store.path), "command": command})
            if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() and (result := self._offer(store)):
                offers[-1] |= {"imported": result}
        return offers

    def _import_store(self, store: peers.Found, *, dry_run: bool) -> Json:
        return self._import(lambda backend: import_path(backend, store.path, store.choice, dry_run=dry_run))

    def _offer(self, store: peers.Found) -> Json | None:
        """What came of it, or None if the store is left to `agentmem import`, which also reports its faults."""
        if "error" in (preview := self._import_store(store, dry_run=True)):
            return None
        if not (new := preview["added"] + preview["updated"]):
            return preview
        notes = [f"{store.product} has {new:,} new {'memory' if new == 1 else 'memories'} in {store.path}."]
        notes += [] if store.is_scoped else ["They may be about other repositories."]
        notes += [f"Warning: {warning}." for warning in preview["warnings"]]
        try:
            is_wanted = click.confirm("\n".join([*notes, "Share them with this project?"]), default=False, err=True)
        except click.Abort:  # the setup is done by now, so Ctrl-D is a no and the report still follows
            click.echo(err=True)
            return None
        return self._import_store(store, dry_run=False) if is_wanted else None
