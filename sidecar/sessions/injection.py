"""Decides what to inject in reply to a hook event: a briefing once, then only memories relevant to the work."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sidecar.dates import time
from sidecar.hosts import host_text
from sidecar.sessions import briefing, capture, context_block, last_work, notices, relevance, reports, speech, triggers
from sidecar.sessions.context_block import ContextBlock, Item
from sidecar.sessions.observations import Observation
from sidecar.sessions.open_work import OpenWork
from sidecar.sessions.relevance import Finder
from sidecar.sessions.reports import Reporter
from sidecar.sessions.timeline import MATCHES_PROMPT
from sidecar.store.queries import receipts, sessions
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.receipts import Shown

_NOTICED_EVENTS = 20
_MOST_SUBJECTS = 5
_PROMPTS_READ = 10
_TASK_LASTS = 6 * time.HOUR
# Like all receipts, these are reset by a compaction, so the session then gets its briefing and its task's memories
# again.
_BRIEFED = receipts.once("briefing")
_PROMPTED = receipts.once("first prompt")


class Injection(NamedTuple):
    block: ContextBlock
    silent: list[Shown]  # receipts to save although nothing is shown for them


def _task(memories: Memories) -> str:
    """The session's latest recent prompt that is not small talk, or an empty string."""
    for prompt in reversed(capture.of_session(memories, sessions.of(memories), ["prompt"], _PROMPTS_READ)):
        typed = host_text.typed(prompt.content)
        if prompt.at >= memories.now - _TASK_LASTS and not speech.is_small_talk(typed):
            return typed
    return ""


async def compose(
    finder: Finder,
    events: Sequence[Observation],
    seen: Mapping[str, int],
    budget: int,
    *,
    may_store: bool,
    task: str | None = None,
) -> Injection:
    """A preview has stored no prompt, so it passes the session's prompt as `task`."""
    last, is_briefed = events[-1], _BRIEFED[0] in seen
    if last.kind == "start" and finder.ready_by:  # so that the index is ready by the first prompt
        await finder.searcher.warm(finder.project, finder.read, 0)
    for_task, silent = await _for_task(finder, events, seen)
    read_task = _task if task is None else lambda _: "" if speech.is_small_talk(task) else task
    for_subjects, touched = await _for_subjects(finder, events[-_NOTICED_EVENTS:], seen, read_task)

    def gather(memories: Memories) -> tuple[list[Item], list[Shown]]:
        reporter = Reporter(memories)
        items, unchanged = notices.corrections(reporter)
        items += [item for event in events[-_NOTICED_EVENTS:] for item in notices.about(reporter, event)]
        items += [*(() if is_briefed else briefing.pins(reporter)), *for_task, *for_subjects]
        if not last.subagent and (not is_briefed or last.source == "resume"):
            items += [
                *([briefing.advice(reporter)] if may_store else []),
                *briefing.state(reporter),
                *last_work.find(memories),
            ]
        if not is_briefed:
            items += [*briefing.rules(reporter), *(() if last.subagent else briefing.facts(reporter))]
        return items, unchanged

    items, unchanged = await finder.read(gather)
    made = context_block.assemble(reports.PREFACE, items, budget, seen, always="pinned")
    # If other items pushed some of the briefing over the budget, leave it unfinished, to continue at the next event.
    crowded = any(item.layer in ("notices", "pinned", "skills", "relevant") for item in made.items)
    crowded &= any(each["outcome"] == "over budget" for each in made.trace)
    return Injection(made, [*silent, *touched, *unchanged, *([] if is_briefed or crowded else [_BRIEFED])])


async def _for_task(
    finder: Finder, events: Sequence[Observation], seen: Mapping[str, int]
) -> tuple[list[Item], list[Shown]]:
    is_first = _PROMPTED[0] not in seen
    prompts = [each.said for each in events if each.kind == "prompt"]
    prompt = next((each for each in reversed(prompts) if not speech.is_small_talk(each)), "")
    # Fall back on the latest stored prompt if no memories have been injected for it yet. That happens in a subagent,
    # after a compaction, and with a host that cannot inject at a prompt.
    if (
        not prompts
        and is_first
        and (events[-1].kind != "start" or events[-1].subagent or events[-1].source == "compact")
    ):
        prompt = await finder.read(_task)
    if not prompt or not await finder.is_ready():
        return [], []
    hits = await finder.for_prompt(prompt, is_first=is_first or bool(events[-1].subagent))

    def report(memories: Memories) -> list[Item]:
        reporter = Reporter(memories)
        items = [reporter.item("skills", each) for each in relevance.skills(memories, prompt)]
        for hit in OpenWork(memories).hits(hits):
            why = f"{MATCHES_PROMPT} (relevance {hit.relevance:.2f})."
            items += reporter.with_amendments(hit.record, why, snippet=hit.snippet)
        return items

    return await finder.read(report), [_PROMPTED] * is_first


async def _for_subjects(
    finder: Finder, events: Sequence[Observation], seen: Mapping[str, int], task: Callable[[Memories], str]
) -> tuple[list[Item], list[Shown]]:
    """The memories about each file and command that the session is using for the first time."""
    met = {subject: event.kind for event in events for subject in triggers.subjects(event)}
    new = [(subject, kind) for subject, kind in met.items() if receipts.once(kind, subject)[0] not in seen]
    if new and not await finder.is_ready():
        return [], []
    items: list[Item] = []
    for subject, kind in new[:_MOST_SUBJECTS]:
        found = await triggers.about(finder, subject, kind == "file", task)
        lead = f"About {subject}:" if kind == "file" else f"About `{subject}`:"

        why = f"It is about a {'file' if kind == 'file' else 'command'} that the agent used."

        def report(memories: Memories) -> list[Item]:
            reporter = Reporter(memories)
            return [item for each in found for item in reporter.with_amendments(each, why, lead)]  # noqa: B023

        items += await finder.read(report) if found else []
    return items, [receipts.once(kind, subject) for subject, kind in new[:_MOST_SUBJECTS]]
