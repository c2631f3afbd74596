"""The status of a decision record, which must be shown with every part of that record."""

import re
from collections.abc import Iterator

from sidecar.cli.importing.sections import Section
from sidecar.text.values import one_line

_CHARS = 100
_HEADINGS = {"status", "decision status", "current status"}
_ABOUT_THE_PARENT = {*_HEADINGS, "metadata", "meta", "details"}
_LABEL = re.compile(r"(?:decision )?status ?[:|=][ |]*", re.IGNORECASE)
# As in `Date: 2024-03-01 | Status: Accepted`.
_BETWEEN_FIELDS = re.compile(r" [|·•] (?=(?:decision )?status ?:)", re.IGNORECASE)
_DATE = re.compile(r"^\d{4}-\d\d-\d\d\W+")
_STRUCK_OUT = re.compile(r"~~[^~]+~~")
# Outside front matter only these words count, so that `Status: 404` in an API's manual is not taken for one.
_STATE = re.compile(
    r"(?:(?:partly|partially|not) )?(?:accepted|active|adopted|amended|approved|abandoned|cancell?ed|decided|declined"
    r"|deferred|deprecated|draft|final|implemented|obsoleted?|on hold|outdated|pending|postponed|proposed|rejected"
    r"|replaced|retired|reverted|super[sc]eded|withdrawn)\b",
    re.IGNORECASE,
)
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_MARKUP = re.compile(r"[*_`]|^\W+")


def of_each(sections: list[Section], declared: str) -> list[str]:
    """A status covers the heading that it stands under, so one file can hold several decisions."""
    stated: dict[tuple[str, ...], list[str]] = {(): [declared] if declared else []}
    for section in sections:
        heading = _plain(section.headings[-1]).rstrip(":") if section.headings else ""
        about_parent = heading.lower() in _ABOUT_THE_PARENT or _LABEL.match(heading)
        states = stated.setdefault(section.headings[:-1] if about_parent else section.headings, [])
        states += _states([heading, *section.content.split("\n")], labelled=heading.lower() not in _HEADINGS)
        del states[:-5]
    return [_covering(section.headings, stated) for section in sections]


def _covering(headings: tuple[str, ...], stated: dict[tuple[str, ...], list[str]]) -> str:
    states = (state for depth in range(len(headings) + 1) for state in stated.get(headings[:depth], ()))
    return "; ".join({state.casefold(): one_line(state, _CHARS) for state in states}.values())


def _states(lines: list[str], *, labelled: bool) -> Iterator[str]:
    in_code = False
    for line in lines:
        if line.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif not in_code:
            text = _BETWEEN_FIELDS.split(_plain(line))[-1]
            if label := _LABEL.match(text):
                text = _plain(text[label.end() :])
            if (label or not labelled) and _STATE.match(_DATE.sub("", text)):
                yield text.rstrip(' |."')


def _plain(line: str) -> str:
    return one_line(_MARKUP.sub("", _LINK.sub(r"\1", _STRUCK_OUT.sub("", line[:500]))))
