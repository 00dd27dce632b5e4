"""Gram matrices and their factorisations by dense BLAS, in blocks between which the time limit can end them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from lrmodel.linalg import limits, sparse_rows
from lrmodel.linalg.arrays import Array, adjoint, dense

_BLOCK = 512  # rows or columns: enough for BLAS to run at full speed
_DENSE_SHARE = 1 / 16  # of a row's entries. BLAS does a multiplication a few hundred times faster than a sparse product


def is_dense_row(C: Any) -> Array:
    """Which rows of a CSR array are better multiplied as dense ones."""
    return np.diff(C.indptr) > _DENSE_SHARE * C.shape[1]


def gram(C: Any, weights: Array) -> Array:
    """Cᴴ·diag(weights)·C as an array, for an array or a CSR array C. Weights are real, and of any sign."""
    (k, n), dtype = C.shape, np.result_type(C.dtype, float)
    if max(k, n) <= _BLOCK:
        C = dense(C)
        return (adjoint(C) * weights) @ C
    needed = 3 * n * n * dtype.itemsize
    if not limits.fits(needed):
        raise limits.too_large(f"a dense matrix of order {n:,}", needed)
    dense_rows = is_dense_row(C) if sp.issparse(C) else np.ones(k, bool)
    upper = np.zeros((n, n), dtype, order="F")
    update = scipy.linalg.get_blas_funcs("herk" if dtype.kind == "c" else "syrk", (upper,))
    for sign in (1, -1):
        rows = np.flatnonzero(dense_rows & (sign * weights > 0))
        for first in range(0, len(rows), _BLOCK):
            own = rows[first : first + _BLOCK]
            limits.spend(len(own) * n * n / limits.FLOPS_PER_STEP)
            block = np.sqrt(sign * weights[own])[:, None] * dense(C[own])
            upper = update(sign, adjoint(block), 1, upper, overwrite_c=True)
    G = upper + adjoint(upper)
    G[np.diag_indices(n)] /= 2
    if len(rows := np.flatnonzero(~dense_rows & (weights != 0))):
        rest = C[rows]
        entries = sparse_rows.product(rest.conj().T.tocsr(), sparse_rows.scaled(rest, weights[rows])).tocoo()
        G[entries.row, entries.col] += entries.data
    return G


def cholesky(M: Array) -> Array | None:
    """The lower triangular L with L·Lᴴ = M; None unless M is positive definite."""
    L = np.zeros_like(M, order="F")
    for first in range(0, len(M), _BLOCK):
        last = min(first + _BLOCK, len(M))
        limits.spend(2 * (len(M) - first) * last * (last - first) / limits.FLOPS_PER_STEP)
        panel = M[first:, first:last] - L[first:, :first] @ adjoint(L[first:last, :first])
        try:
            corner = np.linalg.cholesky(panel[: last - first])
        except np.linalg.LinAlgError:
            return None
        below = scipy.linalg.solve_triangular(corner, adjoint(panel[last - first :]), lower=True, check_finite=False)
        L[first:last, first:last], L[last:, first:last] = corner, adjoint(below)
    return L


def solver(M: Array) -> Callable[[Array], Array]:
    """Solves M x = r for a real symmetric M that is positive definite, or misses that by rounding. May overwrite M."""
    if len(M) > _BLOCK and (L := cholesky(M)) is not None:
        solve = scipy.linalg.blas.dtrsv
        return lambda r: solve(L, solve(L, r, lower=True), lower=True, trans=True)
    limits.spend(len(M) ** 3 / limits.FLOPS_PER_STEP)
    factor, pivots, _ = scipy.linalg.lapack.dgetrf(M, overwrite_a=True)
    return lambda r: scipy.linalg.lapack.dgetrs(factor, pivots, r)[0]
