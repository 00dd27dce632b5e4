"""Guess an exact solution from a close one. Every guess is tested in rational arithmetic."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import scipy.linalg

from lrmodel.core.rationals import Json, entries, fractions, rational_matrix, simplest
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.proof.reduced import Reduced

_SMALL_CELLS = 150  # up to here an optimal pair is sought in rational numbers
# How far a solver's pair may be from the exact one. Where the optimum is flat, that is the root of the gap.
_PAIR_ERRORS = (1e-8, 1e-5, 1e-3, 3e-2)
_REFINED_ERROR = 1e-11  # of a point after Gauss–Newton steps
_MOST_SKELETON_RANK = 40  # beyond it, the factors' denominators outgrow what a proof may hold


@dataclass(frozen=True, eq=False)
class Pair:
    """X = L·diag(d)·Rᵀ and y with YR = L and YᵀL = R that meet the optimality conditions on Ω, all in fractions."""

    L: Array
    d: list[Fraction]
    R: Array
    y: Array

    @property
    def point(self) -> Json:
        """X as part of a witness."""
        return {"left": fractions(self.L.flat), "scales": fractions(self.d), "right": fractions(self.R.flat)}


def exact_pair(reduced: Reduced, X: LowRank, y: Array) -> Pair | None:
    """For a small (E) or (P), the pair with small denominators near X and y, where y is on the scale of UVᵀ."""
    problem = reduced.problem
    if math.prod(problem.shape) > _SMALL_CELLS or problem.model not in ("exact", "penalised"):
        return None
    observed = (problem.rows, problem.cols)
    B = entries(problem.values)
    w = entries(problem.weights)
    variances = np.array([x and problem.nuclear_weight / x for x in w])
    for error in _PAIR_ERRORS:
        Y = np.full(problem.shape, Fraction(0))
        Y[observed] = [simplest(x, error) for x in y]
        if X.rank == 0:
            Y[observed] = np.where(w > 0, w * B / problem.nuclear_weight, Y[observed])
        fitted = B - variances * Y[observed]
        size = max(abs(fitted)) or 1
        M = np.array(
            [[size * simplest(x * reduced.unit / size, error) for x in map(Fraction, row)] for row in X.dense()]
        )
        M[observed] = fitted
        if (found := _symmetric_factors(M.T @ Y)) is not None:  # MᵀY = VΣVᵀ, and M = Y·VΣVᵀ
            d, R = found
            L = Y @ R
            if ((L * d) @ R.T == M).all() and (Y.T @ L == R).all():
                return Pair(L, d, R, Y[observed])
    return None


def _symmetric_factors(P: Array) -> tuple[list[Fraction], Array] | None:
    """d > 0 and R with P = R·diag(d)·Rᵀ, if there are any."""
    if (P != P.T).any():
        return None
    d, R = list[Fraction](), np.empty((len(P), 0), object)
    while (pivot := P[(k := np.argmax(P.diagonal())), k]) > 0:
        d, R = [*d, pivot], np.column_stack([R, P[k] / pivot])
        P = P - np.outer(P[k], P[k]) / pivot
    return None if P.any() else (d, R)


def exact_fit(reduced: Reduced, X: LowRank) -> Json | None:
    """A matrix of X's rank near X that may fit the data exactly, with nearly orthonormal factors.

    r rows and r columns determine a matrix of rank r, so only those are rounded.
    """
    problem, pattern, r = reduced.problem, reduced.embedding.pattern, X.rank
    if not 0 < r <= _MOST_SKELETON_RANK:
        return None
    m, n = pattern.shape
    scale = reduced.unit / reduced.grain
    values = problem.values
    rows, cols = _pivots(X.U, np.bincount(pattern.rows) == n), _pivots(X.V, np.bincount(pattern.cols) == m)
    address = pattern.sparse(np.arange(1, len(pattern) + 1))
    error = _REFINED_ERROR * float(min(scale, Fraction(2**60))) * X.s[0] * abs(X.U).max() * abs(X.V).max()

    def block(i: Array, j: Array) -> Any:
        def entry(k: int, x: float) -> Fraction:
            if k:
                return values.integers[k - 1] * values.unit / reduced.grain
            return simplest(Fraction(x) * scale, error)

        return rational_matrix(np.frompyfunc(entry, 2, 1)(address[i][:, j].toarray(), (X.U[i] * X.s) @ X.V[j].T))

    # Most data are not exactly of low rank, and one more row and column show that at once.
    outside = np.flatnonzero(~np.isin(pattern.rows, rows) & ~np.isin(pattern.cols, cols))[:1]
    if len(outside) and block(np.append(rows, pattern.rows[outside]), np.append(cols, pattern.cols[outside])).det():
        return None
    W = block(rows, cols)
    K = rational_matrix(np.linalg.inv(X.U[rows]).T / X.s)
    if not W.det():
        return None
    # In grains, M = C·W⁻¹·T for its columns C and rows T. R = TᵀK/scale is close to V, and L is what remains.
    R = block(rows, np.arange(n)).transpose() * K
    L = block(np.arange(m), cols) * (rational_matrix(np.diag(X.s)) * K.transpose() * W).inv()
    return {
        "left": fractions(L.entries()),
        "scales": fractions(map(Fraction, X.s), reduced.unit),
        "right": fractions(R.entries(), 1 / scale),
    }


def _pivots(U: Array, complete: Array) -> Array:
    """Rows that make a well-conditioned square block of U. Those without gaps need no rounding, and come first."""
    return scipy.linalg.qr(U.T * np.where(complete, 1e3, 1), mode="r", pivoting=True)[1][: U.shape[1]]
