"""Imports a path. This is `agentmem import PATH` without the command line."""

from pathlib import Path

from sidecar.cli.backend import Backend
from sidecar.cli.importing import detect
from sidecar.cli.importing.source import Choice
from sidecar.cli.importing.upload import Upload
from sidecar.text.values import Json


async def import_path(backend: Backend, path: Path, choice: Choice | None = None, *, dry_run: bool = False) -> Json:
    """Returns what the command prints. Raises a `Problem` if the path or any of its records is refused."""
    _, project = await backend.place()
    return await Upload(backend, dry_run=dry_run).run(detect.source_of(path, project, choice))
