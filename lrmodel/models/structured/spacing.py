"""Which step of an even grid each of a series' times falls on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lrmodel.linalg.arrays import Array

_JITTER = 0.15  # of a step: how far from the grid a time may be, besides its rounding
_MOST_SKIPPED = 3  # steps for each row; beyond that the step is a guess, or a time is mistyped
_RECURRING = 5  # skips at regular intervals that are no chance
_SHIFT = 8  # rows between them, at most
_DAYS = 6  # within which the dates of a monthly series move, as "the third Friday" does
_UNITS = ("D", "min", "s", "ms", "us", "ns")


@dataclass(frozen=True, eq=False)
class Spacing:
    """The step of each time, counted from 0, and a function that gives the times of all steps."""

    steps: Array
    times: Callable[[], Any]

    @property
    def skipped(self) -> int:
        """The number of steps without a time."""
        return int(self.steps[-1]) + 1 - len(self.steps)


def spacing_of(times: Any) -> Spacing:
    """Put a pandas Index of increasing dates, periods, durations or numbers on the grid that skips the fewest steps.

    Raises
    ------
    ValueError
        If times repeat, are out of order, or have no clear step. The message goes after a name for them.
    """
    if times.hasnans:
        raise ValueError(f"has no time at position {times.isna().argmax()}")
    if not times.is_monotonic_increasing:
        k = (times[1:] < times[:-1]).argmax()
        raise ValueError(f"goes back from {_text(times, k)} to {_text(times, k + 1)}")
    even = Spacing(np.arange(len(times)), lambda: times)
    if len(times) < 3 or (isinstance(times, pd.DatetimeIndex) and times.freq):
        return even
    clocks = list(_clocks(times))
    if _is_coarse(clocks[-1][0]):
        return even
    require_distinct(times)
    found = [(steps, ticks, back) for ticks, back in clocks if (steps := _steps(ticks)) is not None]
    if not found:
        ticks = np.diff(clocks[-1][0])
        k = abs(ticks - np.median(ticks)).argmax()
        raise ValueError(f"is not evenly spaced, as from {_text(times, k)} to {_text(times, k + 1)}")
    steps, ticks, back = min(found, key=lambda each: each[0][-1])
    # Working hours, or rounding to a coarse unit, skip steps like this, and then the rows may be meant as even.
    skips = np.flatnonzero(np.diff(steps) > 1)
    if len(skips) >= _RECURRING and np.ptp(skips[2:] - skips[:-2]) == 0 and skips[2] - skips[0] <= 2 * _SHIFT:
        raise ValueError(f"skips steps at regular intervals, first after {_text(times, skips[0])}")

    def all_times() -> Any:
        skipped = np.setdiff1d(np.arange(steps[-1]), steps)
        return times.append(back(np.interp(skipped, steps, ticks))).sort_values().rename(times.name)

    return Spacing(steps, all_times)


def require_distinct(times: Any) -> None:
    """Refuse a time that repeats, with a message like those of `spacing_of`."""
    if times.has_duplicates:
        raise ValueError(f"has the time {_text(times, times.duplicated().argmax())} more than once")


def counted(numbers: Any) -> Spacing | None:
    """The spacing of numbers that may only name rows. They count steps if they plainly do, as after `dropna`."""
    try:
        spacing = spacing_of(numbers)
    except ValueError:
        return None
    return spacing if 2 * np.count_nonzero(np.diff(spacing.steps) == 1) >= len(numbers) - 1 else None


def _clocks(times: Any) -> Iterator[tuple[Array, Callable[[Array], Any]]]:
    """Each way to count the times, with its inverse. The last is plain elapsed time."""
    first = times[0]
    if isinstance(times, pd.PeriodIndex):
        yield times.asi8, lambda ticks: pd.PeriodIndex.from_ordinals(_whole(ticks), freq=times.freq)
    elif times.dtype.kind not in "mM":
        whole = times.dtype.kind in "iu"
        yield from _codes(times.to_numpy(float), times.dtype)
        yield (times - first * whole).to_numpy(float), lambda t: pd.Index(_whole(t) + first if whole else t)
    else:
        if times.dtype.kind == "M":
            yield from _calendars(times)
        ticks, unit = _elapsed(times)
        yield ticks, lambda ticks: first + pd.to_timedelta(_whole(ticks), unit)


def _codes(values: Array, dtype: Any) -> Iterator[tuple[Array, Callable[[Array], Any]]]:
    """Numbers such as 20241231, 2024.4 or 1359, in which the carry to the next month, year or hour is one step."""
    if not (digit := _last_digit(values)):
        return
    digit *= 1 if (np.rint(values / digit) % 100).any() else 100  # whole hours, with their minutes
    digits = np.rint(values / digit)
    distances, before, after = np.diff(digits), digits[:-1], digits[1:]
    carries = (after // 100 > before // 100) & (before % 100 < 60) & (after % 100 <= 1)
    carries |= (distances == 7) & (before % 10 == 4) & (digits % 10 <= 4).all()
    if np.count_nonzero(carries) > (digits[0] < 100) and not carries.all():  # plain counts begin low
        ticks = np.append(0, np.where(carries, distances[~carries].min(), distances).cumsum())
        yield ticks, lambda t: pd.Index(np.rint(np.interp(t, ticks, digits)) * digit).astype(dtype)


def _calendars(times: Any) -> Iterator[tuple[Array, Callable[[Array], Any]]]:
    """Months, business days, and the local clock, which differs from elapsed time by daylight saving."""
    local = times.tz_localize(None)
    days, hour = local.to_numpy().astype("M8[D]"), local[0] - local[0].normalize()

    def zoned(dates: Any) -> Any:
        return pd.DatetimeIndex(dates).as_unit(times.unit).tz_localize(times.tz, True, "shift_forward")

    def in_month(months: Array) -> Any:
        starts = _whole(months).astype("M8[M]")
        ends = (starts + 1).astype("M8[D]") - 1
        return zoned((ends if local.is_month_end.all() else np.minimum(starts.astype("M8[D]") + day, ends)) + hour)

    day = local.day[0] - 1
    if np.ptp(local.day) <= _DAYS:
        yield days.astype("M8[M]").astype(int), in_month
    if np.is_busday(days).all():
        yield np.busday_count(days[0], days), lambda ticks: zoned(np.busday_offset(days[0], _whole(ticks)) + hour)
    if times.tz is not None:
        ticks, unit = _elapsed(local)
        yield ticks, lambda ticks: zoned(local[0] + pd.to_timedelta(_whole(ticks), unit))


def _elapsed(times: Any) -> tuple[Array, str]:
    """The time since the first, in the coarsest unit in which it is whole."""
    if times.unit == "ns" and not (times.asi8 % 1000).any():  # nanoseconds span only 292 years
        times = times.as_unit("us")
    since = times - times[0]
    unit = next(unit for unit in _UNITS if (since.floor(unit) == since).all())
    return (since / pd.Timedelta(1, unit)).to_numpy(), unit


def _steps(ticks: Array) -> Array | None:
    """The step of each tick, if the shortest distance between them is common and the others are its multiples."""
    distances = np.diff(ticks)
    if not np.isfinite(distances).all() or distances.min() <= 0:
        return None
    step = distances[distances < 1.6 * distances.min()].mean()
    counts = np.rint(distances / step)
    if 3 * np.count_nonzero(counts == 1) < len(counts) or counts.sum() >= (1 + _MOST_SKIPPED) * len(ticks):
        return None
    steps, digit = np.append(0, counts.cumsum()).astype(int), _last_digit(ticks)
    if abs(distances / step - 1).max() <= _JITTER:  # a clock that drifts, but skips nothing
        return steps
    allowed = _JITTER * step + 0.6 * digit * (step > 1.5 * digit)
    return steps if abs(_off_line(steps, ticks)).max() <= allowed else None


def _is_coarse(ticks: Array) -> bool:
    """Whether the ticks have too few digits to show their step: years beside monthly rows, or eighths as tenths."""
    distances = np.diff(ticks)
    if np.count_nonzero(distances == 0) >= max(2, 0.4 * len(distances)):
        return True
    digit = _last_digit(ticks)
    if not 0 < digit < 1 or np.count_nonzero(np.rint(distances / digit) != 1) < max(4, len(distances) / 10):
        return False
    return bool(np.ptp(_off_line(np.arange(len(ticks)), ticks)) <= 1.2 * digit)


def _last_digit(ticks: Array) -> float:
    """The place of the last decimal that the ticks were rounded to, or 0."""
    for place in 10.0 ** -np.arange(10):
        if np.ptp(digits := ticks / place) > 0.5 and abs(digits - np.rint(digits)).max() < 1e-4:
            return float(place)
    return 0


def _off_line(steps: Array, ticks: Array) -> Array:
    x, y = steps - steps.mean(), ticks - ticks.mean()
    return y - x * (x @ y) / (x @ x)


def _whole(ticks: Array) -> Array:
    return np.rint(ticks).astype(np.int64)


def _text(times: Any, k: Any) -> str:
    return str(times[k]).removesuffix("+00:00").removesuffix(" 00:00:00")
