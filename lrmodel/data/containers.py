"""Read the entries of a matrix with gaps out of whatever holds it.

Other libraries' types are recognised only if the caller has imported that library already.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse

from lrmodel.data.checks import whole_number
from lrmodel.data.labels import AXES, Labels
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Entries:
    """A matrix as given: dense, or a list of entries that may repeat. NaN is a gap. May share the user's memory."""

    shape: tuple[int, int]
    values: Array
    where: tuple[Array, Array] | None = None
    labels: Labels = field(default_factory=Labels)


def read(data: Any, name: str, shape: Any = None) -> Entries:
    """The entries of `data`, which messages call `name`. `shape` is for triplets."""
    if _is(data, "pandas", "Series") and data.index.nlevels == 2:
        rows, cols = (data.index.get_level_values(level).astype("category") for level in (0, 1))
        return _triplets(rows, cols, data, name, shape)
    if isinstance(data, Mapping) and not scipy.sparse.issparse(data):
        if not all(isinstance(key, tuple) and len(key) == 2 for key in data):
            raise TypeError(f"a dict as {name} must map (row, column) pairs to values; put columns in a DataFrame")
        return _triplets([key[0] for key in data], [key[1] for key in data], list(data.values()), name, shape)
    if isinstance(data, tuple) and len(data) == 3:
        if shape is None and all(isinstance(part, tuple) for part in data):
            raise ValueError(
                f"{name} could be three rows or (rows, cols, values): pass rows as a list, or give triplets a shape"
            )
        return _triplets(data[0], data[1], data[2], name, shape)
    entries = _sparse(data, name) if hasattr(data, "tocoo") or hasattr(data, "to_scipy_sparse") else _dense(data, name)
    if shape is not None and _shape(shape) != entries.shape:
        raise ValueError(f"shape={shape} is for triplets, and {name} has the shape {entries.shape}")
    return entries


def numbers(data: Any, name: str, labels: Labels | None = None) -> Array:
    """`data` as a float or complex array, with NaN for None, NA and masked entries."""
    mask = np.ma.getmask(data)
    if isinstance(data, list | tuple) and any(isinstance(item, np.ma.MaskedArray) for item in data):
        data = [np.ma.asarray(item).tolist() for item in data]  # numpy would drop the masks
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length") from None
    if array.dtype.kind not in "biufc":
        array = _parse(np.asarray(data, dtype=object) if array.dtype.kind in "OUS" else array, mask, name, labels)
    array = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    return array if mask is np.ma.nomask else np.where(mask, np.nan, array)


def _parse(cells: Array, mask: Any, name: str, labels: Labels | None) -> Array:
    if cells.dtype.kind != "O":
        raise TypeError(f"{name} must hold numbers, not {cells.dtype}")
    absent = (None, np.ma.masked, getattr(sys.modules.get("pandas"), "NA", None))
    parsed = np.full(cells.shape, np.nan, complex)
    for (position, cell), hidden in zip(np.ndenumerate(cells), np.broadcast_to(mask, cells.shape).flat, strict=True):
        if hidden or any(cell is gap for gap in absent):
            continue
        if not isinstance(cell, Number | np.bool_):
            place = (labels or Labels()).place(*position) if len(position) == 2 else ", ".join(map(str, position))
            raise TypeError(f"{name} must hold numbers, but has {cell!r:.60}" + (f" at {place}" if place else ""))
        parsed[position] = cell
    return parsed if parsed.imag.any() else parsed.real


def _is(data: Any, module: str, kind: str) -> bool:
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], kind))


def _frame(rows: Any, columns: Any) -> Labels:
    import pandas as pd

    return Labels((rows, columns), partial(pd.DataFrame, index=rows, columns=columns))


