"""Reads a shell command line: which programs it runs, and whether its exit code says that they passed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_READ_CHARS = 4000
# One that is never closed matches to the end, so that it is scanned once. `<<<` and a shift by a number open none.
_HERE_DOCUMENT = re.compile(
    r"(?<!<)<<-? *(['\"]?)(?!\d)(\w{1,40}+)\1([^\n]{0,1000}+)\n(.*?)(?:\n?(?<=\n)[ \t]*(\2)(?=\n|$)|\Z)", re.DOTALL
)
# shlex is not used, because it cannot tell a quoted `&` or line break from an operator.
_TOKEN = re.compile(
    r"(?P<skipped>\\\n|#[^\n]*|(?:\d*|&)(?:>>?|<)(?:&[\d-]+|[ \t]*[^\s;&|()]+))"
    r"|(?P<operator>&&|\|\||\|&?|[;&\n])"
    r"""|(?P<word>(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|\$\([^()]*+\)|\\.|[^\s;&|()<>])++)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""(["'])(.*?)\1""", re.DOTALL)
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_LAUNCHER = re.compile(
    r"(?<!\S)(?:(?:\S*/)?(?:python[\d.]*|py) -m|(?:uv|poetry|pipenv|pdm|hatch) run|"
    r"(?:bundle|pnpm|npm) exec|npx|bunx|uvx|sudo) "
)
_WRAPPER = re.compile(r"(?:env|time|command|exec|nohup|setsid|timeout \d\S*|(?:\S*/)?(?:ba|z)?sh -l?c|\{) ")
_DETACHES = ("nohup", "setsid", "Start-Process", "Start-Job")
_PREPARES = ("cd", "pushd", "popd", "export", "set", "source", ".", "sleep", "true", ":", "exit", "wait", "disown", "}")
_SHOWS = ("echo", "printf", "ls", "cat", "head", "tail", "grep", "rg", "pwd", "which", "wc", "tee", "sort", "uniq")
_FILTERS = ("sed", "awk", "cut", "tr", "less", "more", "jq", "egrep")


class Run(NamedTuple):
    """One program that a command line runs."""

    words: tuple[str, ...]  # the program and its arguments
    setting: frozenset[str]  # its variables, and any launcher such as `uv run`
    folder: str  # where the line changed to first, if it did
    decides: bool  # if the line exited with 0, then this ran and passed
    in_background: bool


def runs(line: str) -> list[Run]:
    """The programs that do the line's work, without those that only prepare for it or show its output."""
    parts = list(_parts(line))
    found, folder, exported = [], "", set[str]()
    options = " ".join(word for words, _ in parts if words[0] == "set" for word in words)
    # The operators through which a failure reaches the exit code.
    carrying = {"&&", *["|"] * ("pipefail" in options), *[";"] * bool(re.search(r" -\w*e", options))}
    last_masked = max((place for place, (_, after) in enumerate(parts[:-1]) if after not in carrying), default=-1)
    for place, (given, _) in enumerate(parts):
        words, setting = _unwrapped(given)
        before = parts[place - 1][1] if place else ""
        if not words or words[0] == "export":
            exported |= {*setting, *words[1:]}
        elif words[0] in ("cd", "pushd"):
            folder = words[-1]
        elif words[0] not in (*_PREPARES, *_SHOWS) and not (before == "|" and words[0] in _FILTERS):
            end = next((after for _, after in parts[place:] if after in (";", "&")), "")
            detached = end == "&" or any(each in _DETACHES for each in given[: len(given) - len(words) + 1])
            decides = place > last_masked and before != "||" and words[0] != "!" and not detached
            found.append(Run(words, frozenset(setting | exported), folder, decides, detached))
    return found


def _parts(line: str) -> Iterator[tuple[list[str], str]]:
    """Each simple command, with the operator that follows it."""
    # A here-document is an argument, and its lines are not commands.
    line = _HERE_DOCUMENT.sub(lambda m: f""" '{m[4].replace("'", "")}' {m[3]}""" if m[5] else m[0], line[:_READ_CHARS])
    words: list[str] = []
    for token in _TOKEN.finditer(line + "\n"):
        if token["word"]:
            words.append(_QUOTED.sub(r"\2", token["word"]))
        elif token["operator"] and words:
            after = {"\n": ";", "|&": "|"}.get(token[0], token[0])
            if len(words) == 3 and re.fullmatch(r"(?:\S*/)?(?:ba|z)?sh -l?c", " ".join(words[:2])):
                inner = list(_parts(words[2]))
                yield from inner[:-1]
                yield from ((last, "&" if end == "&" else after) for last, end in inner[-1:])
            else:
                yield words, after
            words = []


def _unwrapped(words: list[str]) -> tuple[tuple[str, ...], set[str]]:
    """The program with its arguments, and the variables and launchers that stood before it."""
    setting = set()
    while words:
        opening = " ".join(words[:2]) + " "
        if _VARIABLE.match(words[0]):
            setting.add(words[0])
            words = words[1:]
        elif found := _LAUNCHER.match(opening) or _WRAPPER.match(opening):
            setting |= {found[0].strip()} if found.re is _LAUNCHER else set()
            words = words[found[0].count(" ") :]
        else:
            folder, _, program = words[0].rpartition("/")
            if folder.endswith("bin"):
                return (program, *words[1:]), setting | {f"{folder}/"}
            break
    return tuple(words), setting
