"""Splits a prompt into the sentences that its author wrote and the text that they pasted."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sidecar.text.terms import STOP_WORDS, words
from sidecar.text.values import one_line

PRIVATE = "[REDACTED:private]"

_MOST_SENTENCES = 150
_LITERAL_CHARS = 700
_ITEM_WORDS = 6
_ROW_CHARS = 45
_WRAPPED_FROM = 60
_CLOSING_REMARK_CHARS = 300
# Patterns are tried on this much of a line, which keeps their time bounded.
_LINE_START = 200

_SENTENCE_END = re.compile(
    r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\bz\.B\.)(?<!\.\.)(?:(?<=[.!?])|(?<=[.!?][\"”)])) |(?<=[。！？])"
)
_ITEM = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)]) +")
_FROM_A_PROGRAM = re.compile(
    r"""[\[(]?(?:\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:|\d\d:\d\d:\d\d|[A-Z][a-z]{2}\ +\d+\ \d\d:\d\d)  # a time stamp
    | \[?(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|FAIL(?:ED)?|PASS(?:ED)?)\b[\]:\ ]
    | [\w.]*(?:Error|Exception|Warning):\  | Traceback\ \( | (?:error|warning|fatal|panic)(?:\[\w+\])?:\  | npm\ ERR
    | thread\ '[^']*'\ panicked
    | \S+\.\w{1,5}(?::\d+|\(\d+,\d+\))(?:[:\ ]-?\ |:\d)  # a compiler's position
    | @@\  | \+\+\+\  | ---\ a/ | diff\ --git | E\ {3} | \s+(?:at\ |File\ ")
    """,
    re.VERBOSE,
)
_CODE = re.compile(r'  |\t|\$ |[{}\[\]]\s*$|[{\[]"|.*(?:\);|\) \{|\};)$')
_INTRODUCES_A_QUOTATION = re.compile(
    r"\b(?:says|wrote|writes|pasted?|pasting|copied|forwarded|excerpt|(?:sent|got|found|saw|read)(?: me| us)? this|"
    r"(?:from|their|here(?:'?s| is| are)|this is) (?:[\w'.-]+ ){0,3}(?:readme|docs?|documentation|guide(?:lines)?|"
    r"blog|article|e-?mail|post|thread|logs?|output|trace|contributing)|schreibt|escribió|écrit)\b",
    re.IGNORECASE,
)
_PASSES_ON = re.compile(r"\b(?:(?:sent|got|received)(?: me| us)? this(?: from\b|$)|says$|wrote$)", re.IGNORECASE)
_SALUTATION = re.compile(r"Dear (?!(?i:claude|codex|agent|assistant|ai)\b)[\w ]{1,30}[,!]")
_REPORTS = re.compile(
    r"(?:here(?:'?s| is)|this is) what (?!I |we |you )[^.:]{1,40}? (?:told|said|says|wrote|sent|replied)\b",
    re.IGNORECASE,
)
# A short quotation is a literal, such as a label's wording. One of several sentences is someone else's text.
_LONG_QUOTATION = re.compile(r'(?<!\S)["“](?=[^"“”]{0,300}?[.!] )[^"“”]{60,}+["”]')
_SMALL_TALK = STOP_WORDS | frozenset(
    """ok okay k kk yes yeah yep yup y no nope nah n sure fine good great nice cool perfect right alright all well
    hi hello hey yo morning afternoon evening night there again bye thanks thank thx ty cheers please pls lot much
    continue proceed go ahead keep going carry next resume retry try done stop wait sounds looks lgtm let lets s m re
    got hmm oh ah lol now up today awesome agreed exactly correct
    ja nein danke bitte weiter hallo guten morgen si gracias hola vale sigue continua oui non merci bonjour salut
    continuez sim obrigado ola ciao grazie да нет спасибо привет продолжай""".split()  # noqa: SIM905
)
_DIGITS = re.compile(r"\d+")

_LineKind = Literal["prose", "item", "quotation", "output", "code"]


class Statement(NamedTuple):
    text: str
    literal: str = ""  # a short list or block of code that it introduces with a colon


class Pasted(NamedTuple):
    text: str  # without lines that differ only in their numbers
    quoted: bool  # whether some of it is a person's prose, rather than code or a program's output


class Speech(NamedTuple):
    statements: list[Statement]
    pasted: Pasted

    @property
    def own_words(self) -> str:
        return " ".join(statement.text for statement in self.statements)


def is_small_talk(text: str) -> bool:
    """Whether it is only a greeting, thanks or a nudge to go on."""
    return set(words(text.replace(PRIVATE, "")).split()) <= _SMALL_TALK


def is_row(line: str) -> bool:
    """Whether it could be a row in a table of values, such as "Germany: 4.90 EUR"."""
    is_short = len(line) < _ROW_CHARS and line.strip()[-1:] not in ".!?:;"
    return is_short and bool(_DIGITS.search(line)) and not _CODE.match(line)


def split(prompt: str) -> Speech:
    statements: list[Statement] = []
    pasted: list[tuple[_LineKind, str]] = []
    is_introduced = False
    for kind, line in _lines(prompt):
        text = one_line(_ITEM.sub("", line, 1) if kind == "item" else line)
        is_literal = is_introduced and (kind == "code" or (kind == "item" and len(text.split()) < _ITEM_WORDS))
        if is_literal and len((last := statements[-1]).literal) <= _LITERAL_CHARS:
            statements[-1] = Statement(last.text, f"{last.literal}\n{line.rstrip()}")
        if kind in ("quotation", "output", "code"):
            pasted.append((kind, line))
        elif not is_literal:
            pasted += [("quotation", each) for each in _LONG_QUOTATION.findall(text)]
            own, reported = _without_reported(sentences(_LONG_QUOTATION.sub('"…"', text)))
            statements += map(Statement, own)
            pasted += [("quotation", each) for each in reported]
        is_introduced = is_literal or (kind == "prose" and bool(statements) and statements[-1].text.endswith(":"))
    whole = [each if len(each.literal) <= _LITERAL_CHARS else Statement(each.text) for each in statements]
    if len(whole) > _MOST_SENTENCES:
        del whole[_MOST_SENTENCES // 2 : -_MOST_SENTENCES // 2]
    distinct = "\n".join({_shape(line): line for _, line in pasted}.values())
    return Speech(whole, Pasted(distinct, any(kind == "quotation" for kind, _ in pasted)))


def sentences(line: str) -> list[str]:
    """Split a line into sentences. Capitals are ignored, since people often omit them when typing to an agent."""
    return [part.strip() for part in _SENTENCE_END.split(line) if any(map(str.isalnum, part))]


def _without_reported(said: list[str]) -> tuple[list[str], list[str]]:
    """Split into (own, reported) sentences. Those after "here is what they told me" are reported, until a question."""
    start = next((place + 1 for place, each in enumerate(said) if _REPORTS.match(each)), len(said))
    end = next((place for place in range(start, len(said)) if said[place].endswith("?")), len(said))
    return said[:start] + said[end:], said[start:end]


def _shape(line: str) -> str:
    return _DIGITS.sub("0", line.strip())


def _lines(prompt: str) -> Iterator[tuple[_LineKind, str]]:
    """Each line that is not blank, with prose that was wrapped by hand joined again."""
    held = ""
    for kind, line in _labelled(prompt.splitlines()):
        if held and kind == "prose" and line[:1].islower():
            held = f"{held} {line}"
        else:
            if held:
                yield "prose", held
            held = line if kind == "prose" else ""
            if kind != "prose":
                yield kind, line
        if held and (len(line) < _WRAPPED_FROM or line.rstrip()[-1:] in ".!?:"):
            yield "prose", held
            held = ""
    if held:
        yield "prose", held


def _labelled(lines: list[str]) -> Iterator[tuple[_LineKind, str]]:
    shapes = Counter(map(_shape, lines))
    remark_at = _closing_remark(lines)
    in_fence = in_quotes = False
    quoting_from: int | None = None
    for place, line in enumerate(lines):
        stripped = line.strip()
        if stripped.startswith(("```", "~~~", '"""')) and stripped.count(stripped[:3]) == 1:
            in_fence, quoting_from = not in_fence, None
        elif not stripped:
            quoting_from = place + 1 if quoting_from == place else quoting_from
        elif _FROM_A_PROGRAM.match(line[:_LINE_START]):
            yield "output", line
        elif in_fence:
            yield "code", line
        elif in_quotes or _opens_quotation(stripped):
            in_quotes = not stripped.rstrip(".").endswith(('"', "”"))
            yield "quotation", line
        elif stripped.startswith(">"):
            quoting_from = None  # the quotation marks its own end
            yield "quotation", line
        elif _SALUTATION.match(stripped):
            quoting_from = place
            yield "quotation", line
        elif quoting_from is not None and not quoting_from < remark_at <= place:
            yield "quotation", line
        elif _ITEM.match(line[:_LINE_START]) or _is_in_a_table(lines, place):
            yield "item", line
        elif _CODE.match(line[:_LINE_START]) or shapes[_shape(line)] > 2:
            yield "code", line
        else:
            quoting_from = place + 1 if _introduces_a_quotation(stripped) else None
            yield "prose", line


def _introduces_a_quotation(line: str) -> bool:
    """A line such as "their readme says:" does. So does a short one such as "got this from them", with no colon."""
    if line.endswith(":"):
        return bool(_INTRODUCES_A_QUOTATION.search(line[-_LINE_START:]))
    return line[-1].isalnum() and len(line) < _WRAPPED_FROM and bool(_PASSES_ON.search(line))


def _is_in_a_table(lines: list[str], place: int) -> bool:
    return place > 0 and is_row(lines[place]) and sum(map(is_row, lines[place - 1 : place + 2])) > 1


def _opens_quotation(line: str) -> bool:
    """Whether the whole line stands in quotation marks, which it may leave open."""
    return line.startswith(('"', "“")) and len(line) > _WRAPPED_FROM and not set(line[1:-2]) & set('"“”')


def _closing_remark(lines: list[str]) -> int:
    """The index of the line where the author resumes after a quotation: a short last paragraph or a last question."""
    start = max((place + 1 for place, line in enumerate(lines[:-1]) if not line.strip()), default=0)
    if start and sum(map(len, lines[start:])) <= _CLOSING_REMARK_CHARS:
        return start
    return len(lines) - (bool(lines) and lines[-1].rstrip().endswith("?"))
