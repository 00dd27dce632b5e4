"""One way out for every kind of file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING

import numpy as np

from lrmodel.files import delimited
from lrmodel.files.cells import Row
from lrmodel.files.estimates import estimate, filled_matrix
from lrmodel.files.factors import write_factors
from lrmodel.files.limits import MAX_CELLS, check_size
from lrmodel.files.matrix import Cells, Matrix
from lrmodel.files.streams import replacing

if TYPE_CHECKING:
    from lrmodel.files.grid import Grid
    from lrmodel.files.pairs import Pairs
    from lrmodel.models.result import Result

TABLES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
_FORMATS = (*TABLES, ".npy", ".mat", ".mtx", ".npz")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def check_format(path: Path, matrix: Matrix, pairs: Pairs | None) -> None:
    """Raise a ValueError if `write_answer` could not put the answer in the format that `path` names."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise ValueError(f"the name must end in one of {', '.join(_FORMATS)}")
    height, width = matrix.shape
    if pairs and suffix in TABLES:
        height, width = len(pairs.text), pairs.grid.width
    elif suffix != ".npz" and not matrix.is_dense:
        advice = "; write the factors to a .npz file, or list the entries you need with --pairs"
        check_size(height * width, MAX_CELLS, "cells", advice)
    if suffix == ".xlsx":
        cells = None if pairs else matrix.cells
        check_size(len(cells.text) if cells else height + 1, _SHEET_ROWS, "rows", " in a sheet; write .csv")
        check_size(len(cells.text[cells.rows[0]]) if cells else width + 1, _SHEET_COLUMNS, "columns", " in a sheet")


def write_answer(path: Path, matrix: Matrix, result: Result, pairs: Pairs | None = None) -> str:
    """Write the factors (.npz), predictions for `pairs` (a table) or else the filled matrix, and say which.

    Each position must occur once in `matrix`. A file already at `path` stays until the new one is whole.
    """
    suffix = path.suffix.lower()
    with replacing(path) as stream:
        if suffix == ".npz":
            write_factors(stream, matrix, result)
            return "the factors"
        if pairs and suffix in TABLES:
            rows = pairs.with_predictions(estimate(matrix, result, pairs.rows, pairs.cols))
            _write_rows(stream, suffix, rows, matrix.grid, pairs)
            return "the predictions"
        write_filled(stream, suffix, matrix, filled_matrix(matrix, result))
    return "the filled table" if suffix in TABLES else "the filled matrix"


def write_filled(stream: IO[bytes], suffix: str, matrix: Matrix, filled: np.ndarray) -> None:
    """Write `filled` as an array, or as the table of `matrix`, whose observed cells keep their text."""
    if suffix not in TABLES:
        _write_array(stream, suffix, filled)
    elif matrix.cells:
        _write_rows(stream, suffix, _filled_cells(matrix.cells, matrix, filled, typed=suffix == ".xlsx"), matrix.grid)
    else:
        _write_rows(stream, suffix, _new_table(matrix, filled), matrix.grid)


def _write_rows(
    stream: IO[bytes], suffix: str, rows: Iterator[Row], data: Grid | None, pairs: Pairs | None = None
) -> None:
    if suffix == ".xlsx":
        from lrmodel.files import workbook  # openpyxl is slow to import

        workbook.write_rows(stream, rows)
    else:
        delimited.write_rows(stream, rows, *_style(suffix, data, pairs))


def _style(suffix: str, data: Grid | None, pairs: Pairs | None) -> tuple[delimited.Style, str]:
    """Return the input's style and decimal mark, with another separator if the extension calls for one."""
    source = pairs.grid if pairs else data
    style = source.style if source else delimited.Style()
    if source is None or source.suffix != suffix:
        if suffix == ".tsv":
            style = replace(style, separator="\t")
        elif suffix == ".csv" and style.separator != ";":
            style = replace(style, separator=",")
    # A pairs file has no decimal mark of its own, but commas between its cells imply the point.
    return style, "." if data is None or (pairs and style.separator == ",") else data.notation.decimal


def _filled_cells(cells: Cells, matrix: Matrix, filled: np.ndarray, *, typed: bool) -> Iterator[Row]:
    """Yield the file's own rows with the gaps filled. If `typed`, the observed cells become numbers too."""
    rewritten = ~np.isnan(filled)
    rewritten[matrix.rows, matrix.cols] = typed
    index = {line: i for i, line in enumerate(cells.rows)}
    for line, text in enumerate(cells.text):
        row: list[str | complex] = list(text)
        if (i := index.get(line)) is not None:
            for j in np.flatnonzero(rewritten[i]):
                row[cells.columns[j]] = filled[i, j].item()
        yield row


def _new_table(matrix: Matrix, filled: np.ndarray) -> Iterator[Row]:
    """Yield the rows of the matrix, under and beside its ids if it came as triplets."""
    labelled = matrix.layout == "triplets"
    if labelled:
        yield ["", *matrix.column_labels]
    for label, values in zip(matrix.row_labels, filled, strict=True):
        yield [label] * labelled + values.tolist()


def _write_array(stream: IO[bytes], suffix: str, filled: np.ndarray) -> None:
    import scipy.io  # slow to import

    if suffix == ".npy":
        # Given a real file, numpy writes through a C buffer whose failure to flush on a full disk it ignores.
        np.save(SimpleNamespace(write=stream.write), filled)
    elif suffix == ".mat":
        scipy.io.savemat(stream, {"X": filled})
    else:
        scipy.io.mmwrite(stream, filled, symmetry="general")
