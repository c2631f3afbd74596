"""Finds procedures that are worth keeping as skills, and the skills that match some work."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sidecar.fairness import paced
from sidecar.memory.record import Record
from sidecar.records import derived
from sidecar.store.queries import proposals
from sidecar.store.queries.memories import Memories
from sidecar.text import prose
from sidecar.text.terms import terms
from sidecar.text.values import one_line

_MOST_A_DAY = 5
_MATCHING_SHARE = 0.5


class Procedure(NamedTuple):
    steps: tuple[str, ...]
    sources: list[Record]
    reason: str


def candidates(records: Sequence[Record]) -> Iterator[Procedure]:
    """Find procedures: numbered lists of steps, and sequences of commands that were run more than once."""
    runs: defaultdict[tuple[str, ...], list[Record]] = defaultdict(list)
    by_session: defaultdict[str, list[Record]] = defaultdict(list)
    for record in paced(records):
        steps, commands = prose.steps(record.content), prose.commands(record.content)
        if record.type == "commit":  # a list in a commit message describes a change, not a procedure
            continue
        if record.type == "command":
            by_session[(record.session or "")].append(record)
        elif len(steps) >= 3 and (commands or all(len(step) < 100 for step in steps)):
            yield Procedure(tuple(steps), [record], "it was written down as steps")
        elif len(commands) >= 2:
            runs[tuple(f"Run `{command}`" for command in commands)].append(record)
    for ran in by_session.values():
        if len(ran) >= 2:
            runs[tuple(f"Run `{one_line(each.content, 160)}`" for each in ran)].append(ran[0])
    for steps_run, sources in runs.items():
        if len(sources) >= 2:
            yield Procedure(steps_run, sources, f"the same commands were run {len(sources)} times")


def propose(memories: Memories, procedures: Sequence[Procedure]) -> list[str]:
    made = []
    for steps, sources, reason in procedures[:_MOST_A_DAY]:
        if not derived.still_hold(memories, [(each.uid, each.seq) for each in sources]):
            continue
        title, uids = one_line(sources[0].title, 100), [record.uid for record in sources]
        content = "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
        data = {"name": title, "trigger": title, "content": content, "status": "draft", "sources": uids}
        proposal, is_new = proposals.propose(
            memories, "skill", terms(content), reason, uids, {"type": "skill", "data": data}
        )
        made += [proposal.id] * is_new
    return made


def matching(skills: Sequence[Record], texts: Iterable[str]) -> list[Record]:
    """The three best enabled skills among those with at least half of their trigger's terms in the texts."""
    said = {term for text in texts for term in terms(text)}

    def share(skill: Record) -> float:
        wanted = set(terms(skill.trigger or skill.name))
        return len(wanted & said) / max(len(wanted), 1)

    in_use = (skill for skill in skills if skill.status == "enabled")
    return sorted((skill for skill in in_use if share(skill) >= _MATCHING_SHARE), key=share, reverse=True)[:3]
