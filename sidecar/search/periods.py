"""Finds the stretch of time that a query names, such as "last week" or "in March". English, in UTC."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from sidecar.dates import time

Period = tuple[int, int]

_MONTH = "|".join(f"{name}|{name[:3]}" for name in time.MONTHS) + "|Sept"
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_COUNTS = ["a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_COUNT = rf"\d{{1,3}}|one|{'|'.join(_COUNTS)}"
_UNIT = "|".join(_DAYS_IN)
_YEAR = r"(?:19|20)\d\d"
_ORDINAL = r"(?:st|nd|rd|th)?"

PATTERN = re.compile(
    rf"""\b(?:
      (?P<iso>{_YEAR}-\d\d(?:-\d\d)?)(?![\w-])
    | (?P<lead>(?:in|on|of|during|from|last|this|early|late|mid)[ -])?
      (?:(?P<day>\d\d?){_ORDINAL}\ (?:of\ )?)? (?P<month>{_MONTH})\b\.?
      (?:\ (?P<day_after>\d\d?){_ORDINAL}\b)? (?:,?\ ?(?P<year>{_YEAR})\b)?
    | (?:in|during)\ (?P<whole_year>{_YEAR})\b
    | (?P<near>today|this\ morning|yesterday|last\ night)\b
    | (?:last|on)\ (?P<weekday>{"|".join(_WEEKDAYS)})\b
    | (?P<ago>{_COUNT})\ (?P<ago_unit>{_UNIT})s?\ ago\b
    | (?:last|past)\ (?P<span>{_COUNT}|few)\ (?P<span_unit>{_UNIT})s?\b
    | (?P<which>this|past|last|previous)\ (?P<unit>week|month|year)\b
    )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_YEARS_BACK = 10


def find(text: str, now: int) -> tuple[list[Period], str]:
    """The periods that the text names, and the text without them."""
    today = time.to_datetime(now - now % time.DAY)
    periods: list[Period] = []

    def take(match: re.Match[str]) -> str:
        try:
            found = list(_spans({name: (value or "").lower() for name, value in match.groupdict().items()}, today))
        except (ValueError, OverflowError):  # such as 31 February
            found = []
        periods.extend((time.from_datetime(start), time.from_datetime(end)) for start, end in found)
        return " " if found else match[0]

    rest = PATTERN.sub(take, text, count=8)
    return periods, rest


def _calendar(year: int, month: int = 0, day: int = 0) -> tuple[datetime, datetime]:
    start = datetime(year, month or 1, day or 1, tzinfo=UTC)
    if day:
        return start, start + timedelta(1)
    return start, (start + timedelta(31 if month else 366)).replace(day=1)


def _count(word: str) -> int:
    return int(word) if word.isdigit() else {"one": 1, "few": 4}.get(word) or _COUNTS.index(word) + 1


def _spans(said: dict[str, str], today: datetime) -> Iterator[tuple[datetime, datetime]]:
    def days_back(first: float, last: float) -> tuple[datetime, datetime]:
        return today - timedelta(first), today - timedelta(last - 1)

    day = int(said["day"] or said["day_after"] or 0)
    if said["iso"] or said["whole_year"]:
        yield _calendar(*map(int, (said["iso"] or said["whole_year"]).split("-")))
    elif said["month"] and (said["lead"] or day or said["year"]):  # alone, "may" and "march" are verbs
        month = [name[:3].lower() for name in time.MONTHS].index(said["month"][:3]) + 1
        years = [int(said["year"])] if said["year"] else range(today.year - _YEARS_BACK, today.year + 1)
        yield from (_calendar(year, month, day) for year in years if (month, day) != (2, 29) or not year % 4)
    elif said["near"]:
        yield days_back(0, 0) if said["near"] in ("today", "this morning") else days_back(1, 1)
    elif said["weekday"]:
        back = (today.weekday() - _WEEKDAYS.index(said["weekday"])) % 7 or 7
        yield days_back(back, back)
    elif said["ago"]:
        length = _DAYS_IN[said["ago_unit"]]
        yield days_back(_count(said["ago"]) * length + length // 2, _count(said["ago"]) * length - length // 2)
    elif said["span"] or said["which"] == "past":
        yield days_back(_count(said["span"] or "a") * _DAYS_IN[said["span_unit"] or said["unit"]], 0)
    elif said["unit"]:
        yield from _relative(said["unit"], today, earlier=said["which"] != "this")


def _relative(unit: str, today: datetime, *, earlier: bool) -> Iterator[tuple[datetime, datetime]]:
    def containing(day: datetime) -> tuple[datetime, datetime]:
        if unit == "week":
            return day - timedelta(day.weekday()), day + timedelta(7 - day.weekday())
        return _calendar(day.year, day.month if unit == "month" else 0)

    yield containing(containing(today)[0] - timedelta(1)) if earlier else containing(today)
    if earlier:  # "last week" can also mean "about a week ago"
        length = timedelta(_DAYS_IN[unit])
        yield today - length * 1.4, today - length * 0.5
