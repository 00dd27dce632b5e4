"""Minimise a smooth loss of some entries of X and of further unknowns, plus penalty·‖X‖_*.

Proximal steps find the rank, and L-BFGS on thin factors does the rest. ‖X‖_* is the least ½‖L‖² + ½‖R‖² over
X = LRᵀ, so at a fixed rank the problem is smooth.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import Operator, Shrinker
from lrmodel.linalg.pattern import Pattern, padded
from lrmodel.linalg.quasi_newton import descend

_BOLD = 0.5  # the first step to try, over the loss's mean curvature in X, which is often far below the largest
_SWEEPS = 2  # of subspace iteration, for each proximal step
_NO_HARM = 1e-12  # a relative rise that may be the rounding of a long sum
_SHORTEST = 1e-9  # of the first step
SETTLED = 0.3  # times tol, squared: the dual point needs the gradient itself to be this small
FIRST_STEPS = 30  # of L-BFGS between proximal steps
_GROWTH, _MOST_STEPS = 3, 500  # of those once the rank has settled: a restart loses what slow directions need


class SmoothLoss(Protocol):
    """A convex function of the entries x at a pattern, and of the further unknowns c."""

    safe_step: float
    """A step in x that is known to do no harm, or 0."""

    def __call__(self, x: Array, c: Array) -> tuple[float, Array, Array]:
        """The value, and the negative gradients in x and in c."""

    def curvatures(self) -> tuple[Array, Array]:
        """About the second derivatives in each entry of x and of c, at the last call. Those in c are positive."""


class NuclearDescent:
    """The state of one run.

    Attributes
    ----------
    X, c
        The iterate. X has orthonormal factors only after a proximal step.
    step
        The length of the last proximal step.
    """

    def __init__(
        self, pattern: Pattern, loss: SmoothLoss, penalty: float, X: LowRank, c: Array, rng: np.random.Generator
    ) -> None:
        self._pattern, self._loss, self.penalty = pattern, loss, penalty
        self.X, self.c, self.step = X, c, 0.0
        self.shrinker = Shrinker(X, rng)
        self._steps = FIRST_STEPS

    def proximal_step(self, evaluated: Callable[[], None] = lambda: None) -> None:
        """A step in X, shortened until it does no harm. `evaluated` is called while the loss is at the old X."""
        pattern, loss, old = self._pattern, self._loss, self.X
        value, pull, _ = loss(old.on(pattern), self.c)
        evaluated()
        value += self.penalty * old.nuclear_norm()
        curvature = float(loss.curvatures()[0].sum())
        step = _BOLD * math.prod(pattern.shape) / (curvature or 1.0)
        least = loss.safe_step or _SHORTEST * step
        while True:
            self.step = max(step, least)
            for _ in range(_SWEEPS):
                self.X = self.shrinker(Operator(pattern, self.step * pull, (old,)), self.step * self.penalty)
                if self.shrinker.exact:
                    break
            if self.step == least:
                break
            if loss(self.X.on(pattern), self.c)[0] + self.penalty * self.X.nuclear_norm() <= value + _NO_HARM * abs(
                value
            ):
                break
            step /= 4
        self._steps = min(_GROWTH * self._steps, _MOST_STEPS) if self.X.rank == old.rank else FIRST_STEPS

    def refine(self, enough: float, out_of_time: Callable[[], bool], steps: int | None = None) -> None:
        """L-BFGS on the factors and c, until a step promises less than the share `enough` of the value."""
        pattern, loss, penalty, X = self._pattern, self._loss, self.penalty, self.X
        m, Z = X.shape[0], np.vstack([X.U, X.V]) * np.sqrt(X.s)
        Z = Z if pattern.small else padded(Z)
        shape, size = Z.shape, Z.size
        if not size + len(self.c):
            return

        def objective(v: Array) -> tuple[float, Array]:
            Z = v[:size].reshape(shape)
            value, pull, further_pull = loss(pattern.sample(Z[:m], Z[m:]), v[size:])
            gradient = -np.concatenate([*pattern.both_times(pull, Z[:m], Z[m:]), further_pull], axis=None)
            gradient[:size] += penalty * v[:size]
            return value + penalty * float(v[:size] @ v[:size]) / 2, gradient

        loss(X.on(pattern), self.c)
        own, further = loss.curvatures()
        diagonal = np.concatenate(
            [penalty + np.vstack(pattern.both_times(own, Z[:m] ** 2, Z[m:] ** 2)), further], axis=None
        )
        v = np.concatenate([Z, self.c], axis=None)
        for step, (v, promised) in enumerate(descend(objective, v, diagonal)):  # noqa: B007, B020
            if step == (steps or self._steps) or promised <= enough or out_of_time():
                break
        Z, self.c = v[:size].reshape(shape)[:, : X.rank], v[size:]
        self.X = LowRank(Z[:m], np.ones(X.rank), Z[m:])
