"""Days, weeks and months in a project's own time zone."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sidecar.dates import time
from sidecar.errors import quoted


class Period(NamedTuple):
    type: str
    name: str
    first: date
    last: date

    def days(self) -> Iterator["Period"]:
        return (day(self.first + timedelta(n)) for n in range((self.last - self.first).days + 1))

    def bounds(self, zone: str) -> tuple[int, int]:
        """Its first and last instant."""
        return _instant(self.first, "00:00", zone), _instant(self.last + timedelta(1), "00:00", zone) - 1


def day(on: date) -> Period:
    return Period("day", on.isoformat(), on, on)


def week(on: date) -> Period:
    year, number, weekday = on.isocalendar()
    return Period("week", f"{year}-W{number:02}", on - timedelta(weekday - 1), on + timedelta(7 - weekday))


def month(on: date) -> Period:
    first = on.replace(day=1)
    return Period("month", first.isoformat()[:7], first, (first + timedelta(31)).replace(day=1) - timedelta(1))


def parse(name: str) -> Period:
    forms = {r"-\d\d-\d\d": (day, ""), r"-W\d\d": (week, "-1"), r"-\d\d": (month, "-01")}
    for pattern, (period, rest) in forms.items():
        if re.fullmatch(rf"[12]\d\d\d{pattern}", name):
            try:
                return period(date.fromisoformat(name + rest))
            except ValueError:
                break
    raise ValueError(f"{quoted(name)} is not a period like 2026-03-02, 2026-W10 or 2026-03")


def check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{quoted(name)} is not a time zone like Europe/Oslo") from None
    return name


def date_of(instant: int, zone: str) -> date:
    return time.to_datetime(instant).astimezone(ZoneInfo(zone)).date()


def last_due(now: int, clock: str, zone: str) -> int:
    """When the wall clock last showed `clock`. A time that daylight saving skips or repeats happens once."""
    today = date_of(now, zone)
    return max(due for back in range(3) if (due := _instant(today - timedelta(back), clock, zone)) <= now)


def _instant(on: date, clock: str, zone: str) -> int:
    return time.from_datetime(datetime.fromisoformat(f"{on}T{clock}").replace(tzinfo=ZoneInfo(zone)))
