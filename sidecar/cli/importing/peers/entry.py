"""What every tool's reader yields, and helpers for reading values that another program wrote."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sidecar.client.repository import repository
from sidecar.store.sqlite.foreign import Tables
from sidecar.text.values import Json

DELETED = "deleted"

# A database, a folder, or parsed JSON. JSON Lines are a list.
Container = Tables | Path | Json | list[Any]


@dataclass(slots=True)
class Entry:
    """One record of the store, whether or not it is to be imported."""

    place: str  # names it in the result, so it must not quote its text
    key: str = ""  # the same at every import, and different on each machine for different records
    kind: str = "event"
    type: str = "note"
    title: str = ""  # or the name, for the kinds that have one
    content: str = ""
    at: Any = None  # ISO 8601 or epoch digits
    tags: Sequence[str] = ()
    files: Sequence[str] = ()
    agent: str = ""
    session: str = ""
    metadata: Json = field(default_factory=dict)
    fields: Json = field(default_factory=dict)  # further fields of its kind
    private: bool = False
    archived: bool = False
    projects: Sequence[str] = ()
    hints: Sequence[str] = ()  # names that select it as a project's name does, but may be something else
    user: str = ""
    opt_in: str = ""  # the value of --include that it needs
    skip: str = ""  # the reason to leave it out
    fault: str = ""  # the reason that it cannot be read, which fails the import after the rest is in


@dataclass(frozen=True)
class Store:
    entries: list[Entry]  # of several with one key, the last counts
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Product:
    name: str
    read: Callable[[Container], Store | None]  # None if the container is not this tool's
    places: Callable[[Path], Iterable[Path]] = lambda root: ()  # where it usually is, given a repository's root
    file: str = ""  # its database's usual name
    id_prefix: str = ""  # by default its name


def text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None or isinstance(value, dict | list) else str(value).strip()


def keyword(value: Any) -> str:
    return text(value).lower()


def names(value: Any) -> list[str]:
    """A list, which may be written as a JSON array or with commas."""
    value = _parsed(value)
    return list(filter(None, map(text, value if isinstance(value, list) else text(value).split(","))))


def mapping(value: Any) -> Json:
    """An object, which may be written as JSON text."""
    return found if isinstance(found := _parsed(value), dict) else {}


def objects(value: Any) -> list[Json]:
    """The items of a list. One that is no object is kept as an empty one, so that it is still counted."""
    return [mapping(each) for each in value] if isinstance(value, list) else []


def sentence(line: str) -> str:
    """Ends it with a full stop, so that it stays apart from the next when a memory is shown on one line."""
    return f"{line}." if line[-1:].isalnum() else line


def paragraphs(*parts: str) -> str:
    return "\n\n".join(dict.fromkeys(filter(None, parts)))


def bullets(items: Iterable[str]) -> str:
    return "\n".join("- " + item.replace("\n", "\n  ") for item in items)


def setting(variable: str, default: str) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or default))


def project_at(folder: str) -> str:
    """A folder as a project: the main checkout of its repository if that is on this machine, or else the folder."""
    folder = folder.removeprefix("\\\\?\\").rstrip("/\\") or folder
    if "\0" in folder or not os.path.isabs(folder) or not (repo := repository(folder)):
        return folder
    return os.path.dirname(repo.common_dir) if os.path.basename(repo.common_dir) == ".git" else repo.root


def last_step(path: str) -> str:
    """The last part of a path from any operating system."""
    return re.split(r"[/\\]", path)[-1]


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
