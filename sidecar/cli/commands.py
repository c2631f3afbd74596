"""Commands that are not generated from one operation, because they need their own arguments or do more."""

import asyncio
import os
from pathlib import Path
from typing import Any

import click
from click.shell_completion import get_completion_class

from sidecar import __version__, settings
from sidecar.cli import export, shell, syncing
from sidecar.cli.backend import server_for_commands, url_of
from sidecar.cli.generated import add_hashes, command, options
from sidecar.cli.importing import command as importing
from sidecar.cli.setup import commands as setup
from sidecar.errors import Invalid, Unavailable
from sidecar.operations import OPERATIONS
from sidecar.operations.schemas import list_from_text
from sidecar.store.migrations import LATEST
from sidecar.store.opening import open_database
from sidecar.store.postgres import copy_from_sqlite
from sidecar.store.sqlite import backup as backups
from sidecar.telemetry import configure_logging

_SHELLS = ("bash", "zsh", "fish")


def session() -> click.Command:
    def run(format: str, **arguments: Any) -> None:
        shell.show(syncing.call("session", arguments | {"format": "json" if shell.wants_json() else format}))

    operation = OPERATIONS["session"]
    format_ = click.Option(["--format"], default="compact", metavar="compact|json", help="Default: compact.")
    return command("session", "Print the session briefing.", [format_, *options(operation, ["format"])], run)


def _asking(name: str) -> click.Command:
    """A command whose query may be typed as plain words."""

    def run(words: tuple[str, ...], query: str | None, **arguments: Any) -> None:
        if words and query is not None:
            raise Invalid(
                "give the query as words or with --query, not both; put quotes around a --query of several words"
            )
        if query is None and not words and name == "search":
            raise Invalid("say what to look for: `agentmem search how do we round`, or use --query")
        shell.show(syncing.call(name, arguments | {"query": " ".join(words) if words else query}))

    flags = options(operation := OPERATIONS[name])
    for flag in flags:
        flag.required = False
    return command(name, operation.description, [click.Argument(["words"], nargs=-1), *flags], run)


def sync() -> click.Command:
    text = (
        "Tell the project which branches were merged or dropped, and import new commits. Hooks do this by themselves."
    )
    return command("sync", text, [], syncing.sync)


def state() -> click.Command:
    def run(text: tuple[str, ...], **arguments: Any) -> None:
        name, content = ("set_state", {"content": " ".join(text)}) if text else ("get_state", {})
        shell.show(shell.call(name, arguments | content))

    parameters = [click.Argument(["text"], nargs=-1), *options(OPERATIONS["get_state"])]
    return command("state", "Print the scratchpad or, given text, replace it.", parameters, run)


def remember() -> click.Command:
    def run(text: tuple[str, ...], files: str | None, **arguments: Any) -> None:
        said = " ".join(text) if text not in ((), ("-",)) else shell.read_text()
        arguments |= {"text": said} | ({"files": list_from_text("files", files)} if files else {})
        add_hashes(arguments)
        shell.show(syncing.call("remember", arguments))

    operation = OPERATIONS["remember"]
    parameters = [click.Argument(["text"], nargs=-1), *options(operation, ["text"])]
    return command("remember", operation.description, parameters, run)


def _database_file() -> Path:
    loaded = settings.load()
    if loaded.url:
        raise Invalid("this works on the database file: run it where the server runs, without AGENTMEM_URL")
    if loaded.database_url:
        raise Invalid("this works on a SQLite file; for PostgreSQL use pg_dump and pg_restore")
    configure_logging("warning")
    return loaded.db_path


def backup() -> click.Command:
    def run(path: str) -> None:
        database, target = _database_file(), Path(path).expanduser()
        if path.endswith(("/", os.sep)):
            target.mkdir(mode=0o700, parents=True, exist_ok=True)
        saved = backups.back_up(database, target)
        backups.note_backup(database)
        shell.show({"path": str(saved.resolve()), "bytes": saved.stat().st_size})

    text = "Save a consistent copy of the database to a file or folder, while serving or not."
    return command("backup", text, [click.Argument(["path"])], run)


def restore() -> click.Command:
    def run(path: Path) -> None:
        kept = backups.restore(path.expanduser(), _database_file())
        shell.show({"restored": str(path), "replaced_kept_at": kept and str(kept)})

    text = "Check a backup, then put it in place of the database, which is kept beside it."
    return command("restore", text, [click.Argument(["path"], type=Path)], run)


def copy_to_postgres() -> click.Command:
    async def copy(loaded: settings.Settings) -> dict[str, int]:
        db = await open_database(loaded)
        try:
            return await db.write(lambda tx: copy_from_sqlite.copy_into(tx, loaded.db_path))
        finally:
            await db.close()

    def run() -> None:
        if not (loaded := settings.load()).database_url:
            raise Invalid("set AGENTMEM_DATABASE_URL to the empty PostgreSQL database to copy into")
        configure_logging("warning")
        shell.show({"rows": asyncio.run(copy(loaded))})

    text = "Copy all of AGENTMEM_DB_PATH into the empty database at AGENTMEM_DATABASE_URL, and verify it."
    return command("copy-to-postgres", text, [], run)


