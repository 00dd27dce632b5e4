"""Row and column labels, and the container that they came in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrmodel.linalg.arrays import Array

AXES = ("row", "column")


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of each axis, as a pandas Index or None, and how to put a matrix back in its container."""

    axes: tuple[Any, Any] = (None, None)
    container: Callable[[Array], Any] | None = None

    def wrap(self, matrix: Array) -> Any:
        """`matrix` in the kind of container that the data came in."""
        return matrix if self.container is None else self.container(matrix)

    def name(self, axis: int, position: int) -> Any:
        """The label at a position, or else the position."""
        label = position if self.axes[axis] is None else self.axes[axis][position]
        return label.item() if isinstance(label, np.generic) else label

    def place(self, row: int, column: int) -> str:
        """A position, for a message."""
        return f"({self.name(0, row)!r}, {self.name(1, column)!r})"

    def pairs(self, rows: Any, cols: Any, shape: tuple[int, int]) -> tuple[tuple[int, ...], Array, Array]:
        """The shape that `rows` and `cols` broadcast to, and their positions as flat vectors."""
        i, j = self._positions(0, rows, shape[0]), self._positions(1, cols, shape[1])
        try:
            i, j = np.broadcast_arrays(i, j)
        except ValueError:
            raise ValueError(f"rows and cols must pair up, but have the shapes {i.shape} and {j.shape}") from None
        return i.shape, i.flatten(), j.flatten()

    def _positions(self, axis: int, keys: Any, size: int) -> Array:
        """Where `keys` are: labels, or positions if they are integers and the labels are not numbers."""
        index = self.axes[axis]
        if index is not None and index.nlevels > 1 and isinstance(keys, tuple):
            return self._positions(axis, [keys], size).reshape(())
        array = np.asarray(keys)
        if index is not None and (array.dtype.kind not in "iu" or index.inferred_type in _NUMBERS):
            if not index.is_unique:
                raise ValueError(f"the {AXES[axis]} labels repeat, so a label does not identify a {AXES[axis]}")
            flat = (
                list(keys)
                if index.nlevels > 1
                else list((array if array.dtype.kind in "mM" else np.asarray(keys, dtype=object)).ravel())
            )
            found = index.get_indexer(flat)
            if (found < 0).any():
                raise ValueError(f"there is no {AXES[axis]} labelled {flat[int(np.argmin(found))]!r}")
            return found if index.nlevels > 1 else found.reshape(array.shape)
        if array.size and array.dtype.kind not in "iu":
            raise TypeError(f"{AXES[axis]} positions must be integers, not {array.dtype}")
        if (bad := (array < 0) | (array >= size)).any():
            raise ValueError(f"there is no {AXES[axis]} {array[bad].flat[0]}: positions run from 0 to {size - 1}")
        return array.astype(np.intp)


_NUMBERS = ("integer", "floating", "mixed-integer", "mixed-integer-float", "categorical")
