"""A certified c with ‖P_Ω H‖ ≥ c‖H‖ on the tangent space, from full factorisations that allow for their rounding."""

import math
from typing import Any

import numpy as np
import scipy.linalg

from lrmodel.checker.confinement import GAUGE
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.models.completion.uniqueness.tangent import DENSE_ORDER, Tangent

MOST_ORDER = 10_000  # of the one dense matrix, which then takes 800 MB
_SHARES = (0.1, 1e-3)  # of the least that a single row allows, to try as c²


def injectivity(tangent: Tangent) -> float:
    """c, or 0 if none is found.

    A large matrix is tested on a few of its columns. If those determine A, each other column's entries
    determine its own row of C. That gives a smaller c than the best, which costs little: it divides rounding errors.
    """
    (m, r), n = tangent.U.shape, len(tangent.V)
    if r == 0:
        return 1.0
    if len(tangent.pattern) < r * (m + n - r):
        return 0.0
    if tangent.order <= DENSE_ORDER:
        return math.sqrt(max(np.linalg.eigvalsh(tangent.normal)[0] - rounding(tangent.order), 0))
    W = tangent.pattern.sparse(np.ones(len(tangent.pattern))).tocsc()
    k = math.sqrt(max(np.linalg.eigvalsh(_grams(W.T, tangent.U)).min() - rounding(m), 0))
    if not (k and np.linalg.eigvalsh(_grams(W, tangent.V)).min() > rounding(n)):
        return 0.0
    most = min(n, MOST_ORDER // r)
    chosen, count = _covering(W, most), min(most, DENSE_ORDER // r)
    while not (c := _on_columns(W[:, chosen[:count]].toarray(), tangent.U, tangent.V[chosen[:count]])):
        if count == most:
            return 0.0
        count = min(most, count * 3 // 2 + 1)
    # ‖H‖ ≤ ‖A‖ + ‖C‖, and the other columns have k‖C_rest‖ ≤ ‖P_Ω H‖ + ‖A‖.
    return 1 / (math.sqrt(2) / c + (1 + 1 / c) / k)


def rounding(order: float) -> float:
    """Covers the error of forming and factorising a matrix of this order whose norm is at most GAUGE + 2."""
    return 16 * EPS * order * (GAUGE + 2)


def _outer(F: Array) -> Array:
    return (F[:, :, None] * F[:, None, :]).reshape(len(F), -1)


def _grams(W: Any, F: Array) -> Array:
    """For each row of the pattern W, Σ f fᵀ over the rows f of F that it observes."""
    return (W @ _outer(F)).reshape(-1, F.shape[1], F.shape[1])


def _covering(W: Any, count: int) -> list[int]:
    """Columns, each chosen to serve the rows that have the fewest entries so far."""
    need, chosen = np.ones(W.shape[0]), list[int]()
    for _ in range(count):
        scores = need @ W
        scores[chosen] = -1
        chosen.append(int(np.argmax(scores)))
        need *= 1 - 0.3 * W[:, [chosen[-1]]].toarray().ravel()
        need /= need.max()
    return chosen


def _on_columns(W: Array, U: Array, V: Array) -> float:
    """c with ‖W∘(AVᵀ + UCᵀ)‖² ≥ c²(‖A‖² + ‖C‖²) whenever VᵀC = 0, or 0. The rows of A are eliminated first."""
    (m, n), r = W.shape, U.shape[1]
    rows, columns = _grams(W, V), _grams(W.T, U)
    outer = _outer(U)
    Q = np.linalg.qr(V)[0]
    least = np.linalg.eigvalsh(rows).min()
    if least <= rounding(n) or W.sum() < r * (m + n - r):
        return 0.0
    S = np.empty((n, r, n, r))
    for t in (least * share for share in _SHARES):
        inverses = np.linalg.inv(rows - t * np.eye(r))
        for j in range(n):
            seen = np.flatnonzero(W[:, j])
            coupling = W[seen] * ((inverses[seen] @ V[j]) @ V.T)
            block = GAUGE * np.outer(Q @ Q[j], np.eye(r)) - coupling.T @ outer[seen]
            S[j] = block.reshape(n, r, r).transpose(1, 0, 2)
            S[j, :, j] += columns[j] - (t + rounding(m + n * r + r / least)) * np.eye(r)
        factor, failed = scipy.linalg.lapack.dpotrf(S.reshape(n * r, -1).T, overwrite_a=True, clean=False)
        if not failed and np.isfinite(factor.diagonal()).all():
            return math.sqrt(t)
    return 0.0
