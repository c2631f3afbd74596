"""When a failed command later passes, stores the steps in between as a lesson for anyone who gets that error."""

import re
from itertools import islice, takewhile

from sidecar.dates import time
from sidecar.memory.filters import Condition, active
from sidecar.memory.kinds import EVENT, LESSON
from sidecar.memory.record import NewFields, Record
from sidecar.records import review
from sidecar.records.writer import Writer
from sidecar.store.queries import keys
from sidecar.text.values import one_line

_LOOK_BACK = 6 * time.HOUR
_MOST_STEPS_READ = 100
_MOST_LISTED = 6
ONLY_LOOKS = re.compile(
    r"(?!.*(?:[>;&]|xargs|-delete|-exec))"
    r"(?:ls|cat|head|tail|grep|rg|find|pwd|which|wc|sed -n|git (?:status|diff|log|show))\b"
)
# These hold someone's own words or files rather than a step that others could repeat.
_PERSONAL = re.compile(r"^(?:echo|printf)\b|(?:~|\$HOME)/")


def lesson_id(fingerprint: str) -> str:
    return f"fix-{fingerprint}"


def _command(capture: Record) -> str | None:
    return capture.content.partition("\n")[0] if capture.type == "command" else None


def learn(writer: Writer, passed: Record) -> None:
    """`passed` is the capture of a command that has just succeeded."""
    conditions = [
        *active(EVENT.name),
        Condition("scope", "in", [passed.scope]),
        Condition("session", "in", [passed.session]),
        Condition("origin", "in", ["captured"]),
        Condition("type", "in", ["command", "file"]),
        Condition("at", ">=", passed.at - _LOOK_BACK),
    ]

    def since_it_last_passed(capture: Record) -> bool:
        return _command(capture) != _command(passed) or capture.metadata.get("ok") is False

    earlier = islice(writer.scan(conditions, (passed.at, passed.seq)), _MOST_STEPS_READ)
    steps = list(takewhile(since_it_last_passed, earlier))[::-1]
    for place, failed in enumerate(steps):
        fingerprint = failed.metadata.get("fingerprint")
        # Never overwrite an existing lesson, even a forgotten one: someone may have corrected or rejected it.
        if _command(failed) == _command(passed) and fingerprint and not writer.matches(lesson_id(fingerprint)):
            _write(writer, failed, [each for each in steps[place:] if _may_have_helped(each)], passed)


def _may_have_helped(step: Record) -> bool:
    command = _command(step)
    if command is None:
        return True
    return step.metadata.get("ok") is not False and not (ONLY_LOOKS.match(command) or _PERSONAL.search(command))


def _write(writer: Writer, failed: Record, between: list[Record], passed: Record) -> None:
    if not between:  # nothing was done in between, so there is no fix to record
        return
    paths = list(dict.fromkeys(path for step in between for path in step.paths))[:_MOST_LISTED]
    commands = list(dict.fromkeys(f"`{one_line(line, 100)}`" for step in between if (line := _command(step))))
    did = [
        f"{verb} {', '.join(items)}" for verb, items in (("edited", paths), ("ran", commands[-_MOST_LISTED:])) if items
    ]
    who, error = keys.display_name(writer.tx, writer.caller.owner), one_line(failed.metadata["error"], 160)
    data: NewFields = {
        "id": lesson_id(failed.metadata["fingerprint"]),
        "type": "observed_fix",
        "title": error,
        "content": f"{who} saw `{one_line(_command(passed) or '', 100)}` fail with this error. "
        f"It passed after they {' and '.join(did)}.",
        "files": paths,
        "visibility": "shared",
        "confidence": 0.6,
    }
    if writer.project.rules.project.require_review and not writer.caller.has_role("admin"):
        reason, uids = (
            "an observed fix would be shown to every agent",
            [each.uid for each in (failed, *between, passed)],
        )
        review.hold(writer, LESSON.name, dict(data), data["id"], reason, derived_from=uids)
    else:
        writer.store(LESSON, data | {"sources": [each.uid for each in (failed, *between, passed)]}, "derived")
