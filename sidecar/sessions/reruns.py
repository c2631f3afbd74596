"""Decides whether a command that passed did the work of one that failed, although it is worded differently."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from sidecar.hosts import shell

# These change how a run reports or how fast it is, and not what it checks.
_COSMETIC = re.compile(
    r"-[qvxsl]+|-r[a-zA-Z]+|-j\d*(?:=.*)?|-count=1|--(?:quiet|silent|verbose|no-header|no-summary|(?:no-)?colou?r|tb|"
    r"maxfail|exitfirst|bail|durations|reporter|capture|nocapture|showlocals|disable-warnings|lf|ff|last-failed|"
    r"failed-first|no-fail-fast|pretty|jobs)(?:=.*)?|-p=no:cacheprovider"
)
# With these a program does not do its work, or passes whatever it finds.
_IDLE = re.compile(
    r"-h|--?(?:help|version|collect-?only|co|dry-?run|just-print|no-run|list|list-?tests|setup-(?:plan|only)|fixtures|"
    r"markers|show-?config|exit-zero|ignore-errors|if-present|passWithNoTests|noCheck|watch|detach)(?:=.*)?",
    re.IGNORECASE,
)
_IDLE_IN = {"make": {"-n", "-i", "-q", "-t"}, "git": {"-n"}, "rsync": {"-n"}, "bash": {"-n"}, "pytest": {"-V"}}
# These choose what is run, so adding one may leave out what failed.
_CHOOSING = (
    "-k -m -t -g -p -C -f -run -skip --deselect --ignore --ignore-glob --exclude --skip --grep --filter --select "
    "--testNamePattern --testPathPattern --testPathIgnorePatterns --test --tests --package --project --prefix --bin "
    "--workspace --shard --manifest-path --file"
)
_SKIPS = re.compile(
    r"skip(?!LibCheck)|deselect|exclude|^--(?:no-verify|lib|doc|changed|onlyChanged|extend-ignore)\b|^-short|^-Dtest=|"
    r"^PYTEST_ADDOPTS=.*(?:-[km]|--ignore|--co)",
    re.IGNORECASE,
)
_WITH_VALUE = {*_CHOOSING.split(), "-I", "-L", "-W", "-o", "-n", "-j", "--tb", "--maxfail", "--features", "--timeout"}
# With no target these check everything, and a folder stands for all that is in it.
_CHECKERS = re.compile(
    r"(?:pytest|unittest|jest|vitest(?: run)?|mocha|rspec|phpunit|mypy|eslint|flake8|ruff check|"
    r"(?:npm|pnpm|yarn|bun|cargo|go|playwright) test)(?= |$)"
)
_FAILING_TEST = re.compile(r"^ *(?:FAILED|ERROR|FAIL) +(\S+\.\w+(?:::\S+)?)(?= |$)", re.MULTILINE)


class Work(NamedTuple):
    """What one program was asked to do."""

    program: str
    targets: tuple[str, ...]
    choices: frozenset[str]
    flags: frozenset[str]
    is_idle: bool
    run: shell.Run

    @property
    def is_check(self) -> bool:
        """Whether it only tests or lints, and so fixes nothing."""
        return bool(_CHECKERS.fullmatch(self.program)) and "--fix" not in self.flags

    @property
    def setup(self) -> frozenset[str]:
        """How it was run. A change here can be a fix by itself."""
        return self.flags | self.run.setting


def read(line: str) -> list[Work]:
    return list(map(_work, shell.runs(line)))


def _work(run: shell.Run) -> Work:
    program, *arguments = run.words
    program = re.sub(r"^(python|pip)[\d.]+$", r"\1", program.removeprefix("./")).replace("py.test", "pytest")
    if program in ("npm", "pnpm", "yarn", "bun") and arguments[:1] == ["run"]:
        arguments = arguments[1:]
    flags, targets = set[str](), list[str]()
    while arguments:
        word = arguments.pop(0)
        if word in _WITH_VALUE and arguments and not arguments[0].startswith("-") and (program, word) != ("make", "-n"):
            flags.add(f"{word}={arguments.pop(0)}")
        elif word.startswith("-") or (program == "make" and "=" in word):
            flags |= {word} - {"--"}
        else:
            targets.append(word)
    if checker := _CHECKERS.match(" ".join([program, *targets[:1]])):
        program, targets = checker[0].removesuffix(" run"), targets[checker[0].count(" ") :]
    is_idle = any(map(_IDLE.fullmatch, flags)) or any(
        each.partition("=")[0] in _IDLE_IN.get(program, ()) for each in flags
    )
    flags = {each for each in flags if not _COSMETIC.fullmatch(each)}
    choices = {each for each in flags if each.partition("=")[0] in _CHOOSING.split() or re.match(r"-[km]\w+ ", each)}
    choices |= set(filter(_SKIPS.search, flags | run.setting))
    return Work(program, tuple(targets), frozenset(choices), frozenset(flags - choices), is_idle, run)


def covers(passed: Work, failed: Work, output: str) -> bool:
    """Whether `passed` did all that `failed` was asked to do, or at least the tests that its `output` names."""
    if passed.program != failed.program or passed.is_idle or not _same_folder(passed.run.folder, failed.run.folder):
        return False
    # Without one of its flags, such as --strict, it may check less. That is a fix only if the error is about the flag.
    dropped = _names(failed.flags) - _names(passed.flags)
    if not all(re.search(rf"(?<![\w-]){re.escape(flag)}(?![\w-])", output) for flag in dropped):
        return False
    if not _CHECKERS.fullmatch(passed.program):
        is_wider = passed.program == "make" and bool(failed.targets) and set(failed.targets) <= set(passed.targets)
        same = list(map(posixpath.normpath, passed.targets)) == list(map(posixpath.normpath, failed.targets))
        return passed.choices == failed.choices and (same or is_wider)
    failing = _FAILING_TEST.findall(output)
    if not all(_picks(choice, failing) for choice in passed.choices - failed.choices):
        return False
    if passed.program == "go test" and not passed.targets:  # this tests one folder only
        return not failed.targets
    return any(
        wanted and all(any(_holds(target, each) for target in passed.targets or ["."]) for each in wanted)
        for wanted in (failed.targets or ["."], failing)
    )


def repeats(done: Work, advised: Work) -> bool:
    """Whether `done` is what was advised, with all its flags and variables."""
    has_all = advised.setup <= done.setup and advised.choices <= done.choices
    has_all &= set(advised.targets) <= set(done.targets) and advised.run.folder in ("", done.run.folder)
    return done.program == advised.program and has_all and not done.is_idle


def _names(flags: frozenset[str]) -> set[str]:
    return {flag.partition("=")[0] for flag in flags}


def _picks(choice: str, failing: Sequence[str]) -> bool:
    """Whether this is a `-k name` that selects every failing test."""
    name = re.fullmatch(r"-k=(\w+)", choice)
    return bool(name and failing and all(name[1] in test.rpartition("/")[2] for test in failing))


def _holds(target: str, test: str) -> bool:
    target, test = posixpath.normpath(target.removesuffix("...") or "."), posixpath.normpath(test)
    return target in (".", test) or test.startswith((f"{target}/", f"{target}::", f"{target}["))


def _same_folder(one: str, other: str) -> bool:
    """An agent's shell keeps its folder, so a line without `cd` may be in the same place as a line with one."""
    shorter, longer = sorted((f"/{posixpath.normpath(each).lstrip('/')}" for each in (one, other)), key=len)
    return not one or not other or longer.endswith(shorter)
