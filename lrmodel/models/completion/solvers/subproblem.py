"""The penalised problem that the first-order methods work on, and a sharp dual point for it."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lrmodel.linalg.arrays import Array, adjoint, inner, squares, weighted_square
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern

_MOST_SHARPENING_STEPS = 25  # each is two passes over the data, and any number gives a valid dual point


@dataclass(eq=False)
class Subproblem:
    """Minimise ‖X‖_* + ½·ridge·‖X‖² + ½ Σ w|X − B|², with finite weights."""

    pattern: Pattern
    values: Array
    weights: Array | float
    ridge: float = 0.0
    _last: tuple[LowRank, Array, float] | None = field(default=None, repr=False)

    @cached_property
    def weight_vector(self) -> Array:
        """One weight for each observation."""
        return np.full(len(self.pattern), self.weights)

    @cached_property
    def size(self) -> float:
        """The norm of the data."""
        return self.norm(self.values)

    def norm(self, e: Array) -> float:
        """√(Σ w|e|²)."""
        return math.sqrt(weighted_square(e, self.weights))

    def _evaluate(self, X: LowRank) -> tuple[LowRank, Array, float]:
        if self._last is None or self._last[0] is not X:
            e = X.on(self.pattern)
            misfit = weighted_square(np.subtract(self.values, e, out=e), self.weights)
            value = X.s.sum() + 0.5 * (self.ridge * (X.s @ X.s) + misfit)
            self._last = X, np.multiply(e, self.weights, out=e), value
        return self._last

    def residual(self, X: LowRank) -> Array:
        """w·(B − X) on the pattern, which at the optimum is the dual solution. Callers must not change it."""
        return self._evaluate(X)[1]

    def value(self, X: LowRank) -> float:
        """The objective."""
        return self._evaluate(X)[2]

    def sharpened(self, X: LowRank, tol: float) -> Array:
        """The residual Z plus w·(U S Vᴴ) on the pattern, with S Hermitian and UᴴZV + VᴴZᴴU = 2(I + ridge·Σ).

        The plain residual's norm exceeds 1 by about the error in X, and this one's by its square. S comes
        from diagonally scaled conjugate gradients.
        """
        Z, U, V = self.residual(X).copy(), X.U, X.V
        if not X.rank:
            return Z

        def core(y: Array) -> Array:
            C = adjoint(V) @ self.pattern.adjoint_times(y, U)
            return 0.5 * (C + adjoint(C))

        diagonal = squares(V).T @ self.pattern.adjoint_times(self.weight_vector, squares(U))
        diagonal = diagonal + diagonal.T + 1e-12 * diagonal.max()
        missing = np.diag(1 + self.ridge * X.s) - core(Z)
        direction, energy = np.zeros_like(missing), 1.0
        for _ in range(_MOST_SHARPENING_STEPS):
            if np.linalg.norm(missing, 2) <= 0.05 * tol:
                break
            previous, energy = energy, inner(missing, missing / diagonal)
            direction = missing / diagonal + energy / previous * direction
            change = self.pattern.sample(U, V @ direction)
            change *= self.weights
            image = core(change)
            curvature = inner(direction, image)
            if not curvature > 1e-9 * inner(direction, diagonal * direction):  # the pattern cannot reach it
                break
            change *= energy / curvature
            Z += change
            missing -= energy / curvature * image
        return Z


def ridge_pull(Z: Array, m: int) -> Array:
    """The gradient of ½‖L Rᴴ‖²."""
    L, R = Z[:m], Z[m:]
    return np.vstack([L @ (adjoint(R) @ R), R @ (adjoint(L) @ L)])


def ridge_cubic(Z: Array, D: Array, m: int) -> Array:
    """The derivative of ½‖L Rᴴ‖² = ½⟨LᴴL, RᴴR⟩ along D."""
    grams = []
    for F, dF in ((Z[:m], D[:m]), (Z[m:], D[m:])):
        cross = adjoint(F) @ dF
        grams.append((adjoint(F) @ F, cross + adjoint(cross), adjoint(dF) @ dF))
    quartic = np.zeros(5)
    for i, left in enumerate(grams[0]):
        for j, right in enumerate(grams[1]):
            quartic[i + j] += inner(left, right)
    return 0.5 * np.arange(1, 5) * quartic[1:]
