"""The rows in cones that stand for an atom or a constraint, and their repetition for each entry of an array."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.general.form.blocks import Block
from lrmodel.general.form.cones import Power
from lrmodel.linalg import sparse_rows
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """The map (u, t) ↦ `on_inputs` @ u + `on_own` @ t + `offset`."""

    on_inputs: Any
    on_own: Any
    offset: Array

    def __getitem__(self, rows: Array) -> "Rows":
        return Rows(self.on_inputs[rows], self.on_own[rows], self.offset[rows])

    def times(self, matrix: Any) -> "Rows":
        """The map followed by a matrix."""
        on_inputs, on_own = (sparse_rows.product(matrix, part) for part in (self.on_inputs, self.on_own))
        return Rows(on_inputs, on_own, matrix @ self.offset)


@dataclass(frozen=True, eq=False)
class Graph:
    """Rows in cones, in the inputs u and in variables t of its own.

    u holds the arguments one after another, each in its plain `Layout`. A convex atom is the least `value` over
    the t that keep the rows in their cones, and a concave one the greatest. A constraint has no value.

    Attributes
    ----------
    value
        `Rows`, or None.
    blocks
        Each block with its number of rows, in order.
    groups
        The lengths of the variables in t.
    dual
        For a constraint: its multiplier in cvxpy's convention, given those of the rows.
    """

    rows: Rows
    value: Any
    blocks: list[tuple[Block, int]]
    groups: list[int]
    dual: Callable[[Array], Any] | None = field(default=None, repr=False)


def repeated(one: Graph, count: int, sizes: list[int]) -> Graph:
    """An entrywise atom's graph from that of one entry. Its inputs have these sizes, each `count` or 1.

    Each block and each variable becomes one that is `count` times as long.
    """
    entries = np.arange(count)[:, None]
    input_places = np.cumsum([0, *sizes[:-1]]) + entries % sizes
    own_places = _places(one.groups, count)

    def copies(part: Rows, row_places: Array) -> Rows:
        entry, row = np.divmod(np.argsort(row_places, axis=None), row_places.shape[1])
        on_inputs = _copied_rows(part.on_inputs, row, entry, input_places, sum(sizes))
        on_own = _copied_rows(part.on_own, row, entry, own_places, own_places.size)
        return Rows(on_inputs, on_own, part.offset[row])

    rows = copies(one.rows, _places([height for _, height in one.blocks], count))
    blocks = [(_repeated_block(block, count), height * count) for block, height in one.blocks]
    return Graph(rows, copies(one.value, entries), blocks, [length * count for length in one.groups])


def _places(lengths: list[int], count: int) -> Array:
    """For each copy, where its items go, if the copies of each run of these lengths come together."""
    runs, first = [np.zeros((count, 0), int)], 0
    for length in lengths:
        runs.append(first + np.arange(count * length).reshape(count, length))
        first += count * length
    return np.hstack(runs)


def _copied_rows(matrix: Any, rows: Array, copies: Array, places: Array, width: int) -> Any:
    """These rows of a matrix, each with its columns in the places that its copy has for them."""
    counts = sparse_rows.row_counts(matrix, rows)
    taken = sparse_rows.taken(matrix, rows, counts)
    columns = places[np.repeat(copies, counts), taken.indices]
    return sp.csr_array((taken.data, columns, taken.indptr), (len(rows), width))


def _repeated_block(block: Block, count: int) -> Block:
    return Power(np.tile(block.alpha, count)) if isinstance(block, Power) else block
