"""Weighted least squares under a rank limit."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lrmodel.forms.approximation.fit import PatternFit
from lrmodel.forms.normalise import Normalised
from lrmodel.linalg.arrays import Array, inner
from lrmodel.linalg.definite import congruent, square_root
from lrmodel.linalg.lowrank import LowRank

if TYPE_CHECKING:
    import cvxpy as cp

_FIXED_SLACK = 1e-12  # of the data's norm: so close that slack cannot buy a lower value
_UNEVEN = 1e3  # the spread of the lines' weights beyond which balancing pays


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

    @cached_property
    def slack(self) -> float:
        """The norm of the error that is allowed on the fixed entries. Outliers elsewhere do not add to it."""
        most = abs(self.values[self.fixed]).max(initial=self.typical)
        return _FIXED_SLACK * float(np.linalg.norm(np.minimum(abs(self.values), most)))

    def weigh(self, e: Array) -> Array:
        """W e, without the fixed entries."""
        return self.soft_weights * e if self.coupling is None else self.coupling @ e

    def value(self, X: LowRank) -> float:
        """The objective, or infinity if X misses the fixed entries by more than rounding."""
        e = self.residual(X)
        if len(self.fixed) and np.linalg.norm(e[self.fixed]) > self.slack:
            return math.inf
        return max(inner(e, self.weigh(e)), 0) + (self.ridge and self.ridge * X.inner(X))

    def error(self, value: float) -> float:
        """The norm of the error that has this objective."""
        return math.sqrt(value)

    def normalised(self) -> tuple[Self, Normalised]:
        """The same problem without empty lines, at least as tall as wide and near 1, and the way back."""
        form, frame = super().normalised()
        W, scale = self.coupling, frame.unit / frame.dual_unit
        if W is not None:
            W = scale * (W if frame.order is None else W[frame.order][:, frame.order].conj())
        return replace(form, ridge=self.ridge * scale, coupling=W), frame

    def spread(self, norm: float) -> float:
        """The root mean square of a point of this Frobenius norm, over the largest entry of the data."""
        return norm / math.sqrt(math.prod(self.shape)) / float(abs(self.values).max() or 1)

    def balanced(self) -> tuple[Self, Array, Array]:
        """The problem for diag(a)·X·diag(c), whose rows and columns have similar weights; and a and c."""
        (m, n), i, j = self.shape, self.pattern.rows, self.pattern.cols
        a, c, soft = np.zeros(m), np.zeros(n), np.isfinite(self.weights)
        logs, rows, cols = np.log(self.weights[soft]), i[soft], j[soft]
        if not self.ridge and len(logs) and np.ptp(logs) > math.log(_UNEVEN):
            for _ in range(3):
                a = _medians(logs - c[cols], rows, m)
                c = _medians(logs - a[rows], cols, n)
        if max(np.ptp(a), np.ptp(c)) <= math.log(_UNEVEN):
            return self, np.ones(m), np.ones(n)
        a, c = np.exp(a / 2), np.exp(c / 2)
        s = a[i] * c[j]
        W = None if self.coupling is None else congruent(self.coupling, 1 / s)
        return replace(self, values=self.values * s, weights=self.weights / s**2, coupling=W), a, c

    def declare(self, X: "cp.Expression") -> tuple[Any, list[Any]]:
        """The objective and the convex constraints in cvxpy."""
        import cvxpy as cp

        e = X[self.pattern.rows, self.pattern.cols] - self.values
        if self.coupling is not None:
            return cp.sum_squares(square_root(self.coupling) @ e), []
        exact = [e[self.fixed] == 0] if len(self.fixed) else []
        misfit = cp.sum_squares(e if (self.weights == 1).all() else cp.multiply(np.sqrt(self.soft_weights), e))
        return (misfit + self.ridge * cp.sum_squares(X) if self.ridge else misfit), exact


def _medians(values: Array, lines: Array, size: int) -> Array:
    """The lower median of each line's values, or of all where it has none."""
    counts, ordered = np.bincount(lines, minlength=size), values[np.lexsort((values, lines))]
    return np.where(counts, ordered[np.cumsum(counts) - 1 - counts // 2], np.median(values))
