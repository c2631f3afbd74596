"""The schema, as numbered steps. A released step never changes; types in braces are the engine's."""

import re
from collections.abc import Mapping
from importlib.resources import files

from sidecar.memory.errors import Unavailable
from sidecar.store.database import Tx

_STEPS = sorted((f for f in files(__name__).iterdir() if f.name.endswith(".sql")), key=lambda f: f.name)
LATEST = len(_STEPS)


def refuse_newer(version: int, where: object) -> None:
    if version > LATEST:
        raise Unavailable(
            f"{where} was written by a newer agentmem (format {version}; this one reads up to {LATEST}). "
            "Upgrade agentmem. Nothing was changed."
        )


def apply(tx: Tx, version: int, types: Mapping[str, str]) -> None:
    for step in _STEPS[version:]:
        for statement in step.read_text(encoding="utf-8").format_map(types).split(";\n"):
            if statement.strip():
                tx.run(statement)


def tables() -> list[str]:
    return [name for step in _STEPS for name in re.findall(r"CREATE TABLE (\w+)", step.read_text(encoding="utf-8"))]
