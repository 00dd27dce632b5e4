"""Bring a completion into the shape and units that solvers expect, and map answers back."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrmodel.core.loop import Outcome
from lrmodel.core.reduction import Reduction
from lrmodel.core.tolerance import Objective
from lrmodel.linalg.arrays import Array, power_of_two
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.form import Completion, Kind


def unit_of(values: Array) -> float:
    """A power of two near the root mean square, found without overflow."""
    scaled = np.abs(values, dtype=None if values.dtype.kind == "c" else float).ravel()
    largest = power_of_two(float(scaled.max(initial=0)))
    scaled /= largest
    # Not by BLAS, whose threads would go on spinning while the solver's need the cores.
    return largest * power_of_two(math.sqrt(np.einsum("i,i", scaled, scaled) / max(scaled.size, 1)))


def _occupied(indices: Array, size: int) -> tuple[Array, Array]:
    """The indices that occur, and each index's place among them."""
    present = np.zeros(size, bool)
    present[indices] = True
    if present.all():
        return np.arange(size), indices
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[indices]


@dataclass(frozen=True, eq=False)
class Normalised(Reduction):
    """A completion without empty rows or columns, at least as tall as wide, with data and weights near 1.

    Every model's solution is zero in an empty row or column, and the units are powers of two, so this is
    the user's problem exactly.

    Attributes
    ----------
    form, original
        The problem after and before.
    rows, cols
        The original rows and columns that remain.
    order
        If the matrix was transposed, the original position of each observation; else None.
    unit, dual_unit
        What 1 in X and in Y stands for. The objective's unit is their product.
    """

    form: Completion
    original: Completion
    rows: Array
    cols: Array
    order: Array | None
    unit: float
    dual_unit: float

    @classmethod
    def of(cls, original: Completion) -> "Normalised":
        """Normalise a completion."""
        kind, pattern, weights = original.kind, original.pattern, original.weights
        rows, i = _occupied(pattern.rows, pattern.shape[0])
        cols, j = _occupied(pattern.cols, pattern.shape[1])
        unit = unit_of(original.values)
        values = original.values / unit
        # A power of four, since δ scales with its square root.
        weight_unit = 1.0 if weights is None else unit_of(np.sqrt(weights[~original.fixed])) ** 2
        weights = None if weights is None else weights / weight_unit
        dual_unit = unit * weight_unit if kind in (Kind.PENALISED, Kind.SVT) else 1.0
        parameter = original.parameter / (unit * math.sqrt(weight_unit) if kind is Kind.BALL else dual_unit)
        if not 1e-300 < unit * dual_unit < 1e300:
            raise ValueError(f"for data of size {unit:.0e} the objective is out of floating-point range; rescale them")
        if len(rows) >= len(cols):
            pattern, order = Pattern((len(rows), len(cols)), i, j), None
        else:
            pattern, order = Pattern((len(rows), len(cols)), i, j).flip
            values = values[order].conj()
            weights = None if weights is None else weights[order]
        return cls(
            Completion(kind, pattern, values, parameter, weights),
            original,
            rows,
            cols,
            order,
            unit,
            dual_unit,
        )

    @property
    def objective(self) -> Objective:
        return Objective(self.unit * self.dual_unit)

    def dual(self, outcome: Outcome) -> Any:
        """Y as a sparse array."""
        y = outcome.lower.dual
        return None if y is None else self.original.pattern.sparse(self.entries(y) * self.dual_unit).copy()

    def correction(self, point: Any) -> Array | None:
        """What a certified point adds to its factors on the observed entries, in the user's order and units."""
        return None if point.correction is None else self.entries(point.correction) * self.unit

    def matrix(self, point: Any) -> Array:
        """A certified point with its correction, dense and in the user's shape and units."""
        X = self.point(point.low_rank).dense()
        pattern = self.original.pattern
        if (correction := self.correction(point)) is not None:
            X[pattern.rows, pattern.cols] += correction
        return X

    def entries(self, y: Array) -> Array:
        """A vector on the pattern, in the original order and orientation."""
        if self.order is None:
            return y
        restored = np.empty_like(y)
        restored[self.order] = y.conj()
        return restored

    def offset_sizes(self, offset: Array | float) -> Array | float:
        """The size of a number, or of one for each column, in a shape that broadcasts to the form's."""
        sizes = np.abs(offset) / self.unit
        if not sizes.ndim:
            return float(sizes)
        return sizes.ravel()[self.cols].reshape((1, -1) if self.order is None else (-1, 1))

    def point(self, X: LowRank) -> LowRank:
        """A point in the user's shape and units."""
        U, V = (X.U, X.V) if self.order is None else (X.V, X.U)
        m, n = self.original.pattern.shape
        full_U, full_V = np.zeros((m, X.rank), U.dtype), np.zeros((n, X.rank), V.dtype)
        full_U[self.rows] = U
        full_V[self.cols] = V
        return LowRank(full_U, X.s * self.unit, full_V)

    def inward(self, factors: tuple[Array, Array]) -> LowRank:
        """The user's matrix L Rᴴ as a point of the normalised problem."""
        L, R = factors
        dtype = self.form.values.dtype
        left, right = unit_of(L), unit_of(R)
        if not (L.any() and R.any()):
            return LowRank.zero(self.form.shape, dtype)
        if not left / self.unit * right < 1e50:
            raise ValueError("start is over 1e50 times as large as the data")
        L, R = (L[self.rows] / left).astype(dtype), (R[self.cols] / right).astype(dtype)
        if self.order is not None:
            L, R = R, L
        (Q, S), (P, T) = np.linalg.qr(L), np.linalg.qr(R)
        core = LowRank.of(S @ T.conj().T)
        return LowRank(Q @ core.U, core.s * (left / self.unit * right), P @ core.V)
