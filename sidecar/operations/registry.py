"""An operation is declared once. Routes, tools, commands, OpenAPI and the reference derive from it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import Field

from sidecar.memory.caller import Role
from sidecar.memory.inputs import Input, Label
from sidecar.operations.schemas import flat_schema
from sidecar.text.values import Json, one_line

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])

PROJECT_PATH = "/v1/projects/{project}"


class NoInput(Input):
    pass


class OneSession(Input):
    id: Label = Field(description="The session's id.")


class Page(list[Json]):
    """An array with more to come."""

    next_cursor: str | None = None


@dataclass(frozen=True)
class Operation:
    name: str
    method: str
    path: str
    role: Role
    input: type[Input]
    output: Any
    description: str
    run: Callable[..., Awaitable[Any]]
    command: str
    body: str | None  # the field that the whole REST body fills, if it is not the fields themselves
    tool_fields: tuple[str, ...] | None  # set for the default tools: the few arguments that they list
    changes_data: bool
    status: int
    whole_server: bool  # needs a key that covers every project
    stream: Literal["in", "out"] | None  # over REST, JSON Lines that are read or written a page at a time

    @property
    def in_project(self) -> bool:
        return self.path.startswith(PROJECT_PATH)

    @cached_property
    def schema(self) -> Json:
        return flat_schema(self.input)


OPERATIONS: dict[str, Operation] = {}


def operation(
    route: str,
    role: Role,
    output: Any,
    *,
    command: str | None = None,
    body: str | None = None,
    tool: tuple[str, ...] | None = None,
    changes_data: bool | None = None,
    status: int = 200,
    whole_server: bool = False,
    stream: Literal["in", "out"] | None = None,
) -> Callable[[F], F]:
    """Register `async def name(call, args)`. In `route`, `P` stands for the project's path."""

    def register(function: F) -> F:
        method, path = route.split()
        name = function.__name__.rstrip("_")
        OPERATIONS[name] = Operation(
            name=name,
            method=method,
            path=PROJECT_PATH + path[1:] if path.startswith("P") else path,
            role=role,
            input=get_type_hints(function)["args"],
            output=output,
            description=one_line(function.__doc__ or ""),
            run=function,
            command=command or name.replace("_", "-"),
            body=body,
            tool_fields=tool,
            whole_server=whole_server,
            stream=stream,
            status=status,
            changes_data=(role != "read" and method != "GET") if changes_data is None else changes_data,
        )
        return function

    return register