def new_key(name: str) -> click.Command:
    def run(format: str, **arguments: Any) -> None:
        reply = shell.call(name, arguments)
        shell.show(reply if shell.wants_json() else reply["key"])

    operation = OPERATIONS[name]
    format_ = click.Option(
        ["--format"], type=click.Choice(["key", "json"]), default="key", help="The bare key, or all about it."
    )
    return command(operation.command.split()[-1], operation.description, [*options(operation), format_], run)


def _until_stopped(name: str, text: str) -> click.Command:
    def run() -> None:
        from sidecar.console.routes import routes
        from sidecar.web import server

        loaded = settings.load()
        configure_logging(loaded.log_level)
        server.run(server.serve(loaded, routes) if name == "serve" else server.work(loaded))

    return command(name, text, [], run)


def console() -> click.Command:
    def run() -> None:
        loaded = settings.load()
        target = server_for_commands(
            loaded, click.get_current_context().meta.get("claims", {}).get("project") or loaded.project
        )
        if not (target or loaded.database_url or loaded.db_path.exists()):
            raise Invalid(f"there is no database at {loaded.db_path}; for a server elsewhere, set AGENTMEM_URL")
        base = (target and target.url.value) or url_of(loaded)
        shell.show({"url": base + shell.call("console_link", {})["path"]})

    return command("console", OPERATIONS["console_link"].description, [], run)


def test_llm() -> click.Command:
    def run() -> None:
        if not (reply := shell.call("test_llm", {}))["ok"]:
            raise Unavailable(reply["error"])
        shell.show(reply)

    return command("test-llm", OPERATIONS["test_llm"].description, [], run)


def version() -> click.Command:
    return command("version", "Print the version.", [], lambda: shell.show({"version": __version__}))


def migrate() -> click.Command:
    async def upgrade() -> None:
        await (await open_database(loaded_here())).close()

    def loaded_here() -> settings.Settings:
        if not (loaded := settings.load()).database_url and not _database_file().exists():
            raise Invalid(f"there is no database at {loaded.db_path}; check AGENTMEM_DB_PATH")
        return loaded

    def run() -> None:
        configure_logging("warning")
        asyncio.run(upgrade())
        shell.show({"format": LATEST})

    return command(
        "migrate", "Upgrade the database to this version's format now, as a server does at its start.", [], run
    )


def completion() -> click.Command:
    def run(shell: str | None) -> None:
        name = shell or Path(os.environ.get("SHELL", "")).name
        if not (kind := get_completion_class(name)) or name not in _SHELLS:
            raise Invalid(f"name your shell: {', '.join(_SHELLS)}")
        print(kind(click.get_current_context().find_root().command, {}, "agentmem", "_AGENTMEM_COMPLETE").source())

    text = "Print the script that completes commands and flags. Add it to your shell's start-up file."
    argument = click.Argument(["shell"], required=False, type=click.Choice(_SHELLS))
    return click.Command("completion", help=text, params=[argument], callback=run)


def _run_by_hosts(name: str, text: str, *parameters: click.Parameter) -> click.Command:
    """Only its help is here: `main` starts it before the rest of the command line is imported."""

    def run(**_: Any) -> None:
        raise Invalid(f"`{name}` must be the first argument")

    return click.Command(name, help=text, params=list(parameters), callback=run)


def hook() -> click.Command:
    text = "Handle one event of a coding agent, from standard input. Always exits 0."
    return _run_by_hosts("hook", text, click.Argument(["host"]), click.Argument(["event"], required=False))


def mcp() -> click.Command:
    host = click.Option(["--host"], metavar="NAME", help="The agent that is calling.")
    return _run_by_hosts("mcp", "Serve MCP on standard input and output, relayed to the server.", host)


BUILDERS = {
    **setup.BUILDERS,
    "completion": completion,
    "migrate": migrate,
    "hook": hook,
    "mcp": mcp,
    "session": session,
    "context": lambda: _asking("context"),
    "search": lambda: _asking("search"),
    "sync": sync,
    "state": state,
    "remember": remember,
    "export": export.command,
    "import": importing.command,
    "backup": backup,
    "restore": restore,
    "key create": lambda: new_key("create_key"),
    "key rotate": lambda: new_key("rotate_key"),
    "serve": lambda: _until_stopped("serve", "Serve REST and MCP on AGENTMEM_HOST:AGENTMEM_PORT, and run jobs."),
    "worker": lambda: _until_stopped("worker", "Run background jobs and the schedule, without serving."),
    "console": console,
    "copy-to-postgres": copy_to_postgres,
    "test-llm": test_llm,
    "version": version,
}
