"""What summaries are made of: short statements in sections, each with its sources."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sidecar.memory.record import Record
from sidecar.text.terms import terms
from sidecar.text.values import one_line

# Each section's heading, and how many claims it holds at most.
SECTIONS = {
    "goal": ("Goal", 1),
    "about": ("About", 6),
    "principles": ("Principles", 8),
    "decisions": ("Decisions", 10),
    "facts": ("Facts", 10),
    "lessons": ("Lessons", 8),
    "done": ("Done", 14),
    "commands": ("Commands", 6),
    "files": ("Files", 1),
    "questions": ("Open questions", 5),
    "next": ("Next actions", 6),
    "skills": ("Skills that matched", 3),
}

_CITED = 3
_SAME = 0.7
_LINE = re.compile(r"(?:[-*] )?(?P<text>.*?)(?: \[[^\[\]]*?(?:\+(?P<more>\d+))?\])?")


@dataclass(frozen=True)
class Claim:
    section: str
    text: str
    sources: tuple[Record, ...]
    weight: float = 1


def select(claims: Iterable[Claim], scale: float = 1) -> list[Claim]:
    """The highest-weighted claims of each section. A near-duplicate is dropped, and its sources go to the one kept."""
    kept: dict[str, list[tuple[set[str], Claim]]] = {name: [] for name in SECTIONS}
    for claim in sorted(claims, key=lambda claim: -claim.weight):
        said, section = set(terms(claim.text)), kept[claim.section]
        for place, (known, first) in enumerate(section):
            if _repeats(said, known):
                sources = {record.uid: record for record in (*first.sources, *claim.sources)}
                section[place] = known, replace(first, sources=tuple(sources.values()))
                break
        else:
            if len(section) < max(round(SECTIONS[claim.section][1] * scale), 1):
                section.append((said, claim))
    return [claim for section in kept.values() for _, claim in section]


def _repeats(said: set[str], known: set[str]) -> bool:
    differing = said ^ known
    tells_apart = any(term in ("not", "no", "never") or not term.isalpha() for term in differing)
    return not tells_apart and len(said & known) >= _SAME * len(said | known)


def render(claims: Sequence[Claim], lead: str = "") -> str:
    blocks = [lead] if lead else []
    for name, (heading, _) in SECTIONS.items():
        if lines := [f"- {one_line(claim.text)} {_citation(claim)}" for claim in claims if claim.section == name]:
            blocks.append("\n".join([f"## {heading}", *lines]))
    return "\n\n".join(blocks)


def _citation(claim: Claim) -> str:
    # A private capture's id means nothing to the reader, who cannot open it.
    names = [each.period or each.id for each in claim.sources if not each.scope] or ["captured"]
    more = f" +{len(names) - _CITED}" if len(names) > _CITED else ""
    return f"[{', '.join(names[:_CITED])}{more}]"


def read(summary: Record) -> Iterator[Claim]:
    """Parse a summary back into claims, for a roll-up. In a caller's own summary, lines default to "done"."""
    names: Mapping[str, str] = {f"## {heading}": name for name, (heading, _) in SECTIONS.items()}
    section = None if summary.origin == "derived" else "done"
    for place, line in enumerate(summary.content.splitlines()):
        if line.startswith("#"):
            section = names.get(line.strip(), "done")
        elif section and line.strip() and (match := _LINE.fullmatch(one_line(line, 600))):
            # A claim weighs more if it cites many records, or comes early in its summary.
            weight = 1 + int(match["more"] or 0) + 1 / (place + 1)
            yield Claim(section, match["text"], (summary,), weight)
