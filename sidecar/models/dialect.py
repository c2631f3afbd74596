"""The parameters that one chat endpoint takes. They are learned from its refusals, not from the model's name."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from sidecar.text.values import Json

# A reasoning model's thinking counts against the limit on its reply.
_REASONING_TOKENS = 12_000
_BOUNDS = ("maxLength", "minItems", "maxItems")
_OTHER_PARAMETERS = {"cap", "temperature", "role"}


class Dialect(NamedTuple):
    cap: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    temperature: bool = True
    format: Literal["schema", "strict", "object", "none"] = "schema"
    reasons: bool = False
    system_role: bool = True

    def messages(self, instructions: str, data: str) -> list[Json]:
        if self.system_role:
            return [{"role": "system", "content": instructions}, {"role": "user", "content": data}]
        return [{"role": "user", "content": f"{instructions}\n\n{data}"}]

    def parameters(self, schema: Json, most_tokens: int) -> Json:
        found: Json = {self.cap: most_tokens + _REASONING_TOKENS * self.reasons}
        if self.temperature:
            found["temperature"] = 0.2
        if self.format == "object":
            found["response_format"] = {"type": "json_object"}
        elif self.format != "none":
            exact = {"schema": _unbounded(schema), "strict": True} if self.format == "strict" else {"schema": schema}
            found["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", **exact}}
        return found

    def alternatives(self, causes: list[str]) -> Iterator["Dialect"]:
        """What to try after a refusal with these causes, the likeliest first."""
        if self.reasons and ("length" in causes or "cap" in causes):
            yield self._replace(reasons=False)
        if "length" in causes:
            return
        if "cap" in causes:
            yield self._replace(cap="max_completion_tokens" if self.cap == "max_tokens" else "max_tokens")
        if "temperature" in causes:
            yield self._replace(temperature=False)
        if "role" in causes:
            yield self._replace(system_role=False)
        if "strict" in causes and self.format == "schema":
            yield self._replace(format="strict")
        # A refusal that names no parameter is most often about the format, which servers support least.
        if self.format != "none" and ("format" in causes or not _OTHER_PARAMETERS.intersection(causes)):
            yield self._replace(format="none" if self.format == "object" else "object")
        if not causes:  # a gateway may hide the provider's explanation
            yield self._replace(temperature=False)
            yield self._replace(cap="max_completion_tokens")


def _unbounded(schema: Any) -> Any:
    """Strict mode takes only part of JSON Schema. The caller enforces these bounds on the reply anyway."""
    if not isinstance(schema, dict):
        return schema
    return {name: _unbounded(value) for name, value in schema.items() if name not in _BOUNDS}
