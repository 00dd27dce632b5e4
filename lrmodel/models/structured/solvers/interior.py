"""The lifted relaxation by a primal-dual interior-point method, with Nesterov–Todd scaling and Mehrotra's corrector.

Poles near the unit circle make this problem so badly conditioned that first-order methods need many thousands of
steps. Here each constraint compares two entries, so that the normal equations are cheap to form.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.linalg

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.kernels import compiled
from lrmodel.models.structured.form.lifting import LiftedDual, Lifting

_MOST_STEPS = 40
_TO_BOUNDARY = 0.95
_RIDGES = (1e-14, 1e-11, 1e-8)  # of the normal equations' diagonal: constraints can be dependent


@partial(compiled, nogil=True, fastmath=True)
def _normal_equations(W: Array, p: Array, q: Array, r: Array, s: Array, out: Array) -> None:
    """The lower triangle of ⟨Aₖ, W Aₗ W⟩, where ⟨Aₖ, X⟩ = X[p[k], q[k]] − X[r[k], s[k]]."""
    for k in range(len(p)):
        a, b, c, d = W[p[k]], W[q[k]], W[r[k]], W[s[k]]
        for j in range(k + 1):
            e, f, g, h = p[j], q[j], r[j], s[j]
            first = a[e] * b[f] + a[f] * b[e] - a[g] * b[h] - a[h] * b[g]
            out[k, j] = (first - c[e] * d[f] - c[f] * d[e] + c[g] * d[h] + c[h] * d[g]) / 2


class _Constraints:
    """That the blocks of a lifted matrix are symmetric, and lastly that the first has trace 1."""

    def __init__(self, lifting: Lifting) -> None:
        self._first, self._places = lifting.first, [index.astype(np.uint32) for index in lifting.symmetries()]
        self.count = len(self._places[0]) + 1

    def __call__(self, X: Array) -> Array:
        p, q, r, s = self._places
        return np.append(X[p, q] - X[r, s], np.vdot(self._first, X))

    def adjoint(self, y: Array) -> Array:
        (p, q, r, s), half = self._places, np.zeros_like(self._first)
        half[p, q], half[r, s] = y[:-1] / 2, -y[:-1] / 2
        return half + half.T + y[-1] * self._first

    def factorised(self, W: Array) -> tuple[Array, bool] | None:
        """The Cholesky factor of the normal equations, unless rounding has spoilt them."""
        M = np.empty((self.count, self.count))
        for ridge in _RIDGES:
            _normal_equations(W, *self._places, M)
            M[-1] = self(W @ self._first @ W)
            np.fill_diagonal(M, M.diagonal() * (1 + ridge) + 1e-3 * ridge * M.diagonal().mean())
            factor, failed = scipy.linalg.lapack.dpotrf(M.T, overwrite_a=True, clean=False)
            if not failed:
                return factor, False
        return None


def iterates(lifting: Lifting, accuracy: float) -> Iterator[tuple[LiftedDual, Array, float]]:
    """Dual points and lifted matrices, with the duality gap between them, until that is below `accuracy`."""
    A, C = _Constraints(lifting), lifting.objective
    b, y = np.eye(1, A.count, A.count - 1)[0], -np.eye(1, A.count, A.count - 1)[0]
    # X = R·diag(λ)·Rᵀ and RᵀZR = diag(λ), where the columns of R span the vectors that meet the equations.
    R = scipy.linalg.null_space(lifting.stack.T, rcond=1e-10)
    lam = np.ones(R.shape[1])
    for _ in range(_MOST_STEPS if len(lam) else 0):
        if (factor := A.factorised(R @ R.T)) is None:
            return
        primal, dual = b - A((R * lam) @ R.T), R.T @ (C - A.adjoint(y)) @ R - np.diag(lam)
        target, mean = -np.diag(lam), lam @ lam / len(lam)
        for corrector in (False, True):
            dy, dZ = np.zeros(A.count), dual
            for _ in range(1 + corrector):  # the second pass refines
                dy += scipy.linalg.cho_solve(factor, primal - A(R @ (target - dZ) @ R.T), check_finite=False)
                dZ = dual - R.T @ A.adjoint(dy) @ R
            dX = target - dZ
            along_X, along_Z = (_step_length(lam, change) for change in (dX, dZ))
            X, Z = np.diag(lam) + along_X * dX, np.diag(lam) + along_Z * dZ
            centring, product = min(np.vdot(X, Z) / (lam @ lam), 1) ** 2, dX @ dZ
            target = (2 * np.diag(centring * mean - lam**2) - product - product.T) / np.add.outer(lam, lam)
        y = y + along_Z * dy
        (left, bad_X), (right, bad_Z) = (scipy.linalg.lapack.dpotrf(each, lower=True) for each in (X, Z))
        if bad_X or bad_Z:
            return
        _, lam, Vh = np.linalg.svd(right.T @ left)
        R = R @ left @ Vh.T / np.sqrt(lam)
        yield LiftedDual(lifting, y[-1], y[-1] * lifting.first - A.adjoint(y)), (R * lam) @ R.T, float(lam @ lam)
        if lam @ lam < accuracy or max(along_X, along_Z) < 1e-3:
            return


def _step_length(lam: Array, change: Array) -> float:
    """How far diag(λ) can go along a change and stay well inside the cone, up to 1."""
    least = np.linalg.eigvalsh(change / np.sqrt(np.outer(lam, lam)))[0]
    return _TO_BOUNDARY / max(-least, _TO_BOUNDARY)
