"""The user's private folder, `~/.agentmem`, and the `client.json` that `install` saves there."""

import json
import os
from typing import Any, TypedDict, cast

from sidecar.files import decode, replacing

Json = dict[str, Any]


class LocalServer(TypedDict):
    """The server that `up` runs on this machine."""

    url: str
    enabled: bool  # false after `down`
    started_by: str  # systemd, launchd or hooks
    environment: dict[str, str]
    admin_key: str  # for the person's own commands; agents never get it


class Saved(TypedDict, total=False):
    """The contents of `client.json`."""

    url: str
    key: str
    projects: list[str]  # those that the key covers
    links: dict[str, str]  # the project of each linked repository, by its git folder
    link_marks: dict[str, list[str]]  # what identifies each of those repositories
    hosts: list[str]
    server: LocalServer


def folder() -> str:
    return os.path.join(os.path.expanduser("~"), ".agentmem")


def saved_path() -> str:
    return os.path.join(folder(), "client.json")


def read_saved() -> Saved:
    """Empty if the file is missing or damaged."""
    return cast(Saved, read_json(saved_path()))


def save(values: Saved) -> None:
    write_private(saved_path(), json.dumps(values, indent=2) + "\n", sync=True)


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        return decode(file.read())


def read_json(path: str) -> Json:
    """Empty if the file cannot be read or does not hold a JSON object."""
    try:
        value = json.loads(read_text(path))
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def write_private(path: str, text: str, *, sync: bool = False) -> None:
    """Writes a file below `folder()`, creating folders that only the user can open."""
    for parent in (folder(), os.path.dirname(path)):
        os.makedirs(parent, 0o700, exist_ok=True)
    with replacing(path, sync=sync) as file:
        file.write(text.encode())
