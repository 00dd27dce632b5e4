"""Series as the columns of a table or an array."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lrmodel.files import write
from lrmodel.files.matrix import Matrix, as_id, listing
from lrmodel.files.streams import replacing


def chosen_columns(matrix: Matrix, names: Sequence[str]) -> list[int]:
    """Return the places of the named columns, or of the only one. A number counts the file's columns from 1."""
    if not matrix.is_dense:
        raise ValueError("holds scattered entries, and series must be the columns of a table or an array")
    labels = [str(label) for label in matrix.column_labels]
    if not names and len(labels) > 1:
        raise ValueError(f"has {len(labels):,} columns of numbers, {listing(labels)}. Say which with --series")
    numbers = [str(k + 1) for k in (matrix.cells.columns if matrix.cells else range(len(labels)))]
    places = []
    for name in map(as_id, names or labels):
        known = labels if name in labels and (matrix.cells or not names) else numbers
        if known.count(name) != 1:
            raise ValueError(f"has no single column of numbers {name!r}; those are {listing(labels)}")
        places.append(known.index(name))
    return list(dict.fromkeys(places))


def steps_of(matrix: Matrix, places: list[int], time: str | None) -> tuple[np.ndarray, str | None]:
    """Return the time step of each row, and the name of the column that tells it. See `time_steps`."""
    if time == "none" or (time is None and (matrix.cells is None or len(matrix.cells.names) == len(places))):
        return np.arange(matrix.shape[0]), None
    from lrmodel.files.times import time_steps  # pandas is slow to import

    return time_steps(matrix, places, time)


def as_array(matrix: Matrix) -> np.ndarray:
    """Return all columns of numbers, with NaN in the gaps."""
    array = np.full(matrix.shape, np.nan, np.result_type(matrix.values, float))
    array[matrix.rows, matrix.cols] = matrix.values
    return array


def check_format(path: Path, matrix: Matrix) -> None:
    """Raise a ValueError if `write_series` could not write the format that `path` names."""
    if path.suffix.lower() == ".npz":
        raise ValueError(f"the name must end in one of {', '.join(write.TABLES)}, .npy, .mat, .mtx")
    write.check_format(path, matrix, None)


def write_series(path: Path, matrix: Matrix, places: list[int], series: np.ndarray, flat: bool) -> None:
    """Write the file's table with these columns replaced, whole or not at all. If `flat`, a .npy gets a vector."""
    suffix, array = path.suffix.lower(), as_array(matrix)
    array[:, places] = series
    kept = ~np.isin(matrix.cols, places)
    rest = replace(matrix, rows=matrix.rows[kept], cols=matrix.cols[kept], values=matrix.values[kept])
    with replacing(path) as stream:
        write.write_filled(stream, suffix, rest, array[:, 0] if flat and suffix == ".npy" else array)
