"""When a failed command later passes, stores the steps in between as a lesson for anyone who gets that error."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise

from sidecar.dates import time
from sidecar.memory.caller import WORKER
from sidecar.memory.filters import Condition, active
from sidecar.memory.kinds import EVENT, LESSON
from sidecar.memory.record import Record
from sidecar.records import branches, review
from sidecar.records.writer import Writer
from sidecar.sessions import reruns
from sidecar.sessions.context_block import Item
from sidecar.sessions.reports import Reporter
from sidecar.sessions.reruns import Work
from sidecar.store.queries import keys, receipts
from sidecar.store.queries.memories import Memories
from sidecar.text.values import Json, one_line

# In a command capture's metadata: the command as typed, where the content has it cut or on one line; and that its
# output showed it to have passed, although its exit code was hidden.
TYPED = "typed"
PROVEN = "proven"
# In a fix's metadata: the capture of the failure that came after a session had followed it.
_FAILED_AGAIN = "failed_again"

_TYPE = "observed_fix"
_LOOK_BACK = 6 * time.HOUR
_MOST_STEPS_READ = 100
_MOST_LISTED = 6
_MOST_FIXES_READ = 5
_COMMAND_CHARS = 160
ONLY_LOOKS = re.compile(
    r"(?!.*(?:[>;&]|xargs|-delete|-exec))"
    r"(?:ls|cat|head|tail|grep|rg|find|pwd|which|wc|sed -n|git (?:status|diff|log|show))\b"
)
# These hold someone's own words or files rather than a step that others could repeat.
_PERSONAL = re.compile(r"^(?:echo|printf)\b|(?:~|\$HOME)/")
_CHANGE_OF_FOLDER = re.compile(r"cd +([^\s;&|]+)")


class _Step:
    """A captured command or file edit."""

    def __init__(self, capture: Record) -> None:
        self.capture = capture
        self.line, _, self.output = capture.content.partition("\n") if capture.type == "command" else ("", "", "")
        self.ok: bool | None = capture.metadata.get("ok")
        self.fingerprint: str | None = capture.metadata.get("fingerprint")

    @cached_property
    def work(self) -> list[Work]:
        return reruns.read(str(self.capture.metadata.get(TYPED, self.line)))

    @cached_property
    def passed(self) -> list[Work]:
        """The part of its work that is known to have passed."""
        is_proven = PROVEN in self.capture.metadata
        return [each for each in self.work if self.ok and (each.run.decides or is_proven)]

    def settles(self, failed: "_Step") -> bool:
        """Whether this passed all that the failed line ran, since any part of that may be what failed."""
        return bool(failed.work) and all(
            any(reruns.covers(each, wanted, failed.output) for each in self.passed) for wanted in failed.work
        )


def lesson_id(fingerprint: str) -> str:
    """The id of an error's first fix. Every fix for the error has it as a tag."""
    return f"fix-{fingerprint}"


def known(reporter: Reporter, fingerprint: str) -> Iterator[Item]:
    """The fix to show to a session that has just met this error."""
    memories = reporter.memories
    for lesson in _offered(memories, _fixes(memories, fingerprint))[-1:]:
        if lesson.by_session != memories.caller.session:
            # Use a separate receipt, so that the fix is shown now even if the lesson was shown earlier.
            item = reporter.item("notices", lesson, "This error has been seen before.")
            yield replace(item, receipts=[receipts.once("error", lesson.uid), *item.receipts])


def learn(writer: Writer, command: Record) -> None:
    """Learn from a command that has just been captured: a new fix if it passed, or that a fix did not help."""
    step = _Step(command)
    if step.passed:
        _learn_from_pass(writer, step)
    elif step.fingerprint:
        for lesson in _offered(writer, _fixes(writer, step.fingerprint))[-1:]:
            if _was_followed(writer, lesson, step) and not _is_edited(writer, lesson):
                metadata = lesson.metadata | {_FAILED_AGAIN: command.uid}
                writer.as_server().amend(lesson, {"metadata": metadata}, "archived")


