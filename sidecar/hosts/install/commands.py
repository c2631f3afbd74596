"""Writes a hook's command line for each shell, and finds ours again inside a line that the user has added to."""

import re
import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

Shell = Literal["sh", "powershell", "cmd"]

_SEPARATORS = ("&&", "||", ";", "|", "&", "\n")
_TOKEN = re.compile(
    r"(?:&&|\|\|?)\s*"  # the command after one of these may be on the next line
    r"|[;\n()]|&(?!>)"
    r"|#(?! ?\S{1,300} hook )[^\n]*"  # a comment, unless it is our call that the user has switched off
    r"""|(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\[\s\S]|[<>]&|&>|[^\s;&|()])+"""
)
_PROGRAM = re.compile(r"""(?:^|[/\\'"])agentmem(?:\.exe)?['"]?$""", re.IGNORECASE)
_ABSOLUTE = re.compile(r"""['"]?(?:/|\\\\|[A-Za-z]:[/\\])""")
_RUNS_A_LINE = re.compile(r"-[a-z]*c|/c|-command", re.IGNORECASE)
_COMPOUND = {"(", "{", "if", "while", "until", "for", "case"}


def shell_of(host: str, platform: str) -> Shell:
    if platform != "win32" or host == "claude-code":  # Claude Code uses Git Bash where there is one
        return "sh"
    return "powershell" if host in ("codex", "cursor", "gemini", "copilot") else "cmd"


def needs_quotes(path: str) -> bool:
    """Whether some shell on Windows would misread this path."""
    return not re.fullmatch(r"[\w:/\\.-]+", path)


def command_line(words: Sequence[str], shell: Shell = "sh", platform: str = "linux") -> str:
    """Only the first word, the program's path, may hold special characters."""
    if platform != "win32":
        return shlex.join(words)
    path = words[0].replace("\\", "/")  # forward slashes mean the same to all three shells
    if needs_quotes(path):
        path = {
            "sh": shlex.quote(path),
            # PowerShell takes curly quotes for straight ones.
            "powershell": "& '" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", path) + "'",
            # cmd expands %NAME% even inside quotes, and ^ escapes only outside them.
            "cmd": '"' + path.replace("%", '"^%"') + '"',
        }[shell]
    return " ".join([path, *words[1:]])


class Call(NamedTuple):
    """Where `PROGRAM hook HOST [EVENT]` is in a list of words."""

    start: int
    end: int
    by_path: bool  # `install` writes an absolute path, so any other way to name the program is the user's


def find(words: Sequence[str], event: str) -> Call | None:
    for at in range(1, len(words) - 1):
        if words[at] != "hook" or not re.match("[a-z]", words[at + 1]):
            continue
        if at > 2 and list(words[at - 2 : at]) == ["-m", "sidecar"]:
            start = at - 4 if at > 3 and words[at - 3] == "-P" else at - 3
        elif _PROGRAM.search(words[at - 1]):
            start = at - 1
        else:
            continue
        by_path = bool(_ABSOLUTE.match(words[start]))
        if start and words[start - 1] == "&" and (start == 1 or words[start - 2] in _SEPARATORS):
            start -= 1  # PowerShell's call operator
        return Call(start, at + 2 + (event in words[at + 2 : at + 3]), by_path)
    return None


class Line:
    """A command line, which may call our hook among other things."""

    def __init__(self, text: str, event: str) -> None:
        self._text, self._event = text, event
        self._tokens = [token for token in _TOKEN.finditer(text) if token[0] != "\\\n"]
        self._words = [token[0].rstrip() or "\n" for token in self._tokens]
        self._call = find(self._words, event)

    @property
    def is_ours(self) -> bool:
        return bool(self._call or self._inner())

    @property
    def is_only_ours(self) -> bool:
        return self._call == (0, len(self._words), True)

    def _inner(self) -> tuple[int, "Line"] | None:
        """The quoted word that calls our hook, as in `sh -c '...'`."""
        for at, word in enumerate(self._words[1:], 1):
            is_line = _RUNS_A_LINE.fullmatch(self._words[at - 1]) and word[0] == word[-1] in "'\""
            if is_line and (inner := Line(word[1:-1], self._event)).is_ours:
                return at, inner
        return None

    def _replaced(self, start: int, end: int, text: str) -> str:
        return self._text[: self._tokens[start].start()] + text + self._text[self._tokens[end - 1].end() :]

    def calling(self, line: str) -> str:
        """The text with our call brought up to date."""
        call = self._call
        return self._replaced(call.start, call.end, line) if call and call.by_path else self._text

    def without_ours(self) -> str:
        """The user's other commands. A prefix or redirection that only applied to our call goes with it."""
        words = self._words
        if self._call:
            start, end = self._call.start, self._call.end
        elif found := self._inner():
            start, end = found[0], found[0] + 1
            if rest := found[1].without_ours():
                return self._replaced(start, end, words[start][0] + rest + words[start][0])
        else:
            return self._text
        if self._call and _COMPOUND.intersection(words):  # taking a command out could break the syntax
            return self._replaced(start, end, "true")
        while start and words[start - 1] not in _SEPARATORS:
            start -= 1
        while end < len(words) and words[end] not in _SEPARATORS:
            end += 1
        if set(words[:start] + words[end:]) <= {*_SEPARATORS, "true", ":", "exit", "0"}:
            return ""
        if words[end : end + 1] == ["||"]:  # what ran only when we failed must not start to run every time
            return self._replaced(start, end, "true")
        if start and words[start - 1] in (";", "&", "\n") and words[end : end + 1] in (["&&"], ["|"]):
            # What follows must not come to depend on what went before.
            return Line(self._replaced(start, end + 1, ""), self._event).without_ours()
        before = self._text[: self._tokens[start - 2].end()] if start > 1 else ""
        after = self._text[self._tokens[end - 1].end() :] if before else self._text[self._tokens[end].end() :]
        return Line((before + after).strip(), self._event).without_ours()
