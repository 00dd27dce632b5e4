"""What the answers that fill a matrix share: their entries, and which of those are estimates."""

from typing import Any

import numpy as np

from lrmodel.data.coverage import Coverage
from lrmodel.data.labels import AXES, Labels
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank

_ENTRIES_AT_ONCE = 1 << 16
_MOST_NAMED = 5  # empty rows or columns in a note

NOT_KNOWN_UNIQUE = "not established: that this is the only solution, or the matrix behind the data"


class Covered:
    """Details that have the attributes of a pattern's `Coverage`, as fields or as properties."""

    parts: Any
    row_part: Any
    column_part: Any

    @property
    def empty_rows(self) -> Array:
        """The positions of rows without data. The solution there is only the offset."""
        return np.flatnonzero(self.row_part < 0)

    @property
    def empty_columns(self) -> Array:
        """The positions of columns without data."""
        return np.flatnonzero(self.column_part < 0)


def coverage_notes(details: Covered | Coverage, labels: Labels, verdict: str = "are not estimates") -> list[str]:
    """Where the data say nothing about the solution's values."""
    notes = []
    for axis, part in enumerate((details.row_part, details.column_part)):
        if len(empty := np.flatnonzero(part < 0)):
            lines = AXES[axis] + "s" * (len(empty) > 1)
            names = ", ".join(repr(labels.name(axis, k)) for k in empty[:_MOST_NAMED].tolist())
            more = f" and {len(empty) - _MOST_NAMED:,} more" if len(empty) > _MOST_NAMED else ""
            notes.append(f"no data in {lines} {names}{more}: the values there {verdict}")
    if details.parts > 1:
        notes.append(f"the pattern falls into {details.parts:,} parts: the values between them {verdict}")
    return notes


def centring_notes(center: str | None, offset: Any) -> list[str]:
    """What was subtracted from the data, if anything."""
    if center is None:
        return []
    return ["centred by columns" if center == "columns" else f"centred by the mean, {offset:.6g}"]


def entries_at(X: LowRank, offset: Array, labels: Labels, rows: Any, cols: Any, correction: Any = None) -> Any:
    """Entries of X plus an offset and a sparse `correction`, without forming the matrix."""
    shape, i, j = labels.pairs(rows, cols, X.shape)
    cuts = np.arange(_ENTRIES_AT_ONCE, len(i), _ENTRIES_AT_ONCE)
    pieces = [(X.U[a] * X.V[b].conj()) @ X.s for a, b in zip(np.split(i, cuts), np.split(j, cuts), strict=True)]
    entries = np.concatenate(pieces) + offset_at(offset, j)
    if correction is not None and len(i):
        entries += correction[i, j]
    return entries.reshape(shape)[()]


def offset_at(offset: Array, cols: Array) -> Array:
    """The offset of entries in these columns."""
    return offset[cols] if offset.ndim else offset
