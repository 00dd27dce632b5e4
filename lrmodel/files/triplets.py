"""Ratings and other (row id, column id, value) triplets, with any ids."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count, islice
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from lrmodel.files import delimited
from lrmodel.files.cells import GAPS, NUMBER, TypedCell, as_id
from lrmodel.files.grid import WORKBOOKS, CellGrid
from lrmodel.files.layout import ASK, triplet_columns
from lrmodel.files.limits import MAX_ENTRIES, check_size
from lrmodel.files.matrix import FileMatrix, listing
from lrmodel.files.options import ReadOptions

Chunk = list[Any]  # the row ids, column ids and values of some lines, as three arrays
Coded = tuple[np.ndarray, list[str]]  # a code for each line, and the id of each code

_CHUNK = 50_000  # lines that are held as strings at a time


def read_triplets(grid: CellGrid, options: ReadOptions, *, guessed: bool) -> FileMatrix:
    """Read a grid as triplets. If that layout was only `guessed`, a gap puts it in doubt and is an error."""
    places = triplet_columns(grid, options)
    names = [grid.mention(k) for k in places]
    (rows, row_labels), (cols, column_labels), values = _read_columns(grid, places)

    def line_of(faults: np.ndarray) -> int:
        return next(islice(grid.body(), int(faults.argmax()), None))[0]

    notes = grid.notes()
    gaps = np.isnan(values)
    filled = ~gaps | (rows >= 0) | (cols >= 0)
    for name, codes, labels in (names[0], rows, row_labels), (names[1], cols, column_labels):
        if (faults := filled & np.isin(codes, [-1, *_gaps_among(labels, grid)])).any():
            line = line_of(faults)
            raise ValueError(
                f"line {line} has no id in column {name}. Correct it, or pass --ignore-line {line} or --layout table"
            )
        notes += _look_alikes(labels, name)
    if (unrated := gaps & filled).any():
        if guessed:
            raise ValueError(f"looks like triplets, but has a gap as a table would (line {line_of(unrated)}). {ASK}")
        notes.append(f"{unrated.sum():,} line(s) have no value and are not observations.")
    notes.append("Row ids, column ids and values are the columns {}, {} and {}.".format(*names))
    if gaps.any():
        rows, cols, values = rows[~gaps], cols[~gaps], values[~gaps]
    id_names = tuple(map(grid.name, places[:2])) if grid.header else ()
    return FileMatrix("triplets", rows, cols, values, row_labels, column_labels, notes, grid, id_names)


def _read_columns(grid: CellGrid, places: list[int]) -> tuple[Coded, Coded, np.ndarray]:
    """Return the row ids, the column ids and the values, with NaN for gaps, of each line of the body."""
    if grid.frame is not None:
        return _collect(grid, places, [[grid.frame.iloc[:, k] for k in places]])
    if grid.suffix not in WORKBOOKS:
        with suppress(ValueError):  # pandas cannot say which line is irregular, or whether that is a fault
            return _collect(grid, places, _regular_chunks(grid, places))
    return _collect(grid, places, _body_chunks(grid, places))


def _regular_chunks(grid: CellGrid, places: list[int]) -> Iterator[Chunk]:
    """Yield the body as pandas splits it, or raise a ValueError if a line or a cell may not have been read whole."""
    columns = list(zip(*grid.sample, strict=True)) or [()] * grid.width
    types = ["S1"] * (grid.width + 1)  # the spare column catches the cells of a long line
    for k in places:  # as bytes, ids are read in half the time that strings take
        longest = max((len(cell.encode()) for cell in columns[k]), default=0)
        types[k] = "S8" if longest < 7 else "S16" if longest < 15 else "object"
    plain_values = all(NUMBER.fullmatch(cell) or cell.lower() in GAPS for cell in set(columns[places[2]]))
    if grid.notation.certain and plain_values:
        types[places[2]] = "float64"
    size = _CHUNK if "object" in types else 8 * _CHUNK  # a string takes about that many times the memory
    skipped = [*range(grid.start), *(line - 1 for line in grid.ignored)]

    may_be_short = False
    for frame in delimited.read_frames(grid.path, grid.style, grid.notation.decimal, types, skipped, size):
        arrays = [np.asarray(frame[k], kind) for k, kind in enumerate(types)]
        is_long = not _is_empty(arrays[-1]).all()
        lacks_id = any(_is_empty(arrays[k]).any() for k in places[:2])
        if is_long or lacks_id or any(_may_be_cut(arrays[k]) for k in places):
            raise ValueError("a line is irregular")
        may_be_short |= bool(_is_empty(arrays[-2]).any())
        yield [arrays[k] for k in places]
    if may_be_short and set(map(len, islice(grid.rows(), grid.start, None))) - {0, grid.width}:
        raise ValueError("a line is short")


def _is_empty(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind == "f":
        return np.isnan(cells)
    return cells == (b"" if cells.dtype.kind == "S" else "")


def _may_be_cut(cells: np.ndarray) -> bool:
    return cells.dtype.kind == "S" and np.strings.str_len(cells).max(initial=0) == cells.itemsize


def _body_chunks(grid: CellGrid, places: list[int]) -> Iterator[Chunk]:
    body = grid.body()
    while cells := [row[k] for _, row in islice(body, _CHUNK) for k in places]:
        yield list(np.array(cells, object).reshape(-1, 3).T)


def _collect(grid: CellGrid, places: list[int], chunks: Iterable[Chunk]) -> tuple[Coded, Coded, np.ndarray]:
    known: list[dict[Any, int]] = [defaultdict(count().__next__) for _ in range(2)]  # a new id gets the next code
    codes, values = [array("i"), array("i")], array("d")
    for chunk in chunks:
        for side in 0, 1:
            local, ids = _factorize(chunk[side])
            overall = np.fromiter(map(known[side].__getitem__, ids), np.intc, len(ids))
            codes[side].frombytes(overall[local].tobytes())
        values.frombytes(_read_values(grid, chunk[2], places[2]).tobytes())
        check_size(len(values), MAX_ENTRIES, "entries")
    return _sorted(np.asarray(codes[0]), known[0]), _sorted(np.asarray(codes[1]), known[1]), np.asarray(values)


def _factorize(column: Any) -> tuple[np.ndarray, list[Any]]:
    """Return a code for each cell, and the cell of each code."""
    if column.dtype.kind != "S":
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        return codes, distinct.tolist()
    # pandas hashes whole numbers much faster than bytes, so these are taken eight at a time.
    first, *others = np.ascontiguousarray(column).view(np.uint64).reshape(len(column), -1).T
    codes = pd.factorize(first)[0]
    for words in others:
        codes = pd.factorize(codes * len(column) + pd.factorize(words)[0])[0]
    distinct = np.empty(codes.max() + 1, column.dtype)
    distinct[codes] = column
    return codes, distinct.tolist()


def _read_values(grid: CellGrid, column: Any, place: int) -> np.ndarray:
    if column.dtype.kind in "iuf":
        values = pd.Series(column).to_numpy(float, na_value=np.nan)
        if np.isinf(values).any():
            raise ValueError(f"column {grid.mention(place)} holds an infinite number")
        return np.where(np.isin(values, grid.notation.missing_numbers), np.nan, values)
    codes, distinct = _factorize(column)
    return grid.read_column([_text(cell) for cell in distinct], place, "--columns")[codes]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if pd.isna(value) is True else TypedCell(value)


def _sorted(codes: np.ndarray, cells: Iterable[Any]) -> Coded:
    """Return each line's code, -1 for a blank, and the ids, sorted so that no file order matters."""
    ids = [as_id(_text(cell)) for cell in cells]
    labels = sorted(set(ids) - {""}, key=lambda label: (len(label) if label.isdecimal() else np.inf, label))
    place = {"": -1} | {label: k for k, label in enumerate(labels)}
    return np.array([place[label] for label in ids], np.int32)[codes], labels


def _gaps_among(labels: Sequence[str], grid: CellGrid) -> list[int]:
    """Return the codes of gap markers among ids that are otherwise numbers. Among words, NA is Namibia."""
    words = [k for k, label in enumerate(labels) if not label.isdecimal()]
    has_numbers = len(words) < len(labels)
    only_gaps = all(grid.notation.is_gap(labels[k]) for k in words)
    return words if has_numbers and only_gaps else []


def _look_alikes(labels: Sequence[str], name: str) -> list[str]:
    """Point out the first two ids that a slip or a spreadsheet may have made of one."""
    seen: dict[str, str] = {}
    for label in labels:
        other = seen.setdefault(normalize("NFKC", label).casefold().removesuffix(".0").lstrip("0"), label)
        if other != label:
            return [f"In column {name}, {listing([other, label])} count as different ids."]
    return []
