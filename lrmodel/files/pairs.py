"""A list of (row id, column id) pairs to predict."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lrmodel.files.cells import Row, as_id, is_blank
from lrmodel.files.grid import CellGrid, read_grid
from lrmodel.files.layout import named_columns
from lrmodel.files.matrix import FileMatrix, Ids
from lrmodel.files.options import ReadOptions

_NAME = re.compile(r"\D+")  # of a column, where an unknown id would more likely have a digit


@dataclass(frozen=True)
class Pairs:
    """The lines of a pairs file, and the entry that each asks for; an unknown id has the index -1."""

    grid: CellGrid
    text: list[list[str]]
    rows: np.ndarray
    cols: np.ndarray

    def with_predictions(self, predictions: np.ndarray) -> Iterator[Row]:
        """Yield the lines, each with one more cell."""
        for row, prediction in zip(self.text, predictions.tolist(), strict=True):
            yield [*row, prediction]


def read_pairs(path: Path, matrix: FileMatrix, options: ReadOptions) -> Pairs:
    """Read pairs from the columns named like the data's ids, or else from the first two."""
    grid = read_grid(path, ReadOptions(header=True, decimal=".", encoding=options.encoding))
    if grid.width < 2 or grid.header is None:
        raise ValueError("needs two columns: a row id and a column id")
    top = grid.header
    names = [name.casefold() for name in top]
    if matrix.id_names and all(name.casefold() in names for name in matrix.id_names):
        places = [names.index(name.casefold()) for name in matrix.id_names]
    elif named := named_columns(grid, 2):
        places = named
    else:
        places = [0, 1]
        known = max(_indices(top[:1], matrix.row_labels)[0], _indices(top[1:2], matrix.column_labels)[0]) >= 0
        if grid.frame is None and (known or not all(_NAME.fullmatch(cell) for cell in top[:2])):
            grid = replace(grid, header=None, start=grid.titles)
    text = [row for _, row in grid.body() if not is_blank(row)]
    rows = _indices([row[places[0]] for row in text], matrix.row_labels)
    cols = _indices([row[places[1]] for row in text], matrix.column_labels)
    if not ((rows >= 0) & (cols >= 0)).any():
        raise ValueError(
            "has no pair whose two ids are in the data, where the first row is "
            f"{matrix.row_labels[0]!r} and the first column is {matrix.column_labels[0]!r}"
        )
    return Pairs(grid, text, rows, cols)


def _indices(cells: list[str], labels: Ids) -> np.ndarray:
    ids = {cell: as_id(cell) for cell in set(cells)}
    if isinstance(labels, range):
        place = {i: labels.index(int(i)) for i in ids.values() if i.isdecimal() and int(i) in labels}
    else:
        place = {label: k for k, label in enumerate(labels)}
        if repeated := {label for k, label in enumerate(labels) if place[label] != k} & set(ids.values()):
            raise ValueError(f"asks for {min(repeated)!r}, which names several columns of the data")
    return np.array([place.get(ids[cell], -1) for cell in cells], np.intp)
