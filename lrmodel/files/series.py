"""Series as the columns of a table or an array."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lrmodel.files import write
from lrmodel.files.cells import as_id
from lrmodel.files.codes import require_no_codes
from lrmodel.files.grid import CellGrid
from lrmodel.files.matrix import FileMatrix, TableText, listing
from lrmodel.files.options import ReadOptions, TimeOptions
from lrmodel.files.streams import replacing


@dataclass(frozen=True)
class SeriesSelection:
    """The columns of a matrix that are fitted, and the time step of each row, with −1 for a row that is not.

    `time` names the column that the steps come from, if there is one.
    """

    matrix: FileMatrix
    places: list[int]
    steps: np.ndarray
    time: str | None

    @property
    def skipped(self) -> int:
        """The number of steps without a row."""
        return int(self.steps.max()) + 1 - int(np.count_nonzero(self.steps >= 0))

    def on_grid(self) -> np.ndarray:
        """Return the series with a row for each step, and NaN in the gaps."""
        timed = self.steps >= 0
        data = _as_array(self.matrix)[:, self.places]
        even = np.full((self.steps.max() + 1, len(self.places)), np.nan, data.dtype)
        even[self.steps[timed]] = data[timed]
        return even


def select_series(matrix: FileMatrix, options: ReadOptions, timing: TimeOptions) -> SeriesSelection:
    """Find the columns that `options` name, or the only one, and the rows and times that `timing` asks for."""
    if not matrix.is_dense:
        raise ValueError("holds scattered entries, and series must be the columns of a table or an array")
    places = _chosen_columns(matrix, options.series or ())
    table, grid = matrix.table, matrix.grid
    if not (table and grid) and timing not in (TimeOptions(), TimeOptions(time="none")):
        raise ValueError("--time, --time-format, --timezone and --where apply only to tables")
    rows = _chosen_rows(grid, table, timing) if table and grid else np.arange(matrix.shape[0])
    chosen = _entries(matrix, np.isin(matrix.rows, rows) & np.isin(matrix.cols, places))
    if empty := [k for k in places if k not in chosen.cols]:
        raise ValueError(f"has no data in column {matrix.column_labels[empty[0]]!r}")
    require_no_codes(chosen, options)

    steps, time = np.full(matrix.shape[0], -1), None
    steps[rows] = np.arange(len(rows))
    if table and grid and timing.time != "none" and (timing.time or grid.width > len(places)):
        from lrmodel.files.times import time_steps  # pandas is slow to import

        part = replace(table, rows=[table.rows[i] for i in rows])
        series = [table.columns[k] for k in places]
        steps[rows], time = time_steps(grid, part, series, np.isin(rows, chosen.rows), timing)
    return SeriesSelection(matrix, places, steps, time)


def check_format(path: Path, matrix: FileMatrix) -> None:
    """Raise a ValueError if `write_series` could not write the format that `path` names."""
    if path.suffix.lower() == ".npz":
        raise ValueError(f"the name must end in one of {', '.join(write.TABLES)}, .npy, .mat, .mtx")
    write.check_format(path, matrix, None)


def write_series(path: Path, selection: SeriesSelection, fitted: np.ndarray, *, flat: bool) -> None:
    """Write the file's table with the series replaced, whole or not at all. If `flat`, a .npy gets a vector."""
    matrix, suffix = selection.matrix, path.suffix.lower()
    rows = np.flatnonzero(selection.steps >= 0)
    array = _as_array(matrix)
    array[rows[:, None], selection.places] = fitted[selection.steps[rows]]
    replaced = np.isin(matrix.rows, rows) & np.isin(matrix.cols, selection.places)
    with replacing(path) as stream:
        write.write_filled(
            stream, suffix, _entries(matrix, ~replaced), array[:, 0] if flat and suffix == ".npy" else array
        )


def _chosen_columns(matrix: FileMatrix, names: tuple[str, ...]) -> list[int]:
    """Return the places of the named columns, or of the only one. A number counts the file's columns from 1."""
    width = matrix.shape[1]
    if not names and width > 1:
        raise ValueError(f"has {width:,} columns of numbers, {listing(matrix.column_labels)}. Say which with --series")
    if matrix.table and matrix.grid:
        places = [matrix.table.columns.index(matrix.grid.find(name, "--series")) for name in names]
    elif all(name.isdecimal() and 1 <= int(name) <= width for name in names):
        places = [int(name) - 1 for name in names]
    else:
        raise ValueError(f"--series: the columns of an array have numbers from 1 to {width}")
    return list(dict.fromkeys(places)) or [0]


def _chosen_rows(grid: CellGrid, table: TableText, timing: TimeOptions) -> np.ndarray:
    chosen = np.ones(len(table.rows), bool)
    for name, value in timing.where:
        cells = [as_id(cell) for cell in table.column(grid.find(name, "--where"))]
        chosen &= [cell == as_id(value) for cell in cells]
        if not chosen.any():
            raise ValueError(f"--where: no row has {value!r} in {name!r}, which holds {listing(sorted(set(cells)))}")
    return np.flatnonzero(chosen)


def _entries(matrix: FileMatrix, kept: np.ndarray) -> FileMatrix:
    return replace(matrix, rows=matrix.rows[kept], cols=matrix.cols[kept], values=matrix.values[kept])


def _as_array(matrix: FileMatrix) -> np.ndarray:
    array = np.full(matrix.shape, np.nan, np.result_type(matrix.values, float))
    array[matrix.rows, matrix.cols] = matrix.values
    return array
