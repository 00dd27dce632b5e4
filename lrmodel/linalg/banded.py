"""Sparse Hermitian systems that are banded in some order, and the least-norm problems that lead to them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy.sparse.csgraph import reverse_cuthill_mckee

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.kernels import compiled
from lrmodel.linalg.lapack import routine

Solve = Callable[[Array, Array], tuple[Array, Array]]
"""Maps columns (a, b) to (v, y) with W v + Gᴴ y = a and G v − softness·y = b."""

# The augmented system is best conditioned when W is scaled to G's least singular value (Björck), which is unknown.
# This guess lies midway, in digits, between the best G and the worst that can be solved.
_BALANCE = 2.0**-20
_RIDGE = 1e-14  # settles unknowns without weight that the equations leave open


class Order(NamedTuple):
    """Each unknown's place in a band, the unknown at each place (unsigned), and the band's half width."""

    place: Array
    unknowns: Array
    width: int


def narrow_order(pattern: Any) -> Order:
    """An order that makes a symmetric pattern a narrow band."""
    pattern = pattern.tocsr()
    unknowns = reverse_cuthill_mckee(pattern, symmetric_mode=True).astype(np.uintp)
    place, entries = np.argsort(unknowns), pattern.tocoo()
    return Order(place, unknowns, int(abs(place[entries.row] - place[entries.col]).max(initial=0)))


def by_cholesky(G: Any, softness: float, order: Order) -> Solve:
    """For W = I, through G Gᴴ: fast, but it squares G's condition. Raises `LinAlgError` if that is too much."""
    (place, unknowns, width), adjoint = order, G.conj().T.tocsr()
    gram = G @ adjoint
    i, j = np.repeat(place, np.diff(gram.indptr)), place[gram.indices]
    band = np.zeros((width + 1, len(place)), G.dtype, order="F")
    lower = i >= j
    band[(i - j)[lower], j[lower]] = gram.data[lower]
    band[0] += softness
    factor = scipy.linalg.cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)

    def solve(a: Array, b: Array) -> tuple[Array, Array]:
        y = G @ a
        y -= b
        if y.ndim == 1:
            y = routine("pbtrs", factor.dtype)(factor, y[unknowns], lower=True)[0][place]
        else:
            _substitute_cholesky(factor.T, unknowns, y)
        v = adjoint @ y
        return np.subtract(a, v, out=v), y

    return solve


def by_elimination(W: Any, G: Any, softness: float, order: Order) -> Solve:
    """For any W ⪰ 0 in CSR form, by pivoted elimination on the whole system. Raises `LinAlgError` if it is singular."""
    (place, unknowns, width), size = order, G.shape[1]
    balance = min(math.sqrt(softness), 1) or _BALANCE
    band = np.zeros((len(place), 3 * width + 1), G.dtype)
    band[place[:size], 2 * width], band[place[size:], 2 * width] = balance * _RIDGE, -softness / balance

    def add(i: Array, j: Array, values: Array) -> None:
        np.add.at(band.ravel(), j * (3 * width) + 2 * width + i, values)

    rows = np.repeat(place[size:], np.diff(G.indptr))
    columns = place[G.indices]
    add(rows, columns, G.data)
    add(columns, rows, G.data.conj())
    add(np.repeat(place[:size], np.diff(W.indptr)), place[W.indices], balance * W.data)
    factor, pivots, singular = routine("gbtrf", band.dtype)(band.T, width, width, overwrite_ab=True)
    if singular:
        raise np.linalg.LinAlgError("the equations are dependent")

    def solve(a: Array, b: Array) -> tuple[Array, Array]:
        x = np.empty((len(place), *b.shape[1:]), G.dtype)
        np.multiply(a, balance, out=x[:size])
        x[size:] = b
        if x.ndim == 1:
            x = routine("gbtrs", factor.dtype)(factor, width, width, x[unknowns], pivots)[0][place]
        else:
            _substitute_lu(factor.T, pivots, unknowns, x)
        x[size:] /= balance
        return x[:size], x[size:]

    return solve


# LAPACK's substitutions take one right-hand side at a time, in loops as short as the band is wide. These take a
# row of all of them at once, in place. Row j of `factor` is column j of LAPACK's band, for row `at[j]` of x.
_loop = partial(compiled, nogil=True, fastmath={"contract"}, error_model="numpy")


@partial(_loop, inline="always")
def _subtract(x: Array, target: int, factor: Any, source: int) -> None:
    if factor != 0:
        for c in range(x.shape[1]):
            x[target, c] -= factor * x[source, c]


@partial(_loop, inline="always")
def _divide(x: Array, target: int, divisor: Any) -> None:
    for c in range(x.shape[1]):
        x[target, c] /= divisor


@_loop
def _substitute_cholesky(factor: Array, at: Array, x: Array) -> None:
    n, width = factor.shape
    for j in range(n):
        _divide(x, at[j], factor[j, 0])
        for k in range(1, min(width, n - j)):
            _subtract(x, at[j + k], factor[j, k], at[j])
    for j in range(n - 1, -1, -1):
        for k in range(1, min(width, n - j)):
            _subtract(x, at[j], np.conj(factor[j, k]), at[j + k])
        _divide(x, at[j], factor[j, 0])


@_loop
def _substitute_lu(factor: Array, pivots: Array, at: Array, x: Array) -> None:
    n, width = len(factor), factor.shape[1] // 3
    for j in range(n):
        own, other = at[j], at[pivots[j]]
        for c in range(x.shape[1] if own != other else 0):
            x[own, c], x[other, c] = x[other, c], x[own, c]
        for k in range(1, min(width + 1, n - j)):
            _subtract(x, at[j + k], factor[j, 2 * width + k], own)
    for j in range(n - 1, -1, -1):
        _divide(x, at[j], factor[j, 2 * width])
        for k in range(1, min(2 * width, j) + 1):
            _subtract(x, at[j - k], factor[j, 2 * width - k], at[j])
