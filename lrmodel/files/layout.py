"""Telling a table from a list of (row id, column id, value) triplets."""

import re
from collections.abc import Sequence

from lrmodel.files.cells import is_blank
from lrmodel.files.grid import CellGrid
from lrmodel.files.matrix import listing
from lrmodel.files.options import ReadOptions

ASK = "Say which with --layout table or --layout triplets"

_NAMES = (
    re.compile(r"(user|customer|reviewer|rater|row)[ _-]?(id|index)?|uid|i"),
    re.compile(r"(item|movie|film|product|book|song|joke|col|column)[ _-]?(id|index)?|iid|j"),
    re.compile(r"rating|score|stars|value|val"),
)
_TIME_NAME = re.compile(r"time[ _-]?(stamp)?|date(time)?|ts")
_TIME = re.compile(r"\d{9,10}(\d{3})?(\.0*)?|\d{1,4}([-/.])\d\d?\3\d{1,4}([ T].*)?")  # Unix time, or a date
_FAULTY = 0.1  # the share of lines that may repeat a pair; half as many may lack an id
_ENOUGH_ROWS = 20  # in fewer rows, numbers can look like ids by chance


def named_columns(grid: CellGrid, count: int = 3) -> list[int] | None:
    """Return the columns of row ids, column ids and values (the first `count`) if they have usual names."""
    found = _usual_names(grid)[:count]
    return [places[0] for places in found] if all(len(places) == 1 for places in found) else None


def triplet_columns(grid: CellGrid, options: ReadOptions) -> list[int]:
    """Return the columns of row ids, column ids and values, or raise a ValueError if others could be meant."""
    if grid.width < 3:
        raise ValueError(f"has {grid.width} column(s), but triplets need three; see --separator")
    if options.columns:
        places = [grid.find(name, "--columns") for name in options.columns]
        if len(set(places)) < 3:
            raise ValueError("--columns needs three different columns")
        return places
    if named := named_columns(grid):
        return named
    columns = list(zip(*grid.sample, strict=True))
    others = [k for k in range(2, len(columns)) if not is_blank(columns[k])]
    values = [k for k in others if not _holds_times(grid.name(k), columns[k])]
    rows, cols, ratings = _usual_names(grid)
    if (others and values != [2]) or max(rows + cols, default=0) > 1 or set(ratings) - {2}:
        names = listing([grid.name(k) if grid.header else k + 1 for k in range(grid.width)])
        raise ValueError(
            f"it is not clear which of the columns {names} hold the ids "
            "and the values. Say which with --columns ROW COLUMN VALUE, or pass --layout table"
        )
    return [0, 1, 2]


def stated_layout(grid: CellGrid, options: ReadOptions) -> str | None:
    """Return the layout that the options, the column names or the separator leave no doubt about."""
    if options.layout:
        return options.layout
    if options.labels or options.numbers or options.totals:
        return "table"
    if options.columns or grid.style.separator == "::":
        return "triplets"
    if (named := named_columns(grid)) is None:
        return "triplets" if grid.width > 4 and named_columns(grid, 2) else None
    for k, column in enumerate(zip(*grid.sample, strict=True)):
        gaps = sum(map(grid.notation.is_gap, column))
        if k not in named and 0 < gaps < len(column) and not grid.notation.is_text(column):
            raise ValueError(f"is named like triplets, but has gaps in column {grid.name(k)!r} like a table. {ASK}")
    return "triplets"


def guess_layout(grid: CellGrid) -> str:
    """Return "table" or "triplets" from the first rows, or raise a ValueError if they could be either.

    Triplets start with two columns of repeating ids that together identify a row, and have no gaps. They
    may have a fourth column, usually a time.
    """
    columns = list(zip(*grid.sample, strict=True))
    while columns and is_blank(columns[-1]):
        columns.pop()
    if len(columns) not in (3, 4):
        return "table"
    notation, lines = grid.notation, len(grid.sample)
    numeric = [k for k, column in enumerate(columns) if not notation.is_text(column)]
    gaps = {k: sum(map(notation.is_gap, columns[k])) for k in numeric}
    fractional = [k for k in numeric if any((notation.read(cell) or 0) % 1 > 0 for cell in set(columns[k]))]

    def count_pairs(j: int, k: int) -> int:
        return len(set(zip(columns[j], columns[k], strict=True)))

    ids_repeat = len(set(columns[0])) < lines and len(set(columns[1])) < lines
    keyed = ids_repeat and count_pairs(0, 1) >= (1 - _FAULTY) * lines
    in_usual_order = keyed and 2 in numeric and 0 not in fractional and 1 not in fractional
    if any(gaps.values()):
        if in_usual_order and gaps.get(0, 0) + gaps.get(1, 0) <= _FAULTY / 2 * lines:
            raise _either_layout(len(columns))
        return "table"

    # If the third column identifies a line as well as an id does, that id may be the value.
    swapped = 2 not in fractional and any(k in numeric and count_pairs(1 - k, 2) >= count_pairs(0, 1) for k in (0, 1))
    if in_usual_order and not swapped and (lines >= _ENOUGH_ROWS or numeric[0] == 2):
        return "triplets"
    # With nothing to fill in as a table, it may be triplets in another order.
    has_two_ids = bool(numeric) and len(columns) - len(fractional) >= 2
    if has_two_ids and (lines >= _ENOUGH_ROWS or keyed or len(columns) == 3):
        raise _either_layout(len(columns))
    return "table"


def _either_layout(width: int) -> ValueError:
    return ValueError(
        f"could be a table of {width} columns or (row id, column id, value) triplets. {ASK}; "
        "for triplets in another order, use --columns"
    )


def _usual_names(grid: CellGrid) -> list[list[int]]:
    """Return the columns named like row ids, those named like column ids, and those named like values."""
    return [[k for k, name in enumerate(grid.header or []) if usual.fullmatch(name.lower())] for usual in _NAMES]


def _holds_times(name: str, column: Sequence[str]) -> bool:
    return bool(_TIME_NAME.fullmatch(name.lower())) or all(_TIME.fullmatch(cell.strip()) for cell in column)
