"""Identify a linear time-invariant system, or the exponentials in a series."""

from functools import partial
from typing import Any

import numpy as np

from lrmodel.data.checks import one_of, real_number, whole_number
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array
from lrmodel.models.structured.form.affine import StructureMap, require_entries
from lrmodel.models.structured.form.scaling import read_weights
from lrmodel.models.structured.identified import Records, describe_series, describe_system
from lrmodel.models.structured.model import StructuredModel, read_parameters
from lrmodel.models.structured.times.indexes import TimedRecord, require_same_rows

_DEPENDENT = 1e-13  # the inputs' least singular value, relative to the largest, that is put down to rounding


def identify(
    outputs: Any, inputs: Any = None, *, lag: int, errors: str = "outputs", weights: Any = None, dt: float = 1.0
) -> StructuredModel:
    """A model for the nearest trajectories that obey one linear difference equation of this lag.

    With inputs, the equation is Σ Pₖ·y[t + k] = Σ Qₖ·u[t + k] for k up to `lag`, the system's order is `lag` times
    its outputs, and `details` is a `SystemDetails`. Without, every series is a sum of the same `lag`
    exponentials, and `details` is a `SeriesDetails`. Initial states are free.

    The solution is the records one below the other, with the inputs' columns before the outputs'.

    Parameters
    ----------
    outputs, inputs
        A record has time along its first axis and one column for each channel, and NaN in its gaps.
        A list of arrays is several records. Steps that an index of times skips are gaps, and get rows in the solution.
    errors
        "outputs" takes the inputs as exact: output error. "both" changes them too: errors in variables.
    weights
        Of the squared changes: one for each column of the solution, or anything else that broadcasts to it.
    dt
        The length of a time step.
    """
    lag, dt = whole_number("lag", lag), real_number("dt", dt)
    one_of("errors", errors, ["outputs", "both"])
    ys, several = _records(outputs, "outputs")
    us = [] if inputs is None else _records(inputs, "inputs")[0]
    lengths = [len(y) for y, _ in ys]
    if us and [len(u) for u, _ in us] != lengths:
        raise ValueError(f"inputs has records of lengths {[len(u) for u, _ in us]}, but outputs has {lengths}")
    w = read_weights(_stacked(us, ys), weights, "the solution")
    if not several and np.ndim(weights) == w.ndim:
        require_same_rows(outputs, "outputs", weights, "weights")
    given = zip(_listed(outputs), _listed(inputs) if us else [None] * len(ys), lengths, strict=True)
    timed = [TimedRecord.of(*record) for record in given]
    if any(record.steps[-1] >= len(record.steps) for record in timed):
        ys = [read_parameters(record.outputs, "outputs") for record in timed]
        us = [read_parameters(record.inputs, "inputs") for record in timed if us]
        lengths, known = [len(y) for y, _ in ys], w
        starts, w = np.cumsum([0, *lengths[:-1]]), np.zeros((sum(lengths), *known.shape[1:]))
        w[np.concatenate([start + record.steps for start, record in zip(starts, timed, strict=True)])] = known
    if min(lengths) <= lag:
        raise ValueError(f"lag={lag} needs records of more than {lag} samples, and one has {min(lengths)}")
    values, count = _stacked(us, ys), us[0][0].size // lengths[0] if us else 0
    if us and errors == "outputs":
        w[:, :count] = np.where(w[:, :count] > 0, np.inf, 0)

    require_entries(values.size * (lag + 1))
    places = np.split(np.arange(values.size, dtype=np.int32).reshape(len(values), -1), np.cumsum(lengths)[:-1])
    windows = np.concatenate([np.lib.stride_tricks.sliding_window_view(part, lag + 1, axis=0) for part in places])
    channels = windows.shape[1]
    if us:
        index, rank = windows.transpose(2, 1, 0).reshape(channels * (lag + 1), -1), channels * lag + count
    else:
        index, rank = windows.transpose(2, 1, 0).reshape(lag + 1, -1), lag
    if index.shape[1] < len(index):
        raise ValueError(
            f"lag={lag} needs {len(index)} windows of {lag + 1} samples to decide a model, and the data have "
            f"{index.shape[1]}"
        )
    if us and w[:, :count].all():
        _require_excitation(values.ravel()[windows[:, :count]].reshape(len(windows), -1), lag)
    records = Records(tuple(ys), tuple(us), several, dt)
    what = f"a system with {count} input(s) and {channels - count} output(s)" if us else f"{channels} series"
    skipped = len(values) - sum(len(record.steps) for record in timed)
    gaps = f", of which {skipped:,} are steps that the index skips" * bool(skipped)
    return StructuredModel(
        values,
        w,
        StructureMap.picking(index, values.size),
        rank,
        f"identification of {what} at lag {lag}, from {len(values):,} samples{gaps}",
        Labels() if us or several else ys[0][1],
        describe=partial(describe_system if us else describe_series, records),
    )


def _require_excitation(windows: Array, lag: int) -> None:
    """An equation that the inputs obey by themselves would fit any outputs at no cost."""
    sizes = abs(windows).max(axis=0)
    if not sizes.all() or np.linalg.matrix_rank(windows / sizes, rtol=_DEPENDENT) < windows.shape[1]:
        raise ValueError(
            f"the inputs obey an equation of lag {lag} by themselves, as a constant, a sinusoid or a repeated channel "
            "does, so they decide no system; include samples from before the input began, or leave it out"
        )


def _records(data: Any, name: str) -> tuple[list[tuple[Array, Labels]], bool]:
    """The records, and whether they came as a list."""
    records = [read_parameters(item, name) for item in _listed(data)]
    if len(shapes := {values.shape[1:] for values, _ in records}) > 1 or records[0][0].ndim > 2:
        raise ValueError(f"records of {name} must be vectors, or matrices with the same columns, not {sorted(shapes)}")
    return records, _listed(data) is data


def _listed(data: Any) -> Any:
    several = isinstance(data, list | tuple) and bool(data) and all(getattr(item, "shape", ()) for item in data)
    return data if several else [data]


def _stacked(inputs: list[tuple[Array, Labels]], outputs: list[tuple[Array, Labels]]) -> Array:
    sides = [np.concatenate([values for values, _ in side]) for side in (inputs, outputs) if side]
    return np.ascontiguousarray(np.column_stack(sides)) if inputs else sides[0]
