"""Ratings and other (row id, column id, value) triplets, with any ids."""

from collections.abc import Sequence
from itertools import islice
from unicodedata import normalize

import numpy as np

from lrmodel.files.columns import read_columns
from lrmodel.files.grid import Grid
from lrmodel.files.layout import ASK, triplet_columns
from lrmodel.files.matrix import Matrix, as_id, listing
from lrmodel.files.options import ReadOptions


def read_triplets(grid: Grid, options: ReadOptions, *, guessed: bool) -> Matrix:
    """Read a grid as triplets. If that layout was only `guessed`, a gap puts it in doubt and is an error."""
    places = triplet_columns(grid, options)
    names = [grid.mention(k) for k in places]
    row_ids, column_ids, values = read_columns(grid, places)
    (rows, row_labels), (cols, column_labels) = _sorted(*row_ids), _sorted(*column_ids)

    def line_of(faults: np.ndarray) -> int:
        return next(islice(grid.body(), int(faults.argmax()), None))[0]

    notes = grid.notes()
    gaps = np.isnan(values)
    filled = ~gaps | (rows >= 0) | (cols >= 0)
    for name, codes, labels in (names[0], rows, row_labels), (names[1], cols, column_labels):
        if (faults := filled & np.isin(codes, [-1, *_gaps_among(labels, grid)])).any():
            raise ValueError(f"line {line_of(faults)} has no id in column {name}. Correct it, or pass --layout table")
        notes += _look_alikes(labels, name)
    if (unrated := gaps & filled).any():
        if guessed:
            raise ValueError(f"looks like triplets, but has a gap as a table would (line {line_of(unrated)}). {ASK}")
        notes.append(f"{unrated.sum():,} line(s) have no value and are not observations.")
    notes.append("Row ids, column ids and values are the columns {}, {} and {}.".format(*names))
    if gaps.any():
        rows, cols, values = rows[~gaps], cols[~gaps], values[~gaps]
    id_names = tuple(map(grid.name, places[:2])) if grid.header else ()
    return Matrix("triplets", rows, cols, values, row_labels, column_labels, notes, grid, id_names)


def _sorted(codes: np.ndarray, cells: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Return each line's code, -1 for a blank, and the ids, sorted so that no file order matters."""
    ids = [as_id(cell) for cell in cells]
    labels = sorted(set(ids) - {""}, key=lambda label: (len(label) if label.isdecimal() else np.inf, label))
    place = {"": -1} | {label: k for k, label in enumerate(labels)}
    return np.array([place[label] for label in ids], np.int32)[codes], labels


def _gaps_among(labels: list[str], grid: Grid) -> list[int]:
    """Return the codes of gap markers among ids that are otherwise numbers. Among words, NA is Namibia."""
    words = [k for k, label in enumerate(labels) if not label.isdecimal()]
    return words if len(words) < len(labels) and all(grid.notation.is_gap(labels[k]) for k in words) else []


def _look_alikes(labels: list[str], name: str) -> list[str]:
    """Point out the first two ids that a slip or a spreadsheet may have made of one."""
    seen: dict[str, str] = {}
    for label in labels:
        other = seen.setdefault(normalize("NFKC", label).casefold().removesuffix(".0").lstrip("0"), label)
        if other != label:
            return [f"In column {name}, {listing([other, label])} count as different ids."]
    return []
