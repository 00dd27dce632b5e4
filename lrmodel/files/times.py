"""The time step of each row of a table of series, from its column of dates or times."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lrmodel.files.grid import CellGrid
from lrmodel.files.matrix import TableText
from lrmodel.files.options import TimeOptions
from lrmodel.models.structured.times.dates import look_like_times, read_times, unwound
from lrmodel.models.structured.times.indexes import CYCLES, TIME_NAME
from lrmodel.models.structured.times.spacing import ClockChangeError, RepeatedTimeError, counted, spacing_of

# Columns that hold one time between them, from the finest such set to the coarsest.
_PARTS = {
    ("year", "month", "day", "hour", "minute"): "{}/{}/{} {}:{:0>2}",
    ("year", "month", "day", "hour"): "{}/{}/{} {}:00",
    ("year", "month", "day"): "{}/{}/{}",
    ("year", "month"): "{}/{}",
    ("year", "quarter"): "{}Q{}",
    ("year", "week"): "{}W{}",
    ("year", "doy"): "{}D{}",
    ("month", "day"): "2001/{}/{}",  # any year will do that has no 29 February
    ("date", "time"): "{} {}",
    ("date", "hour"): "{} {}:00",
}
_PLAIN_NAME = re.compile(r"t|[^\W\d_]{2,}( ?[(\[].*)?")  # "T" and "time_spent" may as well be measurements
_COUNTER = re.compile(r"1|index|unnamed: 0|sample|step|n|k", re.IGNORECASE)  # "1" is a first column without a name
_EVEN = "--time none to take the rows as evenly spaced"


@dataclass(frozen=True)
class _TimeColumn:
    """The cells that may hold the times, with their lines in the file and whether each has data beside it."""

    name: str
    cells: list[str]
    lines: np.ndarray
    has_data: np.ndarray
    is_text: bool


def time_steps(
    grid: CellGrid, table: TableText, series: list[int], has_data: np.ndarray, options: TimeOptions
) -> tuple[np.ndarray, str | None]:
    """Return the step of each row, from 0, and the name of the column that tells. A row without a time gets −1.

    `series` are columns of the file. A column that holds times is used or refused, and never passed over.
    """

    def column(name: str, cells: list[str]) -> _TimeColumn:
        is_text = bool(options.time_format) or grid.notation.is_text(cells[:100])
        return _TimeColumn(name, [cell.strip() for cell in cells], np.add(table.rows, 1), has_data, is_text)

    if options.time is not None:
        place = grid.find(options.time, "--time")
        return _steps(column(grid.name(place), table.column(place)), grid, options), grid.name(place)
    places = [k for k in range(grid.width) if k not in series]
    others = [column(grid.name(k), table.column(k)) for k in places]
    others = [other for other in others if not all(map(grid.notation.is_gap, other.cells))]
    candidates = [column(*joined) for joined in _joined(others)]
    others = [other for other in others if len(set(other.cells)) > 1]  # a constant tells no rows apart
    candidates += [other for other in others if _holds_times(other, grid)]
    # A cycle cannot show that a date repeats or a whole cycle is lost, so it counts only if it is all there is.
    candidates = [each for each in candidates if not _is_cycle(each, grid)] or candidates
    if not candidates:
        return _counted_steps(others, grid) or (np.arange(len(has_data)), None)

    # A coarse column, such as the year beside the date, repeats. That is a fault only if all do.
    found, faults = {}, []
    for candidate in candidates:
        try:
            found[candidate.name] = _steps(candidate, grid, options)
        except ValueError as error:
            faults.append(error)
    if not found:
        raise faults[0]
    (name, steps), *rivals = found.items()
    for rival, other_steps in rivals:
        if not np.array_equal(steps, other_steps):
            raise ValueError(f"the columns {name!r} and {rival!r} give different time steps. Say which with --time")
    return steps, name


def _joined(columns: list[_TimeColumn]) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and the cells of the time that several columns hold between them, if there is one."""
    by_name = {column.name.casefold(): column.cells for column in columns}
    for parts, form in _PARTS.items():
        if set(parts) <= by_name.keys():
            rows = zip(*(by_name[part] for part in parts), strict=True)
            yield ", ".join(parts), [form.format(*(cell.lstrip("QqWw") for cell in row)) for row in rows]
            return


def _holds_times(column: _TimeColumn, grid: CellGrid) -> bool:
    if grid.notation.is_text(column.cells[:100]):
        return look_like_times(column.cells) or bool(TIME_NAME.fullmatch(column.name))
    if not TIME_NAME.fullmatch(column.name):
        return False
    numbers = _numbers(column, grid).dropna()
    return bool(_PLAIN_NAME.fullmatch(column.name)) or _is_monotonic(numbers)


