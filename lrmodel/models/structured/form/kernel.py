"""The equations R·S(p̂) = 0 of a structured problem, for any kernel R, in well-scaled unknowns."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from lrmodel.linalg import banded
from lrmodel.linalg.arrays import Array, inner, squares
from lrmodel.linalg.kernels import kernel
from lrmodel.linalg.limits import TooLargeError
from lrmodel.models.structured.form.problem import Structured

_MOST_BAND = 1 << 28  # numbers in a banded factor: 2 GiB if they are real


@dataclass(frozen=True, eq=False)
class Projection:
    """The v that minimises ‖v‖²_W + ‖G v + s‖²/softness, which for softness 0 is the least with G v + s = 0.

    Attributes
    ----------
    change, multiplier
        v and y, with W v + Gᴴ y = 0.
    cost, doubt
        That minimum, and by how much the last step of iterative refinement may have changed ‖v‖²_W.
    solve
        The factorised system.
    """

    change: Array
    multiplier: Array
    cost: float
    doubt: float
    solve: banded.Solve


class Equations:
    """B·S(p̂) = base + A v, where v is the change in the free parameters times the roots of their weights.

    The diagonal B, `balance`, makes a unit change in v count about equally in each row. Kernels here are those
    of the balanced matrix.
    """

    def __init__(self, form: Structured) -> None:
        self.shape = m, n = form.wide.shape
        self._data, self.free = form.data, np.flatnonzero(~form.fixed)
        weights = form.weights[self.free]
        self.scale = 1 / np.sqrt(np.where(weights > 0, weights, 1))
        A = (form.wide.linear[:, self.free] @ sp.diags_array(self.scale)).tocoo()
        base = form.wide(form.data)
        rows, columns = np.divmod(A.row, n)
        reach = np.sqrt(np.bincount(rows, squares(A.data), m) / np.maximum(np.bincount(rows, minlength=m), 1))
        self.exact_rows = exact = reach == 0
        size = np.linalg.norm(base, axis=1)
        typical = (size[~exact] / reach[~exact]).max(initial=0) or 1.0
        self.balance = 1 / np.where(exact, np.where(size > 0, size / typical, 1), reach)
        self.base, values = base * self.balance[:, None], A.data * self.balance[rows]
        self.A = sp.csr_array((values, (A.row, A.col)), A.shape)
        by_column = np.argsort(columns, kind="stable")
        self._entries = rows[by_column], values[by_column]
        self.corank = d = m - form.rank
        counts = np.tile(np.bincount(columns, minlength=n), d)
        self._pattern = np.tile(A.col[by_column], d), np.concatenate([[0], np.cumsum(counts)])
        # More equations than unknowns, even within one column, have solutions only for special kernels.
        self.may_be_independent = d * n <= len(self.free) and bool(counts.min() >= d)
        self.is_plain = not form.coupling and bool(weights.all())
        scale = sp.diags_array(self.scale)
        self.W = (scale @ form.coupling[0] @ scale if form.coupling else sp.diags_array((weights > 0) * 1.0)).tocsr()

    @staticmethod
    def of(form: Structured) -> "Equations":
        """The form's equations, which are set up once."""
        if form not in _KNOWN:
            _KNOWN[form] = Equations(form)
        return _KNOWN[form]

    def values(self, change: Array) -> Array:
        """p̂."""
        values = self._data.copy()
        values[self.free] += self.scale * change
        return values

    def matrix(self, change: Array) -> Array:
        """B·S(p̂)."""
        return self.base + (self.A @ change).reshape(self.shape)

    def jacobian(self, R: Array) -> Any:
        """G, which maps v to the change in R·B·S(p̂), by rows."""
        rows, values = self._entries
        data = (R.take(rows, axis=1) * values).ravel().astype(self.base.dtype, copy=False)
        return sp.csr_array((data, *self._pattern), (self.corank * self.shape[1], len(self.free)))

    def pulls(self, rows: Array, Y: Array) -> Array:
        """Aᵀ·vec(rows[j]ᵀ·Y[a]) in column (a, j), without forming those matrices."""
        out = np.zeros((len(self.free), len(Y), len(rows)), self.base.dtype)
        _add_pulls(self.A.indptr, self.A.indices, self.A.data, rows.T.copy(), Y.T.copy(), out)
        return out.reshape(len(out), len(Y) * len(rows))

    def project(self, R: Array, softness: float, stable: bool) -> Projection:
        """Project the data onto R's equations. Raises `LinAlgError` if the system is singular."""
        G, s = self.jacobian(R), (R @ self.base).ravel()
        if stable or not self.is_plain:
            solve = banded.by_elimination(self.W, G, softness, self._augmented_order)
        else:
            solve = banded.by_cholesky(G, softness, self._gram_order)
        v, y = solve(np.zeros(G.shape[1], G.dtype), -s)
        adjoint = G.conj().T
        for _ in range(1 + stable):
            dv, dy = solve(-(self.W @ v) - adjoint @ y, softness * y - s - G @ v)
            v, y = v + dv, y + dy
        pull = self.W @ v
        cost = inner(v, pull) + softness * inner(y, y)
        doubt = 2 * abs(inner(dv, pull)) + inner(dv, self.W @ dv)
        return Projection(v, y, cost if math.isfinite(cost) else math.inf, doubt, solve)

    @cached_property
    def _ones(self) -> Any:
        indices, starts = self._pattern
        return sp.csr_array((np.ones(len(indices)), indices, starts), (len(starts) - 1, len(self.free)), copy=True)

    @cached_property
    def _gram_order(self) -> banded.Order:
        return _admitted(self._ones @ self._ones.T)

    @cached_property
    def _augmented_order(self) -> banded.Order:
        return _admitted(sp.block_array([[abs(self.W), self._ones.T], [self._ones, None]]))


_KNOWN: WeakKeyDictionary[Structured, Equations] = WeakKeyDictionary()


@kernel
def _add_pulls(starts: Array, unknowns: Array, values: Array, left: Array, right: Array, out: Array) -> None:
    for t in range(len(right)):
        for i in range(len(left)):
            entry = i * len(right) + t
            for e in range(starts[entry], starts[entry + 1]):
                for a in range(right.shape[1]):
                    share, unknown = values[e] * right[t, a], np.uintp(unknowns[e])
                    for j in range(left.shape[1]):
                        out[unknown, a, j] += share * left[i, j]


def _admitted(pattern: Any) -> banded.Order:
    place, _, width = order = banded.narrow_order(pattern)
    if 3 * width * len(place) > _MOST_BAND:
        raise TooLargeError(
            f"this structure leads to {len(place):,} equations in a band of half width {width:,}, and the limit is "
            f'{_MOST_BAND // 3:,} for their product; use method="admm"'
        )
    return order
