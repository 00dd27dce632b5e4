"""A program shifted and rescaled, so that its variables, rows and objective are near 1 where the solution lies."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.general.form.blocks import Penalty
from lrmodel.general.form.cones import Exponential
from lrmodel.general.form.curvature import lend
from lrmodel.general.form.program import Part, Program
from lrmodel.general.form.sizes import typical
from lrmodel.general.form.spectral import Spectral
from lrmodel.linalg.arrays import Array, power_of_two

RUN_AWAY = 1e30  # in a frame's units: a solver that has got this far has diverged


@dataclass(frozen=True, eq=False)
class Frame:
    """The `source` program in x' = (x − `centre`) / `columns`, with its rows divided by `rows`.

    The rows of a block are scaled only in ways that keep its kind, so `form` is the same problem.
    """

    source: Program
    centre: Array
    columns: Array
    rows: Array

    @cached_property
    def scaled(self) -> Program:
        """The program in this frame. Its objective is the source's over `unit`, less a constant."""
        source, rows, unit = self.source, self.rows, self.unit
        A, b = source.rescaled(self.columns, rows), (source.A @ self.centre + source.b) / rows
        if self._shear is not None:
            A, b = A + self._shear @ A, b + self._shear @ b
        parts = tuple(Part(part, block.rescaled(rows[part.start], unit)) for part, block in source.parts)
        c, q = source.c * self.columns / unit, self._curvatures / unit
        return replace(source, c=c, A=A, b=b, q=q, parts=parts, constant=0.0)

    @cached_property
    def form(self) -> Program:
        """That program, with the objective's curvature lent to the rank limits."""
        return lend(self.scaled, self.source.own)

    @cached_property
    def unit(self) -> float:
        """What 1 stands for in the objective."""
        source, rows = self.source, self.rows
        weights = [block.weight * rows[part.start] for part, block in source.parts if isinstance(block, Penalty)]
        # A function without a known slope is tried on an arbitrary matrix of the rows' size.
        weights += [
            block.value(rows[part] * np.cos(np.arange(len(rows[part])) ** 2)) / len(rows[part])
            for part, block in source.parts
            if isinstance(block, Spectral)
        ]
        return power_of_two(max(typical(source.c * self.columns), typical(self._curvatures), *weights, 0))

    @cached_property
    def terms(self) -> Array:
        """The size of the numbers that each entry of the form's b is the sum of."""
        terms = self.source.terms(self.centre) / self.rows
        return terms if self._shear is None else terms + abs(self._shear) @ terms

    @property
    def is_exact(self) -> bool:
        """Whether each rank limit is scaled by powers of two, as an exact proof needs."""
        return all((np.frexp(self.rows[rows])[0] == 0.5).all() for _, rows, _ in self.source.ranks())

    @cached_property
    def origin(self) -> Array:
        """The centre in the user's variables."""
        return self.outward(np.zeros_like(self.centre))

    @cached_property
    def units(self) -> Array:
        """How far each of the user's variables can move with a step of 1 in the form's."""
        return self.columns if self.source.basis is None else self.source.basis.sizes(self.columns)

    def in_source(self, x: Array) -> Array:
        """The source's x for the form's."""
        return self.centre + self.columns * x

    def outward(self, x: Array) -> Array:
        """The user's x for the form's."""
        return self.in_source(x) if self.source.basis is None else self.source.basis.outward(self.in_source(x))

    def inward(self, x: Array) -> Array:
        """The form's x for the user's."""
        return ((x if self.source.basis is None else self.source.basis.inward(x)) - self.centre) / self.columns

    def value(self, value: float) -> float:
        """The source's objective for the form's."""
        return self.unit * value + self._constant

    def multipliers(self, y: Array) -> Array:
        """The source's multipliers for the form's."""
        return (y if self._shear is None else y + y @ self._shear) * self.unit / self.rows

    def inward_multipliers(self, y: Array) -> Array:
        """The form's multipliers for the source's."""
        y = y * self.rows / self.unit
        return y if self._shear is None else y - y @ self._shear

    def distance(self, other: "Frame") -> float:
        """The largest factor by which a unit differs between two frames of one program."""
        ratios = np.concatenate([self.columns / other.columns, self.rows / other.rows])
        return float(np.maximum(ratios, 1 / ratios).max())

    def lent(self) -> float:
        """The share of the variables' curvature that the rank limits borrow, on average."""
        have, borrowed = (self.form.curvature(np.maximum(q, 0)) for q in (self.form.q, -self.form.q))
        return float(np.mean(borrowed[have > 0] / have[have > 0])) if have.any() else 0.0

    @cached_property
    def _constant(self) -> float:
        return self.source.constant + float(self.source.c @ self.centre)

    @cached_property
    def _curvatures(self) -> Array:
        return np.where(self.source.q > 0, self.source.q * self.rows, 0) * self.rows

    @cached_property
    def _shear(self) -> Any:
        """What must be added to the scaled rows to make exponential cones of them again; None if nothing."""
        parts, rows = self.source.parts, self.rows
        firsts = [np.arange(part.start, part.stop, 3) for part, block in parts if isinstance(block, Exponential)]
        if not firsts:
            return None
        r = np.concatenate(firsts)
        r = r[rows[r] != rows[r + 2]]
        pointers = np.searchsorted(r, np.arange(len(rows) + 1))
        return sp.csr_array((np.log(rows[r] / rows[r + 2]), r + 1, pointers), (len(rows),) * 2) if len(r) else None
