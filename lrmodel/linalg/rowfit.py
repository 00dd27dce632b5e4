"""Weighted least squares on each row of a pattern: the L that brings L Vᵀ nearest to the data."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lrmodel.linalg import threads
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.grouping import Grouping
from lrmodel.linalg.kernels import dot, kernel
from lrmodel.linalg.pattern import Pattern

# A ridge of this much times a row's least weight changes no fit, and picks the least-norm solution where a
# row has too few entries to determine one.
_TIE_BREAK = 1e-17
_WORK_PER_THREAD = 2_000_000  # entries × rank²; less takes less time than waking a thread


class RowSolution(NamedTuple):
    """The best L for some V, its cost, the weighted residual w·(b − L Vᵀ), and what derivatives need."""

    L: Array
    cost: float
    residual: Array
    basis: Any


class RowFit:
    """Minimise Σ w|b − L Vᵀ|² + ridge·‖L‖² over L.

    Rows with the same columns and weights share a factorisation. A caller whose weights keep changing saves the
    search for them by passing one `Grouping.apart`.
    """

    def __init__(
        self, pattern: Pattern, values: Array, weights: Array, ridge: float = 0.0, apart: Grouping | None = None
    ) -> None:
        self.pattern = pattern
        self.values = values
        self.weights = weights
        self.ridge = ridge
        self._apart = apart
        self._groups = groups = apart or Grouping.alike(pattern, weights)
        self._layout = groups.order, groups.firsts, groups.offsets
        self._data = *self._layout, pattern.starts, pattern.cols, values, np.sqrt(weights), float(ridge)

    @cached_property
    def transposed(self) -> "RowFit":
        """The fit of V, given L."""
        pattern, order = self.pattern.flip
        apart = self._apart and self._apart.columns_apart
        return RowFit(pattern, self.values[order], self.weights[order], self.ridge, apart)

    def fit(self, V: Array, derivatives: bool = False) -> RowSolution:
        """Solve by a QR factorisation for each group. `gauss_newton` needs `derivatives`."""
        offsets, r = self._groups.offsets, V.shape[1]
        groups, distinct = len(offsets) - 1, int(offsets[-1])
        L = np.empty((self.pattern.shape[0], r), V.dtype)
        y = np.empty_like(self.values)
        basis = np.empty((r, distinct * derivatives), V.dtype)
        arguments = *self._data, np.ascontiguousarray(V), L, y, basis
        worthwhile = distinct * r * r // _WORK_PER_THREAD
        if worthwhile < 2:
            return RowSolution(L, _fit(0, groups, *arguments), y, basis)
        count = threads.shares(worthwhile)
        cuts = [*offsets.searchsorted([k * distinct // count for k in range(count)]).tolist(), groups]
        return RowSolution(L, sum(threads.run(lambda k: _fit(cuts[k], cuts[k + 1], *arguments), count)), y, basis)

    def gauss_newton(self, fitted: RowSolution) -> Array:
        """Σ Πᵢ ⊗ l̄ᵢlᵢᵀ as an (n, r, n, r) array, with blocks on and below the diagonal only.

        Πᵢ is row i's weights less the part that its own refit absorbs. This is Kaufman's approximation to
        half the Hessian of the cost in V.
        """
        n, r = self.pattern.shape[1], fitted.L.shape[1]
        H = np.zeros((n, r, n, r), fitted.L.dtype)
        entries, *by_column = self._groups.by_column
        _assemble(*self._layout, self.weights[entries], *by_column, fitted.L, fitted.basis, H)
        return H


@kernel
def _remove(q: Array, b: Array, length: int) -> complex:
    """Take the unit vector q's part out of b, and return its size."""
    part = dot(q, b, length)
    for e in range(length):
        b[e] -= part * q[e]
    return part


@kernel
def _fit(
    first: int, last: int, order: Array, firsts: Array, offsets: Array, starts: Array, cols: Array, values: Array,
    roots: Array, ridge: float, V: Array, L: Array, y: Array, basis: Array,
) -> float:  # fmt: skip
    """Modified Gram–Schmidt on [√w·V; √ridge·I], which is backward stable with the data as a last column."""
    n, r = V.shape
    Q = np.empty((r, n + r + 8), V.dtype)
    T = np.empty((r, r), V.dtype)
    b = np.empty(n + r + 8, V.dtype)
    cost = 0.0
    for g in range(first, last):
        at, k = starts[order[firsts[g]]], offsets[g + 1] - offsets[g]
        length = (k + r + 7) // 8 * 8
        least = np.inf
        root = roots[at : at + k]
        for e in range(k):
            least = min(least, root[e])
            for a in range(r):
                Q[a, e] = root[e] * V[cols[at + e], a]
        for a in range(r):
            q = Q[a]
            q[k:length] = 0
            q[k + a] = np.sqrt(ridge + _TIE_BREAK * least**2) if k else 1.0
            for c in range(a):
                T[c, a] = _remove(Q[c], q, length)
            T[a, a] = scale = 1 / np.sqrt(dot(q, q, length).real)
            for e in range(length):
                q[e] *= scale
            if basis.size:
                kept = basis[a, offsets[g] :]
                for e in range(k):
                    kept[e] = root[e] * q[e]
        for i in order[firsts[g] : firsts[g + 1]]:
            data, residual, row = values[starts[i] :], y[starts[i] :], L[i]
            for e in range(k):
                b[e] = root[e] * data[e]
            b[k:length] = 0
            for a in range(r):
                row[a] = _remove(Q[a], b, length)
            for e in range(k):
                residual[e] = root[e] * b[e]
            for a in range(r - 1, -1, -1):
                for c in range(a + 1, r):
                    row[a] -= T[a, c] * row[c]
                row[a] *= T[a, a]
            cost += (dot(b, b, k) + ridge * dot(row, row, r)).real  # the tie-break is no part of the cost
    return cost


@kernel
def _assemble(
    order: Array, firsts: Array, offsets: Array, weights: Array, cols: Array, starts: Array, groups: Array,
    places: Array, L: Array, basis: Array, H: Array,
) -> None:  # fmt: skip
    """One row of blocks at a time, as a product of the Π's rows with the groups' Σ l̄ lᵀ."""
    n, r = H.shape[0], H.shape[1]
    S = np.zeros((len(firsts) - 1, r * r), L.dtype)
    for g in range(len(S)):
        for i in order[firsts[g] : firsts[g + 1]]:
            for a in range(r):
                for c in range(r):
                    S[g, a * r + c] += np.conj(L[i, a]) * L[i, c]
    line, height = np.empty(n, L.dtype), 256  # so many groups at a time stay in cache
    for j in range(n):
        for top in range(starts[j], starts[j + 1], height):
            members = groups[top : min(top + height, starts[j + 1])]
            P = np.zeros((len(members), j + 1), L.dtype)
            moments = np.empty((len(members), r * r), L.dtype)
            for t, g in enumerate(members):
                place = places[top + t]
                k, into, where = place + 1 - offsets[g], P[t], cols[offsets[g] :]
                line[:k] = 0
                for a in range(r):
                    own, others = basis[a, place], basis[a, offsets[g] :]
                    for e in range(k):
                        line[e] -= own * np.conj(others[e])
                for e in range(k):
                    into[where[e]] = line[e]
                into[j] += weights[place]
                for a in range(r * r):
                    moments[t, a] = S[g, a]
            blocks = P.T @ moments
            for a in range(r):
                for k in range(j + 1):
                    for c in range(r):
                        H[j, a, k, c] += blocks[k, a * r + c]