def _dense(data: Any, name: str) -> Entries:
    labels = Labels()
    if _is(data, "pandas", "DataFrame"):
        labels = _frame(data.index, data.columns)
        real = all(dtype.kind in "biuf" for dtype in data.dtypes)
        data = data.to_numpy(float, na_value=np.nan) if real else data.to_numpy()
    elif _is(data, "xarray", "DataArray") and data.ndim == 2:
        axes = data.indexes.get(data.dims[0]), data.indexes.get(data.dims[1])
        rebuild = partial(
            data.__class__, coords=data.coords.copy(), dims=data.dims, name=data.name, attrs=dict(data.attrs)
        )
        labels = Labels(axes, rebuild)
    elif _is(data, "polars", "DataFrame"):
        import pandas as pd

        labels = Labels((None, pd.Index(data.columns)), partial(data.__class__, schema=data.columns, orient="row"))
        data = data.to_numpy()
    values = numbers(data, name, labels)
    if values.ndim != 2:
        raise ValueError(f"{name} must be a matrix, but has the shape {values.shape}")
    return Entries((values.shape[0], values.shape[1]), values, None, labels)


def _sparse(data: Any, name: str) -> Entries:
    if data.ndim != 2:
        raise ValueError(f"{name} must be a matrix, but has the shape {data.shape}")
    if not scipy.sparse.issparse(data):  # pydata's sparse arrays
        data = data.asformat("coo")
        return Entries(data.shape, numbers(data.data, name), (data.coords[0], data.coords[1]))
    if data.format == "dia":  # its conversion drops stored zeros, so convert their addresses instead
        addresses = np.arange(1, data.data.size + 1).reshape(data.data.shape)
        entries = _sparse(scipy.sparse.dia_array((addresses, data.offsets), shape=data.shape).tocoo(), name)
        return replace(entries, values=numbers(data.data, name).ravel()[entries.values.astype(int) - 1])
    coo = data.tocoo(copy=False)
    return Entries(coo.shape, numbers(coo.data, name), (coo.row, coo.col))


def _shape(shape: Any) -> tuple[int, int]:
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns), not {shape!r}")
    return whole_number("shape[0]", shape[0], 1), whole_number("shape[1]", shape[1], 1)


def _triplets(rows: Any, cols: Any, data: Any, name: str, shape: Any) -> Entries:
    values = numbers(data, name)
    if not (values.ndim == 1 and np.shape(rows) == np.shape(cols) == values.shape):
        shapes = ", ".join(str(np.shape(part)) for part in (rows, cols, values))
        raise ValueError(f"{name} as (rows, cols, values) needs three vectors of one length, not shapes {shapes}")
    sizes = (None, None) if shape is None else _shape(shape)
    (i, m, row_labels), (j, n, column_labels) = (_ids(ids, axis, sizes[axis]) for axis, ids in enumerate((rows, cols)))
    labelled = row_labels is not None or column_labels is not None
    return Entries((m, n), values, (i, j), _frame(row_labels, column_labels) if labelled else Labels())


def _ids(ids: Any, axis: int, size: int | None) -> tuple[Array, int, Any]:
    """Positions, the length of the axis, and its labels. Whole numbers are positions, and all else labels."""
    array, what = np.asarray(ids), AXES[axis]
    if array.dtype.kind not in "iuf" or str(getattr(ids, "dtype", "")) == "category":
        import pandas as pd

        categorical = pd.Categorical(ids)
        if (categorical.codes < 0).any():
            raise ValueError(f"triplet {np.argmin(categorical.codes)} has no {what} id")
        if size not in (None, len(categorical.categories)):
            raise ValueError(f"shape gives {size} {what}s, but there are {len(categorical.categories)} {what} labels")
        return categorical.codes, len(categorical.categories), categorical.categories
    bad = ~((array >= 0) & (array < (2**62 if size is None else size)))
    if array.dtype.kind == "f":
        bad |= array != np.floor(array)
    if bad.any():
        k = int(np.argmax(bad))
        limit = "up" if size is None else f"to {size - 1}"
        raise ValueError(f"triplet {k} has the {what} {array[k]}, but {what}s are whole numbers from 0 {limit}")
    return array, int(array.max(initial=0)) + 1 if size is None else size, None
