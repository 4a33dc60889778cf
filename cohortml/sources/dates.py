"""Dates and times as people write them, rewritten as ISO.

A column has few distinct days and times of day, so each is parsed once, in Python.
"""

import re
from collections.abc import Callable, Iterable
from datetime import date
from functools import cache, lru_cache
from typing import Any
from zoneinfo import available_timezones

import pyarrow as pa
import pyarrow.compute as pc

_ISO = r"^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?$"
# Oracle and Db2 write a time with dots, and Oracle may name a zone by its region.
_PIECES = (
    r"(?is)^(?P<day>.*?)(?:[T ,:-]+(?P<time>\d\d?:\d\d(?::\d\d)?|\d\d?\.\d\d\.\d\d)(?:[.,:]\d+)?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?|[a-z]+/[\w/-]+)?)?$"
)
# HL7 and ISO 8601's basic format have no punctuation. Ten digits could be Unix time.
_COMPACT = r"^((?:19|2[012])\d{6})[T ]?(\d\d)(\d\d)"
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)|((?:19|2[012])\d\d)()(\d\d)(\d\d)", re.A)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)", re.A)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAMED_MONTH = (
    re.compile(rf"{_WEEKDAY}{_DAY}[-/. ]*{_MONTH}[-/, ]*{_YEAR}", re.A | re.I),
    re.compile(rf"{_WEEKDAY}{_MONTH}[-/ ]*{_DAY}[-/, ]+{_YEAR}", re.A | re.I),
)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)


def map_distinct(cells: pa.Array, parse: Callable[[str], Any], to: pa.DataType) -> pa.Array:
    encoded = cells.dictionary_encode()
    return pa.array(map(parse, encoded.dictionary.to_pylist()), to).take(encoded.indices)


def read_dates(
    cells: pa.Array, order: Callable[[], str | None], short_years: bool, time_zone: str
) -> pa.Array:
    """ISO text, or NULL for what is no date. `order` is asked only if a cell depends on it."""
    if pc.all(pc.match_substring_regex(cells, _ISO), min_count=0).as_py():
        return cells
    day, time, half, zone = _pieces(cells)

    def parse_day(text: str) -> date | None:
        readings = _readings(text, short_years)
        if len(set(readings.values())) > 1:
            return readings.get(order() or "")
        return next(iter(readings.values()), None)

    days = map_distinct(day, parse_day, pa.date32())
    seconds = pa.duration("s")
    clock = map_distinct(pc.binary_join_element_wise(time, half, " "), _seconds, seconds)
    moments = pc.add(days.cast(pa.timestamp("s")), clock)
    instants = pc.subtract(moments, map_distinct(zone, _offset, seconds))
    for region in filter(lambda name: "/" in name, zone.drop_null().unique().to_pylist()):
        instants = pc.if_else(pc.equal(zone, region), _in_region(moments, region), instants)
    local = pc.local_timestamp(instants.cast(pa.timestamp("s", time_zone)))
    moments = pc.if_else(pc.equal(zone, ""), moments, local)
    return pc.if_else(pc.equal(time, ""), days.cast(pa.string()), moments.cast(pa.string()))


def orders_shown(columns: Iterable[pa.Array]) -> set[str]:
    """The orders that some cell proves, as 25/03/2020 proves `day_first`."""
    shown = set()
    for cells in columns:
        for text in _pieces(cells)[0].drop_null().unique().to_pylist():
            possible = [order for order, day in _readings(text, True).items() if day]
            if len(possible) == 1:
                shown |= set(possible)
    return shown - {"any"}


def _pieces(cells: pa.Array) -> list[pa.Array]:
    plain = pc.replace_substring_regex(cells, "[\u00a0\u202f ]+", " ")
    if pc.match_substring_regex(plain, _COMPACT).true_count:
        plain = pc.replace_substring_regex(plain, rf"{_COMPACT}(\d\d)(\D|$)", r"\1 \2:\3:\4\5")
        plain = pc.replace_substring_regex(plain, rf"{_COMPACT}(\D|$)", r"\1 \2:\3\4")
    return pc.extract_regex(plain, _PIECES).flatten()


@lru_cache(maxsize=1 << 17)
def _readings(text: str, short_years: bool) -> dict[str, date | None]:
    """The day that `text` names under each order of day and month."""
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = filter(str.isdigit, filter(None, match.groups()))
        return {"any": _date(year, int(month), day, short_years)}
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = match.groups()
        return {
            "month_first": _date(year, int(first), second, short_years),
            "day_first": _date(year, int(second), first, short_years),
        }
    if match := _NAMED_MONTH[0].fullmatch(text) or _NAMED_MONTH[1].fullmatch(text):
        name = match["month"].lower()
        number = next((n for n, month in enumerate(_MONTHS, 1) if month.startswith(name)), 0)
        return {"any": _date(match["year"], number, match["day"], short_years)}
    return {}


def _date(year: str, month: int, day: str, short_years: bool) -> date | None:
    full_year = int(year)
    if len(year) == 2:
        if not short_years:
            return None
        # Records are of the past, or at most booked for next year.
        latest = date.today().year + 1
        full_year = latest - (latest - full_year) % 100
    try:
        return date(full_year, month, int(day))
    except ValueError:
        return None


@lru_cache(maxsize=1 << 17)
def _seconds(clock: str) -> int | None:
    time, half = clock.upper().split(" ")
    if not time:
        return None
    hour, minute, second = map(int, re.split("[:.]", f"{time}:0")[:3])
    if hour > (12 if half else 23) or minute > 59 or second > 59:
        return None
    return ((hour % 12 + 12 * (half == "PM") if half else hour) * 60 + minute) * 60 + second


def _offset(zone: str) -> int:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * (-1 if zone.startswith("-") else 1)


def _in_region(moments: pa.Array, region: str) -> pa.Array:
    """The instants, in UTC, of local times there."""
    if (zone := _regions().get(region.lower())) is None:
        return pa.nulls(len(moments), moments.type)
    return pc.assume_timezone(moments, zone, ambiguous="earliest", nonexistent="latest").cast(
        moments.type
    )


@cache
def _regions() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}
