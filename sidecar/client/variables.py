"""Reads `AGENTMEM_*` variables from the environment, then from `~/.agentmem/.env`."""

import os
import re
from typing import NamedTuple

from sidecar.client import home

PREFIX = "AGENTMEM_"

# Parsed here because importing a dotenv library would slow every hook down.
_ASSIGNMENT = (
    r"(?m)^[ \t]*(?:export[ \t]+)?'?(\w+)'?[ \t]*="
    r"""(?:[ \t]*(?:"((?:\\[\s\S]|[^"\\])*)"|'((?:\\[\s\S]|[^'\\])*)')(?=[ \t]*(?:#|$))|(.*))"""
)
_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


class Sourced(NamedTuple):
    """A setting, and where it came from in words for the user. Both are None if it is not set."""

    value: str | None = None
    source: str | None = None


class Unreadable(OSError):
    """`.env`, or a file that holds a secret, cannot be read."""


class Variables:
    def __init__(self, *, with_file: bool = True) -> None:
        path = os.path.join(home.folder(), ".env")
        in_file = _parse(_read(path)) if with_file and os.path.isfile(path) else {}
        self._places = [("the environment", dict(os.environ)), (path, in_file)]

    def get(self, name: str, *, secret: bool = False) -> Sourced:
        """The value of `AGENTMEM_<name>`. A secret may instead be in the file named by `AGENTMEM_<name>_FILE`."""
        variable = PREFIX + name
        for place, values in self._places:
            if value := values.get(variable):
                return Sourced(value, f"{variable} in {place}")
            if secret and (path := values.get(f"{variable}_FILE")):
                value = _read(path, f"{variable}_FILE: ").strip()
                return Sourced(value, f"{variable}_FILE in {place}") if value else Sourced()
            if variable in values:  # an empty variable in the environment switches off what the file sets
                break
        return Sourced()


def plugin_setting(name: str) -> Sourced:
    """The `URL`, `KEY` or `PROJECT` that the user gave a plugin of `deploy/plugins`."""
    value = os.environ.get(f"{PREFIX}PLUGIN_{name}", "").strip()
    return Sourced(value, "the plugin's settings") if value else Sourced()


def hooks_are_off() -> bool:
    """Only the environment counts: the switch is for one program and its children, such as the server's LLM command."""
    return os.environ.get("AGENTMEM_HOOKS", "").strip().lower() in ("off", "0", "false", "no")


def _read(path: str, label: str = "") -> str:
    try:
        return home.read_text(path)
    except OSError as error:
        raise Unreadable(f"{label}cannot read {path}: {error.strerror}") from None


def _parse(text: str) -> dict[str, str]:
    """The usual dotenv syntax: `export`, comments, and quotes with backslash escapes. `$NAME` is not expanded."""
    values = {}
    for name, double_quoted, single_quoted, bare in re.findall(_ASSIGNMENT, text):
        if double_quoted:
            values[name] = re.sub(
                r"""\\([\\'"abfnrtv])""", lambda found: _ESCAPES.get(found[1], found[1]), double_quoted
            )
        elif single_quoted:
            values[name] = re.sub(r"\\([\\'])", r"\1", single_quoted)
        else:
            values[name] = re.sub(r"\s#.*", "", bare).strip()
    return values
