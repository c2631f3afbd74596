"""An operation is declared once. Routes, tools, commands, OpenAPI and the reference derive from it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from types import GenericAlias
from typing import Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import Field

from sidecar.memory.caller import Caller, Role
from sidecar.memory.inputs import Input, Label
from sidecar.operations.schemas import flat_schema
from sidecar.replies import Page
from sidecar.text.values import Json, one_line

F = TypeVar("F", bound=Callable[..., Awaitable[object]])

PROJECT_PATH = "/v1/projects/{project}"


class NoInput(Input):
    pass


class OneSession(Input):
    id: Label = Field(description="The session's id.")


@dataclass(frozen=True)
class Operation:
    name: str
    method: str
    path: str
    role: Role
    input: type[Input]
    output: object  # the type of its JSON reply
    returns: object  # as the function declares it, which may be a `Page`, or text
    description: str
    run: Callable[..., Awaitable[object]]
    command: str
    body: str | None  # the input field that receives the whole REST body; None if the body holds the fields
    tool_fields: tuple[str, ...] | None  # the arguments shown in the default MCP tool list; None if not listed
    changes_data: bool
    status: int
    whole_server: bool  # needs a key that covers every project
    stream: Literal["in", "out"] | None  # over REST, JSON Lines that are read or written a page at a time

    @property
    def in_project(self) -> bool:
        return self.path.startswith(PROJECT_PATH)

    def is_open_to(self, caller: Caller) -> bool:
        """A grant stays within its project's memories. Otherwise it could make a key or link that outlasts it."""
        return not caller.is_grant or self.in_project or self.name in ("whoami", "list_projects")

    @cached_property
    def schema(self) -> Json:
        return flat_schema(self.input)


OPERATIONS: dict[str, Operation] = {}


def _json_reply(returned: object) -> object:
    """The JSON type of a reply: `Page[X]` becomes `list[X]`, and `X | str` becomes `X`, since text is not JSON."""
    match get_args(returned):
        case [item] if get_origin(returned) is Page:
            return GenericAlias(list, item)
        case [reply, text] if text is str:
            return reply
    return returned


def operation(
    route: str,
    role: Role,
    *,
    command: str | None = None,
    body: str | None = None,
    tool: tuple[str, ...] | None = None,
    changes_data: bool | None = None,
    status: int = 200,
    whole_server: bool = False,
    stream: Literal["in", "out"] | None = None,
) -> Callable[[F], F]:
    """Register `async def name(call: Call, args: SomeInput) -> SomeReply`. Its docstring is shown to users.

    In `route`, `P` stands for the project's path.
    """

    def register(function: F) -> F:
        method, path = route.split()
        assert "{" not in path.replace("{id}", ""), "commands can fill in only {id} in a path"
        name, hints = function.__name__.rstrip("_"), get_type_hints(function)
        OPERATIONS[name] = Operation(
            name=name,
            method=method,
            path=PROJECT_PATH + path[1:] if path.startswith("P") else path,
            role=role,
            input=hints["args"],
            output=_json_reply(hints["return"]),
            returns=hints["return"],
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
