"""Finds the command, runs it, and turns any failure into `Error: ...` and exit status 1."""

import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial

import click

from sidecar.cli import commands, generated, help
from sidecar.client.failures import Failure
from sidecar.errors import Problem
from sidecar.operations import OPERATIONS

BUILDERS: dict[str, Callable[[], click.Command]] = {
    **{operation.command: partial(generated.for_operation, operation) for operation in OPERATIONS.values()},
    **commands.BUILDERS,
}

_FLAG = re.compile(r"--[A-Za-z][\w-]*(=.*)?|-[A-Za-z](=.*|\S*)", re.DOTALL)


class Commands(click.Group):
    """Builds only the command that is asked for."""

    def __init__(self, prefix: str = "", text: str | None = None) -> None:
        super().__init__(
            prefix.strip() or "agentmem", help=text, context_settings={"help_option_names": ["-h", "--help"]}
        )
        self._prefix = prefix

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(
            {name.removeprefix(self._prefix).split()[0] for name in BUILDERS if name.startswith(self._prefix)}
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = self._prefix + cmd_name
        if name in BUILDERS:
            return help.with_example(name, BUILDERS[name]())
        return Commands(f"{name} ", f"Commands for the {name}.") if _is_group(name) else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        names = self.list_commands(ctx)
        if not self._prefix:
            help.write_commands(names, formatter)
            return
        with formatter.section("Commands"):
            formatter.write_dl([(name, BUILDERS[self._prefix + name]().help or "") for name in names])


def _is_group(name: str) -> bool:
    return any(each.startswith(f"{name} ") for each in BUILDERS)


def root() -> Commands:
    return Commands(
        text="Memory for teams of coding agents. `agentmem COMMAND --help` shows a command's flags and an example."
    )


def _command_first(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split off the command's words, wherever they stand among the flags."""
    words: list[str] = []
    rest = list(arguments)
    place = 0
    while place < len(rest) and (not words or _is_group(" ".join(words))):
        token = rest[place]
        if not token.startswith("-"):
            words.append(rest.pop(place))
            continue
        following = " ".join([*words, *rest[place + 1 : place + 2]])
        # The word after a flag is its value, unless it is the only thing left that could be the command.
        is_command = _known(following) and not any(_known(" ".join([*words, t])) for t in rest[place + 2 :])
        place += 1 if "=" in token or token == "--json" or is_command else 2
    return words, rest


def _known(name: str) -> bool:
    return name in BUILDERS or _is_group(name)


def _flags_then_text(command: click.Command, rest: list[str]) -> list[str]:
    """Keep text that only starts with a dash, such as a Markdown list, from being read as a flag."""
    valued = {flag for p in command.params if isinstance(p, click.Option) and not p.is_flag for flag in p.opts}
    flags: list[str] = []
    text: list[str] = []
    tokens = iter(rest)
    for token in tokens:
        if token == "--":
            text += tokens
        elif token in valued:
            flags += [token, *(value for value in [next(tokens, None)] if value is not None)]
        elif token[2:3] == "=" and token[:2] in valued:
            flags += [token[:2], token[3:]]
        else:
            (flags if _FLAG.fullmatch(token) else text).append(token)
    return [*flags, "--", *text] if text else flags


def run(arguments: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    words, rest = _command_first(["version"] if list(arguments) == ["--version"] else arguments)
    if words == ["help"] or not arguments:
        words, rest = rest, ["--help"]
    try:
        if builder := BUILDERS.get(" ".join(words)):
            rest = _flags_then_text(builder(), rest)
        elif (not words or _known(" ".join(words))) and not {"-h", "--help"} & set(rest):
            raise click.UsageError(f"name a command; `{' '.join(['agentmem', *words])} --help` lists them")
        status = root().main([*words, *rest], "agentmem", standalone_mode=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except click.NoSuchOption as error:
        takes_text = words in (["search"], ["remember"], ["state"])
        message = error.format_message() + " If it is part of your text, put the whole text in quotes." * takes_text
    except click.ClickException as error:
        message = error.format_message()
    except click.Abort:
        message = "interrupted"
    except Problem as problem:
        message = problem.message
    except Failure as failure:
        message = str(failure)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    print(f"Error: {message}", file=sys.stderr)
    return 1
