"""Weighted least squares under a rank limit."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lrmodel.core.loop import Outcome
from lrmodel.linalg.arrays import Array, inner
from lrmodel.linalg.definite import congruent, square_root
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation.forms.fit import Dual, PatternFit, PatternScaling, Rescaled

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class Weighted(PatternFit):
    """Minimise eᴴW e + ridge·‖X‖², where e is the error on the pattern.

    A dual point is a `Multiplier`.

    Attributes
    ----------
    weights
        W's diagonal. An infinite weight fixes its entry.
    coupling
        All of W, dense or sparse, in the pattern's order; None if W is diagonal. It goes without a ridge.
    """

    family = "weighted"

    ridge: float = 0.0
    coupling: Any = None

    @property
    def name(self) -> str:
        """What to call this kind of problem in a message."""
        return "least-squares approximation" + " with a ridge" * bool(self.ridge)

    @cached_property
    def fixed(self) -> Array:
        """The places of the entries that must be matched exactly."""
        return np.flatnonzero(np.isinf(self.weights))

    @cached_property
    def soft_weights(self) -> Array:
        """The weights, with 0 at the fixed entries."""
        return np.where(np.isinf(self.weights), 0, self.weights)

    def weigh(self, e: Array) -> Array:
        """W e, without the fixed entries."""
        return self.soft_weights * e if self.coupling is None else self.coupling @ e

    def value(self, X: LowRank) -> float:
        """The objective, or infinity if X misses the fixed entries by more than rounding."""
        if len(self.fixed) and not self.fits(X, places=self.fixed):
            return math.inf
        e = self.residual(X)
        return max(inner(e, self.weigh(e)), 0) + (self.ridge and self.ridge * X.inner(X))

    def error(self, value: float) -> float:
        """The norm of the error that has this objective."""
        return math.sqrt(value)

    def normalised(self) -> PatternScaling[Self]:
        """The same problem without empty lines, at least as tall as wide and near 1, and the way back."""
        scaling = super().normalised()
        order, W = scaling.data.order, self.coupling
        scale = scaling.data.unit / scaling.data.dual_unit
        if W is not None:
            W = scale * (W if order is None else W[order][:, order].conj())
        return replace(scaling, form=replace(scaling.form, ridge=self.ridge * scale, coupling=W))

    def dual_point(self, scaling: PatternScaling[Self], outcome: Outcome) -> Dual | None:
        """Sparse if there are gaps; None if the bound has another source."""
        if not outcome.lower.dual:
            return None
        y, M = outcome.lower.dual
        form, data = scaling.form, scaling.data
        as_matrix = self.pattern.dense if self.complete else self.pattern.sparse
        Y = as_matrix(data.entries(2 * ((M - form.ridge) * form.values + y)) * data.dual_unit)
        if not form.complete:
            return Dual(Y, self.ridge)
        return Dual(Y, as_matrix(data.entries(M) * (data.dual_unit / data.unit)))

    def overshoot(self, norm: float) -> float:
        """The root mean square of a point of this Frobenius norm, over the largest entry of the data."""
        return norm / math.sqrt(math.prod(self.shape)) / float(abs(self.values).max() or 1)

    def rescaled(self, rows: Array, columns: Array) -> "Rescaled[Self]":
        """See `PatternFit`. A ridge does not allow it."""
        if self.ridge:
            return Rescaled.identity(self)
        found = super().rescaled(rows, columns)
        if self.coupling is None:
            return found
        W = congruent(self.coupling, 1 / (rows[self.pattern.rows] * columns[self.pattern.cols]))
        return replace(found, form=replace(found.form, coupling=W))

    def declare(self, X: "cp.Expression") -> tuple[Any, list[Any]]:
        """The objective and the convex constraints in cvxpy."""
        import cvxpy as cp

        e = X[self.pattern.rows, self.pattern.cols] - self.values
        if self.coupling is not None:
            return cp.sum_squares(square_root(self.coupling) @ e), []
        exact = [e[self.fixed] == 0] if len(self.fixed) else []
        misfit = cp.sum_squares(e if (self.weights == 1).all() else cp.multiply(np.sqrt(self.soft_weights), e))
        return (misfit + self.ridge * cp.sum_squares(X) if self.ridge else misfit), exact
