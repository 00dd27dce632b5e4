"""Which step of an even grid each of a series' times falls on."""

import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from lrmodel.linalg.arrays import Array
from lrmodel.models.structured.times.clocks import clocks_for

_JITTER = 0.15  # of a step: how far from the grid a time may be, besides its rounding
_MOST_SKIPPED = 3  # steps for each row; beyond that the step is a guess, or a time is mistyped
_RECURRING = 5  # skips at regular intervals that are no chance
_WORKING_DAY = 8  # rows between such skips, at most


class RepeatedTimeError(ValueError):
    """A time occurs twice, as when several series share a column."""


class ClockChangeError(ValueError):
    """Times without a zone skip or repeat an hour when some zone's clocks change."""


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
    if isinstance(times.dtype, pd.ArrowDtype):  # such an Index lacks the methods for dates
        times = pd.Index(times.tolist(), name=times.name)
    _require_increasing(times)
    even = Spacing(np.arange(len(times)), lambda: times)
    if len(times) < 3 or (isinstance(times, pd.DatetimeIndex) and times.freq):
        return even
    clocks = list(clocks_for(times))
    elapsed = clocks[-1].ticks
    if _is_rounded_line(elapsed):
        return even
    fits = [(steps, clock) for clock in clocks if (steps := _steps(clock.ticks)) is not None]
    if not fits:
        distances = np.diff(elapsed)
        k = abs(distances - np.median(distances)).argmax()
        raise ValueError(f"is not evenly spaced, as from {_text(times, k)} to {_text(times, k + 1)}")
    steps, clock = min(fits, key=lambda fit: fit[0][-1])
    _require_plain_skips(times, np.flatnonzero(np.diff(steps) > 1))

    def all_times() -> Any:
        skipped = np.setdiff1d(np.arange(steps[-1]), steps)
        added = clock.times_at(np.interp(skipped, steps, clock.ticks))
        return times.append(added).sort_values().rename(times.name)

    return Spacing(steps, all_times)


def counted(numbers: Any) -> Spacing | None:
    """The spacing of numbers that may only name rows. They count steps if they plainly do, as after `dropna`."""
    try:
        spacing = spacing_of(numbers)
    except ValueError:
        return None
    return spacing if 2 * np.count_nonzero(np.diff(spacing.steps) == 1) >= len(numbers) - 1 else None


def _require_increasing(times: Any) -> None:
    if times.hasnans:
        raise ValueError(f"has no time at position {times.isna().argmax()}")
    if times.has_duplicates:
        repeats = times[times.duplicated()]
        message = f"has the time {_text(repeats, 0)} more than once"
        if _is_naive(times) and 2 * len(repeats) < len(times) - 1 and _clocks_change_at(repeats[:1]):
            raise ClockChangeError(f"{message}, when some clocks are put back")
        raise RepeatedTimeError(message)
    if not times.is_monotonic_increasing:
        k = (times[1:] < times[:-1]).argmax()
        raise ValueError(f"goes back from {_text(times, k)} to {_text(times, k + 1)}")


def _require_plain_skips(times: Any, skips: Array) -> None:
    """Refuse skips, each after the row at this position, that may not be lost samples."""
    # Working hours, or rounding to a coarse unit, skip steps like this, and then the rows may be meant as even.
    pairs_apart = skips[2:] - skips[:-2]
    if len(skips) >= _RECURRING and np.ptp(pairs_apart) == 0 and pairs_apart[0] <= 2 * _WORKING_DAY:
        raise ValueError(f"skips steps at regular intervals, first after {_text(times, skips[0])}")
    if _is_naive(times) and len(skips):
        before, after = times[skips], times[skips + 1]
        is_long = after - before > pd.Timedelta(hours=1)
        step = (times[1:] - times[:-1]).min()
        if step <= pd.Timedelta(hours=1) and (changes := _clocks_change_at((before + step)[is_long])):
            raise ClockChangeError(f"skips {changes[0]}, when some clocks are put forward")


def _is_naive(times: Any) -> bool:
    """Whether these are dates with times of day, and no zone."""
    return isinstance(times, pd.DatetimeIndex) and times.tz is None and not times.is_normalized


def _clocks_change_at(times: Any) -> list[Any]:
    """Those of the times that do not exist, or exist twice, in some time zone."""
    at_night = times[(times.hour <= 3) | (times.hour == 23)].floor("us").to_pydatetime()  # when clocks are changed
    if not len(at_night):
        return []
    # `fold` picks the offset before or after a change, and has no effect at any other time.
    pairs = [(time, time.replace(fold=1)) for time in at_night]
    return [time for time, later in pairs if any(zone.utcoffset(time) != zone.utcoffset(later) for zone in _zones())]


@cache
def _zones() -> list[zoneinfo.ZoneInfo]:
    return [zoneinfo.ZoneInfo(name) for name in zoneinfo.available_timezones()]


def _steps(ticks: Array) -> Array | None:
    """The step of each tick, if the shortest distance between them is common and the others are its multiples."""
    distances = np.diff(ticks)
    if not np.isfinite(distances).all() or distances.min() <= 0:
        return None
    step = distances[distances < 1.6 * distances.min()].mean()  # those nearer to one step than to two
    counts = np.rint(distances / step)
    is_common = 3 * np.count_nonzero(counts == 1) >= len(counts)
    if not is_common or counts.sum() >= (1 + _MOST_SKIPPED) * len(ticks):
        return None
    steps = np.append(0, counts.cumsum()).astype(int)
    if abs(distances / step - 1).max() <= _JITTER:  # a clock that drifts, but skips nothing
        return steps
    digit = _last_digit(ticks)
    rounding = 0.6 * digit if step > 1.5 * digit else 0  # half a digit, and the error of the fitted line
    return steps if abs(_off_line(steps, ticks)).max() <= _JITTER * step + rounding else None


def _is_rounded_line(ticks: Array) -> bool:
    """Whether the ticks are even steps with too few decimals to show it, as eighths written as tenths are."""
    digit = _last_digit(ticks)
    if not 0 < digit < 1:
        return False
    long_steps = np.count_nonzero(np.rint(np.diff(ticks) / digit) != 1)
    if long_steps < max(4, len(ticks) / 10):  # so few are more likely lost samples
        return False
    return bool(np.ptp(_off_line(np.arange(len(ticks)), ticks)) <= 1.2 * digit)


def _last_digit(ticks: Array) -> float:
    """The place of the last decimal that the ticks were rounded to, or 0."""
    for place in 10.0 ** -np.arange(10):
        digits = ticks / place
        if np.ptp(digits) > 0.5 and abs(digits - np.rint(digits)).max() < 1e-4:
            return float(place)
    return 0


def _off_line(steps: Array, ticks: Array) -> Array:
    """The residuals of the least-squares line through the ticks."""
    x, y = steps - steps.mean(), ticks - ticks.mean()
    return y - x * (x @ y) / (x @ x)


def _text(times: Any, k: Any) -> str:
    return str(times[k]).removesuffix("+00:00").removesuffix(" 00:00:00").removesuffix(".0")
