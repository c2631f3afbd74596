"""Commands whose shape is fixed by habit, or that are not one operation."""

from pathlib import Path
from typing import Any

import click

from sidecar import __version__, settings
from sidecar.cli import export, shell
from sidecar.cli.generated import command, options
from sidecar.cli.importing import command as importing
from sidecar.memory.errors import Invalid
from sidecar.operations import OPERATIONS
from sidecar.store import backup as backups
from sidecar.telemetry import configure_logging


def session() -> click.Command:
    def run(**arguments: Any) -> None:
        shell.show(shell.call("session", arguments))

    operation = OPERATIONS["session"]
    format_ = click.Option(["--format"], default="compact", metavar="compact|json", help="Default: compact.")
    return command("session", "Print the session briefing.", [format_, *options(operation, ["format"])], run)


def state() -> click.Command:
    def run(text: tuple[str, ...], **arguments: Any) -> None:
        name, content = ("set_state", {"content": " ".join(text)}) if text else ("get_state", {})
        shell.show(shell.call(name, arguments | content))

    parameters = [click.Argument(["text"], nargs=-1), *options(OPERATIONS["get_state"])]
    return command("state", "Print the scratchpad or, given text, replace it.", parameters, run)


def _database_file() -> Path:
    loaded = settings.load()
    if loaded.url:
        raise Invalid("this works on the database file: run it where the server runs, without AGENTMEM_URL")
    configure_logging("warning")
    return loaded.db_path


def backup() -> click.Command:
    def run(path: Path) -> None:
        database = _database_file()
        saved = backups.back_up(database, path.expanduser())
        backups.note_backup(database)
        shell.show({"path": str(saved.resolve()), "bytes": saved.stat().st_size})

    text = "Save a consistent copy of the database to a file or folder, while serving or not."
    return command("backup", text, [click.Argument(["path"], type=Path)], run)


def restore() -> click.Command:
    def run(path: Path) -> None:
        kept = backups.restore(path.expanduser(), _database_file())
        shell.show({"restored": str(path), "replaced_kept_at": kept and str(kept)})

    text = "Check a backup, then put it in place of the database, which is kept beside it."
    return command("restore", text, [click.Argument(["path"], type=Path)], run)


def new_key(name: str) -> click.Command:
    def run(format: str, **arguments: Any) -> None:
        reply = shell.call(name, arguments)
        shell.show(reply if format == "json" else reply["key"])

    operation = OPERATIONS[name]
    format_ = click.Option(
        ["--format"], type=click.Choice(["key", "json"]), default="key", help="The bare key, or all about it."
    )
    return command(operation.command.split()[-1], operation.description, [*options(operation), format_], run)


def _until_stopped(name: str, text: str) -> click.Command:
    def run() -> None:
        from sidecar.web import server

        loaded = settings.load()
        configure_logging(loaded.log_level)
        server.run(server.serve(loaded) if name == "serve" else server.work(loaded))

    return command(name, text, [], run)


def version() -> click.Command:
    return command("version", "Print the version.", [], lambda: shell.show({"version": __version__}))


BUILDERS = {
    "session": session,
    "state": state,
    "export": export.command,
    "import": importing.command,
    "backup": backup,
    "restore": restore,
    "key create": lambda: new_key("create_key"),
    "key rotate": lambda: new_key("rotate_key"),
    "serve": lambda: _until_stopped("serve", "Serve REST and MCP on AGENTMEM_HOST:AGENTMEM_PORT, and run jobs."),
    "worker": lambda: _until_stopped("worker", "Run background jobs and the schedule, without serving."),
    "version": version,
}
