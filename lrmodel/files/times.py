"""The time step of each row of a table of series, from its column of dates or times."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lrmodel.files.cells import Notation
from lrmodel.files.matrix import Matrix
from lrmodel.models.structured.indexes import CYCLES, TIME_NAME
from lrmodel.models.structured.spacing import counted, require_distinct, spacing_of

_DATES = ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%Y/%m/%d", "%d/%b/%Y", "%d/%b/%y", "%b/%d/%Y", "%B/%d/%Y"]
_MONTHS = ["%Y/%m", "%m/%Y", "%b/%Y", "%B/%Y", "%b/%y", "%Y/%b", "%d/%B/%Y"]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S/%f", "%I:%M/%p", "%I:%M:%S/%p"]
_FORMATS = [*_DATES, *_MONTHS, *_CLOCKS, *(f"{date}/{clock}" for date in _DATES for clock in _CLOCKS)]
_CLOCK = re.compile(r"\d\d?:\d\d.*")
_QUARTER = re.compile(r"(\d{4})[ -]?Q([1-4])|Q([1-4])[ -]?(\d{4})", re.IGNORECASE)
_PLAINLY_TIME = ("time", "timestamp", "date", "datetime", "year", "seconds")
_COUNTER = re.compile(r"1|index|unnamed: 0|sample|step|n|k", re.IGNORECASE)  # "1" is a first column without a name
_PERIODS = {10: (4,), 100: (12, 52), 1000: (365,)}  # in a year, for codes such as 20204, 202012 and 2020365
_ADVICE = "A series needs even steps. Correct it, or pass --time none to take the rows as evenly spaced"


def time_steps(matrix: Matrix, series: list[int], time: str | None) -> tuple[np.ndarray, str | None]:
    """Return the step of each row, from 0, and the name of the column that tells. A row without a time gets −1.

    `series` are columns of the matrix. `time` is a column's name or number, or None to look for one.
    """
    cells, grid, plain = matrix.cells, matrix.grid, np.arange(matrix.shape[0])
    if cells is None or grid is None:
        raise ValueError("--time applies only to tables")
    others = [k for k in range(grid.width) if k not in [cells.columns[j] for j in series]]
    if time is not None:
        others = [cells.names.index(time) if time in cells.names else grid.find(time, "--time")]
    columns = {k: [cells.text[i][k].strip() for i in cells.rows] for k in others}
    has_data = np.isin(plain, matrix.rows[np.isin(matrix.cols, series)])
    for name, column in _candidates(columns, cells.names, grid.notation):
        sure = time is not None or bool(TIME_NAME.fullmatch(name))
        readings = list(_readings(column, grid.notation, numbers=sure or bool(_COUNTER.fullmatch(name))))
        known = max((~times.isna() for times in readings), key=np.count_nonzero, default=plain < 0)
        if 2 * known[has_data].sum() <= has_data.sum():
            continue
        readings = [times for times in readings if (times.isna() != known).all()]
        if not sure and readings[0].dtype.kind != "M":
            if known.all() and (spacing := counted(readings[0])):
                return spacing.steps, name
            continue
        cyclic = CYCLES.fullmatch(name) if readings[0].dtype.kind != "M" else _CLOCK.fullmatch(column[known.argmax()])
        # A column of numbers named T or time_spent is a time only if it is in order.
        doubtful = readings[0].dtype.kind != "M" and name.casefold() not in _PLAINLY_TIME
        ordered = readings[0][known].is_monotonic_increasing
        if time is None and not ordered and (cyclic or (doubtful and not readings[0][known].is_monotonic_decreasing)):
            continue
        if (lacking := has_data & ~known).any():
            i = lacking.argmax()
            raise ValueError(f"line {cells.rows[i] + 1}, column {name!r}: {column[i][:60]!r} is not a time. {_ADVICE}")
        steps = np.full(len(plain), -1)
        steps[known] = _best(
            [times[known] for times in readings], name, sort=time is not None or _is_dated(name, column)
        )
        return steps, name
    if time is not None:
        raise ValueError(f"--time: column {time!r} holds neither numbers nor dates in a form like 2024-12-31")
    return plain, None


def _candidates(columns: dict[int, list[str]], names: list[str], notation: Notation) -> Iterator[tuple[str, list[str]]]:
    """Yield the columns that might hold times, after those that hold one time between them."""
    by_name = {names[k].casefold(): column for k, column in columns.items()}
    for parts, form in (
        (("year", "month", "day", "hour"), "{}-{}-{} {}:00"),
        (("year", "month", "day"), "{}-{}-{}"),
        (("year", "month"), "{}-{}"),
        (("year", "quarter"), "{}Q{}"),
        (("date", "time"), "{} {}"),
    ):
        if set(parts) <= by_name.keys():
            yield ", ".join(parts), [form.format(*row) for row in zip(*map(by_name.get, parts), strict=True)]
    # Dates come before a column that only numbers the rows.
    for k in sorted(columns, key=lambda k: not (TIME_NAME.fullmatch(names[k]) or notation.is_text(columns[k][:50]))):
        yield names[k], columns[k]


def _readings(column: list[str], notation: Notation, *, numbers: bool) -> Iterator[Any]:
    """Yield each way to read the cells as an Index of times, with NaN or NaT where one is none."""
    if not notation.is_text(column[:50]):
        if numbers:
            yield from _numbers(np.array([notation.read(cell) for cell in column], float))
        return
    column = [_quarter(cell) for cell in column]
    example = column[len(column) // 2] or max(column, key=len)
    if re.match(r"\d{4}-\d\d-\d\d", example):
        zoned = bool(re.search(r":\d\d(\.\d+)? ?(Z|[-+]\d\d:?\d\d)$", example))
        yield pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
        if zoned:  # days stay even on the local clock
            yield pd.to_datetime([cell[:19] for cell in column], format="ISO8601", errors="coerce", utc=True)
        return
    example, *column = (re.sub(r"[-/.,\s]+|(?<=\d{4})M(?=\d)", "/", cell) for cell in [example, *column])
    for form in _FORMATS:
        if not pd.isna(pd.to_datetime(example, format=form, errors="coerce")):
            yield pd.to_datetime(column, format=form, errors="coerce")


def _numbers(values: np.ndarray) -> Iterator[Any]:
    """Yield the numbers themselves, and the dates that they would be as codes."""
    yield pd.Index(values)
    if np.isnan(values).all():
        return
    if np.nanmin(values) > 1e7 and np.nanmax(values) < 3e7:
        yield pd.to_datetime([f"{value:.0f}" for value in values], format="%Y%m%d", errors="coerce")
    for base, lengths in _PERIODS.items():
        codes = (values * (base if np.nanmax(values) < 3000 else 1)).round(6)
        year, period = np.divmod(codes[known := ~np.isnan(codes)], base)
        fitting = [length for length in lengths if period.max() <= length + (length > 12)]
        if fitting and year.min() >= 1000 and year.max() < 3000 and period.min() >= 1 and not (period % 1).any():
            since, length = (year - year.min()).astype(int), np.full(int(np.ptp(year)) + 1, float(fitting[0]))
            np.maximum.at(length, since, period)  # some years have a week or a day more
            codes[known] = (length.cumsum() - length)[since] + period
            yield pd.Index(codes)


def _quarter(cell: str) -> str:
    match = _QUARTER.fullmatch(cell)
    return f"{match[1] or match[4]}-{3 * int(match[2] or match[3])}" if match else cell


def _is_dated(name: str, column: list[str]) -> bool:
    """Tell whether the order of these times is beyond doubt, unlike that of short years or of fiscal months."""
    return ", " not in name and bool(re.search(r"\d{4}", column[len(column) // 2]))


def _best(readings: list[Any], name: str, *, sort: bool) -> np.ndarray:
    """Return the steps of the reading that skips the fewest. The rows may descend; with `sort`, be in any order."""
    found, faults = [], []
    for times in sorted(readings, key=lambda times: not times.is_monotonic_increasing):
        order = np.arange(len(times))[:: 1 if times.is_monotonic_increasing else -1]
        try:
            if not times[order].is_monotonic_increasing:
                require_distinct(times)  # as of several series, one below the other
                order = times.argsort() if sort else np.arange(len(times))
            found.append((spacing_of(times[order]), order))
        except ValueError as error:
            faults.append(error)
    if not found:
        raise ValueError(f"column {name!r} {faults[0]}. {_ADVICE}")
    spacing, order = min(found, key=lambda each: each[0].skipped)
    return spacing.steps[order.argsort()]
