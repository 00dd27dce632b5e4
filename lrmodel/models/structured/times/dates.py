"""Dates and times of day that are written as text."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_WEEKDAYS = ("mo", "tu", "we", "th", "fr", "sa", "su")
_WEEKDAY = re.compile(r"mo|tu|we|th|fr|sa|su|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?", re.IGNORECASE)
_LIKE_A_TIME = re.compile(
    rf"""(?<!\d)(1[89]|2[01])\d\d(?!\d)        # a year
    | ^(19|20)\d{{6}}T                           # a date with no separators
    | \d:\d\d                                  # a time of day
    | ^\d\d?[-/.\s]+\w+\.?[-/.\s]+\d\d\b       # a date with a short year
    | ^\d\d?[/.]\d\d?\.?$                      # or with none
    | (^|\d\W*){_MONTH}(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBERED = re.compile(r"(day|week|month|year|period|hour)[ _]?(\d+)", re.IGNORECASE)
_ISO = re.compile(r"\d{8}T|\d{4}-\d\d-\d\d(?!.*[AP]M)", re.IGNORECASE)
_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$")
_ZONE_NAME = re.compile(r"(?<=[\dM]) ([A-Z]{2,3}T|UTC)$")
_QUARTER = re.compile(r"(\d{4})\W?Q([1-4])|Q([1-4])\W?(\d{4})", re.IGNORECASE)
_WEEK = re.compile(r"(\d{4})\W?W(\d\d?)", re.IGNORECASE)
_BOUNDARY = re.compile(r"[-/.,\s]+|(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)|(?<=\d{4}):")

# pandas guesses no format with a short year or without a day, so these are tried, with "/" between all parts.
_DAYS = [
    *("%Y/%m/%d", "%Y/%b/%d", "%G/W/%V/%u", "%Y/D/%j"),
    *(f"{day_and_month}/{year}" for day_and_month in ("%d/%m", "%m/%d", "%d/%b", "%b/%d") for year in ("%Y", "%y")),
]
_MONTHS = ["%Y/%m", "%Y/M/%m", "%m/%Y", "%b/%Y", "%b/%y", "%Y/%b", "%Y", "FY/%Y", "%b"]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S/%f", "%I:%M/%p", "%I:%M:%S/%p"]
_FORMATS = [*_DAYS, *_MONTHS, *_CLOCKS, *(f"{day}/{clock}" for day in _DAYS for clock in _CLOCKS)]


def look_like_times(cells: Sequence[str]) -> bool:
    """Tell whether most of the first cells are meant as times, whether or not they can be read."""
    sample = [cell for cell in cells[:100] if cell]
    found = [_LIKE_A_TIME.search(cell) or _WEEKDAY.fullmatch(cell) or _NUMBERED.fullmatch(cell) for cell in sample]
    return 2 * sum(map(bool, found)) > len(sample)


def read_times(cells: Sequence[str], time_format: str | None = None) -> list[Any]:
    """Return each way to read most of the cells as an Index of times, with NaT for the others.

    There are several if the day could be the month. Weekdays, names of months and times of day come round again, so
    they give durations since the start of the first cycle.
    """
    example = cells[len(cells) // 2] or max(cells, key=len)
    if time_format:
        try:
            return [pd.to_datetime(cells, format=time_format, errors="coerce", utc="%z" in time_format.lower())]
        except (ValueError, re.error) as error:
            raise ValueError(f"{time_format!r} is not a format of times: {error}") from error
    if _WEEKDAY.fullmatch(example):
        days = [_WEEKDAYS.index(cell[:2].lower()) if _WEEKDAY.fullmatch(cell) else None for cell in cells]
        return [unwound(pd.Index(days, float), 5 if max(filter(None, days), default=0) < 5 else 7)]
    if _NUMBERED.fullmatch(example):
        return [pd.Index([match and int(match[2]) for match in map(_NUMBERED.fullmatch, cells)], float)]
    zone = _ZONE_NAME.search(example)
    if zone:  # one name, such as UTC or EST, is one offset throughout
        cells, example = [cell.removesuffix(zone[0]) for cell in cells], example.removesuffix(zone[0])
    readings = [_read_iso(cells, example)] if _ISO.match(example) else _read_formats(cells, example)
    if zone:
        readings = [times.tz_localize("UTC") if getattr(times, "tz", "") is None else times for times in readings]
    most = max((times.notna().sum() for times in readings), default=0)
    return [times for times in readings if times.notna().sum() == most]


def unwound(positions: Any, period: float) -> Any:
    """Return positions in a cycle, such as the months 11, 12, 1, as a count that goes on: 11, 12, 13."""
    goes_back = positions.to_series().ffill().diff() < 0
    return positions + period * goes_back.cumsum().to_numpy()


def _read_iso(cells: Sequence[str], example: str) -> Any:
    if not _OFFSET.search(example):
        return pd.to_datetime([_OFFSET.sub(r"\1", cell) for cell in cells], format="ISO8601", errors="coerce")
    local = _read_iso(cells, example[:10])
    if local.dropna().floor("D").is_unique and len(set(local.dropna().time)) == 1:
        return local  # days stay even on the local clock, whatever the offset
    return pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)


def _read_formats(cells: Sequence[str], example: str) -> list[Any]:
    example, cells = _in_parts(example), [_in_parts(cell) for cell in cells]
    readings = []
    for form in _FORMATS:
        if pd.isna(pd.to_datetime(example, format=form, errors="coerce")):
            continue
        times = pd.to_datetime(cells, format=form, errors="coerce")
        if form == "%b":
            times = unwound(times.month.astype(float), 12)
        elif form in _CLOCKS:
            times = pd.to_timedelta(unwound((times - times.normalize()).total_seconds(), 86_400), "s")
        readings.append(times)
    return readings


def _in_parts(cell: str) -> str:
    """Spell a date as `_FORMATS` do: "Monday, January 5, 2024" as "Jan/5/2024", and a quarter as its last month."""
    if quarter := _QUARTER.fullmatch(cell):
        return f"{quarter[1] or quarter[4]}/{3 * int(quarter[2] or quarter[3])}"
    if week := _WEEK.fullmatch(cell):
        return f"{week[1]}/W/{week[2]}/1"
    parts = [part for part in _BOUNDARY.split(cell) if part and part != "T" and not _WEEKDAY.fullmatch(part)]
    return "/".join(part[:3] if re.match(_MONTH, part, re.IGNORECASE) else part for part in parts)
