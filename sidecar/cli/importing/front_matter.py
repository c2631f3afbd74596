"""The YAML block at the top of a note."""

import re

import yaml

from sidecar.errors import Invalid
from sidecar.text.values import Json, dumps

_OPENING = re.compile(r"\s*---[ \t]*\n(?=(?:[ \t]*(?:#.*)?\n)*[\w\"'][\w \"'-]*:(?:\s|$))")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
# Cursor and Claude Code write `globs: *.ts` and `description: Rule: text` unquoted, which YAML forbids.
_UNQUOTED = re.compile(r"^(globs|description|name):[ \t]+([^\s\"'\[{|>].*)$(?!\n[ \t]+\S)", re.MULTILINE)


def split(text: str) -> tuple[Json, str, int]:
    """The fields, the text after them, and the number of lines before that text."""
    if not (opening := _OPENING.match(text)):
        return {}, text, 0
    if not (closing := _CLOSING.search(text, opening.end())):
        raise Invalid("broken front matter: it has no closing ---")
    block = _UNQUOTED.sub(lambda m: f"{m[1]}: {dumps(m[2].strip())}", text[opening.end() : closing.start()])
    try:
        # This loader builds only text, lists and mappings, so a title such as 2026-03-02 or `no` stays as written.
        fields = yaml.load(block, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = opening[0].count("\n") + 1 + (error.problem_mark.line if error.problem_mark else 0)
        raise Invalid(f"broken front matter at line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):  # the last two: an escape beyond Unicode
        raise Invalid("broken front matter: not valid YAML") from None
    return fields if isinstance(fields, dict) else {}, text[closing.end() :], text.count("\n", 0, closing.end())
