"""One way out for every kind of file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from lrmodel.files import delimited
from lrmodel.files.cells import Row, number_format
from lrmodel.files.estimates import estimate, filled_matrix
from lrmodel.files.factors import write_factors
from lrmodel.files.limits import MAX_CELLS, check_size
from lrmodel.files.matrix import FileMatrix, TableText
from lrmodel.files.streams import replacing

if TYPE_CHECKING:
    from lrmodel.core.result import Result
    from lrmodel.files.grid import CellGrid
    from lrmodel.files.pairs import Pairs

PARQUET = ".parquet"
TABLES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", PARQUET)
_FORMATS = (*TABLES, ".npy", ".mat", ".mtx", ".npz")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def check_format(path: Path, matrix: FileMatrix, pairs: Pairs | None) -> None:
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
        table = None if pairs else matrix.table
        check_size(len(table.text) if table else height + 1, _SHEET_ROWS, "rows", " in a sheet; write .csv")
        check_size(len(table.text[table.rows[0]]) if table else width + 1, _SHEET_COLUMNS, "columns", " in a sheet")
    if suffix == PARQUET:
        import_module("lrmodel.files.parquet")  # a missing pyarrow is better known before the solve
        if matrix.values.dtype.kind == "c":
            raise ValueError("Parquet has no complex numbers; write .npy, .mat or .mtx")


def write_answer(path: Path, matrix: FileMatrix, result: Result, pairs: Pairs | None = None) -> str:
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
            names = [*map(pairs.grid.name, range(pairs.grid.width)), "prediction"]
            _write_rows(stream, suffix, names if pairs.grid.header or suffix == PARQUET else None, rows, matrix, pairs)
            return "the predictions"
        write_filled(stream, suffix, matrix, filled_matrix(matrix, result))
    return "the filled table" if suffix in TABLES else "the filled matrix"


def write_filled(stream: IO[bytes], suffix: str, matrix: FileMatrix, filled: np.ndarray) -> None:
    """Write `filled` as an array, or as the table of `matrix`, whose observed cells keep their text."""
    table, grid = matrix.table, matrix.grid
    if suffix not in TABLES:
        _write_array(stream, suffix, filled)
    elif table and grid and suffix == PARQUET:  # it has no place for titles, totals and notes
        places = sorted(table.labels + table.columns)
        columns: dict[int, Row] = {k: table.column(k) for k in table.labels}
        columns |= dict(zip(table.columns, filled.T.tolist(), strict=True))
        rows = zip(*(columns[k] for k in places), strict=True)
        _write_rows(stream, suffix, [grid.name(k) for k in places], rows, matrix)
    elif table and grid:
        decimal = None if suffix == ".xlsx" else grid.notation.decimal
        _write_rows(stream, suffix, None, _filled_rows(table, matrix, filled, decimal), matrix)
    elif matrix.layout == "triplets":
        labelled: Iterable[list[Any]] = (
            [label, *values.tolist()] for label, values in zip(matrix.row_labels, filled, strict=True)
        )
        corner = (*matrix.id_names, "id")[0] if suffix == PARQUET else ""
        _write_rows(stream, suffix, [corner, *map(str, matrix.column_labels)], labelled, matrix)
    else:
        names = list(map(str, matrix.column_labels)) if suffix == PARQUET else None
        _write_rows(stream, suffix, names, (values.tolist() for values in filled), matrix)


def _write_rows(
    stream: IO[bytes],
    suffix: str,
    names: list[str] | None,
    rows: Iterable[Row],
    matrix: FileMatrix,
    pairs: Pairs | None = None,
) -> None:
    """Write rows, below a header if there are `names`."""
    lines = chain([names] if names else [], rows)
    if suffix == PARQUET:
        from lrmodel.files import parquet  # pandas is slow to import

        parquet.write_rows(stream, names or [], list(rows))
    elif suffix == ".xlsx":
        from lrmodel.files import workbook  # openpyxl is slow to import

        workbook.write_rows(stream, lines)
    else:
        delimited.write_rows(stream, lines, *_style(suffix, matrix.grid, pairs))


def _style(suffix: str, data: CellGrid | None, pairs: Pairs | None) -> tuple[delimited.TextStyle, str]:
    """Return the input's style and decimal mark, with another separator if the extension calls for one."""
    source = pairs.grid if pairs else data
    style = source.style if source else delimited.TextStyle()
    if source is None or source.suffix != suffix:
        if suffix == ".tsv":
            style = replace(style, separator="\t")
        elif suffix == ".csv" and style.separator != ";":
            style = replace(style, separator=",")
    # A pairs file has no decimal mark of its own, but commas between its cells imply the point.
    if data is None or (pairs and style.separator == ","):
        return style, "."
    return style, data.notation.decimal


def _filled_rows(table: TableText, matrix: FileMatrix, filled: np.ndarray, decimal: str | None) -> Iterator[Row]:
    """Yield the file's own rows with the gaps filled, as text like that of their column.

    For a workbook, `decimal` is None, and both the fills and the observed cells become numbers.
    """
    rewritten = ~np.isnan(filled)
    rewritten[matrix.rows, matrix.cols] = decimal is None
    formats = [number_format(table.column(k)) for k in table.columns]
    index = {line: i for i, line in enumerate(table.rows)}
    for line, text in enumerate(table.text):
        row: list[str | complex] = list(text)
        if (i := index.get(line)) is not None:
            for j in np.flatnonzero(rewritten[i]):
                value = filled[i, j].item()
                row[table.columns[j]] = formats[j].format(delimited.number_text(value, decimal)) if decimal else value
        yield row


def _write_array(stream: IO[bytes], suffix: str, filled: np.ndarray) -> None:
    import scipy.io  # slow to import

    if suffix == ".npy":
        # Given a real file, numpy writes through a C buffer whose failure to flush on a full disk it ignores.
        np.save(SimpleNamespace(write=stream.write), filled)
    elif suffix == ".mat":
        scipy.io.savemat(stream, {"X": filled})
    else:
        scipy.io.mmwrite(stream, filled, symmetry="general")
