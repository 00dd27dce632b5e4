"""Read a table of levels, and lay out how each level's logit depends on X and the intercepts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from lrmodel.data.checks import one_of
from lrmodel.data.observations import DuplicateError, Observations, observe
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.limits import TooLargeError
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.categorical.form import Categorical, Choices
from lrmodel.models.categorical.scales import shared_scales

MOST_LEVELS = 1000  # of one column
MOST_SLOTS = 100_000_000  # observations times their levels, at about 100 bytes each
_COMMON = 10.0  # the prior spread of a level's intercept over all columns; that of one column's own is 1


@dataclass(frozen=True, eq=False)
class Coding:
    """An option is one level of one column. The options are listed column by column.

    Attributes
    ----------
    levels
        Those of all columns.
    first
        Each column's first option, and lastly the number of options.
    level, column, loading
        For each option: its place in `levels`, the column of X that it reads, and the factor of that entry.
    """

    rows: int
    levels: Any
    first: Array
    level: Array
    column: Array
    loading: Array

    @property
    def shape(self) -> tuple[int, int]:
        """That of X."""
        return self.rows, int(self.column[-1]) + 1

    @property
    def turned(self) -> bool:
        """Whether the form holds Xᵀ, so that its matrix is tall."""
        return self.shape[0] < self.shape[1]

    def choices(self, rows: Array, cols: Array) -> Choices:
        """The choices of these cells."""
        sizes = np.diff(self.first)[cols]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        if starts[-1] > MOST_SLOTS:
            raise TooLargeError(f"the cells have {starts[-1]:,} levels in all, and the limit is {MOST_SLOTS:,}")
        slots = np.arange(starts[-1])
        option = slots + np.repeat(self.first[cols] - starts[:-1], sizes)
        i, j = np.repeat(rows, sizes).astype(np.int64), self.column[option]
        (i, j), (m, n) = ((j, i), self.shape[::-1]) if self.turned else ((i, j), self.shape)
        keys, entry = np.unique(i * n + j, return_inverse=True)
        pattern = Pattern((m, n), (keys // n).astype(np.int32), (keys % n).astype(np.int32))
        loadings = sp.csr_array((self.loading[option], entry, np.append(slots, len(slots))), (len(slots), len(keys)))
        return Choices(pattern, starts, loadings, self._by_option, option)

    @cached_property
    def _by_option(self) -> Any:
        common = _COMMON * sp.eye_array(len(self.levels), format="csr")[self.level]
        return sp.hstack([sp.eye_array(len(self.level), format="csr"), common], format="csr")

    def form(self, pattern: Pattern, level: Array, penalty: float) -> Categorical:
        """The problem of these observations."""
        choices = self.choices(pattern.rows, pattern.cols)
        return Categorical(choices, np.flatnonzero(self.level[choices.option] == level[choices.cell]), penalty)


def read_levels(data: Any, kind: Any, levels: Any, shape: Any, duplicates: Any) -> tuple[Observations, Coding]:
    """The observations, whose values are places in the coding's `levels`. See `categorical_completion`."""
    one_of("duplicates", duplicates, [None, "first", "last"])
    cells, rebuild = _cells(data)
    codes, seen = _factorize(cells.ravel())
    try:
        found = observe(rebuild(np.where(codes < 0, np.nan, codes).reshape(cells.shape)), None, shape, duplicates)
    except DuplicateError as error:
        raise DuplicateError(error.row, error.column, [seen[int(code)] for code in error.values]) from None
    codes, n = found.values.astype(int), found.pattern.shape[1]
    boolean = _booleans(seen)
    numeric = np.array([isinstance(value, Real) for value in seen]) & ~boolean
    if not np.isfinite(seen[numeric].astype(float)).all():
        raise ValueError("data must be finite, or NaN where it is missing")
    names = [found.labels.name(1, j) for j in range(n)]
    kinds, given = _by_column("kind", kind, names), _by_column("levels", levels, names)
    declared: list[Any] = list(data.dtypes) if isinstance(data, pd.DataFrame) else [None] * n
    by_column = sp.csr_array((np.ones(len(codes)), (found.pattern.cols, codes)), (n, len(seen)))
    owns, scales, ordinal = np.split(by_column.indices, by_column.indptr[1:-1]), [], []
    tallies = {
        j: dict(zip(seen[own[numeric[own]]].tolist(), counts[numeric[own]].tolist(), strict=True))
        for j, (own, counts) in enumerate(zip(owns, np.split(by_column.data, by_column.indptr[1:-1]), strict=True))
        if given[j] is None and not isinstance(declared[j], pd.CategoricalDtype) and (numeric | boolean)[own].all()
    }
    if (count := len(set().union(*tallies.values()))) > MOST_LEVELS:
        raise TooLargeError(
            f"the columns of numbers have {count:,} levels, and the limit is {MOST_LEVELS:,}; "
            "for measurements, use completion"
        )
    shared = shared_scales(tallies)
    places: list[int] = []  # in its column's scale, of each value that `by_column` holds
    for j, own in enumerate(owns):
        one_of("kind", kinds[j], [None, "ordinal", "categorical"])
        ordered = bool((numeric | boolean)[own].all())
        if given[j] is not None:
            scale, ordered = list(given[j]), True
        elif isinstance(declared[j], pd.CategoricalDtype):
            scale, ordered = declared[j].categories.tolist(), bool(declared[j].ordered)
        elif kinds[j] == "ordinal" and not ordered:
            raise ValueError(f"column {names[j]!r} holds text, whose order is not known; give it with levels")
        elif len(own) and boolean[own].all():
            scale = [False, True]
        elif shared.get(j):
            scale = sorted({*shared[j], *seen[own].tolist()}) if boolean[own].any() else shared[j]
        else:
            scale = sorted(dict.fromkeys(seen[own].tolist()), key=str) or [seen[0]]
        if len(scale) > MOST_LEVELS:
            raise TooLargeError(
                f"column {names[j]!r} has {len(scale):,} levels, and the limit is {MOST_LEVELS:,}; "
                "for measurements, use completion"
            )
        if not scale or len(set(scale)) < len(scale):
            raise ValueError(f"the levels of column {names[j]!r} must be distinct, and at least one")
        if unknown := set(seen[own].tolist()) - set(scale):
            raise ValueError(f"column {names[j]!r} holds {unknown.pop()!r}, which is not among its levels")
        scales.append(scale)
        place = {value: k for k, value in enumerate(scale)}
        places += [place[value] for value in seen[own].tolist()]
        ordinal.append(len(scale) <= 2 or (kinds[j] == "ordinal" if kinds[j] else ordered))
    coding = _coding(found.pattern.shape[0], scales, ordinal)
    by_column.data, cols = np.array(places), found.pattern.cols
    return replace(found, values=coding.level[coding.first[cols] + by_column[cols, codes]]), coding


