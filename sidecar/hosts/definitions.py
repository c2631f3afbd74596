"""Finds the functions, methods and classes of a source file, and those among them that a text names.

There is no parser for each language. Comments and strings are blanked, a few patterns recognise the first line of a
definition, and it lasts until its brackets have closed and the indentation has come back.
"""

import hashlib
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

# These bounds keep the time linear in the size of the file.
_HEAD_CHARS = 300
_SIGNATURE_CHARS = 2000
_MOST_NESTED = 8

_NAME = r"(?!\d)[\w$]{1,100}+"
_STRINGS = r'''"""(?:\\.|[^\\])*?(?:"""|\Z)|"(?:\\.|[^"\\\n])*+"?'''
_QUOTED = r"'(?:\\.|[^'\\\n])*+'?"
_SLASHES = r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z)|^[ \t]*#(?![\[\w$]*\(|\[)[^\n]*)"
_CHARACTER = r"'(?:\\[^\n][^'\n]{0,8}|[^'\\\n])'"  # a lone quote is a lifetime in Rust
_HEREDOC = r"<<[~-]['\"]?(?P<tag>[A-Z_]+).*?(?:^[ \t]*(?P=tag)$|\Z)"
_REGEX = r"(?<=[(=,:])[ ]?/(?![/*])(?:\\.|[^/\\\n]){1,200}+/"


class _Syntax(NamedTuple):
    blanked: str  # matches comments and strings
    bare_methods: bool  # whether a definition can lack a keyword, as in `int total() {`


_SYNTAXES = {
    "py pyi": _Syntax(rf"(?P<comment>#[^\n]*)|'''(?:\\.|[^\\])*?(?:'''|\Z)|{_STRINGS}|{_QUOTED}", False),
    "rb rake": _Syntax(rf"(?P<comment>#[^\n]*)|{_HEREDOC}|{_STRINGS}|{_QUOTED}|{_REGEX}", False),
    "go": _Syntax(rf"{_SLASHES}|`[^`]*+`?|{_STRINGS}|{_CHARACTER}", False),
    "rs": _Syntax(rf'{_SLASHES}|\br(?P<tag>#*+)".*?(?:"(?P=tag)|\Z)|"(?:\\.|[^"\\])*+"?|{_CHARACTER}', False),
    "kt kts scala swift": _Syntax(rf"{_SLASHES}|{_STRINGS}|{_CHARACTER}", False),
    "js jsx mjs cjs ts tsx mts cts vue svelte php dart": _Syntax(
        rf"{_SLASHES}|`(?:\\.|[^`\\])*+`?|{_STRINGS}|(?<!\w){_QUOTED}|{_REGEX}", True
    ),
    "java cs c h cc cpp cxx hh hpp": _Syntax(rf'{_SLASHES}|@"(?:""|[^"])*+"?|{_STRINGS}|{_CHARACTER}', True),
}

_MODIFIERS = r"(?:(?:@?[a-z]++(?:\([\w ]*+\))?|@\w++|0) ++){0,6}?"
_BY_KEYWORD = (
    rf"{_MODIFIERS}(?:(?:def|fn|fun|func|class|module|trait|interface|record|object|enum class) +(?:self\.)?"
    rf"|function[ *]+|func \((?:\w+ +)?\*?(?P<owner>\w++)[^)]*+\) *+|type +(?=\w+ *[\w<\[=])"
    rf"|impl(?:<[^{{]{{0,200}}?>)? ++(?:[^{{]{{0,200}}? for ++)?"
    r"|(?:struct|enum|union) +(?!\w++ *+(?:[*&]|\w++ *[;=(,\[)])))"
    rf"(?P<name>{_NAME})"
)
_BY_ASSIGNMENT = (
    rf"{_MODIFIERS}(?:(?P<owner>\w+)\.(?:prototype\.|exports\.)?)?(?P<name>{_NAME}) *(?::[^=]*+=|=|:) *(?:[\w.]+\()?"
    r"(?:async +)?(?:function\b|class\b|(?:<[^()]*>)?\((?:[^()]*+\)[^=]*+=>|\{?$)|\w+ *=>)"
)
_BARE = (
    r"(?!.*?\b(?:if|else|for|foreach|while|switch|catch|return|new|await|throw|using|lock|function)\b *\()"
    r"(?!(?:else|return|new|await|throw|case)\b)"
    rf"(?:[\w<>\[\],.?*&:@ ]*?[ *&>])??(?:(?P<owner>\w+)::)?#?(?!async\b)(?P<name>{_NAME}) *+"
    r"(?:<[^()]{0,200}>)?(?=\()"
)
# What follows the name if it is a definition and not a call: the parameters, and then a body.
_BODY_FOLLOWS = (
    r"\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)[^;(){}=\n]*+"
    r"(?:\s*(?:\{|=>|throws\b|where\b|: *\w+[({])|\([^;{}]*+\{(?<![^\s)]\{))"
)
_ANNOTATION = r"@|#\[|\[[A-Z]|template *<"
_CONTINUATION = r"\{|(?:end|rescue|ensure|else|where)\b(?! *[=(:.])"

