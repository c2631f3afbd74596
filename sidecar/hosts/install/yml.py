"""Edits YAML mappings by splicing lines, so that everything else stays as it was typed."""

import textwrap
from typing import Any

import yaml


def parse(text: str) -> Any:
    try:
        return yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError("not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None


def _is_block(node: Any) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


def _end(text: str, node: Any) -> int:
    """The end of a value's last line. The parser's end mark for a block would include the comments after it."""
    while _is_block(node):
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return text.index("\n", node.end_mark.index - 1) + 1


def _block(key: str, value: Any, column: int) -> str:
    return textwrap.indent(yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True), " " * column)


def _changed(data: Any, path: tuple[Any, ...], values: list[Any]) -> Any:
    key, data = path[0], data or {}
    if path[1:]:
        return data | {key: _changed(data.get(key), path[1:], values)}
    return data | {key: values[0]} if values else {name: value for name, value in data.items() if name != key}


def _splice(text: str, path: tuple[Any, ...], values: list[Any]) -> str:
    """Sets `path` to the one item of `values`, or removes it if there is none."""
    text += "\n" if text and not text.endswith("\n") else ""
    node, data = yaml.compose(text, yaml.SafeLoader), parse(text)
    if not isinstance(node, yaml.CollectionNode):
        return text + _block(path[0], values[0], 0)
    if not _is_block(node):
        return str(yaml.safe_dump(_changed(data, path, values), sort_keys=False))
    while True:
        key, column = path[0], node.value[0][0].start_mark.column
        name, child = next((pair for pair in node.value if pair[0].value == key), (None, None))
        if not (path[1:] and _is_block(child)):
            break
        node, data, path = child, data[key], path[1:]
    changed = _changed(data, path, values)
    end = _end(text, child or node)
    start = text.rfind("\n", 0, name.start_mark.index) + 1 if name else end
    lines = _block(key, changed[key], column) if key in changed else ""
    if name and child and not _is_block(child) and (remark := text[child.end_mark.index : end - 1]).strip():
        lines = lines.replace("\n", f"{remark}\n", 1) if lines else f"{' ' * column}{remark.strip()}\n"
    return text[:start] + lines + text[end:]


def put(text: str, path: tuple[Any, ...], value: Any) -> str:
    return _splice(text, path, [value])


def drop(text: str, path: tuple[Any, ...]) -> str:
    return _splice(text, path, [])
