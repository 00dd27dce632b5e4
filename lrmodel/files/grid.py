"""A text file, a sheet or a Parquet file as rows of cells, split into title, header and body."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from lrmodel.files import delimited
from lrmodel.files.cells import NUMBER, CellError, CellNotation, TypedCell, as_id, find_notation, is_blank
from lrmodel.files.delimited import TextStyle
from lrmodel.files.header import count_further_names, count_titles, has_header, join_names
from lrmodel.files.options import ReadOptions
from lrmodel.files.streams import format_of

Line = tuple[int, list[str]]  # its number in the file, from 1, and its cells
RowSource = Callable[[], Iterator[list[str]]]

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
_SAMPLE_CELLS = 30_000  # enough for ids to repeat among the first triplets of a large file
_SAMPLE_ROWS = 50  # at least, however wide they are
_NOTE = re.compile(r"[#*].*|[^\W\d]+( \w+)?: .*", re.DOTALL)  # such as "Source: the census"


@dataclass(frozen=True)
class CellGrid:
    """Rows of text cells, read on demand.

    Attributes
    ----------
    rows : callable
        Yields every row of the file, from the first.
    titles, start : int
        The number of lines above the header, and above the body.
    header : list of str or None
        The column names, `width` of them.
    sample : list of list of str
        The first rows of the body.
    ignored : tuple of int
        The lines that the user said are not data.
    index_columns : int
        The number of leading columns that the file itself marks as the rows' labels.
    frame : DataFrame or None
        The body of a Parquet file.
    """

    path: Path
    rows: RowSource
    suffix: str
    style: TextStyle
    notation: CellNotation
    width: int
    titles: int
    start: int
    header: list[str] | None
    sample: list[list[str]]
    ignored: tuple[int, ...] = ()
    index_columns: int = 0
    frame: Any = None

    def body(self) -> Iterator[Line]:
        """Yield each row below the header with `width` cells, without blank lines, comments and closing notes."""
        notes: list[Line] = []  # they are rows after all if data follow
        for line, row in enumerate(islice(self.rows(), self.start, None), self.start + 1):
            regular = len(row) == self.width
            if line in self.ignored or (not regular and (is_blank(row) or row[0].startswith("#"))):
                continue
            if self._could_be_note(row) or (notes and is_blank(row)):
                notes.append((line, row))
                continue
            while notes:
                yield self._fitted(*notes.pop(0))
            yield (line, row) if regular else self._fitted(line, row)

    def read_column(self, cells: Sequence[str], column: int, advice: str) -> np.ndarray:
        """Return cells of a column as floats with NaN for gaps, or raise a ValueError that names the line."""
        try:
            return self.notation.read_column(cells)
        except CellError as error:
            line = next((line for line, row in self.body() if row[column] == error.cell), "?")
            raise ValueError(
                f"line {line}, column {self.mention(column)}: {error}; see also {advice} and --ignore-line {line}"
            ) from None

    def name(self, column: int) -> str:
        """Return a column's name or, if it has none, its number from 1."""
        return (self.header[column] if self.header else "") or str(column + 1)

    def mention(self, column: int) -> str:
        """Return a column for a message: its name in quotation marks, or its bare number."""
        return repr(self.name(column)) if self.header and self.header[column] else self.name(column)

    def find(self, name: str, option: str) -> int:
        """Return the index of the column that `option` gives by its name, in any case, or its number."""
        for spelled in as_id, lambda text: as_id(text).casefold():
            places = [k for k, cell in enumerate(self.header or []) if spelled(cell) == spelled(name)]
            if len(places) > 1:
                raise ValueError(f"{option}: several columns are named {name!r}; give its number from 1")
            if places:
                return places[0]
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        raise ValueError(f"{option}: {name!r} is neither a column's name nor a number from 1 to {self.width}")

    def notes(self) -> list[str]:
        """Say what was taken for title and header."""
        titles = [f"The first {self.titles} line(s) are not read as data."] if self.titles else []
        if self.start > self.titles + 1:
            return [*titles, f"Lines {self.titles + 1} to {self.start} name the columns and are not read as data."]
        return titles if self.header else [*titles, "No header: the first row is data."]

    def _could_be_note(self, row: list[str]) -> bool:
        if len(row) == self.width and (self.width == 1 or row[-1]):
            return False
        is_remark = _NOTE.fullmatch(row[0]) or len(row) == 1
        return bool(is_remark and self.notation.is_word(row[0]) and not any(map(self.notation.is_number, row)))

    def _fitted(self, line: int, row: list[str]) -> Line:
        """Cut the empty cells off a long row, and refuse any other of the wrong length."""
        if len(row) < self.width or not is_blank(row[self.width :]):
            raise _wrong_length(line, row, self.width)
        return line, row[: self.width]


