"""A table with gaps: its columns of numbers are the matrix, and the others are kept as labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrmodel.files.cells import YEARS, as_id, is_blank
from lrmodel.files.grid import CellGrid, Line
from lrmodel.files.labels import doubtful_column, holds_labels
from lrmodel.files.limits import MAX_CELLS, check_size
from lrmodel.files.matrix import FileMatrix, Ids, TableText, listing, observed_entries
from lrmodel.files.options import ReadOptions
from lrmodel.files.totals import ends_in_row_totals, find_totals, is_summary, label_of


def read_table(grid: CellGrid, options: ReadOptions) -> FileMatrix:
    """Read a grid as a table. A column of numbers with a stray word in it is an error, not a label."""
    text = _all_rows(grid)
    grid = replace(grid, rows=text.__iter__)
    body = _without_repeated_header(grid, list(grid.body()))
    if all(is_blank(row) for _, row in body):
        raise ValueError("has a header but no rows of data")
    filled = [(line, row) for line, row in body if not all(map(grid.notation.is_gap, row))] or body
    labels, places = _split_columns(grid, [row for _, row in filled], options)
    # Among labelled rows, one of gaps alone is spacing. In a bare matrix it is a row with no data.
    lines, rows = zip(*(filled if labels else body), strict=True)

    numbers = _read_numbers(grid, rows, places, options)
    labels = sorted({*labels, *places} - set(numbers))
    places = list(numbers)
    if not places:
        raise ValueError("has no column of numbers; if its cells were not told apart, pass --separator")
    array = np.column_stack([numbers.pop(k) for k in places])

    totals = find_totals([label_of(row) for row in rows], lines, array, options.totals)
    kept = np.delete(np.arange(len(rows)), totals)
    last = grid.name(places[-1])
    is_pivot_margin = totals and len(places) > 2 and label_of([last]) == label_of(rows[totals[-1]])
    if (is_pivot_margin or ends_in_row_totals(last, array[kept])) and _may_be_total(grid, places[-1], options):
        labels.append(places.pop())
    array = array[kept, : len(places)]
    if options.series is None:
        _require_measurements(grid, array, labels, places, options)

    table = TableText(text, [lines[i] - 1 for i in kept], places, labels)
    column_names = [as_id(grid.name(k)) for k in places]
    notes = _notes(grid, table, array)
    return FileMatrix("table", *observed_entries(array), _row_names(table), column_names, notes, grid, table=table)


def _all_rows(grid: CellGrid) -> list[list[str]]:
    text = []
    for row in grid.rows():
        text.append(row)
        check_size(len(text) * grid.width, MAX_CELLS, "cells", "; use triplets or a .npy file")
    if grid.width == 1:  # blank lines inside a single column are its gaps, unless the file is double-spaced
        filled = [k for k in range(grid.start, len(text)) if not is_blank(text[k])]
        if 1 in np.diff(filled):
            for k in range(filled[0], filled[-1]):
                text[k] = text[k] or [""]
    return text


def _without_repeated_header(grid: CellGrid, body: list[Line]) -> list[Line]:
    """Leave out the header where it comes again, as in files that were joined. Other years there are refused."""

    def plain(cells: Sequence[str]) -> list[str]:
        return [cell.lstrip("\ufeff").strip().casefold() for cell in cells]

    def are_years(cells: Sequence[str]) -> bool:
        numbers = [grid.notation.read(cell) for cell in cells if grid.notation.is_number(cell)]
        return len(numbers) > 1 and all(number in YEARS for number in numbers)

    if not grid.header or (all(map(grid.notation.is_number, grid.header)) and not are_years(grid.header)):
        return body  # a row of data can equal a header of numbers
    levels = [plain(row) for _, row in zip(range(grid.start), grid.rows(), strict=False)][grid.titles :]
    starts = {row[0] for row in levels if row}
    kept = []
    for line, row in body:
        if plain(row[:1])[0] in starts:
            if plain(row) in levels:
                continue
            if grid.notation.is_word(row[0]) and are_years(grid.header) and are_years(row):
                raise ValueError(f"line {line} starts another table, with other years; give each table its own file")
        kept.append((line, row))
    return kept


def _split_columns(grid: CellGrid, rows: list[list[str]], options: ReadOptions) -> tuple[list[int], list[int]]:
    """Return the columns of labels and those of numbers. An empty column with no name is neither."""
    labels = {grid.find(name, "--labels") for name in options.labels}
    numbers = {grid.find(name, "--numbers") for name in options.numbers}
    numbers |= {grid.find(name, "--series") for name in options.series or ()}
    if both := labels & numbers:
        raise ValueError(f"--labels names column {grid.mention(min(both))}, which is also to be read as numbers")
    # The word "Total" below a column of years does not make it a column of words.
    ordinary = [row for row in rows if not is_summary(label_of(row))] or rows
    for k, column in enumerate(zip(*ordinary, strict=True)):
        # Without a header, only a separator at the end of every line makes a column that is none.
        unnamed = not grid.header[k] if grid.header else k == grid.width - 1
        if k in labels | numbers or (unnamed and is_blank([row[k] for row in rows])):
            continue
        if k < grid.index_columns or holds_labels(k, grid.header, column, grid.notation):
            labels.add(k)
        else:
            numbers.add(k)
    return sorted(labels), sorted(numbers)


def _read_numbers(
    grid: CellGrid, rows: Sequence[list[str]], places: list[int], options: ReadOptions
) -> dict[int, np.ndarray]:
    """Read these columns. Beside named series, one that cannot be read is left out, as it is not fitted."""
    needed = [grid.find(name, "--series") for name in options.series] if options.series else places
    numbers = {}
    for k, column in enumerate(zip(*rows, strict=True)):
        try:
            if k in places:
                numbers[k] = grid.read_column(column, k, "--labels")
        except ValueError:
            if k in needed:
                raise
    return numbers


def _may_be_total(grid: CellGrid, column: int, options: ReadOptions) -> bool:
    """Tell whether the options allow a column to be left out as a total."""
    wanted = [grid.find(name, "--numbers") for name in (*options.numbers, *(options.series or ()))]
    return column not in wanted and options.totals != "keep"


def _require_measurements(
    grid: CellGrid, array: np.ndarray, labels: list[int], places: list[int], options: ReadOptions
) -> None:
    """Refuse to fit a column that looks like years, dates or ids, unless the user said that it holds numbers."""
    stated = [places.index(k) for name in options.numbers if (k := grid.find(name, "--numbers")) in places]
    leads = not any(k < places[0] for k in labels)
    if doubt := doubtful_column(array, stated, leads=leads):
        name, kind = grid.mention(places[doubt[0]]), doubt[1]
        raise ValueError(
            f"column {name} looks like {kind}, but could be measurements. "
            f"Pass --labels {name} to keep it as it is, or --numbers {name} to fit it"
        )


def _row_names(table: TableText) -> Ids:
    """Return the first column of labels that tells all rows apart, or else numbers from 1."""
    for k in table.labels:
        names = [as_id(cell) for cell in table.column(k)]
        if len(set(names)) == len(names):
            return names
    return range(1, len(table.rows) + 1)


def _notes(grid: CellGrid, table: TableText, array: np.ndarray) -> list[str]:
    notes = grid.notes()
    others = sorted(set(range(grid.start, len(table.text))) - set(table.rows))
    if left_out := [k + 1 for k in others if not all(map(grid.notation.is_gap, table.text[k]))]:
        notes.append(f"Line(s) {listing(left_out)} are totals, notes or names, and are not read as data.")
    if table.labels:
        names = [grid.name(k) if grid.header else k + 1 for k in table.labels]
        notes.append(f"Kept as labels, not completed: column(s) {listing(names)}.")
    if not grid.header and grid.width - 1 not in table.labels + table.columns:
        notes.append("Every line ends in a separator, which is not read as one more column.")
    if not np.isnan(array).any():
        notes.append("The table has no gaps. See --missing for a code such as 99, and --layout for triplets.")
    return notes
