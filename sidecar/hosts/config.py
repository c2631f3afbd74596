"""Where the server is and which key to use. A hook cannot afford `sidecar.settings`, so this reads the same sources."""

import json
import os
import re
from contextlib import suppress
from typing import Any

Json = dict[str, Any]

_ASSIGNMENT = r"""(?m)^[ \t]*(?:export[ \t]+)?(AGENTMEM_\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*))"""


class Config:
    def __init__(
        self,
        url: str | None,
        key: str | None,
        project: str | None = None,
        projects: list[str] | None = None,
        links: dict[str, str] | None = None,
    ) -> None:
        self.url = url
        self.key = key
        self.project = project
        self.projects = projects  # what the key covers, or None if that was never saved
        self.links = links or {}


def folder() -> str:
    return os.path.join(os.path.expanduser("~"), ".agentmem")


def load() -> Config:
    """The environment, then `.env`, then `client.json`. Raises OSError if a named key file cannot be read."""
    given: dict[str, str] = {}
    for source in (_dotenv(), os.environ):
        given |= {
            name: source[f"AGENTMEM_{name}"] for name in ("URL", "API_KEY", "PROJECT") if f"AGENTMEM_{name}" in source
        }
        if (path := source.get("AGENTMEM_API_KEY_FILE")) and not source.get("AGENTMEM_API_KEY"):
            given["API_KEY"] = _text(path)
    saved = read()
    saved_url = str(saved.get("url") or "").rstrip("/")
    url = given.get("URL", "").rstrip("/") or saved_url
    # Some hosts let a repository set variables, so the saved key goes to the saved server and no other.
    key = given.get("API_KEY", "").strip() or (saved.get("key") if url == saved_url else None)
    projects = saved.get("projects") if key == saved.get("key") else None
    return Config(url or None, key or None, given.get("PROJECT") or None, projects, saved.get("links"))


def read() -> Json:
    """The contents of `client.json`; empty if it is missing or damaged."""
    return read_json(os.path.join(folder(), "client.json"))


def save(values: Json) -> None:
    write_private(os.path.join(folder(), "client.json"), json.dumps(values, indent=2) + "\n", durable=True)


def read_json(path: str) -> Json:
    try:
        value = json.loads(_text(path))
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def write_private(path: str, text: str, *, durable: bool = False) -> None:
    """Replaces a file below `folder()` in one step, readable by the user alone."""
    for parent in (folder(), os.path.dirname(path)):
        os.makedirs(parent, 0o700, exist_ok=True)
    aside = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(aside, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(text.encode())
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(aside, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(aside)


def _text(path: str) -> str:
    with open(path, "rb") as file:
        data = file.read()
    return data.decode(json.detect_encoding(data), "replace")


def _dotenv() -> dict[str, str]:
    try:
        text = _text(os.path.join(folder(), ".env"))
    except FileNotFoundError:
        return {}
    found = re.findall(_ASSIGNMENT, text)
    return {name: double or single or re.sub(r"\s#.*", "", bare).strip() for name, double, single, bare in found}