def _is_cycle(column: _TimeColumn, grid: CellGrid) -> bool:
    if column.is_text:
        return not any(times.dtype.kind == "M" for times in read_times(column.cells[:100]) or [pd.DatetimeIndex([])])
    return column.name.casefold() in CYCLES and not _is_monotonic(_numbers(column, grid).dropna())


def _counted_steps(columns: list[_TimeColumn], grid: CellGrid) -> tuple[np.ndarray, str] | None:
    """Return the steps of a column that is named as a count. Another that counts, but not each row, is refused."""
    for column in columns:
        if column.is_text:
            continue
        numbers = _numbers(column, grid)
        if not numbers.is_monotonic_increasing:
            continue
        spacing = counted(numbers.unique()) if numbers.nunique() > 2 else None
        if spacing and numbers.is_unique and _COUNTER.fullmatch(column.name):
            return spacing.steps, column.name
        if spacing and (spacing.skipped if numbers.is_unique else column.name == grid.name(0)):
            fault = f"skip {spacing.skipped:,} step(s)" if numbers.is_unique else "repeat"
            raise ValueError(
                f"column {column.name!r} could hold times that {fault}. "
                f"Pass --time {column.name!r} if it does, or {_EVEN}"
            )
    return None


def _steps(column: _TimeColumn, grid: CellGrid, options: TimeOptions) -> np.ndarray:
    """Return the step of each row, or raise a ValueError that names the fault and the option."""
    readings = read_times(column.cells, options.time_format) if column.is_text else [_numbers(column, grid)]
    known = readings[0].notna() if readings else np.zeros(len(column.cells), bool)
    if (lacking := column.has_data & ~known).any():
        row = lacking.argmax()
        raise ValueError(
            f"line {column.lines[row]}, column {column.name!r}: {column.cells[row][:60]!r} is not a time. Correct it, "
            f"give the format as in --time-format '%d.%m.%Y', or pass {_EVEN}"
        )
    if not column.is_text and _is_cycle(column, grid):
        readings = [unwound(readings[0], CYCLES[column.name.casefold()])]
    # Short years, fiscal months and plain numbers could be in the wrong order once sorted.
    is_dated = ", " not in column.name and re.search(r"\d{4}", column.cells[known.argmax()])
    may_sort = options.time is not None or bool(is_dated)

    found, faults = [], []
    for times in readings:
        try:
            found.append(_spaced(_zoned(times[known], options.timezone), may_sort=may_sort))
        except ValueError as error:
            faults.append(error)
    if not found:
        raise ValueError(f"column {column.name!r} {faults[0]}. {_advice(faults[0])}, or pass {_EVEN}")
    if any(not np.array_equal(found[0], other) for other in found):
        raise ValueError(
            f"column {column.name!r} could have the day or the month first, as in {column.cells[known.argmax()]!r}. "
            "Say which, as in --time-format '%d/%m/%Y'"
        )
    steps = np.full(len(known), -1)
    steps[known] = found[0]
    return steps


def _spaced(times: Any, *, may_sort: bool) -> np.ndarray:
    """Return the steps of times that ascend or descend or, if they `may_sort`, are in any order."""
    order = np.arange(len(times))
    if times.is_monotonic_decreasing or may_sort:
        order = times.argsort()
    return spacing_of(times[order]).steps[order.argsort()]


def _zoned(times: Any, zone: str | None) -> Any:
    if zone is None or not isinstance(times, pd.DatetimeIndex) or times.tz is not None:
        return times
    # pandas tells the two runs of a repeated hour apart by their order, so it needs ascending times.
    direction = 1 if times[0] <= times[-1] else -1
    try:
        return times[::direction].tz_localize(zone, ambiguous="infer")[::direction]
    except Exception as error:  # before pandas 3, the errors are those of pytz
        raise ValueError(f"does not fit --timezone {zone}: {str(error).split('.')[0]}") from error


def _advice(fault: ValueError) -> str:
    if isinstance(fault, ClockChangeError):
        return "Name the zone, as in --timezone Europe/Paris or --timezone UTC"
    if isinstance(fault, RepeatedTimeError):
        return "If it holds several series, choose one with --where COLUMN VALUE"
    return "A series needs even steps. Correct it"


def _numbers(column: _TimeColumn, grid: CellGrid) -> Any:
    return pd.Index(np.array([grid.notation.read(cell) for cell in column.cells], float))


def _is_monotonic(numbers: Any) -> bool:
    return bool(numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing)
