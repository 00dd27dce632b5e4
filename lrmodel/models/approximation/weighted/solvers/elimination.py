"""The cost as a function of the row space alone: X = L Vᵀ with orthonormal V, and the best L for it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import scipy.sparse

from lrmodel.linalg.arrays import EPS, Array, adjoint, dense, inner
from lrmodel.linalg.definite import Solve, factorised, shifted
from lrmodel.linalg.pattern import Pattern
from lrmodel.linalg.rowfit import RowFit, RowSolution
from lrmodel.models.approximation.weighted.form import Weighted


class Elimination(Protocol):
    """A way to find the best L. See `RowFit`, which is the image form for entrywise weights."""

    @property
    def pattern(self) -> Pattern: ...

    @property
    def ridge(self) -> float: ...

    @property
    def transposed(self) -> "Elimination": ...

    def fit(self, V: Array, derivatives: bool = False) -> RowSolution: ...

    def gauss_newton(self, fitted: RowSolution) -> Array: ...


def elimination(form: Weighted, values: Array, weights: Array, kernel: bool = False) -> Elimination:
    """The elimination for a form, with these values and finite weights in place of its own."""
    if not kernel:
        if form.coupling is None:
            return RowFit(form.pattern, values, weights, form.ridge)
        return ImageElimination(form.pattern, values, form.coupling)
    if form.coupling is None:
        covariance = scipy.sparse.diags_array(1 / weights).tocsr()
    else:
        solve = factorised(form.coupling)
        covariance = solve and solve(np.eye(len(values), dtype=form.coupling.dtype))
    if covariance is None or form.ridge or not form.complete:
        raise ValueError('the kernel form needs positive definite weights, no gaps and no ridge; use form="image"')
    return KernelElimination(form.pattern, values, covariance)


def _factor_jacobian(factor: Array, own: Array, other: Array, size: int) -> Any:
    """The sparse derivative of the entries of L Vᵀ by one factor, of `size` rows, given the other `factor`."""
    r = factor.shape[1]
    places = (own[:, None] * np.int64(r) + np.arange(r)).ravel()
    starts = np.arange(len(own) + 1) * r
    return scipy.sparse.csr_array((factor[other].ravel(), places, starts), shape=(len(own), size * r))


def _solver(A: Any) -> Solve:
    """Solves with a semidefinite A, shifted by as little as makes it definite."""
    shift = 16 * EPS * (A.diagonal().real + EPS * (A.diagonal().real.max(initial=0) or 1))
    while (solve := factorised(shifted(A, shift))) is None:
        shift *= 16
    return solve


@dataclass(frozen=True, eq=False)
class ImageElimination:
    """The image form for a weight matrix W: one least-squares problem in all of L."""

    pattern: Pattern
    values: Array
    W: Any
    ridge: float = 0.0

    @cached_property
    def transposed(self) -> "ImageElimination":
        pattern, order = self.pattern.flip
        return replace(self, pattern=pattern, values=self.values[order], W=self.W[order][:, order])

    def fit(self, V: Array, derivatives: bool = False) -> RowSolution:
        J = _factor_jacobian(V, self.pattern.rows, self.pattern.cols, self.pattern.shape[0])
        pulled = adjoint(J) @ self.W
        solve = _solver(pulled @ J)
        L = solve(pulled @ self.values)
        L += solve(pulled @ (self.values - J @ L))  # takes back the shift, and what the normal equations lose
        e = self.values - J @ L
        y = self.W @ e
        return RowSolution(L.reshape(-1, V.shape[1]), max(inner(e, y), 0), y, (pulled, solve))

    def gauss_newton(self, fitted: RowSolution) -> Array:
        (pulled, solve), n, r = fitted.basis, self.pattern.shape[1], fitted.L.shape[1]
        J = _factor_jacobian(fitted.L, self.pattern.cols, self.pattern.rows, n)
        cross = dense(pulled @ J)
        return (dense(adjoint(J) @ self.W @ J) - adjoint(cross) @ solve(cross)).reshape(n, r, n, r)


@dataclass(frozen=True, eq=False)
class KernelElimination:
    """The kernel form: X Rᵀ = 0, written G x = 0, costs sᴴ(G W⁻¹Gᴴ)⁻¹s with s = G b.

    It solves for n − r unknowns in each row, where the image form solves for r.
    """

    pattern: Pattern
    values: Array
    covariance: Any
    ridge: float = 0.0

    @property
    def transposed(self) -> "KernelElimination":
        raise NotImplementedError("alternating projections use the image form")

    def fit(self, V: Array, derivatives: bool = False) -> RowSolution:
        (m, n), r = self.pattern.shape, V.shape[1]
        R = adjoint(np.linalg.qr(V, mode="complete")[0][:, r:])
        G = scipy.sparse.kron(scipy.sparse.eye_array(m), R, format="csr")
        solve = _solver(G @ self.covariance @ adjoint(G))
        s = G @ self.values
        multiplier = solve(s)
        y = adjoint(G) @ multiplier
        X = (self.values - self.covariance @ y).reshape(m, n)
        return RowSolution(X @ V.conj(), max(inner(s, multiplier), 0), y, (G, solve))

    def gauss_newton(self, fitted: RowSolution) -> Array:
        (G, solve), n, r = fitted.basis, self.pattern.shape[1], fitted.L.shape[1]
        J = dense(G @ _factor_jacobian(fitted.L, self.pattern.cols, self.pattern.rows, n))
        return (adjoint(J) @ solve(J)).reshape(n, r, n, r)
