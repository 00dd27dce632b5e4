"""The closed convex functions φ that a program applies to blocks of its rows.

A dual point y is a subgradient of φ. Where the conjugate φ* is not finite everywhere, the block is *hard*: a
dual point that misses its domain by a hair bounds nothing. Solvers therefore work on φ − margin·extent,
whose subgradients lie inside that domain by the margin.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrmodel.general.form.design import Design
from lrmodel.language.norms import Norm
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Eigen, Layout


class Block:
    """The function 0. Subclasses are the other functions."""

    rowwise = False
    """Whether each row may be scaled by itself."""

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        """The z that minimises φ(z) − margin·extent(z) + ½ρ‖z − v‖²."""
        return v

    def extent(self, z: Array) -> float:
        """What a unit of margin costs at z."""
        return 0.0

    def into_domain(self, y: Array) -> Array:
        """y if φ*(y) is finite, and otherwise a point nearby at which it is."""
        return np.zeros_like(y)

    def slack(self, y: Array, margin: float) -> Array | float:
        """About how far each entry of y can move within that domain."""
        return 0.0

    def conjugate(self, y: Array) -> float:
        """φ*(y), for y in its domain."""
        return 0.0

    def value(self, z: Array) -> float:
        """φ(z), taking for granted that z meets the block's constraint."""
        return 0.0

    def scalings(self) -> Array:
        """The row scalings that keep the block's kind, as logarithms: one column each, repeating down the rows."""
        return np.ones((1, 1))

    def width(self, size: int) -> int:
        """The number of rows in each of the separate constraints that the block's `size` rows make up."""
        return 1 if self.rowwise else size

    def freedoms(self, size: int) -> Design:
        """Like `scalings`, but with columns for each separate constraint, or each line of a matrix. A row has two."""
        width, pattern = self.width(size), self.scalings()
        count = pattern.shape[1]
        unknowns = (np.arange(size) // width * count)[:, None] + np.array([0, count - 1])
        factors = np.zeros((size, 2))
        factors.reshape(-1, len(pattern), 2)[:, :, :count] = pattern
        return Design(unknowns, factors, size // width * count)

    def sizes(self, z: Array) -> Array:
        """The unit that each row's value asks for, or 0 for none."""
        return np.abs(z)

    def completed(self, z: Array) -> Array:
        """z with the rows that the constraint bounds below raised to that bound, where that can change their size."""
        return z

    def rescaled(self, unit: float, objective_unit: float) -> "Block":
        """The same function when z and the objective are measured in these units."""
        return self

    def recession(self) -> "Block":
        """The function's slope far out along each direction."""
        return self

    def declare(self, z: Any, margin: float) -> tuple[Any, list[Any]]:
        """φ(z) − margin·extent(z) in cvxpy, as an objective and constraints."""
        return 0, []


class Free(Block):
    """Rows that only the quadratic part of the objective reads."""


class Soft(Block):
    """A function whose conjugate is finite everywhere."""

    def into_domain(self, y: Array) -> Array:
        return y

    def slack(self, y: Array, margin: float) -> float:
        return math.inf

    def recession(self) -> Block:
        return Zero()


class Zero(Soft):
    """z = 0."""

    rowwise = True

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        return np.zeros_like(v)


def line_freedoms(layout: Layout) -> Design:
    """The `freedoms` of a matrix whose rows and columns may be rescaled, alike if it is Hermitian."""
    m, n = layout.shape
    if isinstance(layout, Eigen):
        i, j = np.triu_indices(n)
        i, j = (np.concatenate([index, index[i < j]]) if layout.is_complex else index for index in (i, j))
    else:
        i, j = np.repeat(np.indices((m, n)).reshape(2, -1), 1 + layout.is_complex, axis=1)
        j, n = j + m, m + n
    return Design(np.column_stack([i, j]), np.ones((len(i), 2)), n)


@dataclass(frozen=True)
class Penalty(Block):
    """weight·‖z‖."""

    norm: Norm
    weight: float

    def less(self, margin: float) -> float:
        """The weight with a margin."""
        return max(self.weight - margin, 0.5 * self.weight)

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        return self.norm.shrink(v, self.less(margin) / rho)

    def extent(self, z: Array) -> float:
        return self.norm(z)

    def into_domain(self, y: Array) -> Array:
        return y if self.norm.dual(y) <= self.weight else self.norm.dual.shrink(y, self.weight, radius=True)

    def slack(self, y: Array, margin: float) -> Array | float:
        layout = self.norm.layout
        if type(layout) is Layout and self.norm.sums:
            return np.repeat(self.weight - layout.magnitudes(y), 1 + layout.is_complex)
        return margin

    def value(self, z: Array) -> float:
        return self.weight * self.norm(z)

    def rescaled(self, unit: float, objective_unit: float) -> Block:
        return replace(self, weight=self.weight * unit / objective_unit)

    def declare(self, z: Any, margin: float) -> tuple[Any, list[Any]]:
        return self.less(margin) * self.norm.declare(z), []


@dataclass(frozen=True)
class Ball(Soft):
    """‖z‖ ≤ radius."""

    norm: Norm
    radius: float

    def prox(self, v: Array, rho: float, margin: float) -> Array:
        return self.norm.shrink(v, self.radius, radius=True)

    def slack(self, y: Array, margin: float) -> float:
        return math.inf if y.any() else 0.0  # waking an idle ball costs its whole radius

    def conjugate(self, y: Array) -> float:
        return self.radius * self.norm.dual(y)

    def rescaled(self, unit: float, objective_unit: float) -> Block:
        return replace(self, radius=self.radius / unit)

    def declare(self, z: Any, margin: float) -> tuple[Any, list[Any]]:
        return 0, [self.norm.declare(z) <= self.radius]
