"""Holds replies to the OpenAPI document that their server publishes."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import httpx2
from jsonschema import Draft202012Validator, ValidationError, validators


class Contract:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        templates = sorted(document["paths"], key=lambda template: template.count("{"))
        self._routes = [(re.compile(re.sub(r"\{\w+\}", "[^/]+", template)), template) for template in templates]
        self._passed: set[int] = set()
        self._validator = validators.extend(Draft202012Validator, {"$ref": self._follow})({})

    def _follow(self, validator: Any, ref: str, value: Any, _: Any) -> Iterator[ValidationError]:
        """Tests read the same records again and again, and checking one costs more than the server's reply."""
        if (case := hash((ref, json.dumps(value)))) not in self._passed:
            schema = self._document["components"]["schemas"][ref.removeprefix("#/components/schemas/")]
            if not (errors := list(validator.descend(value, schema))):
                self._passed.add(case)
            yield from errors

    def check(self, method: str, path: str, reply: httpx2.Response) -> None:
        method, paths = method.lower(), self._document["paths"]
        template = next((t for route, t in self._routes if route.fullmatch(path) and method in paths[t]), "")
        if not template:
            assert not (reply.is_success and path.startswith("/v1/")), f"{method} {path} is undocumented"
            return
        responses, status = paths[template][method]["responses"], str(reply.status_code)
        names = [status] if reply.is_success else [status, f"{status[0]}XX", "default"]
        described = next((responses[name] for name in names if name in responses), None)
        assert described, f"{status} from {method} {template} is undocumented"
        self._validator.evolve(schema=described["content"]["application/json"]["schema"]).validate(reply.json())


@cache
def contract(document: bytes) -> Contract:
    """Servers of one version share theirs."""
    return Contract(json.loads(document))
