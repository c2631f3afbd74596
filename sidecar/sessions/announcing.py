"""Tells a person, in one line, what was learned from their words and how to take it back."""

import shlex

from sidecar.memory.record import Record
from sidecar.sessions.drafts import spoken
from sidecar.store.queries import announcements
from sidecar.store.queries.memories import Memories
from sidecar.text.values import one_line

_AT_ONCE = 3
_QUOTED_CHARS = 200
_BARE_CHARS = 20


def next_line(memories: Memories) -> str:
    """The next announcement for the caller, or "" if there is none."""
    told = [_sentence(memories, each) for each in announcements.take(memories, _AT_ONCE)]
    return f"agentmem {' It also '.join(told)}" if told else ""


def _sentence(memories: Memories, record: Record) -> str:
    type_ = record.id.partition("-")[0]
    if not record.scope:
        did = f"shared a {type_} with your team"
    elif memories.project.rules.project.audience(type_) == "review":
        did = f"sent a {type_} for review"
    else:
        did = f"kept a {type_} for you alone"
    command = shlex.join(["agentmem", "forget", record.id, f"--project={memories.project.name}"])
    words = _new_part(record) if type_ == "note" and record.is_learned else record.content
    return f'{did}: "{one_line(words, _QUOTED_CHARS)}" (to retract it: `{command}`).'


def _new_part(note: Record) -> str:
    """A note is announced each time that it grows, so this is its last line. A bare "yes" comes with its question."""
    last = spoken(note)[-1]
    words, before = last.partition(": ")[2], note.content.rpartition(f"\n{last}")[0].rpartition("\n")[2]
    if len(words) < _BARE_CHARS and before.startswith("Agent: "):
        return f"{words} (in answer to: {before.removeprefix('Agent: ')})"
    return words
