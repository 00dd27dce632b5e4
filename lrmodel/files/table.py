"""A table with gaps: its columns of numbers are the matrix, and the others are kept as labels."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrmodel.files import headings, summaries
from lrmodel.files.cells import Notation
from lrmodel.files.grid import Grid, is_blank
from lrmodel.files.headings import Line
from lrmodel.files.limits import MAX_CELLS, check_size
from lrmodel.files.matrix import Cells, Labels, Matrix, as_id, listing, observed_entries
from lrmodel.files.options import ReadOptions

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|zip|postcode|date|timestamp|unnamed: 0|rownames)|.*[a-z](Id|ID)")
_INDEX_NAME = re.compile(r"|index|row|no\.?|#|code|user|subject|sample|year|month|week|day|time", re.IGNORECASE)
_LEADING_ZERO = re.compile(r"0\d+")
_SAMPLE_ROWS = 50  # that a second row of names is compared with


def read_table(grid: Grid, options: ReadOptions) -> Matrix:
    """Read a grid as a table. A column of numbers with a stray word in it is an error, not a label."""
    text = []
    for row in grid.rows():
        text.append(row)
        check_size(len(text) * grid.width, MAX_CELLS, "cells", "; use triplets or a .npy file")
    if grid.width == 1:
        _open_blank_lines(text, grid.titles + (grid.header is not None))
    body = list(replace(grid, rows=text.__iter__).body())
    filled = [(line, row) for line, row in body if not is_blank(row)]
    if not filled:
        raise ValueError("has a header but no rows of data")

    notes, closing = grid.notes(), summaries.closing_lines(filled, grid.notation)
    filled = [(line, row) for line, row in filled if line not in closing]
    levels, naming, names = _read_header(grid, filled, ask=options.header is None)
    named = replace(grid, header=names)
    body = [(line, row) for line, row in body if line not in naming and line not in closing]
    filled = [(line, row) for line, row in filled if line not in naming]
    if not filled:
        raise ValueError("has a header but no rows of data")

    filled = [(line, row) for line, row in filled if not all(map(grid.notation.is_gap, row))] or filled
    columns = list(zip(*(row for _, row in filled), strict=True))
    used = _used(levels, columns)
    if not grid.header and is_blank([row[-1] for _, row in body]):
        used.pop()
        notes.append("Every line ends in a separator, which is not read as one more column.")
    stated = {named.find(name, "--labels") for name in options.labels}
    labels = [k for k in used if k in stated or _holds_labels(levels, k, columns[k], grid.notation)]
    places = sorted(set(used) - set(labels))
    if not places:
        raise ValueError("has no column of numbers; if its cells were not told apart, pass --separator")

    # Among labelled rows, one of gaps alone is spacing. In a bare matrix it is a row with no data.
    lines, rows = zip(*(filled if labels else body), strict=True)
    columns = list(zip(*rows, strict=True))
    advice = "keep the column as text with --labels"
    array = np.column_stack([grid.notation.read_column(columns[k], lines, named.mention(k), advice) for k in places])

    row_labels = [summaries.label_of(row) for row in rows]
    summing = summaries.summary_rows(row_labels, array)
    last = len(array) - 1 - np.isnan(array).all(axis=1)[::-1].argmin()
    bottom = summaries.label_of(text[min(closing) - 1]) if closing else row_labels[last]
    if summaries.is_margin(named.name(places[-1]), bottom, array[~summing]):
        labels, array = [*labels, places.pop()], array[:, :-1]
        summing[last:] |= not closing
    kept = np.flatnonzero(~summing).tolist()

    if naming:
        notes.append(f"Line(s) {listing(sorted(naming))} name the columns and are not read as data.")
    if closing := closing | (set(lines) - {lines[i] for i in kept}):
        notes.append(f"Line(s) {listing(sorted(closing))} sum up or annotate the others and are not read as data.")
    if labels:
        notes.append(
            f"Kept as labels, not completed: column(s) {listing([named.name(k) if names else k + 1 for k in labels])}."
        )
    if not np.isnan(array := array[kept]).any():
        notes.append("The table has no gaps. See --missing for a code such as 99, and --layout for triplets.")
    cells = Cells(text, [lines[i] - 1 for i in kept], places, [named.name(k) for k in range(grid.width)])
    row_names = _row_names([[columns[k][i] for i in kept] for k in labels], len(kept))
    column_names = [as_id(named.name(k)) for k in places]
    return Matrix("table", *observed_entries(array), row_names, column_names, notes, grid, cells=cells)


def _open_blank_lines(text: list[list[str]], start: int) -> None:
    """Give a cell to the blank lines inside a single column, which are its gaps unless the file is double-spaced."""
    filled = [k for k in range(start, len(text)) if not is_blank(text[k])]
    if 1 in np.diff(filled):
        for k in range(filled[0], filled[-1]):
            text[k] = text[k] or [""]


def _read_header(grid: Grid, lines: list[Line], *, ask: bool) -> tuple[list[list[str]], set[int], list[str] | None]:
    """Return the rows of the header, the numbers of the `lines` that belong to it or repeat it, and the names."""
    if not grid.header:
        return [], set(), None
    levels, top = [grid.header], lines[:_SAMPLE_ROWS]
    sample = [row for _, row in top[min(headings.MOST_LEVELS - 1, len(top) // 2) :]]
    columns = list(zip(*([row for row in sample if row[0].strip() != grid.header[0]] or sample), strict=True))
    places = [k for k in _used(levels, columns) if not _holds_labels(levels, k, columns[k], grid.notation)]
    if grid.width > 2 and any(grid.notation.is_text(row[:1]) and is_blank(row[1:]) for _, row in top[:3]):
        places = [k for k in places if k]  # that is the name of an index, which may hold numbers
    if not places:
        return levels, set(), grid.header
    levels += headings.further_levels(grid.header, top, places, grid.notation, ask=ask)
    naming = {line for line, _ in top[: len(levels) - 1]}
    naming |= headings.repeats(levels, lines[len(naming) :], places, grid.notation)
    return levels, naming, headings.joined(levels, places)


def _used(levels: list[list[str]], columns: list[tuple[str, ...]]) -> list[int]:
    return [k for k, column in enumerate(columns) if not levels or not is_blank([*(row[k] for row in levels), *column])]


def _holds_labels(levels: list[list[str]], k: int, column: Sequence[str], notation: Notation) -> bool:
    """Tell whether a column holds text, or numbers that identify rows instead of measuring them."""
    if any(_ID_NAME.fullmatch(header[k]) for header in levels):
        return True
    distinct = {cell.strip() for cell in column}
    if notation.is_text(distinct):
        return True
    if (k > 0 and not levels) or any(map(notation.is_gap, distinct)):
        return False
    for header in levels if k == 0 else []:
        # The one word in a header of numbers is above the row names.
        numbers = [notation.read(name) is not None for name in header]
        if _INDEX_NAME.fullmatch(header[0]) or (len(header) > 2 and not numbers[0] and all(numbers[1:])):
            return True
    return any(map(_LEADING_ZERO.fullmatch, distinct))


def _row_names(label_columns: list[list[str]], count: int) -> Labels:
    """Return the first column of labels that tells all rows apart, or else numbers from 1."""
    for column in label_columns:
        names = [as_id(cell) for cell in column]
        if len(set(names)) == count:
            return names
    return range(1, count + 1)
