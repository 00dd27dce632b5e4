"""Read a positive semidefinite weight matrix, or its row and column factors."""

from typing import Any

import numpy as np
import scipy.sparse

from lrmodel.data import containers
from lrmodel.linalg.arrays import EPS, adjoint
from lrmodel.linalg.definite import congruent, factorised, shifted
from lrmodel.linalg.limits import require_dense
from lrmodel.linalg.pattern import Pattern

_SLACK = 1e-9  # an inverse covariance is symmetric and semidefinite only up to its rounding


def semidefinite(given: Any, name: str, order: int) -> Any:
    """A checked, Hermitian copy of a dense or sparse matrix. A vector stands for a diagonal."""
    W = scipy.sparse.csr_array(given) * 1.0 if scipy.sparse.issparse(given) else containers.numbers(given, name)
    if W.shape == (order,):
        W = scipy.sparse.diags_array(W).tocsr()
    if W.shape != (order, order):
        raise ValueError(f"{name} must have the shape {(order, order)}, not {W.shape}")
    W = W.astype(np.result_type(W.dtype, float))
    entries: Any = W.data if scipy.sparse.issparse(W) else W
    if not np.isfinite(entries).all():
        raise ValueError(f"{name} must be finite; to fix entries, give them infinite `weights`")
    if not entries.any():
        raise ValueError(f"{name} is zero, so every matrix would be optimal")
    # Each line is judged by its own diagonal entry. One without weight may hold the rounding of the largest.
    diagonal, largest = W.diagonal().real, abs(entries).max()
    scaled = congruent(W, np.where(diagonal > 0, diagonal, largest * 4 * EPS / _SLACK) ** -0.5)
    if abs(scaled - adjoint(scaled)).max() > _SLACK * max(abs(scaled).max(), 1):
        raise ValueError(f"{name} must be symmetric, or Hermitian if it is complex")
    if factorised(shifted(scaled, _SLACK)) is None:
        raise ValueError(f"{name} must be positive semidefinite, but has a negative eigenvalue")
    return congruent(W / 2 + adjoint(W) / 2, 1.0 * (diagonal > 0))


def factors(given: tuple[Any, ...], shape: tuple[int, int]) -> tuple[Any, Any]:
    """The row and column factors; None stands for an identity."""
    names = "the row factor of weight_matrix", "the column factor of weight_matrix"
    rows, columns = (
        semidefinite(np.ones(order) if part is None else part, name, order)
        for part, name, order in zip(given, names, shape, strict=True)
    )
    return rows, columns


def on_pattern(given: Any, pattern: Pattern) -> Any:
    """The weight matrix of the errors on `pattern`, in its order: dense, or sparse if it was given so."""
    (m, n), i, j = pattern.shape, pattern.rows, pattern.cols
    if is_pair(given):
        rows, columns = factors(given, pattern.shape)
        if scipy.sparse.issparse(rows) or scipy.sparse.issparse(columns):
            require_dense((rows.size, columns.size), "with gaps, the product of the factors", "give fewer couplings", 2)
            W = scipy.sparse.kron(columns.T, rows, format="csr")
        else:
            require_dense((len(i), len(i)), "with gaps, the product of the factors", "give them as sparse matrices", 4)
            return rows[np.ix_(i, i)] * columns.T[np.ix_(j, j)]
    else:
        W = semidefinite(given, "weight_matrix", m * n)
    places = j * np.int64(m) + i  # vec goes by columns
    return W[places][:, places]


def is_pair(given: Any) -> bool:
    """Whether a weight matrix is given as row and column factors."""
    return isinstance(given, tuple) and len(given) == 2
