"""The flags of the commands that set a machine up. Their code is imported only when one of them runs."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import click

from sidecar.cli import generated, shell
from sidecar.operations import OPERATIONS

_HOSTS = (
    "claude-code, codex, cursor, gemini, antigravity, grok, copilot, vscode, claude-desktop, opencode, hermes "
    "or openclaw"
)


def _run(module: str, name: str) -> Callable[..., Any]:
    return lambda **arguments: getattr(import_module(f"sidecar.cli.{module}"), name)(**arguments)


def _command(module: str, name: str, text: str, *parameters: click.Parameter) -> click.Command:
    return click.Command(name, help=text, params=[*parameters, shell.json_option()], callback=_run(module, name))


def _project_option(text: str) -> click.Option:
    return click.Option(["--project", "--user", "-u", "project"], help=text)


def _host_option() -> click.Option:
    return click.Option(["--host"], multiple=True, metavar="NAME", help=f"{_HOSTS}. Repeatable; default all found.")


def _host_options() -> list[click.Option]:
    return [
        _host_option(),
        click.Option(["--dry-run"], is_flag=True, help="Say what would change, and change nothing."),
        click.Option(["--strict"], is_flag=True, help="Fail, changing nothing, if any host cannot be done."),
    ]


def up() -> click.Command:
    return _command(
        "setup.up",
        "up",
        "Give this repository memory: start a server that keeps running, make your key, attach your coding agents, "
        "and import the git history and the instruction and decision files. It is safe to run again.",
        _project_option("The project's name; default the remote's, or the folder's."),
        click.Option(["--name"], help="Your name, as teammates see it; default git's user.name. Used the first time."),
        _host_option(),
        click.Option(["--no-import"], is_flag=True, help="Leave the history and the files out."),
    )


def invite() -> click.Command:
    parameters = [
        click.Argument(["name"], nargs=-1, required=True, metavar="NAME"),
        click.Option(["--projects"], metavar="A,B", help="Names, or * for all; default this repository's project."),
        *generated.options(OPERATIONS["invite"], skip=["name", "projects"]),
        click.Option(["--url"], help="Where the teammate reaches the server; default its AGENTMEM_PUBLIC_URL."),
    ]
    text = "Print the line that a teammate runs to join. It holds a token that works once, and no key."
    return generated.command("invite", text, parameters, _run("setup.team", "invite"))


def join() -> click.Command:
    return _command(
        "setup.team",
        "join",
        "Accept an invitation: get your own key, attach your coding agents, and link this repository.",
        click.Argument(["url"]),
        click.Argument(["token"]),
        _host_option(),
        click.Option(["--replace"], is_flag=True, help="Switch from the server that this machine uses now."),
    )


def install() -> click.Command:
    return _command(
        "installing",
        "install",
        "Give the coding agents on this machine hooks and tools.",
        click.Option(["--url"], help="The server; default AGENTMEM_URL, the saved one, or this machine's."),
        click.Option(["--key"], help="Default AGENTMEM_API_KEY, or the saved one."),
        _project_option("Link this repository to it; default the key's only one."),
        *_host_options(),
    )


def uninstall() -> click.Command:
    text = "Take our entries out of the agents' settings. Memories stay."
    return _command("installing", "uninstall", text, *_host_options())


def link() -> click.Command:
    return _command(
        "installing",
        "link",
        "Tie this repository to a project, in your own settings.",
        click.Argument(["name"], required=False, metavar="[PROJECT]"),
        _project_option("The same as PROJECT; default the key's only one."),
        click.Option(["--remove"], is_flag=True, help="Untie it."),
    )


def doctor() -> click.Command:
    text = "Check the server, key, model, queue, spool and agents, and say how to fix them. Exits 1 on an error."
    return _command("doctor", "doctor", text, _project_option("Default: this folder's."))


BUILDERS: dict[str, Callable[[], click.Command]] = {
    "up": up,
    "down": lambda: _command("setup.up", "down", "Stop the server that `up` started, until the next `up`."),
    "invite": invite,
    "join": join,
    "install": install,
    "uninstall": uninstall,
    "link": link,
    "status": lambda: _command("doctor", "status", "Say whether the server runs, and when agents captured."),
    "doctor": doctor,
}
