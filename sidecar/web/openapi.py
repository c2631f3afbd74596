"""The OpenAPI document, derived from the registry."""

import re
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from sidecar import __version__, limits, replies
from sidecar.memory.filters import Filters
from sidecar.memory.kinds import KINDS
from sidecar.operations import OPERATIONS, Operation
from sidecar.text.values import Json
from sidecar.web import joining

_TEXT = {"text/plain": {"schema": {"type": "string"}}}
_LINES = {"application/x-ndjson": {"schema": {"type": "string"}}}
_HEADERS = {
    "X-Agent": "The calling agent, unless the key names one.",
    "X-Session": "The calling session.",
    "X-Branch": "The git branch that the caller is on.",
    "X-Commit": "The commit that the caller has checked out.",
    "Idempotency-Key": "Makes a write safe to retry for a day.",
}


class _Components:
    def __init__(self) -> None:
        self.schemas: Json = {}

    def schema(self, type_: Any, group: str) -> Json:
        schema = TypeAdapter(type_).json_schema(ref_template=f"#/components/schemas/{group}{{model}}")
        self.schemas |= {group + name: each for name, each in schema.pop("$defs", {}).items()}
        return schema

    def replies(self, output: Any, *, or_text: bool = False) -> Json:
        def content(type_: Any) -> Json:
            return {"application/json": {"schema": self.schema(list[type_], "")["items"]}}

        return {
            "200": {"description": "Success", "content": content(output) | (_TEXT if or_text else {})},
            "default": {"description": "An error", "content": content(replies.Error)},
        }


def _describe(operation: Operation, components: _Components) -> Json:
    schema = components.schema(operation.input, "Input")
    fields = dict(schema.get("properties", {}))
    project = {"type": "string", "minLength": 1, "maxLength": limits.PROJECT_CHARS, "pattern": "^[^/,*]+$"}
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": fields.pop(name, project)}
        for name in re.findall(r"{(\w+)}", operation.path)
    ]
    required = [name for name in schema.get("required", []) if name in fields]
    described: Json = {}
    if operation.body:
        body, required = fields.pop(operation.body), []
    elif operation.method in ("GET", "DELETE") or not fields:
        body = None
    else:
        body, fields = schema | {"properties": fields, "required": required}, {}
    responses = components.replies(operation.output, or_text="format" in operation.input.model_fields)
    if operation.stream == "out":
        responses["200"]["content"] = _LINES
    responses[str(operation.status)] = responses.pop("200")
    if operation.stream == "in":
        described["requestBody"] = {"required": True, "content": _LINES}
    elif body:
        described["requestBody"] = {"required": True, "content": {"application/json": {"schema": body}}}
    parameters += [
        {"name": name, "in": "query", "required": name in required, "schema": each} for name, each in fields.items()
    ]
    parameters += [
        {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
        for name, text in _HEADERS.items()
        if operation.in_project and (operation.changes_data or name != "Idempotency-Key")
    ]
    return described | {
        "operationId": operation.name,
        "description": f"{operation.description} Needs the {operation.role} role.",
        "parameters": parameters,
        "responses": responses,
    }


@cache
def document() -> Json:
    components = _Components()
    paths: Json = {
        "/health": {"get": {"security": [], "responses": components.replies(replies.Health)}},
        "/ready": {"get": {"security": [], "responses": components.replies(replies.Ready)}},
        "/metrics": {"get": {"responses": components.replies(str, or_text=True)}},
        joining.PATH: {
            "post": {
                "description": "Exchange an invitation's token for a key. A key sent with it gains the projects.",
                "security": [],
                "parameters": [
                    {"name": joining.HEADER, "in": "header", "required": True, "schema": {"type": "string"}}
                ],
                "responses": components.replies(replies.Joined),
            }
        },
    }
    for operation in OPERATIONS.values():
        paths.setdefault(operation.path, {})[operation.method.lower()] = _describe(operation, components)
    # `data` and `filters` are checked against these once the kind is known.
    models: list[type] = [*(kind.fields for kind in KINDS.values()), Filters]
    for model in models:
        components.schemas[f"Input{model.__name__}"] = components.schema(model, "Input")
    return {
        "openapi": "3.1.0",
        "info": {"title": "agentmem", "version": __version__},
        "security": [{"key": []}],
        "paths": paths,
        "components": {"schemas": components.schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }
