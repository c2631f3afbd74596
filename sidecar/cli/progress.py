"""A progress bar, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import repeat

import click


@contextmanager
def progress(label: str, total: int | None, wanted: bool = True) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. Without a total, the bar only shows that work goes on."""
    hidden = total == 0 or not (wanted and sys.stderr.isatty())
    with click.progressbar(repeat(None), length=total or None, label=label, file=sys.stderr, hidden=hidden) as bar:
        yield bar.update
