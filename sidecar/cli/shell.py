"""What every command shares: common flags, standard input, and printing."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import click

from sidecar.cli.backend import Backend, connect
from sidecar.errors import Invalid
from sidecar.files import decode
from sidecar.telemetry import configure_logging
from sidecar.text.values import Json, loads


def _claim(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta.setdefault("claims", {})[parameter.name] = value


def _want_json(context: click.Context, parameter: click.Parameter, value: bool) -> None:
    context.meta["json"] = value


def json_option() -> click.Option:
    text = "Print JSON, also on a terminal."
    return click.Option(["--json"], is_flag=True, help=text, expose_value=False, callback=_want_json)


def wants_json() -> bool:
    context = click.get_current_context()
    return bool(context.meta.get("json")) or context.params.get("format") == "json"


def is_for_person() -> bool:
    return sys.stdout.isatty() and not wants_json()


def common_options() -> list[click.Option]:
    flags = {
        ("--project", "--user", "-u", "project"): "The project; default AGENTMEM_PROJECT, or this repository's.",
        ("--agent",): "Act as this agent.",
        ("--session",): "Act within this session.",
    }
    claims = [
        click.Option(list(names), help=text, expose_value=False, callback=_claim) for names, text in flags.items()
    ]
    return [*claims, json_option()]


def execute(work: Callable[[Backend], Awaitable[Any]]) -> Any:
    configure_logging("warning")

    async def run() -> Any:
        async with connect(click.get_current_context().meta.get("claims", {})) as backend:
            return await work(backend)

    return asyncio.run(run())


def call(name: str, arguments: Json) -> Any:
    given = {key: value for key, value in arguments.items() if value is not None}
    return execute(lambda backend: backend.call(name, given))


def show(reply: Any) -> None:
    if is_for_person():
        from sidecar.cli import display

        display.show(click.get_current_context().command_path.partition(" ")[2], reply)
    else:
        print(reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False, indent=2))


def read_text() -> str:
    """Standard input, unless that is a terminal."""
    return "" if sys.stdin is None or sys.stdin.isatty() else decode(sys.stdin.buffer.read())


def read_json(text: str | None, name: str) -> Any:
    """The argument, or standard input when it is absent or `-`."""
    if text in (None, "-"):
        text = read_text()
    if not text or not text.strip():
        raise Invalid(f"{name}: give JSON as an argument or on standard input")
    return loads(text.removeprefix("\ufeff"), name)
