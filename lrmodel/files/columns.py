"""Two columns of ids and one of numbers, from a file of any length."""

import io
from array import array
from collections import defaultdict
from itertools import count, islice
from operator import itemgetter

import numpy as np

from lrmodel.files.grid import WORKBOOKS, Grid
from lrmodel.files.limits import MAX_ENTRIES, check_size
from lrmodel.files.streams import open_bytes

Ids = tuple[np.ndarray, list[str]]  # a code for each line, and the text of each code

_CHUNK = 200  # rows: few enough to stay in the cache and out of the garbage collector's way
_LONGEST_ID = 14  # characters; longer ones take too much memory at a fixed width
_BULK_BYTES = 8_000_000  # a smaller file is read in the time that importing pandas takes


def read_columns(grid: Grid, places: list[int]) -> tuple[Ids, Ids, np.ndarray]:
    """Return the row ids, the column ids and the values, with NaN for gaps, of each line of the body."""
    large = grid.suffix not in WORKBOOKS and grid.path.stat().st_size >= _BULK_BYTES
    return (large and _in_bulk(grid, places)) or _by_line(grid, places)


def _by_line(grid: Grid, places: list[int]) -> tuple[Ids, Ids, np.ndarray]:
    known: list[dict[str, int]] = [defaultdict(count().__next__) for _ in range(2)]
    codes, values = [array("i"), array("i")], array("d")
    body, name = grid.body(), grid.mention(places[2])
    while chunk := list(islice(body, _CHUNK)):
        lines, cells = zip(*chunk, strict=True)
        for k in 0, 1:
            codes[k].fromlist(list(map(known[k].__getitem__, map(itemgetter(places[k]), cells))))
        texts = list(map(itemgetter(places[2]), cells))
        values.frombytes(grid.notation.read_column(texts, lines, name, "choose the columns with --columns").tobytes())
        check_size(len(values), MAX_ENTRIES, "entries")
    return (np.asarray(codes[0]), list(known[0])), (np.asarray(codes[1]), list(known[1])), np.asarray(values)


def _in_bulk(grid: Grid, places: list[int]) -> tuple[Ids, Ids, np.ndarray] | None:
    """Read short ids and plain numbers, several times faster. Anything else gives None, to be read by line."""
    separator, notation = grid.style.separator, grid.notation
    lengths = [max((len(row[k]) for row in grid.sample), default=np.inf) for k in places[:2]]
    if len(set(separator)) > 1 or notation.decimal != "." or max(lengths) > _LONGEST_ID:
        return None
    step = len(separator)  # "::" is read as two separators around an empty cell
    types = ["S1"] * (step * (grid.width - 1) + 1)
    i, j, v = (step * k for k in places)
    types[i], types[j], types[v] = *("S8" if length < 7 else "S16" for length in lengths), "f8"
    try:
        with open_bytes(grid.path) as stream, io.TextIOWrapper(stream, grid.style.encoding) as text:
            if not grid.titles and grid.style.bom:
                text.read(1)
            table = np.loadtxt(
                text,
                ",".join(types),
                comments=None,
                delimiter=None if separator == " " else separator[0],
                skiprows=grid.titles + (grid.header is not None),
                ndmin=1,
                quotechar='"',
            )
    except Exception:  # a gap, or a fault of the text or its compression, which only `_by_line` can name
        return None
    check_size(len(table), MAX_ENTRIES, "entries")
    if any((table[f"f{k}"] != b"").any() for k in range(len(types)) if k % step):
        return None
    rows, cols, values = _coded(table[f"f{i}"]), _coded(table[f"f{j}"]), table[f"f{v}"]
    if rows is None or cols is None or not np.isfinite(values).all():
        return None
    return rows, cols, np.where(np.isin(values, notation.sentinels), np.nan, values)


def _coded(cells: np.ndarray) -> Ids | None:
    """Number the ids, unless one may have been cut off at the fixed width or has kept its quotation marks."""
    from pandas import factorize  # slow to import

    first, *others = np.ascontiguousarray(cells).view(np.uint64).reshape(len(cells), -1).T
    codes = factorize(first)[0]
    for words in others:
        codes = factorize(codes * len(cells) + factorize(words)[0])[0]
    distinct = np.empty(codes.max() + 1, cells.dtype)
    distinct[codes] = cells
    ids = [cell.decode("latin-1") for cell in distinct.tolist()]  # as loadtxt encodes them
    return None if any(len(cell) == cells.itemsize or '"' in cell for cell in ids) else (codes, ids)
