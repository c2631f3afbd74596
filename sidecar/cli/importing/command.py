"""The flags of `agentmem import`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli import generated, shell
from sidecar.errors import Invalid

if TYPE_CHECKING:
    from sidecar.cli.importing.source import Source


def command() -> click.Command:
    parameters = [
        click.Argument(["path"], required=False),
        click.Option(["--git"], is_flag=True, help="Read the history of the repository at PATH, or of this one."),
        click.Option(["--limit", "-l"], type=click.IntRange(1), metavar="N", help="With --git: the newest N commits."),
        click.Option(["--since"], metavar="TIME", help="With --git: only commits from this time on."),
        click.Option(["--from-project"], metavar="NAME", help="Which project to take from another tool's store."),
        click.Option(["--from-user"], metavar="NAME", help="Whose memories to take from another tool's store."),
        click.Option(["--all", "everything"], is_flag=True, help="Take all its projects and users into this project."),
        click.Option(
            ["--include"],
            type=click.Choice(["prompts", "sensitive"]),
            multiple=True,
            help="Also take these records of another tool, visible only to you. Repeatable.",
        ),
        click.Option(
            ["--transcripts"],
            is_flag=True,
            help="Archive this repository's Claude Code and Codex sessions, from PATH or their usual folders.",
        ),
        click.Option(["--learn"], is_flag=True, help="With transcripts: also make notes and rules of what you said."),
        click.Option(["--dry-run"], is_flag=True, help="Show what would be imported or learned; store nothing."),
    ]
    text = "Import documents, JSON Lines (- is standard input), git history, or the store of another memory tool."
    return generated.command("import", text, parameters, _run)


def _run(
    path: str | None,
    git: bool,
    limit: int | None,
    since: str | None,
    from_project: str | None,
    from_user: str | None,
    everything: bool,
    include: tuple[str, ...],
    transcripts: bool,
    learn: bool,
    dry_run: bool,
) -> None:
    from sidecar.cli.importing.run import import_path
    from sidecar.cli.importing.source import Choice
    from sidecar.cli.importing.upload import Upload

    choice = Choice(from_project, from_user, everything, include)
    if not git and (limit or since):
        raise Invalid("--limit and --since choose commits, so they need --git")
    if transcripts and (git or choice != Choice()):
        raise Invalid("--transcripts goes with none of --git, --from-user, --from-project, --all and --include")
    file = Path(path).expanduser() if path and path != "-" else None
    if not git and choice == Choice() and _archive(file, transcripts, learn, dry_run):
        return
    if learn:
        raise Invalid("--learn applies only to transcripts, so it needs --transcripts")
    if file and not git:
        shell.show(shell.execute(lambda backend: import_path(backend, file, choice, dry_run=dry_run)))
        return
    choice.refuse_any()
    source = _history(path, limit, since) if git else _standard_input(path)
    shell.show(shell.execute(lambda backend: Upload(backend, dry_run=dry_run).run(source)))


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


def _standard_input(path: str | None) -> "Source":
    from sidecar.cli.importing import jsonl

    if not path:
        raise Invalid("name a file or folder to import, - for standard input, or --git")
    return jsonl.from_stdin()
