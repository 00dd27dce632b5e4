"""The tangent space T = {AVᵀ + UCᵀ} of a real matrix UΣVᵀ, as the observed entries see it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse
import scipy.sparse.linalg

from lrmodel.checker.confinement import GAUGE
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern

DENSE_ORDER = 1200  # r(m + n) up to which the normal equations are factorised
_DENSE_JACOBIAN = 100_000  # cells up to which a dense product takes less time than the call of a sparse one
_RIDGE = 1e-13  # keeps the normal equations solvable where the entries do not determine T
_POWERS = (8, 32, 128, 512)  # Schatten norms that approach the spectral norm
_STEPS = 40  # of L-BFGS, for each of those norms
_MOST_NEWTON_STEPS = 8  # near an exact fit they converge quadratically


@dataclass(frozen=True, eq=False)
class Tangent:
    """A direction is z, the rows of A and then of C, with VᵀC = 0. Its length is then that of AVᵀ + UCᵀ."""

    pattern: Pattern
    U: Array
    V: Array

    @property
    def order(self) -> int:
        """The length of z."""
        return self.U.size + self.V.size

    @cached_property
    def jacobian(self) -> Any:
        """The map from z to its observed entries."""
        rows, cols, (m, r) = self.pattern.rows, self.pattern.cols, self.U.shape
        places = np.hstack([r * lines[:, None] + np.arange(r, dtype=np.int32) for lines in (rows, m + cols)])
        parts = np.hstack([self.V[cols], self.U[rows]]).ravel(), places.ravel(), 2 * r * np.arange(len(rows) + 1)
        J = scipy.sparse.csr_array(parts, shape=(len(rows), self.order))
        return J.toarray() if math.prod(J.shape) <= _DENSE_JACOBIAN else J

    @cached_property
    def normal(self) -> Array:
        """The matrix of ‖P_Ω(AVᵀ + UCᵀ)‖² + GAUGE·‖VᵀC‖²."""
        G = self.jacobian.T @ self.jacobian
        G = G.toarray() if scipy.sparse.issparse(G) else G
        G[self.U.size :, self.U.size :] += GAUGE * np.kron(self.V @ self.V.T, np.eye(self.V.shape[1]))
        return G

    @cached_property
    def _solve(self) -> Callable[[Array], Array]:
        J = self.jacobian
        if self.order <= DENSE_ORDER:
            factors = scipy.linalg.cho_factor(self.normal + _RIDGE * GAUGE * np.eye(self.order))
            return lambda b: scipy.linalg.cho_solve(factors, b, check_finite=False)
        normal = scipy.sparse.linalg.LinearOperator(
            (self.order,) * 2, lambda z: J.T @ (J @ z) + _RIDGE * z, dtype=float
        )
        jacobi = scipy.sparse.diags_array(1 / ((J * J).sum(axis=0) + _RIDGE))
        return lambda b: scipy.sparse.linalg.cg(normal, b, rtol=1e-8, atol=10 * EPS, maxiter=500, M=jacobi)[0]

    def dual_near(self, y: Array) -> Array:
        """The vector nearest to y with P_T Y = UVᵀ, which is to say YV = U and YᵀU = V."""
        target = np.concatenate([self.U.ravel(), self.V.ravel()])
        for _ in range(2 if self.order else 0):  # the second pass removes the error of the first
            y = y + self.jacobian @ self._solve(target - self.jacobian.T @ y)
        return y

    def free_part(self, y: Array) -> Array:
        """The vector nearest to y with P_T Y = 0."""
        return y - self.jacobian @ self._solve(self.jacobian.T @ y) if self.order else y

    def outside(self, y: Array) -> Array:
        """Y − UVᵀ, which is P_⊥Y if P_T Y = UVᵀ."""
        W = -self.U @ self.V.T
        W[self.pattern.rows, self.pattern.cols] += y
        return W

    def eta(self, y: Array) -> float:
        """‖Y − UVᵀ‖₂."""
        W = self.outside(y)
        return math.sqrt(max(np.linalg.eigvalsh(W.T @ W)[-1], 0))

    def strictest_dual(self, goal: float) -> tuple[Array, float]:
        """A dual point with P_T Y = UVᵀ and its η: the one of least norm, improved until η is least or below `goal`."""
        y = self.dual_near(np.zeros(len(self.pattern)))
        eta, n = self.eta(y), len(self.V)

        def schatten(point: Array, p: int) -> tuple[float, Array]:
            nonlocal y, eta
            W = self.outside(point)
            values, Q = np.linalg.eigh(W.T @ W)
            top = math.sqrt(max(values[-1], EPS))
            if top < eta:
                y, eta = point.copy(), top
            sigma = np.sqrt(np.maximum(values, 0)) / top
            norm = max(np.sum(sigma**p), 1) ** (1 / p)
            slope = W @ ((Q * (sigma / norm) ** (p - 2)) @ Q.T) / (norm * top)
            return norm * top, self.free_part(slope[self.pattern.rows, self.pattern.cols])

        def stop_at_goal(point: Array) -> None:
            if eta <= goal:
                raise StopIteration

        for p in _POWERS:
            if eta <= goal:
                break
            found = scipy.optimize.minimize(
                schatten, y, (p,), "L-BFGS-B", jac=True, callback=stop_at_goal, options={"maxiter": _STEPS}
            )
            if found.fun > n ** (1 / p):  # then even the least η is above 1
                break
        y = self.dual_near(y)
        return y, self.eta(y)

    def step(self, s: Array, e: Array) -> LowRank:
        """U·diag(s)·Vᵀ, moved along the tangent direction whose observed entries are nearest to e."""
        A, C = np.split(self._solve(self.jacobian.T @ e).reshape(-1, len(s)), [len(self.U)])
        (P, S), (Q, T) = np.linalg.qr(self.U + A / s), np.linalg.qr(self.V + C / s)
        left, values, right = np.linalg.svd((S * s) @ T.T)
        return LowRank(P @ left, values, Q @ right.T)


def fitted(pattern: Pattern, values: Array, X: LowRank) -> LowRank:
    """The matrix of X's rank near X that best fits the values, by Gauss–Newton steps."""
    e = values - X.on(pattern)
    for _ in range(_MOST_NEWTON_STEPS):
        if not X.rank or np.linalg.norm(e) <= 10 * EPS * np.linalg.norm(values):
            break
        moved = Tangent(pattern, X.U, X.V).step(X.s, e)
        left = values - moved.on(pattern)
        if not (np.linalg.norm(left) < 0.5 * np.linalg.norm(e) and moved.s[-1] > 0):
            break
        X, e = moved, left
    return X
