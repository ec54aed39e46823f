"""Dates and times as seconds. A date without a zone is taken as UTC."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from firmware_bridge.errors import UserError

# WitMotion's app leaves out leading zeros, and puts a colon before the milliseconds.
_CLOCK = r"(?<![\d:])(\d\d?):(\d\d?)(?::(\d\d?(?:[.,]\d+|:\d{1,3})?))?\s*([AP]M)?\s*(?:Z|UTC|GMT)?"
_DATE = r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})"
_LETTERS = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "M": "%m", "DD": "%d", "hh": "%H", "mm": "%M", "ss": "%S"}
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_HALF_DAYS = {"AM": 0, "PM": 12}
DAY = 86_400
UNIX_TIME = 1e9  # seconds in 2001; later times and finer units give more
MAX_UNIX_SECONDS = 1e11  # in the year 5138, so a larger Unix time is in a finer unit
DAY_ORDERS = ("DMY", "MDY")


def iso_seconds(text: str) -> float:
    return _seconds(datetime.fromisoformat(text.strip()))


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def epoch_factor(stamp: float) -> float:
    """The length of a tick, for a Unix time that is too large to be in seconds; otherwise 1."""
    if stamp < MAX_UNIX_SECONDS:
        return 1.0
    if stamp < MAX_UNIX_SECONDS * 1e3:
        return 1e-3
    return 1e-6 if stamp < MAX_UNIX_SECONDS * 1e6 else 1e-9


def pattern_reader(pattern: str) -> Callable[[str], float]:
    """Reads times written as a strptime pattern says, or letters such as `MDDhhmmss`."""
    if "%" not in pattern:
        pattern = re.sub("|".join(_LETTERS), lambda letters: _LETTERS[letters[0]], pattern)
    width = len(datetime(2000, 1, 1).strftime(pattern))
    yearless = "%y" not in pattern.lower()
    year, last = 2000, 0.0  # a leap year, so that every day exists

    def read(text: str) -> float:
        nonlocal year, last
        text = text.strip()
        if whole := re.fullmatch(r"(\d+)(\.0+)?", text):  # a number has lost its leading zero
            text = whole[1].zfill(width)
        dated, full_pattern = (f"{year} {text}", f"%Y {pattern}") if yearless else (text, pattern)
        try:
            seconds = _seconds(datetime.strptime(dated, full_pattern))
        except re.error:
            raise UserError(f"the time format {pattern!r} repeats a field; write it like MDDhhmmss") from None
        if yearless and seconds < last - 300 * DAY:  # a new year has begun
            year += 1
            return read(text)
        last = seconds
        return seconds

    return read


def date_reader(examples: Sequence[str], order: str | None = None) -> Callable[[str], float]:
    """Reads dates, or times of day, spelt like the examples. `order` is one of DAY_ORDERS, if it is known."""
    dates = [date for text in examples if (date := re.match(_DATE, text.strip())) and len(date[1]) < 4]
    month_first = order == "MDY" if order else any(int(date[3]) > 12 for date in dates)
    day_first = order == "DMY" or any(int(date[1]) > 12 or date[2] == "." for date in dates)
    if dates and not month_first and not day_first:
        raise UserError(
            f"cannot tell the day from the month in {dates[0].string!r}; give --time-format DMY, or MDY"
        )
    clock, days, last = re.compile(_CLOCK + "$", re.IGNORECASE), 0, 0.0
    counts_milliseconds = any(re.search(r":\d+:\d+:\d+\s*$", text) for text in examples[:3])

    def read(text: str) -> float:
        nonlocal days, last
        if not counts_milliseconds:  # ISO would take 10:00:00:50 for half a second past
            try:
                return iso_seconds(text)
            except ValueError:
                pass
        if not (time := clock.search(text.strip())):
            return _midnight(text.strip(), month_first)  # spreadsheets leave out 00:00:00
        hour = int(time[1]) % 12 + _HALF_DAYS[time[4].upper()] if time[4] else int(time[1])
        whole, _, milliseconds = (time[3] or "0").partition(":")
        second = float(whole.replace(",", ".")) + int(milliseconds or 0) / 1000
        seconds = hour * 3600 + int(time[2]) * 60 + second
        if day := time.string[: time.start()].strip(" ,T"):
            return _midnight(day, month_first) + seconds
        if not time[3]:
            raise ValueError(text)  # hours and minutes, or minutes and seconds?
        if seconds < last - DAY / 2:  # midnight has passed
            days += 1
        last = seconds
        return days * DAY + seconds

    return read


@lru_cache(maxsize=4)
def _midnight(text: str, month_first: bool) -> float:
    if date := re.fullmatch(_DATE, text):
        first, second, third = int(date[1]), int(date[3]), int(date[4])
        if len(date[1]) == 4:
            return datetime(first, second, third, tzinfo=UTC).timestamp()
        month, day = (first, second) if month_first else (second, first)
        return datetime(third + 2000 if third < 100 else third, month, day, tzinfo=UTC).timestamp()
    for pattern in _NAMED_MONTHS:
        with suppress(ValueError):
            return _seconds(datetime.strptime(re.sub(r"[-,. ]+", " ", text), pattern))
    raise ValueError(text)
