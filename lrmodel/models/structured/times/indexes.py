"""What the row labels of a Series, DataFrame or DataArray say: which rows pair up, and when they were taken."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.data import containers
from lrmodel.linalg.arrays import Array

if TYPE_CHECKING:
    from lrmodel.models.structured.times.spacing import Spacing

TIME_NAME = re.compile(
    r"(t|time|timestamp|date|datetime|year|yr|fy|quarter|month|week|day|hour|seconds)([ _(\[/].*)?", re.IGNORECASE
)
CYCLES = {"quarter": 4, "month": 12, "hour": 24}  # names of numbers that come round again, after this many
_EVEN = "pass .to_numpy() to take its rows as evenly spaced"


def index_of(data: Any) -> Any:
    """The labels of the first axis as a pandas Index, or None."""
    if hasattr(data, "dims") and hasattr(data, "indexes"):
        return data.indexes.get(data.dims[0]) if data.dims else None
    index = getattr(data, "index", None)
    return index if hasattr(index, "equals") else None


def require_same_rows(data: Any, name: str, other: Any, other_name: str) -> None:
    """Refuse rows that pair up by position but not by label."""
    ours, theirs = index_of(data), index_of(other)
    if ours is not None and theirs is not None and len(ours) == len(theirs) and not ours.equals(theirs):
        raise ValueError(f"{other_name} must have the same row labels as {name}, in the same order")


def skipping(data: Any, name: str) -> "Spacing | None":
    """The spacing of the rows if their labels are times that skip steps. Times without a clear step are refused."""
    if (index := index_of(data)) is None:
        return None
    from lrmodel.models.structured.times.spacing import ClockChangeError  # needs pandas

    try:
        spacing = _spacing(index)
    except ClockChangeError as error:
        raise ValueError(f"the index of {name} {error}. Give it a zone with tz_localize, or {_EVEN}") from None
    except ValueError as error:
        raise ValueError(
            f"the index of {name} {error}. A series needs increasing times at even steps: sort or resample it, "
            f"or {_EVEN}"
        ) from None
    return spacing if spacing and spacing.skipped else None


def _spacing(index: Any) -> "Spacing | None":
    """The spacing of labels that are times, or None. Only plain times may skip steps, as the gaps need labels."""
    from lrmodel.models.structured.times.dates import look_like_times, read_times, unwound
    from lrmodel.models.structured.times.spacing import counted, spacing_of

    if index.nlevels > 1:
        _require_even_levels(index)
        return None
    if str(index.dtype) == "category":
        index = index.astype(index.categories.dtype)
    if index.inferred_type == "date":
        index = index.astype("datetime64[s]")
    if index.dtype.kind in "mM" or str(index.dtype).startswith("period"):
        return spacing_of(index)

    if index.dtype.kind not in "iuf":
        cells = [str(label).strip() for label in index]
        if look_like_times(cells):
            readings = [times for times in read_times(cells) if not times.hasnans]
            if not any(map(_is_even, readings)):
                raise ValueError("holds text that is not dates at even steps; convert it with pandas.to_datetime")
        return None

    period = CYCLES.get(str(index.name).casefold())
    if period and index.has_duplicates:
        if spacing_of(unwound(index, period)).skipped:
            raise ValueError(f"skips a {index.name}, which repeats and so cannot label a gap")
        return None
    if TIME_NAME.fullmatch(str(index.name)):
        return spacing_of(index)
    if index.is_monotonic_decreasing:  # such as wave numbers
        if (backwards := counted(index[::-1])) and backwards.skipped:
            raise ValueError(f"descends, and skips {backwards.skipped:,} step(s)")
        return None
    return spacing_of(index) if index.dtype.kind == "f" else counted(index)


def _require_even_levels(index: Any) -> None:
    """Refuse a MultiIndex with times among its levels, unless one of those gives each row the next step."""
    faults = []
    for level in map(index.get_level_values, range(index.nlevels)):
        try:
            spacing = _spacing(level)
        except ValueError as error:
            faults.append(error)
            continue
        if spacing and spacing.skipped:
            raise ValueError(f"skips {spacing.skipped:,} step(s) in its level {level.name!r}; drop the other levels")
        if spacing or str(level.name).casefold() in CYCLES:
            return
    if faults:
        raise faults[0]


def _is_even(times: Any) -> bool:
    from lrmodel.models.structured.times.spacing import spacing_of

    try:
        return not spacing_of(times).skipped
    except ValueError:
        return False


def require_even(data: Any, name: str) -> None:
    """Refuse rows whose labels are times that skip steps, or have no clear step."""
    if spacing := skipping(data, name):
        after = index_of(data)[np.argmax(np.diff(spacing.steps) > 1)]
        raise ValueError(
            f"the index of {name} skips {spacing.skipped:,} time step(s), the first after {after}. Give it a row "
            f"for each step, as reindex or asfreq does, or {_EVEN}"
        )


@dataclass(frozen=True, eq=False)
class TimedRecord:
    """The outputs and inputs of one record with a row for every time step, and the places of the rows given."""

    outputs: Any
    inputs: Any
    steps: Array

    @classmethod
    def of(cls, outputs: Any, inputs: Any, length: int) -> "TimedRecord":
        """From outputs and inputs of this length; the inputs may be None."""
        own, other = skipping(outputs, "outputs"), skipping(inputs, "inputs")
        if not (spacing := own or other):
            ours, theirs = index_of(outputs), index_of(inputs)
            if ours is not None and theirs is not None and ours.isin(theirs).all():  # the same rows, perhaps shuffled
                require_same_rows(outputs, "outputs", inputs, "inputs")
            return cls(outputs, inputs, np.arange(length))
        require_same_rows(outputs, "outputs", inputs, "inputs")
        return cls(_opened(outputs, spacing), None if inputs is None else _opened(inputs, spacing), spacing.steps)


def _opened(data: Any, spacing: "Spacing") -> Any:
    """The data in their container, with NaN at the skipped steps."""
    if index_of(data) is None:
        values = containers.numbers(data, "a record")
        opened = np.full((spacing.steps[-1] + 1, *values.shape[1:]), np.nan, values.dtype)
        opened[spacing.steps] = values
        return opened
    times = spacing.times()
    if hasattr(data, "dims"):
        return data.reindex({data.dims[0]: times})
    return data.set_axis(times[spacing.steps]).reindex(times)