def _booleans(values: Array) -> Array:
    if values.dtype != object:
        return np.full(len(values), values.dtype == bool)
    return np.fromiter((isinstance(value, (bool, np.bool_)) for value in values), bool, len(values))


def _factorize(values: Array) -> tuple[Array, Array]:
    """`pd.factorize`, except that False and True are not 0 and 1."""
    codes, seen = pd.factorize(values)
    if values.dtype != object or not (boolean := _booleans(values)).any():
        return codes, seen
    there = np.flatnonzero(codes >= 0)
    codes[there] = pd.factorize(2 * codes[there] + boolean[there])[0]
    return codes, values[there[np.unique(codes[there], return_index=True)[1]]]


def _coding(rows: int, scales: list[list[Any]], ordinal: list[bool]) -> Coding:
    """An ordinal column reads one column of X, times −½ … ½. Any other has a column of X for each level."""
    level, levels = _factorize(pd.Series([value for scale in scales for value in scale], dtype=object).to_numpy())
    levels = pd.Series(levels, dtype=object).infer_objects().to_numpy()
    sizes = np.array([len(scale) for scale in scales])
    first = np.concatenate([[0], np.cumsum(sizes)])
    size, ordered = np.repeat(sizes, sizes), np.repeat(ordinal, sizes)
    k = np.arange(first[-1]) - np.repeat(first[:-1], sizes)
    loading = np.where(ordered, (k - (size - 1) / 2) / np.maximum(size - 1, 1), 1.0)
    return Coding(rows, levels, first, level, np.cumsum(~ordered | (k == 0)) - 1, loading)


def _by_column(name: str, given: Any, names: list[Any]) -> list[Any]:
    if not isinstance(given, Mapping):
        return [given] * len(names)
    if unknown := [key for key in given if key not in names]:
        raise ValueError(f"{name} names {unknown[0]!r}, which is not a column")
    return [given.get(column) for column in names]


def _cells(data: Any) -> tuple[Array, Any]:
    """The values that a container holds, and how to put numbers in their places."""
    if isinstance(data, tuple) and len(data) == 3:
        return pd.Series(data[2]).to_numpy(), lambda codes: (data[0], data[1], codes)
    if sp.issparse(data):
        coo = data.tocoo()
        return coo.data, lambda codes: sp.coo_array((codes, coo.coords), coo.shape)
    if isinstance(data, Mapping):
        return pd.Series(list(data.values())).to_numpy(), lambda codes: dict(zip(data, codes, strict=True))
    if isinstance(data, pd.Series):
        return data.to_numpy(), lambda codes: pd.Series(codes, data.index)
    if isinstance(data, pd.DataFrame):
        return data.astype(object).to_numpy(), lambda codes: pd.DataFrame(codes, data.index, data.columns)
    if hasattr(data, "dims"):  # xarray
        return data.to_numpy(), lambda codes: data.copy(data=codes)
    if hasattr(data, "rows"):  # polars
        return np.array(data.rows(), object), lambda codes: type(data)(codes, schema=data.columns, orient="row")
    return np.where(np.ma.getmask(data), None, np.array(data, object)), lambda codes: codes  # type: ignore[call-overload]
