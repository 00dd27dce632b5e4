"""The general form: a quadratic objective and closed functions of blocks of affine rows."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lrmodel.core.rounding import ROUNDING
from lrmodel.general.form.blocks import Block, Free, Penalty
from lrmodel.general.form.equations import Equations, equations_of
from lrmodel.general.form.rank import Rank
from lrmodel.general.form.spectral import Spectral
from lrmodel.linalg.arrays import Array

_STATIONARY = 3e-14  # of its terms: a gradient this small is 0 to rounding
_LEAST_ROW = 1e-4  # of its unit: the size that a square's row counts as having when it is 0


class Part(NamedTuple):
    """A block and its rows."""

    rows: slice
    block: Block


class Multipliers(NamedTuple):
    """A dual point: y, and the x that minimises its Lagrangian. If `ray`, it is for the objective 0."""

    x: Array
    y: Array
    ray: bool = False


class Basis(NamedTuple):
    """The user's x[columns] is `matrix` times the program's. The other entries are the same in both.

    If `doubtful`, the program leaves out a direction that doubles cannot follow, and its optimum may be too high.
    """

    columns: Array
    matrix: Array
    doubtful: bool = False

    def outward(self, x: Array) -> Array:
        """The user's x."""
        return self._with(x, self.matrix @ x[self.columns])

    def inward(self, x: Array) -> Array:
        """The program's x."""
        units = np.abs(self.matrix).max(axis=1)
        return self._with(x, np.linalg.solve(self.matrix / units[:, None], x[self.columns] / units))

    def sizes(self, sizes: Array) -> Array:
        """How large the user's entries can be, given that for the program's."""
        return self._with(sizes, np.abs(self.matrix) @ sizes[self.columns])

    def _with(self, x: Array, entries: Array) -> Array:
        x = x.copy()
        x[self.columns] = entries
        return x


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise constant + cᵀx + ½ Σ q·z² + Σ φ(z[rows]) over x, where z = A x + b.

    q is negative on the rows of a rank limit, whose block has borrowed that curvature, but Aᵀ·diag(q)·A is
    positive semidefinite.

    Attributes
    ----------
    groups
        The lengths of the variables that make up x.
    own
        The number of leading entries of x that are the user's. The others stand for the values of atoms.
    basis
        The way to the user's variables, if some of them have been replaced.
    """

    c: Array
    A: Any
    b: Array
    q: Array
    parts: tuple[Part, ...]
    groups: tuple[int, ...] = ()
    own: int = 0
    constant: float = 0.0
    basis: Basis | None = None

    @cached_property
    def owners(self) -> Array:
        """The variable that each entry of x belongs to, counting only those that have entries."""
        lengths = [length for length in self.groups if length]
        return np.repeat(np.arange(len(lengths)), lengths)

    def rows_of(self, *kinds: type) -> Array:
        """The mask of the rows under blocks of these kinds."""
        mask = np.zeros(len(self.b), bool)
        for rows, block in self.parts:
            mask[rows] = isinstance(block, kinds)
        return mask

    def rescaled(self, columns: Array, rows: Array) -> Any:
        """A, with its columns multiplied and its rows divided by these units."""
        A = self.A
        return with_entries(A, A.data * columns[A.indices] / np.repeat(rows, self.counts))

    def terms(self, x: Array) -> Array:
        """The size of the numbers that each row at x is the sum of."""
        return self._magnitudes @ np.abs(x) + np.abs(self.b)

    def ranks(self) -> Iterator[tuple[int, slice, Rank]]:
        """The place, rows and block of each rank limit."""
        return ((k, rows, block) for k, (rows, block) in enumerate(self.parts) if isinstance(block, Rank))

    @cached_property
    def convex(self) -> bool:
        """Whether every block is convex."""
        return not any(self.ranks()) and self.boundable

    @cached_property
    def boundable(self) -> bool:
        """Whether `relaxed` lies below the program."""
        return not any(isinstance(block, Spectral) for _, block in self.parts)

    @cached_property
    def At(self) -> Any:
        """Aᵀ."""
        return self.A.T

    @cached_property
    def equations(self) -> Equations:
        """The normal equations of A."""
        return equations_of(self.A)

    @cached_property
    def counts(self) -> Array:
        """The number of nonzeros in each row."""
        return np.diff(self.A.indptr)

    def curvature(self, weights: Array) -> Array:
        """The diagonal of Aᵀ·diag(weights)·A."""
        return with_entries(self.At, self.A.data**2) @ weights

    def with_blocks(self, change: Callable[[Any], Block], **fields: Any) -> "Program":
        """The same rows under other blocks."""
        return replace(self, parts=tuple(Part(rows, change(block)) for rows, block in self.parts), **fields)

    @cached_property
    def relaxed(self) -> "Program":
        """The convex program with each rank limit replaced by its envelope. Both have the same dual."""
        if self.convex:
            return self

        def change(block: Block) -> Block:
            return block.relaxed() if isinstance(block, Rank) else Free() if isinstance(block, Spectral) else block

        return self.with_blocks(change)

    @cached_property
    def constraints_only(self) -> "Program":
        """The program with the objective 0."""

        def change(block: Block) -> Block:
            return (
                Free()
                if isinstance(block, Penalty | Spectral)
                else replace(block, mu=0.0)
                if isinstance(block, Rank)
                else block
            )

        return self.with_blocks(change, c=np.zeros_like(self.c), q=np.zeros_like(self.q), constant=0.0)

    def objective(self, x: Array) -> float:
        """The objective, taking for granted that x is feasible."""
        z = self.A @ x + self.b
        blocks = sum(block.value(z[rows]) for rows, block in self.parts)
        return self.constant + float(self.c @ x + 0.5 * z @ (self.q * z)) + blocks

    def into_domain(self, y: Array) -> Array:
        """y, moved to where every block's conjugate is finite, and without what is only rounding."""
        y = np.where(self.local_sizes(y) > ROUNDING * np.abs(y).max(initial=0), y, 0)
        return np.concatenate([np.zeros(0), *(block.into_domain(y[rows]) for rows, block in self.parts)])

    def local_sizes(self, v: Array) -> Array:
        """What each entry's rounding is relative to: itself if its row stands alone, else its block's largest."""
        sizes = np.abs(v)
        for rows, block in self.parts:
            if not block.rowwise:
                sizes[rows] = sizes[rows].max()
        return sizes

    def stationarity(self, x: Array, y: Array) -> tuple[Array, float]:
        """The Lagrangian's gradient in x, and its worst entry in units of the rounding of that entry's own terms."""
        z = self.A @ x + self.b
        gradient = self.c + self.At @ (self.q * z + y)
        squares = np.abs(self.q) * (self.local_sizes(np.abs(z) + np.abs(self.b)) + _LEAST_ROW)
        terms = np.abs(self.c) + self._magnitudes_t @ (self.local_sizes(y) + squares)
        return gradient, float(np.max(np.abs(gradient) / (_STATIONARY * terms + 1e-300), initial=0))

    @cached_property
    def _magnitudes(self) -> Any:
        return with_entries(self.A, np.abs(self.A.data))

    @cached_property
    def _magnitudes_t(self) -> Any:
        return with_entries(self.At, np.abs(self.A.data))


def with_entries(matrix: Any, entries: Array) -> Any:
    """A compressed sparse array with other entries in the same places, which SciPy need not check again."""
    changed = copy.copy(matrix)
    changed.data = entries
    return changed
