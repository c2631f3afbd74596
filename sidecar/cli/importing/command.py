"""The flags of `agentmem import`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli import generated, shell
from sidecar.client.variables import Variables
from sidecar.errors import Invalid

if TYPE_CHECKING:
    from sidecar.cli.importing.source import Source


def command() -> click.Command:
    parameters = [
        click.Argument(["path"], required=False),
        click.Option(["--git"], is_flag=True, help="Read the history of the repository at PATH, or of this one."),
        click.Option(["--limit", "-l"], type=click.IntRange(1), metavar="N", help="With --git: the newest N commits."),
        click.Option(["--since"], metavar="TIME", help="With --git: only commits from this time on."),
        click.Option(["--from-user"], metavar="NAME", help="Whose memories to take from an original database."),
        click.Option(
            ["--transcripts"],
            is_flag=True,
            help="Archive this repository's Claude Code and Codex sessions, from PATH or their usual folders.",
        ),
        click.Option(["--learn"], is_flag=True, help="With transcripts: also make notes and rules of what you said."),
        click.Option(["--dry-run"], is_flag=True, help="With transcripts: show those notes and rules; store nothing."),
    ]
    text = "Import documents or folders of them, JSON Lines (- is standard input), an original database or git history."
    return generated.command("import", text, parameters, _run)


def _run(
    path: str | None,
    git: bool,
    limit: int | None,
    since: str | None,
    from_user: str | None,
    transcripts: bool,
    learn: bool,
    dry_run: bool,
) -> None:
    from sidecar.cli.importing.upload import Upload

    if not git and (limit or since):
        raise Invalid("--limit and --since choose commits, so they need --git")
    if transcripts and (git or from_user):
        raise Invalid("--transcripts goes with neither --git nor --from-user")
    if not (git or from_user) and _archive(Path(path).expanduser() if path else None, transcripts, learn, dry_run):
        return
    if learn or dry_run:
        raise Invalid("--learn and --dry-run apply only to transcripts, so they need --transcripts")
    source = _history(path, limit, since) if git else _files(path, from_user)
    if from_user is not None and source.format != "original":
        raise Invalid("--from-user applies only to a database of the original agentmem")
    shell.show(shell.execute(lambda backend: Upload(backend).run(source)))


def _archive(path: Path | None, asked: bool, learn: bool, dry_run: bool) -> bool:
    """Imports transcripts, if they were asked for or the path is one."""
    from sidecar.cli.importing import transcripts
    from sidecar.cli.importing.source import SkipList
    from sidecar.hosts.transcripts import recognise

    skipped = SkipList()
    if path and path.is_file() and (asked or path.suffix.lower() == ".jsonl") and (one := recognise(str(path))):
        found = [one]
    elif not asked:
        return False
    elif path and path.is_file():
        raise Invalid(f"{path} is not a transcript of Claude Code or Codex")
    else:
        found = transcripts.of_this_repository(path, skipped)
    claims = click.get_current_context().meta.get("claims", {})
    shell.show(
        transcripts.preview(found, claims, skipped)
        if dry_run
        else transcripts.upload(found, claims, skipped, learn=learn)
    )
    return True


def _history(path: str | None, limit: int | None, since: str | None) -> "Source":
    from sidecar.cli.importing import git

    return git.read(Path(path or ".").expanduser(), limit, since)


def _files(path: str | None, from_user: str | None) -> "Source":
    from sidecar.cli.importing import detect, jsonl

    if not path:
        raise Invalid("name a file or folder to import, - for standard input, or --git")
    if path == "-":
        return jsonl.from_stdin()
    project = click.get_current_context().meta.get("claims", {}).get("project") or Variables().get("PROJECT").value
    return detect.source_of(Path(path).expanduser(), project, from_user)
