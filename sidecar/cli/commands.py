"""Commands whose shape is fixed by habit, or that are not one operation."""

from pathlib import Path
from typing import Any

import click

from sidecar import __version__, settings
from sidecar.cli import shell
from sidecar.cli.export import write_markdown
from sidecar.cli.generated import command, options
from sidecar.operations import OPERATIONS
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


def export() -> click.Command:
    def run(target: Path, **arguments: Any) -> None:
        given = {name: value for name, value in arguments.items() if value is not None}
        shell.show(shell.execute(lambda backend: write_markdown(backend, target, given)))

    target = click.Option(["--target"], required=True, type=Path, metavar="DIR", help="The folder to write.")
    parameters = [target, *options(OPERATIONS["export_markdown"], ["cursor"])]
    return command("export", "Write the project as linked Markdown files.", parameters, run)


def new_key(name: str) -> click.Command:
    def run(format: str, **arguments: Any) -> None:
        reply = shell.call(name, arguments)
        shell.show(reply if format == "json" else reply["key"])

    operation = OPERATIONS[name]
    format_ = click.Option(
        ["--format"], type=click.Choice(["key", "json"]), default="key", help="The bare key, or all about it."
    )
    return command(operation.command.split()[-1], operation.description, [*options(operation), format_], run)


def serve() -> click.Command:
    def run() -> None:
        from sidecar.web import server

        loaded = settings.load()
        configure_logging(loaded.log_level)
        server.run(server.serve(loaded))

    return command("serve", "Serve REST and MCP on AGENTMEM_HOST:AGENTMEM_PORT, and run background jobs.", [], run)


def version() -> click.Command:
    return command("version", "Print the version.", [], lambda: shell.show({"version": __version__}))


BUILDERS = {
    "session": session,
    "state": state,
    "export": export,
    "key create": lambda: new_key("create_key"),
    "key rotate": lambda: new_key("rotate_key"),
    "serve": serve,
    "version": version,
}
