"""The observed entries of a matrix: checked, sorted, distinct, and copied from the user's data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrmodel.data import containers
from lrmodel.data.checks import one_of
from lrmodel.data.containers import Entries
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.limits import TooLargeError
from lrmodel.linalg.pattern import Pattern

MOST_LINES = 50_000_000  # rows, and columns
MOST_OBSERVATIONS = 1_000_000_000  # the kernels count real and imaginary parts in 32 bits


class DuplicateError(ValueError):
    """A position is given more than once, with different values."""

    def __init__(self, row: Any, column: Any, values: list[Any]) -> None:
        super().__init__(row, column, values)
        self.row, self.column, self.values = row, column, values

    def __str__(self) -> str:
        return (
            f"position ({self.row!r}, {self.column!r}) is given more than once, as {self.values[0]} and "
            f'{self.values[1]}; say which counts with duplicates="first", "last" or "mean"'
        )


@dataclass(frozen=True, eq=False)
class Observations:
    """Finite `values` on `pattern`, with positive `weights` or None."""

    pattern: Pattern
    values: Array
    weights: Array | None
    labels: Labels


def observe(data: Any, weights: Any = None, shape: Any = None, duplicates: str | None = None) -> Observations:
    """Read a matrix with gaps. See `lrmodel.completion` for the arguments."""
    one_of("duplicates", duplicates, [None, "first", "last", "mean"])
    entries = containers.read(data, "data", shape)
    labels, (m, n) = entries.labels, entries.shape
    if max(m, n) > MOST_LINES:
        raise TooLargeError(
            f"data is {m:,} × {n:,}, and the limit is {MOST_LINES:,} rows or columns. "
            "If these are ids and not positions, pass them as text or as a pandas Categorical"
        )
    present = ~np.isnan(entries.values)
    if np.count_nonzero(present) > MOST_OBSERVATIONS:
        raise TooLargeError(f"data has more than {MOST_OBSERVATIONS:,} observed entries, which is the limit")
    if entries.where is None:
        rows = np.repeat(np.arange(m, dtype=np.int32), np.count_nonzero(present, axis=1))
        cols = (np.flatnonzero(present) - rows * np.int64(n)).astype(np.int32)
    else:
        rows, cols = (index[present].astype(np.int32, copy=False) for index in entries.where)
    found = Observations(Pattern((m, n), rows, cols), entries.values[present], None, labels)
    if weights is not None:
        indexes: list[Any] = [getattr(given, "index", None) for given in (data, weights)]
        if all(hasattr(index, "equals") for index in indexes) and not indexes[0].equals(indexes[1]):
            raise ValueError("weights must have the same labels as data, in the same order")
        found = replace(found, weights=_weights(weights, entries, present, found.pattern))
        assert found.weights is not None
        _require(found, found.weights >= 0, "weights must be zero or positive", found.weights)
        found = _select(found, found.weights > 0)
    if not len(found.pattern):
        raise ValueError("data has no observed entries" + ("" if weights is None else " with a positive weight"))
    _require(found, np.isfinite(found.values), "data must be finite, or NaN where it is missing", found.values)
    return found if entries.where is None else _distinct(found, duplicates)


def _require(found: Observations, good: Array, rule: str, values: Array) -> None:
    if not good.all():
        k = int(np.argmin(good))
        raise ValueError(
            f"{rule}, but has {values[k]} at {found.labels.place(found.pattern.rows[k], found.pattern.cols[k])}"
        )


def _select(found: Observations, which: Array) -> Observations:
    weights = None if found.weights is None else found.weights[which]
    return Observations(found.pattern.subset(which), found.values[which], weights, found.labels)


def _weights(weights: Any, data: Entries, present: Array, pattern: Pattern) -> Array:
    """One weight for each present entry, from a vector beside the triplets or from a matrix."""
    if data.where is not None and np.shape(weights) == present.shape:
        picked = containers.numbers(weights, "weights")[present]
    else:
        given = containers.read(np.full((1, 1), weights) if np.isscalar(weights) else weights, "weights")
        if any(
            size not in (1, full) or (size != full and given.where)
            for size, full in zip(given.shape, data.shape, strict=True)
        ):
            raise ValueError(f"weights has the shape {given.shape}, but data has the shape {data.shape}")
        for ours, theirs in zip(data.labels.axes, given.labels.axes, strict=True):
            if ours is not None and theirs is not None and not ours.equals(theirs):
                raise ValueError("weights must have the same labels as data, in the same order")
        if given.where is None:
            picked = np.broadcast_to(given.values, data.shape)[pattern.rows, pattern.cols]
        else:
            stored = Observations(Pattern(data.shape, *given.where), given.values, None, given.labels)
            stored = _distinct(stored, None)
            picked = stored.pattern.sparse(stored.values)[pattern.rows, pattern.cols]
    if picked.dtype.kind == "c":
        raise TypeError("weights must be real")
    return picked


def _distinct(found: Observations, duplicates: str | None) -> Observations:
    """Sort by position and merge repeats. They are never summed."""
    keys = found.pattern.rows * np.int64(found.pattern.shape[1]) + found.pattern.cols
    if (keys[1:] > keys[:-1]).all():
        return found
    order = np.argsort(keys)
    new = np.concatenate([[True], np.diff(keys[order]) > 0])
    if new.all():
        return _select(found, order)
    found = _select(found, np.argsort(keys, kind="stable"))
    first, group = np.flatnonzero(new), np.cumsum(new) - 1
    if duplicates in ("first", "last"):
        return _select(found, first if duplicates == "first" else np.append(first[1:], len(keys)) - 1)
    merged = _select(found, first)
    differs, weights = found.values != merged.values[group], found.weights
    if duplicates is None:
        unequal = differs if weights is None else differs | (weights != weights[first][group])
        if unequal.any():
            k = int(np.argmax(unequal))
            row, column = found.labels.name(0, found.pattern.rows[k]), found.labels.name(1, found.pattern.cols[k])
            shown = [found.values[at].item() for at in (first[group[k]], k)]
            if weights is not None:
                shown = [f"{found.values[at]} of weight {weights[at]}" for at in (first[group[k]], k)]
            raise DuplicateError(row, column, shown)
        return merged
    shares = np.ones(len(keys))
    if weights is not None:  # a fixed value outweighs any other
        shares = np.where(np.logical_or.reduceat(np.isinf(weights), first)[group], np.isinf(weights), weights)
        weights = np.add.reduceat(weights, first) / np.bincount(group)
    means = np.add.reduceat(shares * found.values, first) / np.add.reduceat(shares, first)
    return replace(
        merged, values=np.where(np.logical_or.reduceat(differs, first), means, merged.values), weights=weights
    )
