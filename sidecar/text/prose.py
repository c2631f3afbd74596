"""Picks sentences, commands and steps out of English notes."""

import re
from collections.abc import Sequence

from sidecar.text.values import one_line

_READ_CHARS = 6000
_FENCE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
_BLOCK = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-*#]|\d+[.)]|[A-Z]\w+:) )|(?<=[.!?])\n")
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<=[.!?])\s+(?=[^a-z])|(?<=[。！？])")
_MARKER = re.compile(r"^(?:[-*]|\d+[.)]|#+) +")
_STEP = re.compile(r"(?:^|(?<=[.:;] )) *\d[.)] +(\S.*?)(?= \d[.)] |$)", re.MULTILINE)
_PROGRAMS = "git|make|npm|npx|pnpm|yarn|pip|uv|pytest|python3?|cargo|go|docker|kubectl|helm|terraform|curl|bash|sh"
_COMMAND = re.compile(rf"^[ \t]*\$ +(\S.*)|`((?:{_PROGRAMS}) [^`\n]+|\./[^`\n]+)`", re.MULTILINE)

DECIDED = re.compile(
    r"\b(?:(?<!not )(?<!n't )(?<!yet )(?<!nothing )(?<!nothing is )(?<!nothing's )decided|decision:|"
    r"we (?:chose|picked|agreed|settled|will use|went with)|agreed (?:to|that|on)|"
    r"we(?:'re| are) going with|we switched (?:from|to))",
    re.IGNORECASE,
)
LEFT_TO_DO = re.compile(
    r"^(?:todo|to do|next(?: steps?| up)?|remaining|follow[- ]up|action(?: items?)?|blocked)\s*[:,]|^\[ \]|^TODO\b|"
    r"\b(?:still needs? to|remains? to be|left (?:to do|for later|as a follow)|not yet (?:done|implemented|fixed))\b|"
    r"^(?:we|i) (?:still )?(?:need|have) to\b.*\b(?:tomorrow|next|later)\b",
    re.IGNORECASE,
)
_BULLET = r"(?:[-*]|\d+[.)]) "
_LIST_OF_ACTIONS = re.compile(
    r"^[#* ]*(?:todo|to do|next(?: steps?| up)?|remaining(?: work)?|follow[- ]ups?|action items|(?:still|left) to do)"
    r"[:* ]*\n+((?:[ \t]*(?:[-*]|\d+[.)]) .*(?:\n|$))*)",
    re.IGNORECASE | re.MULTILINE,
)
UNSETTLED = re.compile(r"^(?:open )?question:|\b(?:still unclear|unclear (?:whether|if|why)|TBD)\b", re.IGNORECASE)


def sentences(text: str, most_chars: int = _READ_CHARS) -> list[str]:
    """Prose only: code fences and indented output are left out."""
    blocks = (
        block for block in _BLOCK.split(_FENCE.sub("", text[:most_chars])) if not block.startswith(("    ", "\t"))
    )
    found = (part for block in blocks for part in _SENTENCE_END.split(_MARKER.sub("", one_line(block))))
    return [part.strip() for part in found if part.strip()]


def next_actions(text: str) -> list[str]:
    """The sentences that say what is left to do, and the items listed under a heading such as "Next steps"."""
    lists = list(_LIST_OF_ACTIONS.finditer(text[:_READ_CHARS]))
    items = {each for found in lists for each in sentences(found[1]) if not each.lower().startswith("[x]")}
    headings = {each for found in lists for each in sentences(found[0].partition("\n")[0])}
    return [each for each in sentences(text) if each in items or (LEFT_TO_DO.search(each) and each not in headings)]


def without(text: str, unwanted: Sequence[str]) -> str:
    """The text without these sentences, and without any bullet or heading that they leave empty."""
    before = text
    for sentence in unwanted:
        words = r"\s+".join(map(re.escape, sentence.split()))
        text = re.sub(rf"(?m)^[ \t]*{_BULLET}{words} *$\n?", "", text)
        # In a summary, a whole list stands on one line.
        text = re.sub(rf"(?m)(?<!\S)(?:{_BULLET})?{words}(?= *$|(?<=[.!?]) | {_BULLET}) *", "", text)
    if text == before:
        return text
    return _LIST_OF_ACTIONS.sub(lambda found: found[0] if found[1] else "", text + "\n").strip()


def commands(text: str) -> list[str]:
    return [one_line(prompted or quoted, 160) for prompted, quoted in _COMMAND.findall(text[:_READ_CHARS])]


def steps(text: str) -> list[str]:
    return [one_line(step, 200) for step in _STEP.findall(text[:_READ_CHARS])]
