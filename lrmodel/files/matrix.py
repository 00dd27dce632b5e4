"""What every reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lrmodel.files.grid import CellGrid

Ids = Sequence[str] | range
LISTED = 8  # labels in a message


@dataclass(frozen=True)
class TableText:
    """All rows of a table's file, with the indices of the matrix's rows and columns and of the columns of labels."""

    text: list[list[str]]
    rows: list[int]
    columns: list[int]
    labels: list[int]

    def column(self, place: int) -> list[str]:
        """Return the cells of a column of the file in the rows of the matrix."""
        return [self.text[line][place] for line in self.rows]


@dataclass(frozen=True)
class FileMatrix:
    """The observed entries of a matrix, with what it takes to write an answer in the file's own terms.

    Attributes
    ----------
    layout : {"table", "triplets", "dense", "sparse"}
    rows, cols, values : ndarray
        Indices from 0 and finite values. A position occurs as often as it does in the file.
    row_labels, column_labels : sequence of str, or range
        The file's ids or names, or its own numbering.
    notes : list of str
        The decisions taken in reading, as sentences for the user.
    grid : CellGrid or None
        The source, for a table or triplets.
    id_names : tuple of str
        The names of the two id columns of triplets with a header.
    table : TableText or None
        The text of a table.
    scale : ndarray or None
        What each column is divided by for the model. `values` stay in the file's units.
    """

    layout: str
    rows: np.ndarray
    cols: np.ndarray
    values: np.ndarray
    row_labels: Ids
    column_labels: Ids
    notes: list[str] = field(default_factory=list)
    grid: CellGrid | None = None
    id_names: tuple[str, ...] = ()
    table: TableText | None = None
    scale: np.ndarray | None = None

    @property
    def units(self) -> np.ndarray:
        """For each column, the model's 1 in the file's units."""
        return np.broadcast_to(1.0, self.shape[1]) if self.scale is None else self.scale

    @property
    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and values that the model is given."""
        return self.rows, self.cols, self.values if self.scale is None else self.values / self.scale[self.cols]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns, including those with no data."""
        return len(self.row_labels), len(self.column_labels)

    @property
    def is_dense(self) -> bool:
        """Whether the file has a place for every entry."""
        return self.layout in ("table", "dense")


def observed_entries(array: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows, columns and values of the entries that are not NaN."""
    rows, cols = np.nonzero(~np.isnan(array))
    return rows, cols, array[rows, cols]


def listing(labels: Sequence[str | int], count: int | None = None) -> str:
    """Return the first of `count` labels for a message, quoted so that control characters cannot reach a terminal."""
    shown = ", ".join(repr(label) for label in labels[:LISTED])
    more = (count or len(labels)) - LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown
