"""The flags of `agentmem import`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar import settings
from sidecar.cli import generated, shell
from sidecar.memory.errors import Invalid

if TYPE_CHECKING:
    from sidecar.cli.importing.source import Source


def command() -> click.Command:
    parameters = [
        click.Argument(["path"], required=False),
        click.Option(["--git"], is_flag=True, help="Read the history of the repository at PATH, or of this one."),
        click.Option(["--limit", "-l"], type=click.IntRange(1), metavar="N", help="With --git: the newest N commits."),
        click.Option(["--since"], metavar="TIME", help="With --git: only commits from this time on."),
        click.Option(["--from-user"], metavar="NAME", help="Whose memories to take from an original database."),
    ]
    text = "Import Markdown files or folders, JSON Lines (- is standard input), an original database or git history."
    return generated.command("import", text, parameters, _run)


def _run(path: str | None, git: bool, limit: int | None, since: str | None, from_user: str | None) -> None:
    from sidecar.cli.importing.upload import Upload

    if not git and (limit or since):
        raise Invalid("--limit and --since choose commits, so they need --git")
    source = _history(path, limit, since) if git else _files(path, from_user)
    if from_user is not None and source.format != "original":
        raise Invalid("--from-user applies only to a database of the original agentmem")
    shell.show(shell.execute(lambda backend: Upload(backend).run(source)))


def _history(path: str | None, limit: int | None, since: str | None) -> "Source":
    from sidecar.cli.importing import git

    return git.read(Path(path or ".").expanduser(), limit, since)


def _files(path: str | None, from_user: str | None) -> "Source":
    from sidecar.cli.importing import detect, jsonl

    if not path:
        raise Invalid("name a file or folder to import, - for standard input, or --git")
    if path == "-":
        return jsonl.from_stdin()
    project = click.get_current_context().meta.get("claims", {}).get("project") or settings.load().project
    return detect.source_of(Path(path).expanduser(), project, from_user)