def _fixes(memories: Memories, fingerprint: str) -> list[Record]:
    """The error's first fix and its latest ones, oldest first, whatever has become of them."""
    id_ = lesson_id(fingerprint)
    later = (each for each in memories.ever_marked(f"tag:{id_}", _MOST_FIXES_READ) if each.id.startswith(f"{id_}-"))
    return [*memories.matches(id_, LESSON.name), *sorted(later, key=lambda each: each.uid)]


def _offered(memories: Memories, fixes: Sequence[Record]) -> list[Record]:
    """The fixes that still stand. The last is the one to show: the latest, preferably of those that hold here."""
    standing = [each for each in fixes if each.lifecycle == "active" and each.expires > memories.now]
    branch = branches.checkout_of(memories)["branch"] if len(standing) > 1 else None
    return sorted(
        (each for each in standing if each.branch_status != "dropped"), key=lambda each: each.holds_on(branch)
    )


def _is_edited(memories: Memories, lesson: Record) -> bool:
    """Whether a person wrote, changed, archived or forgot it. The server then leaves it as it is."""

    def chosen(version: Record) -> tuple[object, ...]:
        is_in_use = version.lifecycle in ("active", "superseded")  # a later fix supersedes it in its learner's name
        return version.titled_content, version.tags, version.pinned, version.importance, version.scope, is_in_use

    versions = memories.including(None).history(lesson.uid)
    edits = (new.by_key != WORKER.key_id and chosen(old) != chosen(new) for old, new in pairwise(versions))
    by_hand = lesson.lifecycle == "superseded" and any(
        each.type != _TYPE for each in memories.matches(lesson.superseded_by or "")
    )
    return lesson.type != _TYPE or by_hand or any(edits)


def _before(writer: Writer, step: _Step) -> list[_Step]:
    """The session's recent steps before this one, oldest first."""
    last = step.capture
    conditions = [
        *active(EVENT.name),
        Condition("scope", "in", [last.scope]),
        Condition("session", "in", [last.session]),
        Condition("origin", "in", ["captured"]),
        Condition("type", "in", ["command", "file"]),
        Condition("at", ">=", last.at - _LOOK_BACK),
    ]
    return list(map(_Step, islice(writer.scan(conditions, (last.at, last.seq)), _MOST_STEPS_READ)))[::-1]


def _advised(content: str) -> list[Work]:
    """The commands that a fix says were run."""
    return [
        work for line in re.findall(r"`([^`]+)`", content.partition(" It passed ")[2]) for work in reruns.read(line)
    ]


def _includes(lesson: Record, paths: Sequence[str], done: Sequence[Work]) -> bool:
    """Whether these edits and commands include every step of the fix."""
    advised = _advised(lesson.content)
    ran = all(any(reruns.repeats(each, wanted) for each in done) for wanted in advised)
    return bool(advised or lesson.paths) and ran and set(lesson.paths) <= set(paths)


def _was_followed(writer: Writer, lesson: Record, failed: _Step) -> bool:
    """Whether the session was shown the fix, and took all its steps before this failure."""
    if lesson.uid not in receipts.seen(writer):
        return False
    shown = receipts.shown_to(writer, writer.caller.owner, writer.caller.session or "")
    since = next((each.shown_at for each in shown if each.record.uid == lesson.uid), time.FOREVER)
    taken = [each for each in _before(writer, failed) if each.capture.recorded_at >= since and each.ok is not False]
    paths = [path for each in taken for path in each.capture.paths]
    return _includes(lesson, paths, [work for each in (*taken, failed) for work in each.work])


def _learn_from_pass(writer: Writer, passed: _Step) -> None:
    steps = _before(writer, passed)
    unsettled: dict[str, list[int]] = {}  # for each error, where it was met since the command last passed
    for place, failed in enumerate(steps):
        later = steps[place + 1 :]
        is_settled_now = failed.fingerprint and passed.settles(failed) and not _has_moved(failed, later, passed)
        if is_settled_now and not any(each.settles(failed) for each in later):
            unsettled.setdefault(str(failed.fingerprint), []).append(place)
    for fingerprint, places in unsettled.items():
        earlier = _fixes(writer.including(None), fingerprint)
        if any(_is_edited(writer, each) for each in earlier):
            continue
        # The steps of a fix that did not help are no part of the next one.
        in_vain = {each.metadata.get(_FAILED_AGAIN) for each in earlier}
        start = max((place for place in places if steps[place].capture.uid in in_vain), default=places[0])
        _write(writer, steps[start], steps[start + 1 :], passed, earlier)


