"""Edits JSON in place, keeping comments, layout, and the JSON5 habits of bare keys and trailing commas."""

import json
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

_GAP = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_SCALAR = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w$.+-]+""")
# For text that has been parsed. The closing marks are optional only so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|(//[^\r\n]*|/\*.*?(?:\*/|\Z))""", re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}


@dataclass
class _Node:
    start: int
    end: int
    value: Any
    children: dict[Any, "_Node"] = field(default_factory=dict)
    head: int = 0  # where its key starts
    comma: int | None = None  # the one that follows it


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _unexpected(text: str, at: int) -> ValueError:
    line = text.count("\n", 0, at) + 1
    return ValueError(f"not valid JSON at line {line}")


def _scalar(text: str, at: int, *, key: bool = False) -> _Node:
    if not (match := _SCALAR.match(text, at)):
        raise _unexpected(text, at)
    token = match[0]
    if token[0] == "'":
        token = '"' + re.sub(r'\\.|"', lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), token[1:-1]) + '"'
    try:
        return _Node(at, match.end(), token if key and token[0] != '"' else json.loads(token))
    except ValueError:
        raise _unexpected(text, at) from None


def _node(text: str, start: int) -> _Node:
    if not (closer := _CLOSERS.get(text[start : start + 1])):
        return _scalar(text, start)
    children: dict[Any, _Node] = {}
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        head, key = at, len(children)
        if closer == "}":
            name = _scalar(text, at, key=True)
            key, at = name.value, _skip(text, name.end)
            if key in children or not text.startswith(":", at):
                raise _unexpected(text, at)
            at = _skip(text, at + 1)
        child = children[key] = _node(text, at)
        child.head, at = head, _skip(text, child.end)
        if text.startswith(",", at):
            child.comma, at = at, _skip(text, at + 1)
        elif not text.startswith(closer, at):
            raise _unexpected(text, at)
    values = {key: child.value for key, child in children.items()}
    return _Node(start, at + 1, values if closer == "}" else list(values.values()), children)


@lru_cache(maxsize=1)  # each edit starts from the text that the last one was checked on
def _root(text: str) -> _Node:
    node = _node(text, _skip(text, 0))
    if (end := _skip(text, node.end)) < len(text):
        raise _unexpected(text, end)
    return node


def _find(text: str, path: tuple[Any, ...]) -> _Node:
    node = _root(text)
    for key in path:
        node = node.children[key]
    return node


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def _render(value: Any, indent: str) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False).replace("\n", f"\n{indent}")


def parse(text: str) -> Any:
    return {} if _skip(text, 0) == len(text) else _find(text, ()).value


def put(text: str, path: tuple[Any, ...], value: Any) -> str:
    if _skip(text, 0) == len(text):
        text += "\n{}\n" if text.strip() else "{}\n"
    parent = _find(text, path[:-1])
    if old := parent.children.get(path[-1]):
        return text[: old.start] + _render(value, _indent(text, old.head)) + text[old.end :]
    last = next(reversed(parent.children.values()), None)
    outer = _indent(text, parent.start)
    indent = _indent(text, last.head) if last and "\n" in text[parent.start : last.head] else f"{outer}  "
    name = f"{json.dumps(path[-1])}: " if isinstance(parent.value, dict) else ""
    at = len(text[: parent.end - 1].rstrip())
    before, member, after = text[:at], f"\n{indent}{name}{_render(value, indent)}", text[at:]
    if not last:
        return before + member + ("" if "\n" in text[at : parent.end] else f"\n{outer}") + after
    if last.comma is not None:
        return f"{before}{member},{after}"
    return f"{before[: last.end]},{before[last.end :]}{member}{after}"


def drop(text: str, path: tuple[Any, ...]) -> str:
    parent = _find(text, path[:-1])
    node, siblings = parent.children[path[-1]], list(parent.children.values())
    before = text[: node.head].rstrip()
    after = text[node.end :] if node.comma is None else text[node.end : node.comma] + text[node.comma + 1 :]
    # We write no comments, so any inside the value are the user's.
    comments = [found for found in _STRING_OR_COMMENT.findall(text, node.head, node.end) if found]
    had_own_line = "\n" in text[len(before) : node.head]
    before += "".join(f"\n{_indent(text, node.head)}{comment}" for comment in comments)
    if (comments or had_own_line) and "//" in before.rpartition("\n")[2] and not re.match(r" *\r?\n", after):
        before += "\n"  # or what follows would join a comment
    if node.comma is None and len(siblings) > 1 and (comma := siblings[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    if len(siblings) == 1 and len(before) == parent.start + 1 and after.lstrip()[0] in "]}":
        after = after.lstrip()
    return before + after
