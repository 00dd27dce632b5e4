"""What the forms of low-rank approximation have in common."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from lrmodel.core.form import Form
from lrmodel.core.loop import Outcome
from lrmodel.core.reduction import Reduction
from lrmodel.core.rounding import ROUNDING, RUN_OFF
from lrmodel.core.tolerance import Objective
from lrmodel.data.typical import line_sizes
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.graded import product
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.normalise import Normalised

if TYPE_CHECKING:
    import cvxpy as cp

FULL_SVD_WORK = 2e8  # m·n·min(m, n) of an SVD that takes about a tenth of a second
_Form = TypeVar("_Form", bound="PatternFit")


def inexpressible(objective: str) -> ValueError:
    """The error for a model that has no cvxpy problem."""
    return ValueError(
        f'cvxpy cannot express {objective}, so this model has no problem, subject_to, check or method="admm"; '
        "model.solve() needs none of them"
    )


class Dual(NamedTuple):
    """Y and a matrix M of rank 1, or a number, for which f(X) − Σ M|X|² is convex. The optimum of f is at least

    min over all X of [f(X) − Σ M|X|² + ⟨Y, X⟩], less the sum of the r largest σ² of Y / (2√M).
    """

    Y: Any
    M: Any


class Approximation(Form):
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

    def normalised(self) -> Reduction:
        """The same problem at least as tall as wide and with data near 1, and the way back."""
        raise NotImplementedError

    def declare(self, X: "cp.Expression") -> tuple[Any, list[Any]]:
        """The objective and the convex constraints in cvxpy."""
        raise NotImplementedError

    def error(self, value: float) -> float:
        """The norm of the error that has this objective."""
        raise NotImplementedError

    def admits(self, X: LowRank) -> bool:
        """Whether X is finite, and has no more factors than the rank limit allows."""
        return X.rank <= self.rank and bool(np.isfinite(X.s).all())

    def pooled(self, best: Any, earlier: Any, later: Any) -> Any:
        """With the minima of both. The repeated first start is no further evidence for its minimum."""
        if isinstance(earlier, SearchedPoint) and isinstance(later, SearchedPoint):
            return replace(best, minima=earlier.minima + later.minima[1:])
        return best

    def refuse(self, method: str) -> None:
        """A convex solver cannot take the rank limit."""
        if method == "conic":
            raise ValueError('method="conic" cannot impose a rank limit; lrmodel.relax gives convex relaxations')


@dataclass(frozen=True, eq=False)
class PatternFit(Approximation):
    """Fit `values` on `pattern`, with positive `weights`.

    Attributes
    ----------
    subtracted
        The size of the offset that centring took from each column, whose rounding the values still have. It is a
        matrix of one row or one column, or a number.
    """

    pattern: Pattern
    values: Array
    weights: Array
    rank: int
    subtracted: Array | float = field(default=0.0, kw_only=True)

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
    def degree(self) -> float:
        """The objective grows as this power of the data's unit."""
        return 2.0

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

    @cached_property
    def line_sizes(self) -> tuple[Array, Array]:
        """A factor for each row and each column, whose products are the values' typical sizes."""
        return line_sizes(self.pattern, self.values)

    @cached_property
    def sizes(self) -> Array:
        """What the rounding of each value is relative to."""
        (rows, columns), i, j = self.line_sizes, self.pattern.rows, self.pattern.cols
        return abs(self.values) + rows[i] * columns[j] + np.broadcast_to(self.subtracted, self.shape)[i, j]

    def terms(self, X: LowRank) -> Array:
        """The size of the numbers that each entry of the residual is the difference of."""
        products = self.pattern.sample(abs(X.U) * X.s, abs(X.V))
        return self.sizes + np.minimum(products, RUN_OFF * self.sizes)

    def fits(self, X: LowRank, accuracy: float = ROUNDING, places: Array | slice = slice(None)) -> bool:
        """Whether each error, or each at these places, is at most this share of its terms."""
        return bool((abs(self.residual(X)) <= accuracy * self.terms(X))[places].all())

    def residual(self, X: LowRank) -> Array:
        """The data minus X, on the pattern."""
        return self.values - X.on(self.pattern)

    def rescaled(self, rows: Array, columns: Array) -> "Rescaled[Self]":
        """The same problem for diag(rows)·X·diag(columns)."""
        s = rows[self.pattern.rows] * columns[self.pattern.cols]
        return Rescaled(replace(self, values=self.values * s, weights=self.weights / s**self.degree), rows, columns)

    def normalised(self) -> "PatternScaling[Self]":
        """The same problem without empty lines, at least as tall as wide and near 1, and the way back."""
        data = Normalised.of(Completion(Kind.PENALISED, self.pattern, self.values, 0.0, self.weights))
        scaled = data.form
        assert scaled.weights is not None
        form = replace(
            self,
            pattern=scaled.pattern,
            values=scaled.values,
            weights=scaled.weights,
            rank=min(self.rank, scaled.pattern.shape[1]),
            subtracted=data.offset_sizes(self.subtracted),
        )
        return PatternScaling(form, self, data)

    def dual_point(self, scaling: "PatternScaling[Self]", outcome: Outcome) -> Dual | None:
        """See `Reduction.dual`. Only least squares has one."""
        return None


@dataclass(frozen=True, eq=False)
class PatternScaling(Reduction, Generic[_Form]):
    """The normalisation of a `PatternFit`. `data` is that of a completion of the same values and weights."""

    form: _Form
    original: _Form
    data: Normalised

    def inward(self, factors: tuple[Array, Array]) -> LowRank:
        return self.data.inward(factors)

    def point(self, X: LowRank) -> LowRank:
        return self.data.point(X)

    @property
    def objective(self) -> Objective:
        return self.data.objective

    def dual(self, outcome: Outcome) -> Dual | None:
        return self.original.dual_point(self, outcome)


@dataclass(frozen=True, eq=False)
class Rescaled(Generic[_Form]):
    """A problem whose point is diag(rows)·X·diag(columns), where X is that of another."""

    form: _Form
    rows: Array
    columns: Array

    @classmethod
    def identity(cls, form: _Form) -> "Rescaled[_Form]":
        """The problem as it is."""
        return cls(form, np.ones(form.shape[0]), np.ones(form.shape[1]))

    def then(self, further: "Rescaled[_Form]") -> "Rescaled[_Form]":
        """This rescaling followed by one of its `form`."""
        return Rescaled(further.form, self.rows * further.rows, self.columns * further.columns)

    def point(self, L: Array, V: Array) -> LowRank:
        """The X for which the rescaled point is L Vᵀ."""
        return product(L / self.rows[:, None], V.conj() / self.columns[:, None])


@dataclass(frozen=True, eq=False)
class SearchedPoint(LowRank):
    """A point, with the values at which the search's starts have ended so far."""

    minima: tuple[float, ...] = ()
