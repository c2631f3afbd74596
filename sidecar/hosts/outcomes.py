"""Corrects the outcome that a host reports for a command whose exit code says nothing, as in `pytest | tail`."""

import re

from sidecar.client.home import Json
from sidecar.hosts import host_text, shell

# The `source` of a command event whose outcome was read from what it printed.
FROM_OUTPUT = "output"

_READ_CHARS = 20_000
# The closing lines of test runners, compilers and linters.
_FAILED = re.compile(
    r"(?m)^[= ]*(?:\d+ \w+, ){0,6}[1-9]\d* (?:failed|errors?)\b|^(?:FAILED|FAIL|ERROR)\b|^test result: FAILED|"
    r"^ *(?:Tests|Test Suites|Test Files):? .{0,80}\b[1-9]\d* failed|^ *[1-9]\d* failing|^(?:#|ℹ) fail [1-9]|"
    r"^Found [1-9]\d* errors?|^make\S* \*\*\*|^npm (?:ERR!|error)|^error(?:\[\w+\])?:|BUILD FAIL|"
    r"\berror TS\d+:|^\d+ examples?, [1-9]\d* failure"
)
_PASSED = re.compile(
    r"(?m)^[= ]*[1-9]\d* passed\b.{0,120} in \d|^test result: ok\. [1-9]|^ *Tests:? .{0,80}\b[1-9]\d* passed|"
    r"^Ran [1-9]\d* tests? in \S+\s+OK\b|^ *[1-9]\d* passing\b|^(?:#|ℹ) fail 0|^Success: no issues found|"
    r"^All checks passed!|BUILD SUCCESS|^[1-9]\d* examples?, 0 failures"
)


def checked(event: Json) -> Json:
    """The event, with `ok` removed or corrected if it is a command that exited with 0 whatever happened."""
    line, output = event.get("text"), event.get("output")
    if event.get("kind") != "command" or event.get("ok") is not True or not isinstance(line, str):
        return event
    runs = shell.runs(line)
    hidden = [run for run in runs if not run.decides]
    if not hidden:
        return event
    if any(run.in_background for run in runs):
        return event | {"ok": None}
    end = host_text.plain_output(output[-_READ_CHARS:]) if isinstance(output, str) else ""
    if hidden[-1] is runs[-1] and runs[-1].words[0] not in ("git", "gh", "docker", "kubectl", "curl", "sed", "find"):
        if _FAILED.search(end):
            return event | {"ok": False}
        # With several programs, there is no telling which of them printed the line.
        if len(hidden) == 1 and _PASSED.search(end):
            return event | {"source": FROM_OUTPUT}
    return event if runs[-1].decides else event | {"ok": None}