def _has_moved(failed: _Step, later: Sequence[_Step], passed: _Step) -> bool:
    """Whether the shell was left in another folder, where the same words run something else."""
    moves = [found[1] for each in later if (found := _CHANGE_OF_FOLDER.match(each.line))]
    folder = failed.work[-1].run.folder
    return bool(moves and folder and not passed.passed[-1].run.folder and moves[-1] != folder)


def _may_have_helped(step: _Step, failed: _Step) -> bool:
    if not step.line:
        return True
    if step.ok is False or ONLY_LOOKS.match(step.line) or _PERSONAL.search(step.line):
        return False
    tried = [each.run.words for each in failed.work]
    return not step.work or not all(each.is_idle or each.is_check or each.run.words in tried for each in step.work)


def _is_run_differently(failed: _Step, passed: _Step) -> bool:
    """Whether the passing line has a flag, variable, folder or earlier command that the failing line did not."""
    for work in passed.work[: passed.work.index(passed.passed[-1]) + 1]:
        same = [each for each in failed.work if reruns.covers(work, each, failed.output)]
        if not same or work.setup != same[0].setup or work.run.folder not in ("", same[0].run.folder):
            return True
        if len(failed.work) == 1:
            break
    return False


def _quoted(line: str) -> str:
    return f"`{one_line(line, _COMMAND_CHARS)}`"


def _how(failed: _Step, between: Sequence[_Step], paths: Sequence[str], passed: _Step) -> str:
    """The end of the sentence "It passed …", or nothing if it passed by chance."""
    commands = list(dict.fromkeys(_quoted(step.line) for step in between if step.line))[-_MOST_LISTED:]
    did = [f"{verb} {', '.join(items)}" for verb, items in (("edited", paths), ("ran", commands)) if items]
    after = f"after they {' and '.join(did)}" if did else ""
    if not _is_run_differently(failed, passed) or _PERSONAL.search(passed.line):
        return after
    if after:
        return f"{after}, when run as {_quoted(passed.line)}"
    return f"when run as {_quoted(passed.line)}, with nothing else changed"


def _write(writer: Writer, failed: _Step, later: Sequence[_Step], passed: _Step, earlier: Sequence[Record]) -> None:
    between = [each for each in later if _may_have_helped(each, failed)]
    paths = list(dict.fromkeys(path for step in between for path in step.capture.paths))
    how, present = _how(failed, between, paths[:_MOST_LISTED], passed), _offered(writer, earlier)
    done = [work for step in (*between, passed) for work in step.work]
    # If the present fix was among the steps, it has helped again, and stays.
    if not how or any(_includes(each, paths, done) for each in present):
        return
    tag = lesson_id(str(failed.fingerprint))
    suffix = f"-{hashlib.sha256(f'{earlier[-1].uid} {how}'.encode()).hexdigest()[:6]}" if earlier else ""
    who = keys.display_name(writer.tx, writer.caller.owner)
    data: Json = {
        "id": tag + suffix,
        "type": _TYPE,
        "title": one_line(failed.capture.metadata["error"], 160),
        "content": f"{who} saw {_quoted(failed.line)} fail with this error. It passed {how}.",
        "files": paths[:_MOST_LISTED],
        "tags": [tag],
        "visibility": "shared",
        "confidence": 0.6,
    }
    if replaced := [each.uid for each in present if writer.may_edit(each)]:
        data["supersedes"] = replaced
    sources = [each.capture.uid for each in (failed, *between, passed)]
    if writer.project.rules.project.require_review and not writer.caller.has_role("admin"):
        reason = "an observed fix would be shown to every agent"
        review.hold(writer, LESSON.name, dict(data), data["id"], reason, derived_from=sources)
        return
    lesson = writer.store(LESSON, data | {"sources": sources}, "derived")
    for old in present:
        if old.uid not in replaced and lesson.is_settled:  # owner_only_edits keeps the learner from doing this
            writer.as_server().amend(old, {"superseded_by": lesson.uid}, "superseded")
