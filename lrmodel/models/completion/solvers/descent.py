"""Conjugate gradients on thin factors Z = [L; R]: minimise ½‖Z‖² + ½c‖L Rᴴ‖² + ½ Σ w|L Rᴴ − B|²."""

import math
import time
from typing import Protocol

import numpy as np

from lrmodel.core.solver import Request
from lrmodel.linalg.arrays import Array, adjoint, inner, squares
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.solvers.subproblem import Subproblem, ridge_cubic, ridge_pull


class Factored(Protocol):
    """Z, with its residual and its search direction D."""

    Z: Array

    def gradient(self) -> tuple[float, float]:
        """Scale the gradient by the Hessian's diagonal; return the gradient's product with that, and with the last."""

    def turn(self, beta: float) -> tuple[float, ...]:
        """Set D to beta·D less the scaled gradient; return the objective's derivative along it, a cubic."""

    def move(self, t: float) -> None:
        """Z += t·D."""


def descend(
    problem: Subproblem, X: LowRank, goal: float, reduction: float, steps: int, request: Request
) -> tuple[LowRank, float, int]:
    """Improve X as `minimise` says; return the new X, its error and the steps taken."""
    pattern, m = problem.pattern, X.shape[0]
    Z = np.vstack([X.U, X.V]) * np.sqrt(X.s)
    factors: Factored
    if pattern.small:
        factors = DenseFactors(
            Z, pattern.dense(problem.residual(X)), pattern.dense(problem.weight_vector), problem.ridge
        )
    else:
        from lrmodel.models.completion.solvers.compiled import SparseFactors

        factors = SparseFactors(Z, problem.residual(X), problem, goal)
    error, taken = minimise(factors, goal, reduction, steps, request.deadline)
    Z = factors.Z[:, : X.rank].astype(X.U.dtype)
    return LowRank.of_product(Z[:m], Z[m:]), error, taken


def minimise(factors: Factored, goal: float, reduction: float, steps: int, deadline: float) -> tuple[float, int]:
    """Go on until the error is below `goal`, or has fallen by `reduction`, or `steps` are taken.

    The error is the gradient's norm, scaled by the Hessian's diagonal. The objective is a quartic along any
    line, so each step is exact and never goes up. Returns the error and the steps taken.
    """
    previous = math.inf
    for step in range(steps + 1):
        energy, overlap = factors.gradient()
        error = math.sqrt(energy)
        if step == 0:
            goal = max(min(goal, 0.5 * error), reduction * error)
        if error <= goal or step == steps or time.perf_counter() >= deadline:
            break
        factors.move(_first_root(*factors.turn(max(0, (energy - overlap) / previous))))  # Polak–Ribière
        previous = energy
    return error, step


def _first_root(c0: float, c1: float, c2: float, c3: float) -> float:
    """The first t > 0 at which the cubic with these ascending coefficients rises through 0, or else 0."""
    if not c0 < 0:
        return 0.0
    low, high = 0.0, 2.0**-4
    while c0 + high * (c1 + high * (c2 + high * c3)) < 0 and high < 2.0**40:
        low, high = high, 2 * high
    t = high
    for _ in range(100):  # Newton's method, kept within the bracket
        value = c0 + t * (c1 + t * (c2 + t * c3))
        slope = c1 + t * (2 * c2 + 3 * t * c3)
        if abs(value) <= -1e-6 * c0:
            return t
        low, high = (t, high) if value < 0 else (low, t)
        newton = t - value / slope if slope > 0 else math.inf
        t = newton if low < newton < high else 0.5 * (low + high)
    return low


class DenseFactors:
    """`Factored` for a dense weighted residual Y and weights W, or for a stack of such problems without a ridge."""

    def __init__(self, Z: Array, Y: Array, W: Array, ridge: float = 0.0) -> None:
        self.Z, self._Y, self._W, self._ridge = Z, Y, W, ridge
        self._D, self._scaled, self._pull = np.zeros((3, *Z.shape), Z.dtype)
        self._m = m = Y.shape[-2]
        self._sides = [(A[..., :m, :], A[..., m:, :]) for A in (Z, self._D, self._pull)]
        L, R = (squares(side) for side in self._sides[0])
        self._scale = 1 / (1 + np.concatenate([(W + ridge) @ R, (W + ridge).mT @ L], axis=-2))

    def gradient(self) -> tuple[float, float]:
        (L, R), _, (on_L, on_R) = self._sides
        np.matmul(self._Y, R, out=on_L)
        np.matmul(adjoint(self._Y), L, out=on_R)
        pull = np.subtract(self._pull, self.Z, out=self._pull)
        if self._ridge:
            pull -= self._ridge * ridge_pull(self.Z, self._m)
        last, self._scaled = self._scaled, pull * self._scale
        return inner(pull, self._scaled), inner(pull, last)

    def turn(self, beta: float) -> tuple[float, ...]:
        (L, R), (dL, dR), _ = self._sides
        D = np.add(self._scaled, beta * self._D, out=self._D)
        p, q = dL @ adjoint(R) + L @ adjoint(dR), dL @ adjoint(dR)
        self._wp, self._wq = wp, wq = self._W * p, self._W * q
        curvature = inner(D, D) + inner(p, wp) - 2 * inner(self._Y, q)
        cubic = -inner(self._pull, D), curvature, 3 * inner(p, wq), 2 * inner(q, wq)
        if self._ridge:
            return cubic[0], *(cubic + self._ridge * ridge_cubic(self.Z, D, self._m))[1:].tolist()
        return cubic

    def move(self, t: float) -> None:
        self.Z += t * self._D
        self._Y -= t * (self._wp + t * self._wq)