_REFERENCE = rf"(?<![\w$/-]){_NAME}(?:(?:\.|::|#){_NAME})*+(?![\w/-])"
_CALLED_A_DEFINITION = r" (?:function|method|class|struct|interface|trait|enum)\b"


class _Open(NamedTuple):
    names: list[str]
    first_line: int
    indent: int
    depth: int  # of brackets


def hashes(path: str, source: str) -> dict[str, str]:
    """A hash for each name defined, both as `total` and as `Cart.total`. Definitions that share a name share a hash.

    Blank lines, spaces at the ends of lines and the indentation of the whole do not count.
    """
    extension = path.rpartition(".")[2].lower()
    syntax = next((each for extensions, each in _SYNTAXES.items() if extension in extensions.split()), None)
    if not syntax:
        return {}
    lines = source.split("\n")
    found: dict[str, list[bytes]] = {}
    for part, last_line in _definitions(re.sub(syntax.blanked, _blank, source, flags=re.S | re.M), syntax):
        margin = lines[part.first_line][: part.indent]
        kept = (line.removeprefix(margin).rstrip() for line in lines[part.first_line : last_line + 1])
        digest = hashlib.sha256("\n".join(filter(None, kept)).encode()).digest()
        for name in part.names:
            found.setdefault(name, []).append(digest)
    return {name: hashlib.sha256(b"".join(sorted(each))).hexdigest()[:16] for name, each in found.items()}


def _blank(match: re.Match[str]) -> str:
    """Keeps the line count. A string of several lines becomes brackets, so its indentation ends no definition."""
    breaks = "\n" * match[0].count("\n")
    return breaks if match["comment"] else f"[{breaks}]" if breaks else "0"


def _definitions(code: str, syntax: _Syntax) -> Iterator[tuple[_Open, int]]:
    """Each definition, with the number of its last line."""
    stack: list[_Open] = []
    annotation: _Open | None = None
    depth = last_line = end = 0
    for number, line in enumerate(code.split("\n")):
        start, end = end, end + len(line) + 1
        if not (head := line.strip()[:_HEAD_CHARS]):
            continue
        indent = len(line) - len(line.lstrip())
        while stack and depth <= stack[-1].depth and indent <= stack[-1].indent:
            if indent == stack[-1].indent and re.match(_CONTINUATION, head):
                break
            yield stack.pop(), last_line
        if len(stack) < _MOST_NESTED and (match := _opening(head, code, start + indent, syntax)):
            name, owner = match["name"], match["owner"] or (stack[-1].names[0] if stack else "")
            first_line = annotation.first_line if annotation else number
            stack.append(_Open([name, f"{owner}.{name}"] if owner else [name], first_line, indent, depth))
            annotation = None
        elif re.match(_ANNOTATION, head) and not head.endswith(";"):
            annotation = annotation or _Open([], number, indent, depth)
        elif annotation and depth <= annotation.depth:
            annotation = None
        depth = max(0, depth + sum(map(line.count, "([{")) - sum(map(line.count, ")]}")))
        last_line = number
    for part in stack:
        yield part, last_line


def _opening(head: str, code: str, offset: int, syntax: _Syntax) -> re.Match[str] | None:
    if (match := re.match(_BY_KEYWORD, head)) or not syntax.bare_methods:
        return match
    if "(" in head and (match := re.match(_BARE, head)):
        after = offset + match.end()
        if re.match(_BODY_FOLLOWS, code[after : after + _SIGNATURE_CHARS]):
            return match
    return re.match(_BY_ASSIGNMENT, head)


def named(text: str, path: str, defined: Container[str]) -> list[str]:
    """Those of the `defined` names that the text writes as code. The word "total" is not, but `total()` is."""
    found = []
    extension = path.rpartition(".")[2]
    for match in re.finditer(_REFERENCE, text):
        steps = re.split(r"\.|::|#", match[0])
        before, after = text[max(0, match.start() - 6) : match.start()], text[match.end() : match.end() + 12]
        is_code = (
            len(steps) > 1
            or re.search(r"_|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}", match[0])
            or (before.endswith("`") and after.startswith(("`", "?`", "!`")))
            or (after.startswith("(") and not after.startswith("(s)"))
            or (before.lower().endswith("the ") and re.match(_CALLED_A_DEFINITION, after))
            or (before.lower() == "class " and match[0][0].isupper())
        )
        if is_code and (len(steps) == 1 or steps[-1] != extension):
            # `Cart.total` names the method if there is one, and otherwise something in the class.
            choices = (".".join(steps[-2:]), *steps[-2:])
            found += [name for name in choices if name in defined][:1]
    return list(dict.fromkeys(found))
