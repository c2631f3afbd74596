"""The numbers that keep one tenant from slowing the others. docs/performance.md has their measured effect."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    requests_per_second: float = 0  # for each key; 0 is no limit
    # A project that is alone runs many requests at once, so that its writes share one disk sync.
    running_alone: int = 64
    # While another project is active, a project runs this many reads at a time.
    reads_when_contended: int = 1
    # It then runs one write at a time, or several while they are quick: those share a disk sync and delay nobody much.
    quick_writes_when_contended: int = 12
    quick_write_seconds: float = 0.03
    burst_seconds: float = 0.1  # but only one for this long after the other's request, since more are likely to follow
    contended_seconds: float = 10  # how long a project counts as active after a request
    most_waiting: int = 256  # further reads or writes of that project get a 429
    overloaded_from: int = 8  # requests running or waiting, from which background work slows down
    large_bodies_per_key: int = 2  # in memory at once
    large_write_chars: int = 2**15  # from this size, a write's texts are analysed in a child process
