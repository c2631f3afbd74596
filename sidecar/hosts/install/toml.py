"""Edits TOML, keeping comments and layout."""

import tomllib
from typing import Any

import tomlkit


def parse(text: str) -> Any:
    return tomllib.loads(text)


def _parent(document: Any, path: tuple[Any, ...]) -> Any:
    for key in path[:-1]:
        document = document[key]
    return document


def put(text: str, path: tuple[Any, ...], value: Any) -> str:
    document = tomlkit.parse(text)
    _parent(document, path)[path[-1]] = value
    return tomlkit.dumps(document)


def drop(text: str, path: tuple[Any, ...]) -> str:
    document = tomlkit.parse(text)
    parent = _parent(document, path)
    # The library counts comments under a table as part of it, though they usually introduce the next one.
    comments = [line for line in parent[path[-1]].as_string().splitlines() if line.lstrip().startswith("#")]
    del parent[path[-1]]
    return "\n".join([tomlkit.dumps(document).rstrip("\n"), *comments]) + "\n"
