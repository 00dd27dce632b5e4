"""Convex matrix completion."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.core.form import Form
from lrmodel.core.variables import matrix_variable
from lrmodel.linalg.arrays import Array, inner, weighted_square
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern

if TYPE_CHECKING:
    import cvxpy as cp


class Kind(StrEnum):
    """The convex completion models. e is the error on the observed entries."""

    EXACT = "exact"  # (E): ‖X‖_* with e = 0
    PENALISED = "penalised"  # (P): ½ Σ w|e|² + λ‖X‖_*
    BALL = "noise ball"  # ‖X‖_* with Σ w|e|² ≤ δ²
    SVT = "SVT"  # τ‖X‖_* + ½‖X‖² with e = 0


@dataclass(frozen=True, eq=False)
class Completion(Form):
    """Fit `values` on `pattern` with a matrix of small nuclear norm.

    A point is a `LowRank`, and a dual point is a vector on the pattern.

    Attributes
    ----------
    parameter
        λ, δ or τ, according to `kind`.
    weights
        Positive. An infinite weight fixes its entry. None means all 1, or all fixed in (E) and the SVT model.
    """

    family = "completion"

    kind: Kind
    pattern: Pattern
    values: Array
    parameter: float = 0.0
    weights: Array | None = None

    @property
    def name(self) -> str:
        """What to call this kind of problem in a message."""
        return f"{self.kind} completion"

    @property
    def convex(self) -> bool:
        return True

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.pattern.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """float or complex."""
        return self.values.dtype

    @property
    def interpolates(self) -> bool:
        """Whether every observed entry is fixed."""
        return self.kind in (Kind.EXACT, Kind.SVT)

    @cached_property
    def fixed(self) -> Array:
        """Which entries must be matched exactly."""
        return np.full(len(self.pattern), self.interpolates) if self.weights is None else np.isinf(self.weights)

    @cached_property
    def soft_weights(self) -> Array | float:
        """The weights, with 0 at the fixed entries."""
        return float(not self.interpolates) if self.weights is None else np.where(self.fixed, 0, self.weights)

    @cached_property
    def variances(self) -> Array | float:
        """1 / weights, which is 0 at the fixed entries."""
        return float(not self.interpolates) if self.weights is None else 1 / self.weights

    @property
    def nuclear_weight(self) -> float:
        """The factor of ‖X‖_* in the objective, which is also the limit on a dual point's spectral norm."""
        return self.parameter if self.kind in (Kind.PENALISED, Kind.SVT) else 1.0

    @property
    def ridge(self) -> float:
        """The factor of ½‖X‖² in the objective, once that is divided by `nuclear_weight`."""
        return 1 / self.parameter if self.kind is Kind.SVT else 0.0

    @cached_property
    def size(self) -> float:
        """‖B‖."""
        return math.sqrt(inner(self.values, self.values))

    @cached_property
    def felt_size(self) -> float:
        """‖B‖ with each entry counted by its weight, relative to the heaviest. An ignored entry sets no scale."""
        if self.weights is None:
            return self.size
        shares = np.minimum(self.weights / (np.max(self.soft_weights) or 1), 1)
        return math.sqrt(weighted_square(self.values, shares))

    @cached_property
    def trivial(self) -> bool:
        """Whether X = 0 fits the data as closely as is asked."""
        if self.kind is Kind.BALL:
            return self.misfit(self.values) <= self.parameter and not self.values[self.fixed].any()
        return self.size == 0

    def misfit(self, e: Array) -> float:
        """√(Σ w|e|²) over the entries that are not fixed."""
        return math.sqrt(weighted_square(e, self.soft_weights))

    def useful(self, start: LowRank | None) -> LowRank:
        """The start, or else 0. No solution's nuclear norm exceeds the data's, and far beyond it 0 is the better."""
        near = start is not None and start.s.max(initial=0) <= min(self.shape) * self.size
        return start if start is not None and near else LowRank.zero(self.shape, self.dtype)

    def subset(self, keep: Array) -> "Completion":
        """The same model on the observations where the mask `keep` is true."""
        weights = None if self.weights is None else self.weights[keep]
        return replace(self, pattern=self.pattern.subset(keep), values=self.values[keep], weights=weights)

    def variable(self) -> "cp.Variable":
        """A cvxpy variable for X."""
        return matrix_variable(self.pattern.shape, self.values.dtype.kind == "c")

    def error(self, X: "cp.Expression") -> "cp.Expression":
        """X minus the data, on the observed entries."""
        return X[self.pattern.rows, self.pattern.cols] - self.values

    def declare(self, X: "cp.Expression", error: "cp.Expression") -> tuple[Any, list[Any]]:
        """The objective and the constraints in cvxpy, given X and its `error`."""
        import cvxpy as cp

        nuclear = cp.normNuc(X)
        if self.kind is Kind.EXACT:
            return nuclear, [error == 0]
        if self.kind is Kind.SVT:
            return self.parameter * nuclear + 0.5 * cp.sum_squares(X), [error == 0]
        exact = [error[np.flatnonzero(self.fixed)] == 0] if self.fixed.any() else []
        if self.weights is not None:
            error = cp.multiply(np.sqrt(self.soft_weights), error)
        if self.kind is Kind.BALL:
            return nuclear, [cp.norm(error, 2) <= self.parameter, *exact]
        return 0.5 * cp.sum_squares(error) + self.parameter * nuclear, exact
