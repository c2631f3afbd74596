"""Input schemas without `$ref` or `anyOf`, which several agent hosts cannot read."""

from typing import Any

from pydantic import BaseModel

from sidecar.text.values import Json, loads

_KEPT = ("type", "description", "enum", "default", "required")


def flat_schema(model: type[BaseModel]) -> Json:
    schema = model.model_json_schema()
    flat = _flatten(schema, schema.get("$defs", {}))
    flat.pop("description", None)
    return {"properties": {}} | flat


def _flatten(node: Json, definitions: Json) -> Json:
    if "$ref" in node:
        rest = {key: value for key, value in node.items() if key != "$ref"}
        return _flatten(definitions[node["$ref"].rsplit("/", 1)[1]] | rest, definitions)
    if "anyOf" in node:  # an optional value; the first choice is the value
        rest = {key: value for key, value in node.items() if key != "anyOf"}
        return _flatten(node["anyOf"][0] | rest, definitions)
    flat = {key: node[key] for key in _KEPT if node.get(key) is not None}
    if node.get("type") == "array":
        flat["items"] = _flatten(node.get("items", {}), definitions)
    if "properties" in node:
        flat["properties"] = {name: _flatten(each, definitions) for name, each in node["properties"].items()}
    return flat


def from_text(arguments: Json, schema: Json) -> Json:
    """Read arrays and objects that arrive as text, as from flags, URLs and some models. Text stays text."""
    return {name: _read(name, value, schema["properties"].get(name, {})) for name, value in arguments.items()}


def _read(name: str, value: Any, schema: Json) -> Any:
    if not isinstance(value, str) or schema.get("type") not in ("array", "object"):
        return value
    return loads(value, name) if schema["type"] == "object" else list_from_text(name, value)


def list_from_text(name: str, value: str) -> Any:
    """Read `["a", "b"]` or `a,b`."""
    if value.lstrip().startswith("["):
        return loads(value, name)
    return [part.strip() for part in value.split(",") if part.strip()]
