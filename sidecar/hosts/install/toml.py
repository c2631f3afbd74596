"""Edits TOML, keeping comments and layout."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit

_TOKEN = re.compile(
    r'''"""(?:[^\\]|\\.)*?"{3,5}|'{3}.*?'{3,5}|"(?:[^"\\]|\\.)*"|'[^']*'|#[^\r\n]*|[\[\]{}=\n]|\Z''', re.DOTALL
)


class _Statement(NamedTuple):
    """A table's header, a key with its value, or a line with neither, whose `path` is empty."""

    text: str
    path: tuple[str, ...]
    is_header: bool
    comments: list[str]


def parse(text: str) -> Any:
    return tomllib.loads(text)


def _keys(text: str) -> tuple[str, ...]:
    keys, value = [], parse(text)
    while value and isinstance(value, dict):
        ((key, value),) = value.items()
        keys.append(key)
    return tuple(keys)


def _statements(text: str) -> Iterator[_Statement]:
    table: tuple[str, ...] = ()
    start, depth, key = 0, 0, ""
    comments: list[str] = []
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "=" and not key:
            key = text[start : token.end()]
        elif token[0].startswith("#"):
            comments.append(token[0])
        elif token[0] in ("\n", "") and not depth:
            line = text[start : token.end()]
            if is_header := line.lstrip().startswith("["):
                table = _keys(line)
            path = table + _keys(f"{key}0") if key else table if is_header else ()
            yield _Statement(line, path, is_header, comments)
            start, key, comments = token.end(), "", []


def _is_inline(text: str, path: tuple[Any, ...]) -> bool:
    """Whether the path leads into a value that is written as `{...}`."""
    outer = [path[:length] for length in range(1, len(path))]
    return any(each.path in outer and not each.is_header for each in _statements(text))


def _parent(document: Any, path: tuple[Any, ...]) -> Any:
    for key in path[:-1]:
        document = document[key]
    return document


def put(text: str, path: tuple[Any, ...], value: Any) -> str:
    if isinstance(value, dict) and not _is_inline(text, path):
        # A new table goes last, where it cannot come between a comment and what the comment is about.
        text = drop(text, path)
        for key in reversed(path):
            value = {key: value}
        return text + ("\n" if text.endswith("\n") else "\n\n" if text else "") + tomlkit.dumps(value)
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        value = table
    document = tomlkit.parse(text)
    _parent(document, path)[path[-1]] = value
    return tomlkit.dumps(document)


def drop(text: str, path: tuple[Any, ...]) -> str:
    if _is_inline(text, path):
        document = tomlkit.parse(text)
        del _parent(document, path)[path[-1]]
        return tomlkit.dumps(document)
    # The library would take the comments under a table with it, though they usually introduce the next one.
    kept: list[str] = []
    for statement in _statements(text):
        if statement.path[: len(path)] != path:
            kept.append(statement.text)
            continue
        if statement.is_header and kept and not kept[-1].strip():
            kept.pop()  # the blank line that `put` added
        kept += [f"{comment}\n" for comment in statement.comments]
    return "".join(kept)
