"""Singular value shrinkage of a dense matrix, and its derivative."""

import numpy as np

from lrmodel.linalg.arrays import Array, adjoint, as_real
from lrmodel.linalg.lowrank import LowRank


class Shrinkage:
    """X = S_t(A), for an A with no more columns than rows."""

    def __init__(self, A: Array, t: float) -> None:
        self._U, self._s, Vh = np.linalg.svd(A, full_matrices=False)
        self.V, self._t = adjoint(Vh), t
        r = int(np.count_nonzero(self._s > t))
        self.X = LowRank(self._U[:, :r], self._s[:r] - t, self.V[:, :r])

    def derivative(self, rows: Array, cols: Array) -> Array:
        """The semidefinite matrix of ∂X/∂A at these positions, in which a complex entry is two real ones.

        With A = U Σ Vᴴ and f = max(σ − t, 0), a change U K Vᴴ + H⊥ in A changes X by
        U (a∘K + b∘Kᴴ) Vᴴ + H⊥ V diag(f/σ) Vᴴ, where a ± b = (fᵢ ∓ fⱼ)/(σᵢ ∓ σⱼ). Only the first r rows and
        columns of a and b are not 0.
        """
        s, r = self._s[:, None], self.X.rank
        f = np.maximum(s - self._t, 0)
        differences = np.ones((len(s), r))
        differences[r:] = f[:r].T / (s[:r].T - s[r:])
        sums, ratio = (f + f[:r].T) / (s + s[:r].T), (f[:r] / s[:r]).T
        a, b = (differences + sums) / 2, (differences - sums) / 2

        U, V = self._U[rows].conj(), self.V[cols]
        if V.dtype.kind == "c":
            rows = rows.repeat(2)
            U = U.repeat(2, axis=0)
            V = np.stack([V, 1j * V], axis=1).reshape(-1, len(s))
        K = U[:, :, None] * V[:, None, :r]
        Kh = (V[:, :, None] * U[:, None, :r]).conj()
        H = _products(K, (a - ratio) * K + b * Kh) + _products(Kh[:, r:], a[r:] * Kh[:, r:] + b[r:] * K[:, r:])
        return H + (rows[:, None] == rows) * _products(V[:, :r] * ratio, V[:, :r])


def _products(A: Array, B: Array) -> Array:
    """The real inner products of each A[i] with each B[j]."""
    left, right = (as_real(np.ascontiguousarray(C)).reshape(len(C), -1) for C in (A, B))
    return left @ right.T