def read_grid(path: Path, options: ReadOptions) -> CellGrid:
    """Find the separator, decimal mark, title and header of a text file, a workbook or a Parquet file."""
    suffix = format_of(path)
    if suffix in PARQUET:
        return _parquet_grid(path, suffix, options)
    rows: RowSource
    if suffix in WORKBOOKS:
        style = TextStyle()
        rows, notation = _sheet(path, options)
        head = _head(rows, options)
    else:
        style = delimited.find_style(path, options)
        rows = partial(delimited.read_rows, path, style)
        head = _head(rows, options)
        notation = _notation(head, style.separator, options)
    if all(map(is_blank, head)):
        raise ValueError("holds no data")
    if "%MatrixMarket" in "".join(head[0]):
        raise ValueError("is a Matrix Market file; give it the extension .mtx")

    width = _usual_width(head)
    titles, start, header, sample = _split_head(head, width, notation, options)
    grid = CellGrid(path, rows, suffix, style, notation, width, titles, start, header, sample, options.ignore_line)
    names_index = start > titles + 1 and is_blank(head[start - 1][1:])  # as pandas does below several rows of names
    return replace(grid, index_columns=int(names_index))


def _split_head(
    head: list[list[str]], width: int, notation: CellNotation, options: ReadOptions
) -> tuple[int, int, list[str] | None, list[list[str]]]:
    """Return the number of lines above the header and above the body, the column names, and the first rows."""
    titles = count_titles(head, width, notation) if options.skip_rows is None else options.skip_rows
    top, *others = (k for k in range(titles, len(head)) if not is_blank(head[k]))
    others = [k for k in others if len(head[k]) == width]
    below = [head[k] for k in others]
    first = _aligned(head[top], below, width)
    if len(first) != width:
        raise _wrong_length(top + 1, head[top], width)
    if options.header_rows and options.header is False:
        raise ValueError("--header-rows and --no-header contradict each other")

    if options.header_rows:
        further = sum(k < top + options.header_rows for k in others)
    elif options.header:
        further = 0
    elif options.header is None and has_header(first, below, notation, top + 1):
        further = count_further_names(first, below, notation, others[0] + 1) if below else 0
    else:  # without a title, leading rows of bare separators are rows of the matrix
        start = top if titles else 0
        return start, start, None, [first, *below]
    header = join_names([first, *(_aligned(row, [], width) for row in below[:further])])
    return top, [top, *others][further] + 1, header, below[further:]


def _sheet(path: Path, options: ReadOptions) -> tuple[RowSource, CellNotation]:
    """Return a sheet's rows, with its numbers written in the notation of its text cells."""
    from lrmodel.files import workbook  # pandas and openpyxl are slow to import

    values = workbook.read_values(path, options.sheet)
    texts = ([value if isinstance(value, str) else "" for value in row] for row in values)
    # A sheet has no separator to hint at the locale, so "1.234" as text is as doubtful as between semicolons.
    notation = replace(_notation(_head(lambda: texts, options), ";", options), certain=True)
    rows = [
        [value if isinstance(value, str) else TypedCell(value, notation.decimal) for value in row] for row in values
    ]
    return rows.__iter__, notation


def _parquet_grid(path: Path, suffix: str, options: ReadOptions) -> CellGrid:
    from lrmodel.files import parquet  # pandas is slow to import

    frame, index_columns = parquet.read_frame(path)
    rows = partial(parquet.read_rows, frame)
    header, *sample = _head(rows, options)
    notation = CellNotation(missing=options.missing)
    return CellGrid(
        path, rows, suffix, TextStyle(), notation, len(header), 0, 1, header, sample, (), index_columns, frame
    )


def _notation(head: list[list[str]], separator: str, options: ReadOptions) -> CellNotation:
    if options.decimal:
        return CellNotation(options.decimal, options.missing, grouped=True)
    return find_notation(head, separator, options.missing)


def _head(rows: RowSource, options: ReadOptions) -> list[list[str]]:
    """Return the first rows, with the skipped and ignored ones emptied."""
    skipped = options.skip_rows or 0
    head, cells = [], 0
    for line, row in enumerate(rows(), 1):
        head.append(row if line > skipped and line not in options.ignore_line else [])
        cells += len(head[-1])
        if cells > _SAMPLE_CELLS and line > skipped + _SAMPLE_ROWS:
            break
    return head


def _usual_width(head: list[list[str]]) -> int:
    """Return the number of cells that most rows with a number have, with the header's say in a tie."""
    filled = [row for row in head if not is_blank(row)]
    widths = Counter(len(row) for row in filled)
    with_numbers = Counter(len(row) for row in filled if any(NUMBER.fullmatch(cell.strip()) for cell in row))
    return max(widths, key=lambda width: (with_numbers[width], widths[width], width))


def _wrong_length(line: int, row: list[str], width: int) -> ValueError:
    return ValueError(
        f"line {line} has {len(row)} cells where most have {width}: {', '.join(row)[:60]!r}. Correct it, or pass "
        f"--ignore-line {line}, --skip-rows for lines above the table or --separator for another separator"
    )


def _aligned(row: list[str], below: list[list[str]], width: int) -> list[str]:
    """Fit a row of names to the width, if it differs only by a trailing separator or by R's row names."""
    names = [cell.strip() for cell in row]
    if len(names) == width - 1 and is_blank([row[-1] for row in below]):
        return [*names, ""]
    if len(names) == width - 1 and len({row[0] for row in below}) == len(below):
        return ["", *names]
    return names[:width] if is_blank(names[width:]) else names
