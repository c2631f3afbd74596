"""Writes the Python client's methods from the registry of operations."""

import json
import keyword
import re
import textwrap
from collections.abc import Iterator
from types import UnionType
from typing import Union, get_args, get_origin

from pydantic import BaseModel

from sidecar.operations import OPERATIONS, Operation
from sidecar.text.values import Json

_HEAD = '''"""One method for each operation. {note}"""

# The methods are only declarations, and `method` supplies their bodies.
# mypy: disable-error-code="empty-body"
# fmt: off

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sidecar import replies
from sidecar.client.binding import method
from sidecar.client.routes import Route


class Methods:'''
_PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "object": "Mapping[str, Any]"}
_WIDTH = 108


def method_name(operation: Operation) -> str:
    return operation.name + "_" * keyword.iskeyword(operation.name)


def _argument_type(schema: Json) -> str:
    if "enum" in schema:
        return f"Literal{json.dumps(schema['enum'])}"
    if schema.get("type") == "array":
        return f"Sequence[{_argument_type(schema['items'])}]"
    return _PLAIN.get(schema.get("type", ""), "Any")


def _reply_type(returned: object) -> str:
    origin, inner = get_origin(returned), [_reply_type(each) for each in get_args(returned)]
    if origin in (Union, UnionType):
        return " | ".join(inner)
    if origin:
        return f"{_reply_type(origin)}[{', '.join(inner)}]"
    assert isinstance(returned, type)
    if issubclass(returned, BaseModel):  # a policy, which has the fields that `set_policy` takes
        return "dict[str, Any]"
    return f"replies.{returned.__name__}" if returned.__module__ == "sidecar.replies" else returned.__name__


def _parameters(operation: Operation) -> Iterator[str]:
    """The required fields come first, and may also be given by position."""
    fields, required = operation.schema["properties"], operation.schema.get("required", [])
    yield "self"
    yield from (f"{name}: {_argument_type(fields[name])}" for name in required)
    optional = [
        f"{name}: {_argument_type(each)} | None = None" for name, each in fields.items() if name not in required
    ]
    optional += ["idempotency_key: str | None = None"] * (operation.changes_data and not operation.stream)
    yield from ["*", *optional] if optional else ()


def _method(operation: Operation) -> Iterator[str]:
    reply = _reply_type(operation.returns)
    options = {
        "changes_data": operation.changes_data,
        "body": operation.body,
        "stream": operation.stream,
        "paged": reply.startswith("replies.Page"),
    }
    route = [repr(operation.method), repr(operation.path), *(f"{k}={v!r}" for k, v in options.items() if v)]
    yield f"    @method(Route({', '.join(route)}))".replace("'", '"')
    yield f"    def {method_name(operation)}("
    yield from (f"        {parameter}," for parameter in _parameters(operation))
    yield f"    ) -> {reply}:"
    text = re.sub(r'(["\\])', r"\\\1", operation.description)
    yield from textwrap.wrap(f'"""{text}"""', _WIDTH, initial_indent=" " * 8, subsequent_indent=" " * 8)


def lines(note: str) -> Iterator[str]:
    yield _HEAD.format(note=note)
    for operation in OPERATIONS.values():
        yield from (*_method(operation), "")
