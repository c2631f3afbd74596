"""Picks sentences, commands and steps out of English notes."""

import re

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
    r"\b(?:(?<!not )(?<!n't )(?<!yet )decided|decision:|"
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
UNSETTLED = re.compile(r"^(?:open )?question:|\b(?:still unclear|unclear (?:whether|if|why)|TBD)\b", re.IGNORECASE)


def sentences(text: str, most_chars: int = _READ_CHARS) -> list[str]:
    """Prose only: code fences and indented output are left out."""
    blocks = (
        block for block in _BLOCK.split(_FENCE.sub("", text[:most_chars])) if not block.startswith(("    ", "\t"))
    )
    found = (part for block in blocks for part in _SENTENCE_END.split(_MARKER.sub("", one_line(block))))
    return [part.strip() for part in found if part.strip()]


def commands(text: str) -> list[str]:
    return [one_line(prompted or quoted, 160) for prompted, quoted in _COMMAND.findall(text[:_READ_CHARS])]


def steps(text: str) -> list[str]:
    return [one_line(step, 200) for step in _STEP.findall(text[:_READ_CHARS])]
