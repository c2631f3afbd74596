"""Redacts text and cuts it to size, in bounded time, so that no cut exposes a secret or a private span."""

import re
from collections.abc import Callable
from itertools import islice

from sidecar.text.redaction import redact

OUTPUT_CHARS = 1200
_OPENING_CHARS = 500
_GAP = "…"

# How many characters are redacted before a cut. A secret cut in half would not be recognised, so this is far more
# than is kept. Redacting all of a huge text would miss the hook's deadline.
_WINDOW = 50_000
# In a huge text, only about this many lines and characters at each end are considered.
_MOST_LINES = 50_000
_MOST_CHARS = 4_000_000
_MOST_PRIVATE_TAGS = 20_000
# Lines that only start alike are treated as a log when there are at least this many.
_FEWEST_ALIKE = 10


def head(text: str, most: int) -> str:
    if len(text) <= _WINDOW:
        return redact(text)[0][:most]
    return redact(text[:_WINDOW])[0][:-most][:most]  # the window may end inside a secret


def failure_output(text: str) -> str:
    """Keeps the start and the end, since some tools name the error before a long trace, and some after it."""
    if len(text) > _WINDOW:
        text = _without_long_secrets(text)
    tail = _tail(text, OUTPUT_CHARS)
    if len(tail) < OUTPUT_CHARS:
        return tail
    opening = head(text, _OPENING_CHARS).rpartition("\n")[0]
    return f"{opening}\n{_GAP}\n" + tail[_OPENING_CHARS + 3 :].partition("\n")[2]


def speech(text: str, most: int) -> str:
    """A prompt or reply. If it is too long, repetitive lines go first and then the middle.

    That keeps a question that stands before, after or inside a pasted log.
    """
    if len(text) > 2 * _WINDOW:  # too long to redact in time, so whole lines are dropped first
        text = _without_repeats(_outer_lines(_without_long_secrets(text)), most)
    if len(text) > 2 * _WINDOW:
        text = f"{head(text, most)}\n{_GAP}\n{_tail(text, most)}"
    else:
        text = _without_repeats(redact(text)[0], most)
    if len(text) <= most:
        return text
    half = (most - len(_GAP) - 2) // 2
    return f"{text[:half]}\n{_GAP}\n{text[-half:]}"


def _tail(text: str, most: int) -> str:
    """A text longer than the window must have been through `_without_long_secrets`."""
    if len(text) <= _WINDOW:
        return redact(text)[0][-most:]
    window = redact(text[-_WINDOW:])[0]
    # The window may begin inside a secret, so drop its start, and at least its whole first word.
    first_word = re.match(r"[!-~]*", window)
    return window[max(most, first_word.end() if first_word else 0) :][-most:]


def _without_long_secrets(text: str) -> str:
    """Replaces private spans and private keys, which could not be recognised once their first line was cut off."""
    kept: list[str] = []
    depth = kept_from = count = 0
    tags = re.finditer(r"<(/?)(?i:private)(?:\s[^<>]*+)?(?<!/)>", text if "<private" in text.lower() else "")
    for tag in islice(tags, _MOST_PRIVATE_TAGS):
        count += 1
        if not tag[1]:
            if not depth:
                kept += (text[kept_from : tag.start()], "[REDACTED:private]")
            depth += 1
        elif depth:
            depth, kept_from = depth - 1, tag.end()
    if not depth and count < _MOST_PRIVATE_TAGS:  # otherwise the rest may be private
        kept.append(text[kept_from:])
    key = r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[^-]++|-(?!----))*+"
    return re.sub(key, "[REDACTED:private-key]", "".join(kept))


def _outer_lines(text: str) -> str:
    """Drops the middle lines of a text that is too long to examine in full."""
    first, last = text[:_MOST_CHARS], text[-_MOST_CHARS:]
    head_chars = len(first) - len(first.split("\n", _MOST_LINES)[-1])
    tail_chars = len(last) - len(last.rsplit("\n", _MOST_LINES)[0])
    start, end = text.find("\n", head_chars), text.rfind("\n", 0, len(text) - tail_chars)
    return f"{text[:start]}\n{_GAP}{text[end:]}" if 0 <= start < end else text


def _without_repeats(text: str, most: int) -> str:
    text = _drop_alike(text, most, _shape, fewest=2)
    return _drop_alike(text, most, _opening_shape, fewest=_FEWEST_ALIKE)


def _shape(line: str) -> bytes:
    """The line without hex digits, so that log lines which differ only in times, counts and ids compare equal."""
    return line.encode(errors="replace").translate(None, b"0123456789abcdefABCDEF")


def _opening_shape(line: str) -> bytes:
    """The shape of the first words only, such as a timestamp or the `at` of a stack trace."""
    words = 1 if line[:1].isspace() else 2
    return b" ".join(_shape(line[:60]).split()[:words])


def _drop_alike(text: str, most: int, shape: Callable[[str], bytes], fewest: int) -> str:
    """Groups lines by `shape`, and reduces each group to its first line until the text fits.

    The largest groups are reduced first, so that a short table survives beside a long log.
    """
    if (excess := len(text) - most) <= 0:
        return text
    lines = text.split("\n")
    alike: dict[bytes, list[int]] = {}
    for number, line in enumerate(lines):
        if line.strip():
            alike.setdefault(shape(line), []).append(number)
    repeats = [numbers[1:] for numbers in alike.values() if len(numbers) >= fewest]
    savings = [(sum(len(lines[number]) - len(_GAP) for number in numbers), numbers) for numbers in repeats]
    for saving, numbers in sorted(savings, reverse=True):
        if excess <= 0:
            break
        excess -= saving
        for number in numbers:
            lines[number] = _GAP
    return re.sub(rf"\n{_GAP}(?:\s*\n{_GAP}(?![^\n]))++", f"\n{_GAP}", "\n".join(lines))
