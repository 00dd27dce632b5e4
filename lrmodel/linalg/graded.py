"""Decompositions that stay accurate in every row and column, however different their sizes are.

The usual SVD errs by the rounding of the largest entry, which can exceed a whole column in another unit. A QR
factorisation with sorted rows and pivoted columns errs in each line by that line's own rounding (Cox and Higham,
1998), and the QR iteration then keeps the small singular values of its triangle (Drmač, 2017).
"""

import numpy as np
import scipy.linalg

from lrmodel.linalg.arrays import EPS, Array, adjoint, squares
from lrmodel.linalg.lapack import routine
from lrmodel.linalg.lowrank import LowRank


def qr(A: Array) -> tuple[Array, Array]:
    """A = Q T with orthonormal Q, where the rows of T descend in size. T is a triangle with its columns permuted."""
    k = min(A.shape)
    by_size = np.argsort(-abs(A).max(axis=1, initial=0))
    Q = np.empty((len(A), k), A.dtype)
    T = np.empty((k, A.shape[1]), A.dtype)
    if k:
        work = 64 * (A.shape[1] + 1)  # room for blocked code
        reflectors, pivots, scales, *_ = routine("geqp3", A.dtype)(A[by_size], work, overwrite_a=True)
        T[:, pivots - 1] = np.triu(reflectors[:k])
        Q[by_size] = routine("orgqr", A.dtype)(reflectors[:, :k], scales, work, overwrite_a=True)[0]
    return Q, T


def svd(A: Array) -> LowRank:
    """The thin SVD, zeros included."""
    Q, T = qr(A)
    if not T.size:
        return LowRank.zero(A.shape, A.dtype)
    P, square = qr(adjoint(T))
    V, s, Uh = scipy.linalg.svd(square, check_finite=False, lapack_driver="gesvd")
    return LowRank(Q @ adjoint(Uh), s, P @ V)


def product(L: Array, R: Array) -> LowRank:
    """L Rᴴ, accurate to rounding however ill-conditioned the factors are."""
    Q, T = qr(R)
    X = svd(L @ adjoint(T))
    return without_rounding(LowRank(X.U, X.s, Q @ X.V), 4 * EPS)


def without_rounding(X: LowRank, share: float) -> LowRank:
    """X without the last singular values, as far as they make up at most this share of every row and column."""
    if not X.rank or X.s[-1] > share * X.s[0]:
        return X
    parts = squares(np.vstack([X.U, X.V]) * (X.s / (X.s[0] or 1)))
    matters = (parts > share**2 * parts.sum(axis=1, keepdims=True)).any(axis=0)
    return X.leading(int(np.flatnonzero(matters).max(initial=-1)) + 1)
