"""What the row labels of a Series, DataFrame or DataArray say: which rows pair up, and when they were taken."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.forms import containers
from lrmodel.linalg.arrays import Array

if TYPE_CHECKING:
    from lrmodel.models.structured.spacing import Spacing

TIME_NAME = re.compile(r"(t|time|timestamp|date|datetime|year|quarter|month|week|day|hour|seconds)([ _(\[/].*)?", re.I)
CYCLES = re.compile(r"(quarter|month|week|day|hour)([ _(\[/].*)?", re.I)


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
    from lrmodel.models.structured.spacing import counted, spacing_of  # needs pandas

    kind = "M" if str(index.dtype).startswith("period") else index.dtype.kind
    if index.inferred_type == "date":
        index, kind = index.astype("datetime64[s]"), "M"
    if kind in "iuf" and (
        index.is_monotonic_decreasing or (CYCLES.fullmatch(str(index.name)) and index.has_duplicates)
    ):
        return None  # such as wave numbers, or the months of several years
    if kind in "iu" and not TIME_NAME.fullmatch(str(index.name)):
        spacing = counted(index)
    elif kind in "iufmM":
        try:
            spacing = spacing_of(index)
        except ValueError as error:
            raise ValueError(
                f"the index of {name} {error}. A series needs increasing times at even steps: sort or resample it, "
                "or pass .to_numpy() to take its rows as evenly spaced"
            ) from None
    else:
        return None
    return spacing if spacing and spacing.skipped else None


def require_even(data: Any, name: str) -> None:
    """Refuse rows whose labels are times that skip steps, or have no clear step."""
    if spacing := skipping(data, name):
        after = index_of(data)[np.argmax(np.diff(spacing.steps) > 1)]
        raise ValueError(
            f"the index of {name} skips {spacing.skipped:,} time step(s), the first after {after}. Give it a row "
            "for each step, as reindex or asfreq does, or pass .to_numpy() to take its rows as evenly spaced"
        )


@dataclass(frozen=True, eq=False)
class Record:
    """The outputs and inputs of one record with a row for every time step, and the places of the rows given."""

    outputs: Any
    inputs: Any
    steps: Array

    @classmethod
    def of(cls, outputs: Any, inputs: Any, length: int) -> "Record":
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
