"""Someone else's answer to the data in a file: a filled matrix, or a file of factors."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from lrmodel.files.arrays import load_arrays
from lrmodel.files.grid import PARQUET, read_grid
from lrmodel.files.limits import MAX_CELLS, check_size
from lrmodel.files.matrix import FileMatrix, Ids
from lrmodel.files.options import ReadOptions
from lrmodel.files.read import ARRAYS, read_matrix
from lrmodel.files.streams import format_of


def read_factors(path: Path, data: FileMatrix, offset: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """Return U, s and Vh of the answer in the model's units, less `offset`, if this is a file of factors."""
    if format_of(path) != ".npz":
        return None
    arrays = load_arrays(path)
    if not {"U", "s", "Vh"} <= arrays.keys():
        return None
    m, n = data.shape
    U, s, Vh = arrays["U"], arrays["s"], arrays["Vh"]
    own = arrays.get("offset", np.zeros(()))
    if s.ndim != 1 or (U.shape, Vh.shape) != ((m, len(s)), (len(s), n)) or own.shape not in ((), (n,)):
        raise ValueError(f"its factors have the shapes {U.shape}, {s.shape} and {Vh.shape}, for data of shape {(m, n)}")
    Vh, shift = Vh / data.units, own / data.units - offset
    if not shift.any():
        return U, s, Vh
    # The difference of the offsets is one more term of rank 1.
    return np.column_stack([U, np.ones(m)]), np.append(s, 1), np.vstack([Vh, shift])


def read_filled(path: Path, data: FileMatrix, options: ReadOptions) -> np.ndarray:
    """Return a matrix in the data's order, with NaN for gaps. `options` are those that the data were read with."""
    check_size(data.shape[0] * data.shape[1], MAX_CELLS, "cells", "; give the answer as factors in a .npz file")
    found = read_matrix(path, _options_for(path, data, options))
    # An empty last column looks like a separator at the end of each line.
    lacks_last_column = data.shape[1] - 1 not in data.cols
    if found.shape not in (data.shape, (data.shape[0], data.shape[1] - lacks_last_column)):
        raise ValueError(f"has the shape {found.shape}, but the data have the shape {data.shape}")
    filled = np.full(data.shape, np.nan if found.is_dense else 0, found.values.dtype)
    rows = _places(found.row_labels, data.row_labels)
    cols = _places(found.column_labels, data.column_labels)
    filled[rows[found.rows], cols[found.cols]] = found.values
    return filled


def _options_for(path: Path, data: FileMatrix, options: ReadOptions) -> ReadOptions:
    """Return how to read an answer. It is read like a file of series, without questions about ids and codes."""
    suffix = format_of(path)
    if suffix in ARRAYS:
        return ReadOptions(series=())
    is_like_data = data.table and data.grid and data.grid.suffix == suffix
    # A filled copy keeps the data's totals, which then no longer add up.
    totals = (options.totals or "skip") if data.table else "keep"
    options = replace(options if is_like_data else ReadOptions(), layout="table", series=(), totals=totals)

    grid = read_grid(path, replace(options, header=True))
    names = grid.header or []
    if data.layout == "triplets" and suffix in PARQUET:  # the ids head its rows and columns
        return replace(options, labels=(names[0],))
    if data.layout == "triplets" and not next(grid.rows())[0].strip():
        return replace(options, header=True)
    if not (data.table and data.grid and data.grid.header):
        return options
    # In any format, a copy has the same columns of labels and numbers.
    unique = {name for name, count in Counter(names).items() if count == 1}
    labels = unique & set(map(data.grid.name, data.table.labels))
    numbers = (unique - labels) & set(map(data.grid.name, data.table.columns))
    return replace(options, labels=(*options.labels, *labels), numbers=(*options.numbers, *numbers))


def _places(theirs: Ids, ours: Ids) -> np.ndarray:
    """Where each line belongs: by name if both files have the same names, and otherwise by position."""
    place = {str(label): k for k, label in enumerate(ours)}
    if isinstance(theirs, range) or len(place) < len(ours) or place.keys() != set(theirs):
        return np.arange(len(ours))
    return np.array([place[label] for label in theirs])
