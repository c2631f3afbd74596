"""A command for each operation, with a flag for each of its fields."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import click

from sidecar.cli import shell, syncing
from sidecar.client.repository import Repo, repository
from sidecar.hosts import checkout
from sidecar.operations import Operation
from sidecar.text.values import Json

_SHORT = {"type": "-t", "query": "-q", "limit": "-l"}
_METAVARS = {"array": "A,B", "object": "JSON", "integer": "N", "number": "N"}
# These come as the last argument, or on standard input.
_DOCUMENTS = ("data", "items")


def options(operation: Operation, skip: Sequence[str] = ()) -> list[click.Parameter]:
    parameters: list[click.Parameter] = []
    for name, schema in operation.schema["properties"].items():
        required = name in operation.schema.get("required", ())
        flags = [f"--{name.replace('_', '-')}", *([_SHORT[name]] if name in _SHORT else [])]
        default = f"Default: {schema['default']}." if schema.get("default") else ""
        text = f"{schema.get('description', '')} {default}".strip()
        if name in skip:
            continue
        if name in _DOCUMENTS or f"{{{name}}}" in operation.path:
            document = name in _DOCUMENTS
            parameters.append(click.Argument([name], required=not document, metavar="[JSON]" if document else None))
        elif schema.get("type") == "boolean":
            parameters.append(click.Option([f"{flags[0]}/--no-{flags[0][2:]}"], default=None, help=text))
        else:
            metavar = "|".join(schema.get("enum", ())) or _METAVARS.get(schema.get("type"), "TEXT")
            parameters.append(click.Option(flags, required=required, metavar=metavar, help=text))
    return parameters


def command(name: str, text: str, parameters: list[click.Parameter], callback: Callable[..., Any]) -> click.Command:
    taken = {parameter.name for parameter in parameters}
    common = [option for option in shell.common_options() if option.name not in taken]
    return click.Command(name, help=text, params=[*parameters, *common], callback=callback)


def for_operation(operation: Operation) -> click.Command:
    def run(**arguments: Any) -> None:
        shell.show(syncing.call(operation.name, _with_documents(arguments)))

    return command(operation.command.split()[-1], operation.description, options(operation), run)


def add_hashes(data: object) -> None:
    here = os.path.realpath(".")
    checkout.add_hashes(data, repository(here) or Repo(here, os.path.join(here, ".git")))


def _with_documents(arguments: Json) -> Json:
    if "data" in arguments:
        arguments["data"] = shell.read_json(arguments["data"], "data")
        add_hashes(arguments["data"])
    if "items" in arguments:
        items = shell.read_json(arguments["items"], "items")
        arguments["items"] = items.get("items", items) if isinstance(items, dict) else items
        for item in arguments["items"] if isinstance(arguments["items"], list) else ():
            if isinstance(item, dict):
                add_hashes(item.get("data"))
    return arguments
