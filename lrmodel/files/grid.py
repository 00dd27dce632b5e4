"""A text file or a sheet, split into title, header and body."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from lrmodel.files import delimited
from lrmodel.files.cells import Notation, find_decimal
from lrmodel.files.delimited import Style
from lrmodel.files.header import count_titles, is_header
from lrmodel.files.options import ReadOptions
from lrmodel.files.streams import format_of

WORKBOOKS = (".xlsx", ".xlsm")
_SAMPLE_CELLS = 30_000  # enough for ids to repeat among the first triplets of a large file


@dataclass(frozen=True)
class Grid:
    """Rows of text cells, read on demand.

    Attributes
    ----------
    rows : callable
        Yields every row of the file, from the first.
    titles : int
        The number of rows above the header or, without one, above the body.
    header : list of str or None
        The column names, `width` of them.
    sample : list of list of str
        The first rows of the body.
    """

    path: Path
    rows: Callable[[], Iterator[list[str]]]
    suffix: str
    style: Style
    notation: Notation
    width: int
    titles: int
    header: list[str] | None
    sample: list[list[str]]

    def body(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the `width` cells of each row below the header, blank lines left out."""
        start, width = self.titles + (self.header is not None), self.width
        for line, row in enumerate(islice(self.rows(), start, None), start + 1):
            if len(row) == width:
                yield line, row
            elif not is_blank(row):
                if len(row) < width or not is_blank(row[width:]):
                    raise ValueError(
                        f"line {line} has {len(row)} cells where most have {width}: "
                        f"{self.style.separator.join(row)[:60]!r}. Correct it, "
                        "or pass --skip-rows for lines above the table or --separator for another separator"
                    )
                yield line, row[:width]

    def name(self, column: int) -> str:
        """Return a column's name or, if it has none, its number from 1."""
        return (self.header[column] if self.header else "") or str(column + 1)

    def mention(self, column: int) -> str:
        """Return a column for a message: its name in quotation marks, or its bare number."""
        return repr(self.name(column)) if self.header and self.header[column] else self.name(column)

    def find(self, name: str, option: str) -> int:
        """Return the index of the column that `option` gives by its name, in any case, or its number."""
        names = [cell.casefold() for cell in self.header or []]
        if name.strip().casefold() in names:
            return names.index(name.strip().casefold())
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        raise ValueError(f"{option}: {name!r} is neither a column's name nor a number from 1 to {self.width}")

    def notes(self) -> list[str]:
        """Say what was taken for title and header."""
        titles = [f"The first {self.titles} line(s) are not read as data."] if self.titles else []
        return titles if self.header else [*titles, "No header: the first row is data."]


def is_blank(cells: Sequence[str]) -> bool:
    """Tell whether all cells are empty."""
    return not "".join(cells).strip()


def read_grid(path: Path, options: ReadOptions) -> Grid:
    """Find the separator, decimal mark, title and header of a text file or workbook."""
    suffix = format_of(path)
    rows: Callable[[], Iterator[list[str]]]
    if suffix in WORKBOOKS:
        from lrmodel.files import workbook  # openpyxl is slow to import

        style, rows = Style(), workbook.read_rows(path, options.sheet, options.decimal or ".").__iter__
    else:
        style = delimited.find_style(path, options)
        rows = partial(delimited.read_rows, path, style)

    head = _head(rows(), options.skip_rows or 0)
    filled = [row for row in head if not is_blank(row)]
    if not filled:
        raise ValueError("holds no data")
    width = Counter(len(row) for row in reversed(filled)).most_common(1)[0][0]
    decimal = options.decimal or ("." if suffix in WORKBOOKS else find_decimal(head, style.separator))
    notation = Notation(decimal, options.missing, grouped=options.decimal is not None)

    titles = options.skip_rows or 0
    if options.skip_rows is None:
        titles = count_titles(head, width, notation)
    top = next(k for k in range(titles, len(head)) if not is_blank(head[k]))
    below = [row for row in head[top + 1 :] if len(row) == width and not is_blank(row)]
    first = _align([cell.strip() for cell in head[top]], below, width)
    grid = Grid(path, rows, suffix, style, notation, width, top, first, below)
    if len(first) != width:
        next(replace(grid, header=None).body())  # raises, and names the line
    if is_header(first, below, notation, top + 1) if options.header is None else options.header:
        return grid
    # Without a title, leading rows of bare separators are rows of the matrix.
    return replace(grid, titles=top if titles else 0, header=None, sample=[first, *below])


def _head(rows: Iterator[list[str]], skip: int) -> list[list[str]]:
    """Return the first rows, with the skipped ones emptied."""
    head: list[list[str]] = [[] for _ in islice(rows, skip)]
    cells = 0
    for row in rows:
        head.append(row)
        cells += len(row)
        if cells > _SAMPLE_CELLS and len(head) > skip + 50:
            break
    return head


def _align(first: list[str], below: list[list[str]], width: int) -> list[str]:
    """Fit the first row to the width, if it differs only by a trailing separator or by R's row names."""
    if len(first) == width - 1 and is_blank([row[-1] for row in below]):
        return [*first, ""]
    if len(first) == width - 1 and len({row[0] for row in below}) == len(below):
        return ["", *first]
    return first[:width] if is_blank(first[width:]) else first
