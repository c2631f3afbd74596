"""Edits YAML mappings by splicing lines, so that everything else stays as it was typed."""

import json
import re
import textwrap
from typing import Any

import yaml

_COMMA = re.compile(r"((?:\s|#[^\n]*\n)*), ?")


class _Composer(yaml.SafeLoader):  # type: ignore[misc]
    """Gives an alias its own position in the text, where the library gives that of its anchor."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if not self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        event = self.get_event()
        return yaml.ScalarNode("alias", None, event.start_mark, event.end_mark)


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


def _splice_flow(text: str, node: Any, key: str, changed: dict[str, Any]) -> str:
    """Sets or removes one key of a mapping that is written as `{...}`."""
    member = f"{key}: {json.dumps(changed[key], ensure_ascii=False, default=str)}" if key in changed else ""
    name, child = next((pair for pair in node.value if pair[0].value == key), (None, None))
    if not (name and child):
        at = text.index("{", node.start_mark.index) + 1
        return text[:at] + member + (", " if node.value else "") + text[at:]
    before, after = text[: name.start_mark.index], text[child.end_mark.index :]
    if not member and (comma := _COMMA.match(after)):
        after = comma[1] + after[comma.end() :]
    return str(before + member + after)


def _splice(text: str, path: tuple[Any, ...], values: list[Any]) -> str:
    """Sets `path` to the one item of `values`, or removes it if there is none."""
    text += "\n" if text and not text.endswith("\n") else ""
    node, data = yaml.compose(text, _Composer), parse(text)
    if not isinstance(node, yaml.CollectionNode):
        return text + _block(path[0], values[0], 0)
    while True:
        key = path[0]
        name, child = next((pair for pair in node.value if pair[0].value == key), (None, None))
        if not (path[1:] and isinstance(child, yaml.MappingNode)):
            break
        node, data, path = child, data[key], path[1:]
    changed = _changed(data, path, values)
    if not _is_block(node):
        return _splice_flow(text, node, key, changed)
    column, end = node.value[0][0].start_mark.column, _end(text, child or node)
    start = text.rfind("\n", 0, name.start_mark.index) + 1 if name else end
    lines = _block(key, changed[key], column) if key in changed else ""
    comments = _comments(text, start, end)
    if lines and len(comments) == 1 and comments[0] in text[start:end].partition("\n")[0]:
        return text[:start] + lines.replace("\n", f" {comments[0]}\n", 1) + text[end:]
    return text[:start] + "".join(f"{' ' * column}{comment}\n" for comment in comments) + lines + text[end:]


def _comments(text: str, start: int, end: int) -> list[str]:
    """The comments between two positions. They are whatever the scanner skips, other than white space."""
    comments, at = [], start
    for token in yaml.scan(text, yaml.SafeLoader):
        comments += re.findall(r"#[^\r\n]*", text[at : min(token.start_mark.index, end)])
        at = max(at, token.end_mark.index)
    return comments


def put(text: str, path: tuple[Any, ...], value: Any) -> str:
    return _splice(text, path, [value])


def drop(text: str, path: tuple[Any, ...]) -> str:
    return _splice(text, path, [])
