"""The ways to count a series' times: elapsed time, months, business days, and the calendars of numeric codes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lrmodel.linalg.arrays import Array

_UNITS = ("D", "min", "s", "ms", "us", "ns")
_MONTHLY_DRIFT = 6  # days within which the dates of a monthly series move, as "the third Friday" does
_DATE_CODES = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by their number of digits
_PERIOD_CODES = ((10, 4), (100, 12), (100, 52), (1000, 365))  # the year's factor, and its periods, as in 202012


@dataclass(frozen=True, eq=False)
class Clock:
    """One way to count times: a number for each, and the function that turns such numbers back into times."""

    ticks: Array
    times_at: Callable[[Array], Any]


def clocks_for(times: Any) -> Iterator[Clock]:
    """Yield each way to count a pandas Index of increasing times. The last is plain elapsed time."""
    first = times[0]
    if isinstance(times, pd.PeriodIndex):
        yield Clock(times.asi8, lambda ticks: pd.PeriodIndex.from_ordinals(_whole(ticks), freq=times.freq))
    elif times.dtype.kind in "mM":
        if times.dtype.kind == "M":
            yield from _calendars(times)
        yield _elapsed(times)
    else:
        yield from _date_codes(times)
        yield from _period_codes(times)
        yield from _hours_and_minutes(times)
        if times.dtype.kind == "f":
            yield Clock(times.to_numpy(float), pd.Index)
        else:  # counted from the first, since floats do not hold nanoseconds since 1970
            yield Clock((times - first).to_numpy(float), lambda ticks: pd.Index(_whole(ticks) + first))


def _elapsed(times: Any) -> Clock:
    """The time since the first, in the coarsest unit in which it is whole."""
    first = times[0]
    if times.unit == "ns" and not (times.asi8 % 1000).any():  # nanoseconds span only 292 years
        times = times.as_unit("us")
    since = times - times[0]
    unit = next(unit for unit in _UNITS if (since.floor(unit) == since).all())
    ticks = (since / pd.Timedelta(1, unit)).to_numpy()
    return Clock(ticks, lambda ticks: first + pd.to_timedelta(_whole(ticks), unit))


def _calendars(times: Any) -> Iterator[Clock]:
    """Months, business days, and the local clock, which differs from elapsed time by daylight saving."""
    local = times.tz_localize(None)
    days = local.to_numpy().astype("M8[D]")
    hour = local[0] - local[0].normalize()

    def zoned(dates: Any) -> Any:
        return pd.DatetimeIndex(dates).as_unit(times.unit).tz_localize(times.tz, True, "shift_forward")

    def in_month(months: Array) -> Any:
        starts = _whole(months).astype("M8[M]")
        ends = (starts + 1).astype("M8[D]") - 1
        same_day = np.minimum(starts.astype("M8[D]") + local.day[0] - 1, ends)
        return zoned((ends if local.is_month_end.all() else same_day) + hour)

    def on_business_day(counts: Array) -> Any:
        return zoned(np.busday_offset(days[0], _whole(counts)) + hour)

    if np.ptp(local.day) <= _MONTHLY_DRIFT:
        yield Clock(days.astype("M8[M]").astype(int), in_month)
    if np.is_busday(days).all():
        yield Clock(np.busday_count(days[0], days), on_business_day)
    if times.tz is not None:
        wall = _elapsed(local)
        yield Clock(wall.ticks, lambda ticks: zoned(wall.times_at(ticks)))


def _date_codes(numbers: Any) -> Iterator[Clock]:
    """Numbers such as 20241231 and 202412312359."""
    form = _DATE_CODES.get(len(f"{numbers[0]:.0f}"))
    if form is None or (numbers.to_numpy() % 1).any():
        return
    dates = pd.to_datetime([f"{number:.0f}" for number in numbers], format=form, errors="coerce")
    if dates.hasnans:
        return

    def coded(clock: Clock) -> Clock:
        return Clock(clock.ticks, lambda ticks: clock.times_at(ticks).strftime(form).astype(numbers.dtype))

    yield from map(coded, clocks_for(dates))


def _period_codes(numbers: Any) -> Iterator[Clock]:
    """A year with its quarter, month, week or day, such as 202012 or 2020.4."""
    for factor, periods in _PERIOD_CODES:
        unit = factor if numbers[-1] < 3000 else 1  # the period comes after the point
        codes = (numbers.to_numpy(float) * unit).round(6)
        years, period = np.divmod(codes, factor)
        longest = periods + (periods > 12)  # some years have a week or a day more
        if (codes % 1).any() or not (1000 <= years[0] <= years[-1] < 3000 and 1 <= period.min() <= longest):
            continue
        if period.max() <= longest:
            usual = np.add.outer(factor * np.arange(years[0], years[-1] + 1), np.arange(1, periods + 1))
            yield _listed(np.union1d(usual, codes), codes, unit, numbers.dtype)


def _hours_and_minutes(numbers: Any) -> Iterator[Clock]:
    """Times of day such as 1359. A count that begins low may skip from 59 to 100 once by chance."""
    codes = numbers.to_numpy(float)
    minutes = np.add.outer(100 * np.arange(24), np.arange(60)).ravel()
    if (codes[0] >= 100 or codes[-1] >= 200) and np.isin(codes, minutes).all():
        yield _listed(minutes, codes, 1, numbers.dtype)


def _listed(every_code: Array, codes: Array, unit: int, dtype: Any) -> Clock:
    """The clock that counts through a sorted list of codes."""
    return Clock(every_code.searchsorted(codes), lambda ticks: pd.Index(every_code[_whole(ticks)] / unit).astype(dtype))


def _whole(ticks: Array) -> Array:
    return np.rint(ticks).astype(np.int64)
