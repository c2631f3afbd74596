"""Describes where the caller left off in this repository and branch. It is shown only to that caller."""

from typing import NamedTuple

from sidecar.dates import time
from sidecar.hosts import host_text
from sidecar.memory.record import Record
from sidecar.sessions import capture, speech
from sidecar.sessions.context_block import Item
from sidecar.sessions.open_work import OpenWork
from sidecar.store.queries import receipts, sessions
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.sessions import Session
from sidecar.text import prose
from sidecar.text.values import one_line

_SESSIONS_TRIED = 8
_PROMPTS_READ = 200
_PROMPT_CHARS = 160
_REPLY_CHARS = 600
_SUMMARY_CHARS = 900
_FILES_LISTED = 8
_MOST_LEFT = 4


class _Work(NamedTuple):
    at: int
    lines: list[str]
    has_reply: bool = True


def find(memories: Memories) -> list[Item]:
    state = sessions.progress(memories.tx, sessions.of(memories))
    state.branch = state.branch or memories.caller.branch
    here, *others = sessions.in_the_same_place(memories.tx, sessions.of(memories), state, _SESSIONS_TRIED)
    own = _work(memories, here)
    # Some hosts get their briefing at the first prompt. That prompt alone does not count as earlier work.
    own = own if own and (own.has_reply or state.restarted_at) else None
    other = None if own and state.restarted_at else next(filter(None, (_work(memories, each) for each in others)), None)
    if not (work := max(filter(None, (own, other)), default=None)):
        return []
    where = f" on branch {state.branch}" if state.branch else ""
    head = f"{'Earlier in this session' if work is own else 'Their last session'}{where}, {time.iso(work.at)[:10]}:"
    return [Item("last_work", "\n".join([head, *work.lines]), [receipts.once("last work", str(work.at))])]


def _work(memories: Memories, session: Session) -> _Work | None:
    prompts = capture.of_session(memories, session, ["prompt"], _PROMPTS_READ)
    asked = [each for each in prompts if not speech.is_small_talk(host_text.typed(each.content))]
    edits = capture.of_session(memories, session, ["file"], 10 * _FILES_LISTED)
    if not asked and not edits:
        return _summarised(memories, session)
    replies = [each for each in capture.of_session(memories, session, ["reply"], 3) if _may_be_shown(each, prompts)]
    open_work = OpenWork(memories)
    # The goal is what the session was for, so it stays even if it has been reached.
    lines = [f"Goal: {_gist(asked[0])}"] if asked else []
    latest = [open_work.current(each) for each in asked[-1:]]
    replies = [open_work.current(each) for each in replies]
    if len(asked) > 1 and latest[0].content:
        lines.append(f"Last asked: {_gist(latest[0])}")
    if paths := list(dict.fromkeys(path for each in reversed(edits) for path in each.paths)):
        lines.append(f"Edited: {', '.join(paths[:_FILES_LISTED])}{' and more' * (len(paths) > _FILES_LISTED)}")
    if replies and replies[-1].content:
        lines.append(f"Last reply: {_both_ends(one_line(replies[-1].content), _REPLY_CHARS)}")
    said = [action for each in (*latest, *replies) for action in prose.next_actions(each.content)]
    left = [each for each in dict.fromkeys(said) if each not in " ".join(lines)]
    if left:
        lines.append(f"Left to do: {' '.join(one_line(each, _PROMPT_CHARS) for each in left[-_MOST_LEFT:])}")
    return _Work(max(each.at for each in (*prompts, *edits, *replies)), lines, bool(replies))


def _may_be_shown(reply: Record, prompts: list[Record]) -> bool:
    """Whether the reply may be shown, which it may unless it answers a private prompt."""
    answered = [each for each in prompts if (each.at, each.seq) < (reply.at, reply.seq)]
    return not answered or speech.PRIVATE not in answered[-1].content


def _gist(prompt: Record) -> str:
    typed = host_text.typed(prompt.content)
    return one_line(speech.split(typed).own_words or typed, _PROMPT_CHARS)


def _both_ends(text: str, most: int) -> str:
    """Shorten by cutting out the middle, since a reply starts with what was done and ends with what is left."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def _summarised(memories: Memories, session: Session) -> _Work | None:
    """Fall back on the session's summary, for when its captures have expired."""
    for summary in memories.active_marked([f"period:{sessions.summary_period(memories.tx, session)}"], 1):
        if summary.type == "session":
            content = OpenWork(memories).current(summary).content
            return _Work(summary.at, [_both_ends(content.replace("## ", ""), _SUMMARY_CHARS)])
    return None
