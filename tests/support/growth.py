"""Builds hostile texts from a pattern's own parse tree, and tells whether work grows faster than its text."""

import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from re import _compiler, _parser
from typing import NamedTuple

_ALPHABET = "a1 \n-A_.,/:=\"'`<>()[]{}\\*#!\t\ré中\0"
_STOP_SECONDS = 2.0
_NEGLIGIBLE_SECONDS_A_CHARACTER = 1e-7


class Attack(NamedTuple):
    prefix: str
    pump: str
    suffix: str

    def text(self, size: int) -> str:
        return self.prefix + self.pump * (size // len(self.pump)) + self.suffix


class _Stopped(BaseException):
    pass


@contextmanager
def _hard_stop():
    """The `re` engine checks for signals as it runs, so this ends even an exponential match."""

    def stop(*_):
        raise _Stopped

    before = signal.signal(signal.SIGVTALRM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGVTALRM, before)


def _cost(work, text):
    start = time.thread_time()
    work(text)
    return time.thread_time() - start


def outgrows(work: Callable[[str], object], attacks, size: int = 1500) -> Attack | None:
    """The first attack under which the work grows too fast three times in a row."""
    work("Load whatever is loaded on first use.")
    with _hard_stop():
        for attack in attacks:
            # Each try has its own length, so that a cache cannot answer it.
            if all(_grows(work, attack, size + 8 * extra * len(attack.pump)) for extra in range(3)):
                return attack
    return None


def _grows(work, attack, size):
    """Eight times the text costs 8 times the CPU time if the work is linear, and 64 times if it is quadratic.

    A bounded repeat such as `.{0,500}` looks quadratic until the text outgrows the bound, so the longest text decides.
    The shorter ones only clear most attacks cheaply.
    """
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, _STOP_SECONDS)
        cost = _cost(work, attack.text(size))
        return (
            cost > size * _NEGLIGIBLE_SECONDS_A_CHARACTER
            and cost > 6.5 * _cost(work, attack.text(size // 4))
            and _cost(work, attack.text(size * 8)) > 28 * cost
        )
    except _Stopped:
        return True
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def attack_on(pattern: str | bytes, flags: int, method: str) -> Attack | None:
    run = getattr(re.compile(pattern, flags), method)
    work = (lambda text: run(text.encode())) if isinstance(pattern, bytes) else run
    return outgrows(work, attacks(pattern, flags, method))


def attacks(pattern: str | bytes, flags: int = 0, method: str = "search") -> list[Attack]:
    """For each repeat: the text that leads to it, then either its body or that whole lead-in, over and over."""
    # A pattern that must reach the end also gets an ending that `.` cannot cross.
    must_end = method == "fullmatch" or re.search(r"\$|\\Z", str(pattern))
    ends = ["\0", "\n!x"] if must_end else ["\0"]
    found = {}
    for lead, bodies in _repeats(_parser.parse(pattern, flags), [""]):
        for body in bodies:
            pumps = [(lead, body), ("", lead + body), ("", lead), ("", f"{lead}{body} "), ("", f"{lead}{body}\n")]
            pumps += [("", f"{lead}{body}{mark}") for mark in "-." if not lead]
            found |= {Attack(start, pump, end): None for start, pump in pumps if pump for end in ends}
    return list(found)


def _repeats(sequence, leads) -> Iterator[tuple[str, list[str]]]:
    for item in sequence:
        kind, value = item
        if kind.name.endswith("_REPEAT") and value[1] > 8:
            bodies = _examples(value[2])
            yield from ((lead, bodies) for lead in leads)
        for inner in _parts(item):
            yield from _repeats(inner, leads)
        leads = _joined(leads, _item_examples(item), 4)


def _parts(item):
    kind, value = item
    if kind.name == "BRANCH":
        return value[1]
    return [each for each in (value if isinstance(value, tuple) else [value]) if isinstance(each, _parser.SubPattern)]


def _joined(heads, tails, most):
    """Vary one side at a time, so that the number of examples stays small."""
    texts = [heads[0] + tails[0], heads[-1] + tails[-1]]
    texts += [heads[0] + each for each in tails] + [each + tails[0] for each in heads]
    return list(dict.fromkeys(texts))[:most]


def _examples(sequence):
    texts = [""]
    for item in sequence:
        texts = _joined(texts, _item_examples(item), 8)
    return texts


def _item_examples(item):
    kind, value = item
    if kind.name == "LITERAL":
        return [chr(value)]
    if kind.name in ("IN", "ANY", "NOT_LITERAL"):
        return _members(kind, tuple(value) if kind.name == "IN" else value)
    if kind.name.endswith("_REPEAT"):
        bodies = _examples(value[2])
        return [each * value[0] for each in bodies] if value[0] else ["", *bodies]
    if kind.name.startswith("ASSERT"):
        return ["", *_examples(value[1])[:1]] if kind.name == "ASSERT" else [""]
    return [each for part in _parts(item) for each in _examples(part)] or [""]


@cache
def _members(kind, value):
    """A few characters of a class: the usual ones that it accepts, and those that it names."""
    named = (
        [each if op.name == "LITERAL" else each[0] for op, each in value if op.name in ("LITERAL", "RANGE")]
        if kind.name == "IN"
        else []
    )
    test = _compiler.compile(_parser.SubPattern(_parser.State(), [(kind, value)]))
    usual, own = ([each for each in some if test.match(each)] for some in (_ALPHABET, map(chr, named)))
    return list(dict.fromkeys(usual[:5] + own[:4])) or [""]
