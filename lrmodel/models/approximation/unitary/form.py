"""Approximation in a unitarily invariant norm, which the truncated SVD solves (Eckart, Young and Mirsky)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lrmodel.core.loop import Outcome
from lrmodel.core.reduction import Reduction
from lrmodel.core.tolerance import Objective
from lrmodel.linalg import graded
from lrmodel.linalg.arrays import Array, adjoint, gaussian, power_of_two
from lrmodel.linalg.definite import right_inverse
from lrmodel.linalg.graded import product
from lrmodel.linalg.implicit import Implicit, svd_rounding
from lrmodel.linalg.limits import TooLargeError, require_dense
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import GUARD
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.approximation.forms.fit import FULL_SVD_WORK, Approximation, Dual, PatternFit, inexpressible
from lrmodel.models.completion.normalise import unit_of

if TYPE_CHECKING:
    import cvxpy as cp

_MOST_OPERATOR_CELLS = 1 << 36  # an operator's Frobenius norm takes a product for each column


@dataclass(frozen=True)
class UnitaryNorm:
    """The p-norm of the `count` largest singular values, or of all. The objective is its `degree`-th power."""

    name: str
    p: float
    count: int | None = None
    degree: int = 1

    def __call__(self, singular_values: Array) -> float:
        """The objective of an error with these descending singular values."""
        s = singular_values[: self.count]
        largest = s.max(initial=0) or 1.0
        return float(largest * np.sum((s / largest) ** self.p) ** (1 / self.p)) ** self.degree

    def declare(self, E: "cp.Expression") -> Any:
        """The objective of the error E in cvxpy."""
        import cvxpy as cp

        m, n = E.shape
        if self.p == 2:
            return cp.sum_squares(E) if self.degree == 2 else cp.norm(E, "fro")
        if self.p != 1:
            raise inexpressible(f"the {self.name} norm")
        if self.count is None or self.count >= min(m, n):
            return cp.normNuc(E)
        if self.count == 1:
            return cp.sigma_max(E)
        dilation = cp.bmat([[np.zeros((m, m)), E], [E.H, np.zeros((n, n))]])  # its eigenvalues are ±σ
        return cp.lambda_sum_largest(dilation, self.count)


FROBENIUS = UnitaryNorm("Frobenius", 2, degree=2)


@dataclass(frozen=True, eq=False)
class Unitary(Approximation):
    """Minimise the `norm` of A (data − X) Bᴴ.

    Attributes
    ----------
    size
        The Frobenius norm of implicit data, if that is known without products.
    sides
        A and B, each a `square_root`; None for identities. They go with dense data.
    frame
        Where `sides` were absorbed into the data, the way back: undoing them can cost accuracy.
    subtracted
        As in `PatternFit`.
    """

    family = "unitary"

    data: Array | Implicit
    rank: int
    norm: UnitaryNorm = FROBENIUS
    size: float | None = None
    sides: tuple[Array, Array] | None = None
    frame: "UnitaryScaling | None" = None
    subtracted: Array | float = 0.0

    @property
    def name(self) -> str:
        """What to call this kind of problem in a message."""
        return f"{'weighted ' * bool(self.sides)}approximation in the {self.norm.name} norm"

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.data.shape[0], self.data.shape[1]

    @property
    def has_restarts(self) -> bool:
        """The SVD gives the optimum."""
        return False

    @property
    def dtype(self) -> np.dtype[Any]:
        """float or complex."""
        return self.data.dtype

    @cached_property
    def operator(self) -> Implicit:
        """The data, for products."""
        return self.data if isinstance(self.data, Implicit) else Implicit.of(self.data)

    @cached_property
    def matrix(self) -> Array:
        """The data, dense."""
        if not isinstance(self.data, Implicit):
            return self.data
        require_dense(self.shape, f"this {self.name}", "a lower rank in the Frobenius or spectral norm needs no copy")
        return self.data.dense()

    @cached_property
    def factorised(self) -> bool:
        """Whether a full SVD is needed, or costs no more than the leading vectors."""
        (m, n), norm = self.shape, self.norm
        wanted = self.rank + (0 if norm.p == 2 else norm.count or n) + GUARD
        return m * n * n <= FULL_SVD_WORK or wanted * (4 if isinstance(self.data, Implicit) else 30) >= n

    @cached_property
    def svd(self) -> LowRank:
        """The full SVD of the data, zeros included."""
        U, s, Vh = np.linalg.svd(self.matrix, full_matrices=False)
        return LowRank(U, s, adjoint(Vh))

    @cached_property
    def graded_svd(self) -> LowRank:
        """The same by a slower method, which resolves rows and columns of very different sizes."""
        return graded.svd(self.matrix)

    @property
    def has_entries(self) -> bool:
        """Whether the data are held densely, and not only as products."""
        return self.factorised or not isinstance(self.data, Implicit)

    def residual(self, X: LowRank) -> Array:
        """The data minus X, dense."""
        return self.matrix - X.dense() if self.frame is None else self.frame.residual(X)

    def terms(self, X: LowRank) -> Array:
        """The size of the numbers that each entry of the residual is the difference of."""
        if self.frame is not None:
            return self.frame.terms(X)
        return self.entries.terms(X).reshape(self.shape)

    @cached_property
    def entries(self) -> PatternFit:
        """The data entry by entry, which is all that matters to an exact fit."""
        values = self.matrix.ravel()
        return PatternFit(Pattern.full(self.shape), values, np.ones(len(values)), self.rank, subtracted=self.subtracted)

    @cached_property
    def frobenius(self) -> float:
        """‖data‖."""
        if self.size is not None:
            return self.size
        if self.has_entries:
            return float(np.linalg.norm(self.matrix))
        if math.prod(self.shape) > _MOST_OPERATOR_CELLS:
            raise TooLargeError(
                f"the Frobenius error of an operator takes all its {math.prod(self.shape):,} entries, and the limit "
                f'is {_MOST_OPERATOR_CELLS:,}; norm="spectral" has the same solution, and takes a few products'
            )
        return self.operator.norm()

    @cached_property
    def spectral_estimate(self) -> float:
        """About ‖data‖₂, from below. It is 0 only for the zero matrix, which alone maps a random vector to zero."""
        probe = np.linalg.qr(self.operator.gram_times(self._probe))[0]
        return float(self.operator.projected(probe).s.max(initial=0))

    @property
    def rounding(self) -> float:
        """The error of a computed singular value, relative to the largest."""
        return svd_rounding(self.shape)

    @property
    def _probe(self) -> Array:
        return gaussian(np.random.default_rng(0), (self.shape[1], 1), self.dtype)

    def error(self, value: float) -> float:
        """The norm of the error that has this objective."""
        return value ** (1 / self.norm.degree)

    def unique(self, low: Array, high: Array) -> bool | None:
        """Whether there is one solution, given bounds on the leading singular values; None if they do not tell.

        Every error has singular values of at least σ_{r+1}, σ_{r+2}, …. A norm that sees them all is least only
        for a truncated SVD. One that ignores some lets X shrink by the last that it does see.
        """
        r = self.rank
        count = self.norm.count
        noise = 4 * self.rounding * low.max(initial=0)
        low = np.append(low, 0)
        high = np.append(high, 0 if self.factorised else np.inf)

        def at(bounds: Array, k: int) -> float:
            return bounds[min(k, len(bounds) - 1)]

        if r == 0 or at(high, r) <= noise:
            return True
        if count is not None and at(high, r + count - 1) > noise:
            return False if at(low, r + count - 1) > noise else None
        if at(low, r - 1) > at(high, r) + noise:
            return True
        return False if self.factorised else None

    def rival(self, X: LowRank, low: Array) -> LowRank:
        """A second solution beside the truncated SVD X, where `unique` is False."""
        r, count = self.rank, self.norm.count
        if count is not None and len(low) >= r + count and low[r + count - 1] > 4 * self.rounding * low[0]:
            return X.shrunk(low[r + count - 1])
        keep, svd = [*range(r - 1), r], self.svd
        return LowRank(svd.U[:, keep], svd.s[keep], svd.V[:, keep])

    def normalised(self) -> "UnitaryScaling":
        """The same problem without `sides`, at least as tall as wide and with data near 1, and the way back."""
        data = self.data if self.sides is None else self.sides[0] @ self.matrix @ adjoint(self.sides[1])
        wide = data.shape[0] < data.shape[1]
        if isinstance(data, Implicit):
            unit = unit_of(data.times(self._probe)) if self.size is None else power_of_two(self.size)
            data = (data.transposed() if wide else data).over(unit)
        else:
            unit = unit_of(data)
            data = (adjoint(data) if wide else data) / unit
        subtracted = np.atleast_2d(self.subtracted / unit)
        form = replace(
            self,
            data=data,
            rank=min(self.rank, data.shape[1]),
            size=self.size and self.size / unit,
            sides=None,
            subtracted=subtracted.T if wide else subtracted,
        )
        scaling = UnitaryScaling(form, self, unit, wide)
        if self.sides is None:
            return scaling
        return replace(scaling, form=replace(form, frame=scaling))

    def declare(self, X: "cp.Expression") -> tuple[Any, list[Any]]:
        """The objective and the convex constraints in cvxpy."""
        E = X - self.matrix
        return self.norm.declare(E if self.sides is None else self.sides[0] @ E @ adjoint(self.sides[1])), []


@dataclass(frozen=True, eq=False)
class UnitaryScaling(Reduction):
    """The normalisation of a `Unitary` problem."""

    form: Unitary
    original: Unitary
    unit: float
    transposed: bool

    @property
    def objective(self) -> Objective:
        return Objective(self.unit * self.unit ** (self.original.norm.degree - 1))

    def dual(self, outcome: Outcome) -> Dual | None:
        """Known in closed form for plain least squares on dense data."""
        original = self.original
        plain = original.norm is FROBENIUS and original.sides is None and isinstance(original.data, np.ndarray)
        return Dual(2 * original.matrix, 1.0) if plain else None

    def point(self, X: LowRank) -> LowRank:
        """A point in the user's shape and units."""
        U, V = (X.V, X.U) if self.transposed else (X.U, X.V)
        if self.original.sides is None:
            return LowRank(U, X.s * self.unit, V)
        A, B = self._inverses
        return product(A @ U * (X.s * self.unit), B @ V)

    @cached_property
    def _inverses(self) -> list[Array]:
        return [right_inverse(side) for side in self.original.sides or ()]

    def residual(self, X: LowRank) -> Array:
        """The weighted error of the matrix that the user gets for X, in the form's unit."""
        assert self.original.sides is not None
        A, B = self.original.sides
        return A @ (self.original.matrix - self.point(X).dense()) @ adjoint(B) / self.unit

    def terms(self, X: LowRank) -> Array:
        """The size of the numbers that each entry of that error is the sum of."""
        assert self.original.sides is not None
        A, B = self.original.sides
        return abs(A) @ self.original.terms(self.point(X)) @ abs(B).T / self.unit

    def unseen(self, X: LowRank) -> LowRank | None:
        """Another matrix of no higher rank than X, or of rank 1, that singular `sides` cannot tell from it."""
        for axis, side in enumerate(self.original.sides or ()):
            if len(side) < side.shape[1] and self.original.rank:
                null = np.linalg.svd(side)[2][-1].conj()
                X = X if X.rank else LowRank(*(np.eye(X.shape[0], 1), np.zeros(1), np.eye(X.shape[1], 1)))
                own, other = ((X.U * X.s, X.V), (X.V * X.s, X.U))[axis]
                own = own + (X.s[0] or self.unit) * null[:, None]
                return product(other, own) if axis else product(own, other)
        return None

    def inward(self, factors: tuple[Array, Array]) -> LowRank:
        """The user's matrix L Rᴴ as a point of the normalised problem."""
        L, R = factors
        L = L.astype(self.original.dtype) / self.unit
        R = R.astype(self.original.dtype)
        if self.original.sides is not None:
            L, R = self.original.sides[0] @ L, self.original.sides[1] @ R
        return product(R, L) if self.transposed else product(L, R)
