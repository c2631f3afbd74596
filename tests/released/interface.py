"""The public interface as flat facts, and what counts as breaking them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from prometheus_client.parser import text_string_to_metric_families
from support.client import Client
from support.mcp_client import rpc
from support.replies import ok

from sidecar.cli.root import BUILDERS
from sidecar.memory.filters import Filters
from sidecar.memory.kinds import KINDS
from sidecar.settings import Settings

SNAPSHOT = Path(__file__).with_name("interface.json")

Facts = dict[str, dict[str, Any]]

_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_ROLES = ["read", "write", "admin"]


def _choices(schema: dict, root: dict) -> list[dict]:
    if "$ref" in schema:
        target = root
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        return _choices(target, root)
    branches = schema.get("anyOf") or schema.get("oneOf")
    return [choice for branch in branches for choice in _choices(branch, root)] if branches else [schema]


def _flatten(name: str, schemas: list[dict], root: dict, required: bool = False) -> Iterator[tuple[str, dict]]:
    """`schemas` are alternatives for one value. Its fields follow as `name.field`, and its items as `name[]`."""
    choices = [choice for schema in schemas for choice in _choices(schema, root)]
    types = [choice.get("type", "any") for choice in choices]
    fact: dict[str, Any] = {"types": sorted({each for t in types for each in (t if isinstance(t, list) else [t])})}
    if required:
        fact["required"] = True
    for schema in () if " reply" in name else (*choices, *schemas):
        fact |= {key: schema[key] for key in (*_LOWER, *_UPPER, "enum", "pattern", "default") if key in schema}
    yield name, fact
    objects = [choice for choice in choices if "properties" in choice]
    for field in dict.fromkeys(field for each in objects for field in each["properties"]):
        found = [each["properties"][field] for each in objects if field in each["properties"]]
        yield from _flatten(f"{name}.{field}", found, root, all(field in each.get("required", ()) for each in objects))
    if items := [choice["items"] for choice in choices if choice.get("items")]:
        yield from _flatten(f"{name}[]", items, root)


def _routes(document: dict) -> Iterator[tuple[str, dict]]:
    for path, methods in document["paths"].items():
        for method, described in methods.items():
            route = f"{method.upper()} {path.replace('/v1/projects/{project}', 'P')}"
            yield route, {}
            for each in described.get("parameters", ()):
                name = f"{route}.{each['in']}:{each['name']}"
                yield from _flatten(name, [each["schema"]], document, each.get("required", False))
            for media, body in described.get("requestBody", {}).get("content", {}).items():
                yield from _flatten(f"{route} body:{media}", [body.get("schema", {})], document)
            for status, reply in described["responses"].items():
                for media, body in reply.get("content", {}).items() if status.startswith("2") else ():
                    yield from _flatten(f"{route} reply:{status}:{media}", [body.get("schema", {})], document)


def _tools(admin: Client) -> Iterator[tuple[str, dict]]:
    """By role, so that a tool which comes to need a stronger key is missed."""
    for role in _ROLES:
        caller = admin.using(key=admin.server.key("*", role=role))
        for label, query in (("default tool", {}), ("tool", {"tools": "all"})):
            for tool in ok(caller.request("POST", "/mcp", rpc("tools/list"), **query))["result"]["tools"]:
                yield f"{label} {tool['name']} for {role}", {}
                yield from _flatten(f"{label} {tool['name']}", [tool["inputSchema"]], {})


def _commands() -> Iterator[tuple[str, dict]]:
    for name, build in BUILDERS.items():
        yield f"command {name}", {}
        parameters = build().params
        arguments = [each for each in parameters if isinstance(each, click.Argument)]
        for each in parameters:
            fact = {"required": True} if each.required else {}
            if isinstance(each.type, click.Choice):
                fact["enum"] = list(each.type.choices)
            if isinstance(each.default, str | int):
                fact["default"] = each.default
            fact["types"] = ["switch" if getattr(each, "is_flag", False) else "value"]
            for flag in [f"argument{arguments.index(each)}"] if each in arguments else each.opts + each.secondary_opts:
                yield f"command {name}.{flag}", fact


def describe(admin: Client) -> Facts:
    facts = dict([*_routes(admin.server.openapi), *_tools(admin), *_commands()])
    # OpenAPI shows a record's data and the filters as any object.
    models = {f"fields {name}": kind.fields for name, kind in KINDS.items()} | {"filters": Filters, "setting": Settings}
    for name, model in models.items():
        schema = model.model_json_schema()
        facts |= dict(_flatten(name, [schema], schema))
    for name, kind in KINDS.items():
        for field in kind.required:
            facts[f"fields {name}.{field}"]["required"] = True
    for family in text_string_to_metric_families(admin.request("GET", "/metrics").text):
        if family.name.startswith("agentmem_") and not family.name.endswith("_created"):
            facts[f"metric {family.name}"] = {}
    return json.loads(json.dumps(facts))


def _narrowed_input(old: dict, new: dict) -> Iterator[str]:
    if "any" not in new.get("types", ()) and not set(old.get("types", ())) <= set(new.get("types", ())):
        yield "takes fewer types"
    if "enum" in new and not all(value in new["enum"] for value in old.get("enum", [...])):
        yield "takes fewer values"
    yield from (f"has a higher {key}" for key in _LOWER if key in new and new[key] > old.get(key, float("-inf")))
    yield from (f"has a lower {key}" for key in _UPPER if key in new and new[key] < old.get(key, float("inf")))
    if new.get("pattern") not in (None, old.get("pattern")):
        yield "has another pattern"
    if "default" in old and new.get("default") != old["default"]:
        yield "has another default"
    if new.get("required") and not old.get("required"):
        yield "is now required"


def _widened_reply(old: dict, new: dict) -> Iterator[str]:
    if "any" not in old["types"] and not set(new["types"]) <= set(old["types"]):
        yield "has a new type"
    if old.get("required") and not new.get("required"):
        yield "may now be absent"


def breaks(released: Facts, now: Facts) -> list[str]:
    found = [f"{name} is gone" for name in released if name not in now]
    for name, fact in now.items():
        if name in released:
            compare = _widened_reply if " reply" in name else _narrowed_input
            found += [f"{name} {how}" for how in compare(released[name], fact)]
        elif fact.get("required") and " reply" not in name and name.rpartition(".")[0] in released:
            found.append(f"{name} is new and required")
    return found


def released() -> Facts:
    return json.loads(SNAPSHOT.read_text(encoding="utf-8"))


def save(facts: Facts) -> None:
    lines = [f"{json.dumps(name)}: {json.dumps(facts[name], sort_keys=True)}" for name in sorted(facts)]
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
