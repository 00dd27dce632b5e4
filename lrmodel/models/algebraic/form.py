"""Move points as little as possible, so that the matrix of their monomials loses rank."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrmodel.core.form import Form
from lrmodel.linalg.arrays import EPS, Array


@dataclass(frozen=True, eq=False)
class Curve:
    """A point of the form: a unit kernel vector θ of the features, and the corrected points."""

    kernel: Array
    points: Array


@dataclass(frozen=True, eq=False)
class Algebraic(Form):
    """Minimise Σ‖p̂ − p‖² subject to θᵀφ(p̂) = 0 at every point, for some θ ≠ 0.

    The features φ are the monomials up to `degree`; for a sphere, 1, the coordinates and their sum of squares.
    `points` are centred, with a spread near 1. They still have the rounding of the `centre` that was subtracted.
    """

    family = "algebraic"

    points: Array
    degree: int
    sphere: bool
    centre: Array | float = 0.0

    @property
    def name(self) -> str:
        """What to call this kind of problem in a message."""
        return "algebraic fit"

    @cached_property
    def exponents(self) -> Array:
        """One row for each monomial, by ascending degree."""
        d = self.points.shape[1]
        factors = (c for k in range(self.degree + 1) for c in itertools.combinations_with_replacement(range(d), k))
        return np.array([np.bincount(np.array(c, int), minlength=d) for c in factors])

    @cached_property
    def basis(self) -> Array:
        """Each feature's coefficients of the monomials, as a column."""
        whole, d = np.eye(len(self.exponents)), self.points.shape[1]
        return np.column_stack([whole[:, : d + 1], self.exponents.max(axis=1) == 2]) if self.sphere else whole

    def features(self, P: Array) -> tuple[Array, Array]:
        """φ at each point, N × K, and its derivatives, d × N × K."""
        E, axes = self.exponents, np.arange(P.shape[1])
        powers = np.stack([np.vander(x, self.degree + 1, increasing=True) for x in P.T], axis=1)
        slopes = [E[:, a] * powers[:, axes, (E - (axes == a)).clip(0)].prod(axis=2) for a in axes]
        return powers[:, axes, E].prod(axis=2) @ self.basis, np.array(slopes) @ self.basis

    @cached_property
    def typical(self) -> Array:
        """The usual size of each coordinate, whatever a few far points are."""
        return np.array([np.median(x[x > 0]) if x.any() else 0.0 for x in abs(self.points).T])

    @cached_property
    def terms(self) -> Array:
        """The size of the numbers that each coordinate of each correction is the difference of."""
        return 2 * (abs(self.points) + np.abs(self.centre) + self.typical)

    def level(self, kernel: Array, P: Array) -> tuple[Array, Array, Array]:
        """θᵀφ at each point, its gradient, and whether the point is on the curve up to rounding."""
        f, gradient, rounding = self.polynomial(kernel, P)
        slack = rounding + 4 * EPS * abs(gradient) @ self.typical
        return f, gradient, (abs(f) <= slack) & np.isfinite(slack)

    def polynomial(self, kernel: Array, P: Array) -> tuple[Array, Array, Array]:
        """θᵀφ at each point, its gradient, and the size below which θᵀφ may be rounding."""
        phi, slopes = self.features(P)
        return phi @ kernel, (slopes @ kernel).T, 8 * EPS * abs(phi) @ abs(kernel)
