"""Instants are whole milliseconds since 1970, UTC."""

import re
import time
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from sidecar.errors import quoted

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 2**62

HOT = 72 * HOUR
WARM = 30 * DAY

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}


def now() -> int:
    return time.time_ns() // 1_000_000


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=instant)


def from_datetime(moment: datetime) -> int:
    aware = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(milliseconds=1)


@lru_cache(maxsize=16)  # writes that commit together ask for the same instant
def iso(instant: int) -> str:
    return to_datetime(instant).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def short_date(instant: int) -> str:
    """`Jul06`, whatever the locale."""
    moment = to_datetime(instant)
    return f"{MONTHS[moment.month - 1][:3]}{moment.day:02}"


def parse(text: str, *, end_of_day: bool = False) -> int:
    """Read ISO 8601 or epoch digits. A date alone is its first instant, or its last if asked."""
    text = text.strip()
    if re.match(r"\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b", text):
        raise ValueError(f"{quoted(text)} is ambiguous (day or month first?); write it as YYYY-MM-DD")
    if re.fullmatch(r"[0-9]{9,10}(\.[0-9]+)?", text):
        return round(float(text) * SECOND)
    if re.fullmatch(r"[0-9]{12,13}(\.0*)?", text):
        return int(float(text))
    day, *clock = re.split("[T _]", text.upper(), maxsplit=1)
    try:
        # Validate the date alone. `datetime.fromisoformat` accepts any separator, so it would read the offset in
        # 2026-03-02+02:00 as the time of day.
        date.fromisoformat(day)
        instant = from_datetime(datetime.fromisoformat(text.upper()))
    except (ValueError, OverflowError):
        raise ValueError(f"{quoted(text)} is not a time like 2026-07-09 or 2026-07-09T10:51:00Z") from None
    return instant + DAY - 1 if end_of_day and not clock else instant


def parse_deadline(text: str) -> int:
    """Read a time, or a duration from now such as `90d`."""
    if match := re.fullmatch(r"([0-9]{1,5})\s*([smhdwy])", text.strip()):
        return now() + min(int(match[1]) * _UNITS[match[2]], 1000 * _UNITS["y"])
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"{error}, or a duration like 90d or 12h") from None


def tier(instant: int, at: int) -> str:
    age = at - instant
    return "hot" if age < HOT else "warm" if age <= WARM else "cold"


def tier_bounds(name: str, at: int) -> tuple[int, int]:
    """The first and last instant of a tier."""
    return {"hot": (at - HOT + 1, FOREVER), "warm": (at - WARM, at - HOT), "cold": (-FOREVER, at - WARM - 1)}[name]


def iso_or_none(instant: int | None) -> str | None:
    return None if instant is None else iso(instant)
