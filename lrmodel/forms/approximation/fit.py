"""What the forms of low-rank approximation have in common."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from lrmodel.forms.base import Form
from lrmodel.forms.completion import Completion, Kind
from lrmodel.forms.normalise import Normalised
from lrmodel.linalg.arrays import EPS, Array, adjoint
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern

if TYPE_CHECKING:
    import cvxpy as cp

FULL_SVD_WORK = 2e8  # m·n·min(m, n) of an SVD that takes about a tenth of a second
RANK_SLACK = 1e-3  # a point has rank r if σ_{r+1} is at most this fraction of `tol` times σ₁


def product(L: Array, R: Array) -> LowRank:
    """L Rᴴ, accurate to rounding however ill-conditioned the factors are."""
    Q, T = np.linalg.qr(R)
    U, s, Vh = np.linalg.svd(L @ adjoint(T), full_matrices=False)
    return LowRank(U, s, Q @ adjoint(Vh)).above(4 * EPS * s.max(initial=0))


def inexpressible(objective: str) -> ValueError:
    """The error for a model that has no cvxpy problem."""
    return ValueError(
        f'cvxpy cannot express {objective}, so this model has no problem, subject_to, check or method="admm"; '
        "model.solve() needs none of them"
    )


class Frame(Protocol):
    """The way between a problem as stated and its normalised form."""

    def objective(self, value: float) -> float:
        """A value or a bound in the user's units."""

    def point(self, X: LowRank) -> LowRank:
        """A point in the user's shape and units."""

    def inward(self, L: Array, R: Array) -> LowRank:
        """The user's matrix L Rᴴ as a point of the normalised problem."""


class Fit(Form):
    """Approximate a matrix by one of rank at most `rank`. A point is a `LowRank`."""

    rank: int

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        raise NotImplementedError

    @property
    def dtype(self) -> np.dtype[Any]:
        """float or complex."""
        raise NotImplementedError

    @property
    def observed(self) -> Pattern | None:
        """The positions that have data, or None for all."""
        return None

    def normalised(self) -> tuple["Fit", Frame]:
        """The same problem at least as tall as wide and with data near 1, and the way back."""
        raise NotImplementedError

    def declare(self, X: "cp.Expression") -> tuple[Any, list[Any]]:
        """The objective and the convex constraints in cvxpy."""
        raise NotImplementedError

    def error(self, value: float) -> float:
        """The norm of the error that has this objective."""
        raise NotImplementedError

    def admits(self, X: LowRank, tol: float) -> bool:
        """Whether X is finite and within the rank limit."""
        return bool(np.isfinite(X.s).all() and (X.rank <= self.rank or X.s[self.rank] <= RANK_SLACK * tol * X.s[0]))

    def refuse(self, method: str) -> None:
        """A convex solver cannot take the rank limit."""
        if method == "conic":
            raise ValueError('method="conic" cannot impose a rank limit; lrmodel.relax gives convex relaxations')


@dataclass(frozen=True, eq=False)
class PatternFit(Fit):
    """Fit `values` on `pattern`, with positive `weights`."""

    pattern: Pattern
    values: Array
    weights: Array
    rank: int

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.pattern.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """float or complex."""
        return self.values.dtype

    @property
    def observed(self) -> Pattern:
        """The positions that have data."""
        return self.pattern

    @property
    def complete(self) -> bool:
        """Whether there are no gaps."""
        return len(self.pattern) == math.prod(self.shape)

    @property
    def trivial(self) -> bool:
        """Whether X = 0 is all that there is, or fits exactly."""
        return self.rank == 0 or not self.values.any()

    @cached_property
    def typical(self) -> float:
        """The size of an ordinary non-zero entry, whatever the outliers."""
        return float(np.median(abs(self.values[self.values != 0]))) if self.values.any() else 1.0

    def terms(self, X: LowRank) -> Array:
        """The size of the numbers that each entry of the residual is the difference of."""
        rows, columns = (np.linalg.norm(F * np.sqrt(X.s), axis=1) for F in (X.U, X.V))
        return abs(self.values) + rows[self.pattern.rows] * columns[self.pattern.cols]

    def residual(self, X: LowRank) -> Array:
        """The data minus X, on the pattern."""
        return self.values - X.on(self.pattern)

    def normalised(self) -> tuple[Self, Normalised]:
        """The same problem without empty lines, at least as tall as wide and near 1, and the way back."""
        frame = Normalised.of(Completion(Kind.PENALISED, self.pattern, self.values, 0.0, self.weights))
        form, rank = frame.form, min(self.rank, frame.form.pattern.shape[1])
        assert form.weights is not None
        return replace(self, pattern=form.pattern, values=form.values, weights=form.weights, rank=rank), frame


@dataclass(frozen=True, eq=False)
class Found(LowRank):
    """A point, with the values at which the search's starts have ended so far."""

    minima: tuple[float, ...] = ()
