"""Someone else's answer to the data in a file: a filled matrix, or a file of factors."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from lrmodel.files.arrays import load_arrays
from lrmodel.files.grid import read_grid
from lrmodel.files.limits import MAX_CELLS, check_size
from lrmodel.files.matrix import Labels, Matrix
from lrmodel.files.options import ReadOptions
from lrmodel.files.read import ARRAYS, read_matrix
from lrmodel.files.streams import format_of


def read_factors(path: Path, data: Matrix, offset: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """Return U, s and Vh of the answer in the model's units, less `offset`, if this is a file of factors."""
    if format_of(path) != ".npz":
        return None
    arrays = load_arrays(path)
    if not {"U", "s", "Vh"} <= arrays.keys():
        return None
    (m, n), U, s, Vh, own = data.shape, arrays["U"], arrays["s"], arrays["Vh"], arrays.get("offset", np.zeros(()))
    if s.ndim != 1 or (U.shape, Vh.shape) != ((m, len(s)), (len(s), n)) or own.shape not in ((), (n,)):
        raise ValueError(f"its factors have the shapes {U.shape}, {s.shape} and {Vh.shape}, for data of shape {(m, n)}")
    Vh, shift = Vh / data.units, own / data.units - offset
    return (np.column_stack([U, np.ones(m)]), np.append(s, 1), np.vstack([Vh, shift])) if shift.any() else (U, s, Vh)


def read_filled(path: Path, data: Matrix, options: ReadOptions) -> np.ndarray:
    """Return a matrix in the data's order, with NaN for gaps. `options` are those that the data were read with."""
    check_size(data.shape[0] * data.shape[1], MAX_CELLS, "cells", "; give the answer as factors in a .npz file")
    if format_of(path) in ARRAYS:
        options = ReadOptions()
    elif data.grid is None or data.layout != "table" or data.grid.suffix != format_of(path):
        options = ReadOptions(layout="table")
        if data.layout == "triplets" and not next(read_grid(path, options).rows())[0].strip():
            options = replace(options, header=True, labels=("1",))  # the ids head its rows and columns
    found = read_matrix(path, options if format_of(path) in ARRAYS else replace(options, layout="table"))
    found = _same_cells(found, data)
    # An empty last column looks like a separator at the end of each line.
    if found.shape not in (data.shape, (data.shape[0], data.shape[1] - (data.shape[1] - 1 not in data.cols))):
        raise ValueError(f"has the shape {found.shape}, but the data have the shape {data.shape}")
    filled = np.full(data.shape, np.nan if found.is_dense else 0, found.values.dtype)
    rows, cols = _places(found.row_labels, data.row_labels), _places(found.column_labels, data.column_labels)
    filled[rows[found.rows], cols[found.cols]] = found.values
    return filled


def _same_cells(found: Matrix, data: Matrix) -> Matrix:
    """Leave out the data's summaries from a filled copy of their table, where they no longer add up."""
    theirs, ours = found.cells, data.cells
    if not (theirs and ours) or len(theirs.text) != len(ours.text) or found.shape == data.shape:
        return found
    rows, cols = np.isin(theirs.rows, ours.rows), np.isin(theirs.columns, ours.columns)
    if (rows.sum(), cols.sum()) != data.shape:
        return found
    kept = rows[found.rows] & cols[found.cols]
    return replace(
        found,
        rows=rows.cumsum()[found.rows[kept]] - 1,
        cols=cols.cumsum()[found.cols[kept]] - 1,
        values=found.values[kept],
        row_labels=[str(label) for label in compress(found.row_labels, rows)],
        column_labels=[str(label) for label in compress(found.column_labels, cols)],
    )


def _places(theirs: Labels, ours: Labels) -> np.ndarray:
    """Where each line belongs: by name if both files have the same names, and otherwise by position."""
    place = {str(label): k for k, label in enumerate(ours)}
    if isinstance(theirs, range) or len(place) < len(ours) or place.keys() != set(theirs):
        return np.arange(len(ours))
    return np.array([place[label] for label in theirs])
