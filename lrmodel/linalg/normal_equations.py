"""Solve (Aᵀ·diag(w)·A) x = r for one sparse A and many weights."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg

from lrmodel.linalg import dense_blocks, limits, sparse_rows
from lrmodel.linalg.arrays import Array

Solve = Callable[[Array], Array]

# Added to the diagonal, relative to it, so that a singular matrix has a solution too. Callers solve for
# corrections, which removes its effect.
_RIDGE = 1e-13
_DENSE_ORDER = 1500
_DENSE_ROWS = 8  # unknowns for each dense row, up to which a dense factorisation is faster than a sparse one
_LONG_ROW, _WORTH_SPLITTING = 16, 100_000  # entries of an average row, and of all rows
_FILL = 10  # a typical ratio of the factors' nonzeros to the matrix's
_HUB = 8  # times the usual degree. Such unknowns go last: the minimum-degree ordering takes quadratic time on them


class _Block(NamedTuple):
    rows: Array
    columns: Array
    matrix: Any


class NormalEquations:
    """Rows with one entry only add to the diagonal. In most models they are nearly all the rows."""

    def __init__(self, A: Any) -> None:
        limits.spend(A.nnz / limits.ENTRIES_PER_STEP)
        counts = np.diff(A.indptr)
        self.squares = A.power(2).T
        self._coupling = np.flatnonzero(counts > 1)
        self.couples = bool(len(self._coupling))
        self._single = counts == 1
        C = A[self._coupling]
        self._coupled = np.flatnonzero(np.bincount(C.indices, minlength=A.shape[1]))
        self._C = C if len(self._coupled) == A.shape[1] else C[:, self._coupled]

    @cached_property
    def _blocks(self) -> list[_Block]:
        """The coupling rows. Long ones are split into blocks that share no unknown, as the columns of A @ X do."""
        C, (k, n) = self._C, self._C.shape
        whole = _Block(np.arange(k), np.arange(n), _dense_if_faster(C))
        if isinstance(whole.matrix, np.ndarray) or C.nnz < max(_LONG_ROW * k, _WORTH_SPLITTING):
            return [whole]
        limits.spend(C.nnz / limits.ENTRIES_PER_STEP)
        # Each unknown is linked to the first one of its row.
        firsts = C.indices[C.indptr[:-1]]
        links = scipy.sparse.coo_array(
            (np.ones(C.nnz, bool), (np.repeat(firsts, np.diff(C.indptr)), C.indices)), (n, n)
        )
        count, labels = scipy.sparse.csgraph.connected_components(links, directed=False)
        if count == 1 or count * _LONG_ROW > n:
            return [whole]
        blocks = []
        for rows, columns in zip(_groups(labels[firsts]), _groups(labels), strict=True):
            own = C[rows]
            limits.spend(10 + own.nnz / limits.ENTRIES_PER_STEP)
            own = scipy.sparse.csr_array((own.data, np.searchsorted(columns, own.indices), own.indptr))
            blocks.append(_Block(rows, columns, _dense_if_faster(own)))
        return blocks

    def factorise(self, w: Array) -> Solve:
        """A solver for these weights. Some may be negative, as long as the matrix is positive semidefinite."""
        scale = self.squares @ np.abs(w)
        diagonal = self.squares @ (w * self._single) + np.where(scale > 0, _RIDGE * scale, 1)
        if not self.couples:
            return lambda r: r / diagonal
        inner = self._coupled_solver(diagonal[self._coupled], w[self._coupling], scale[self._coupled])
        if len(self._coupled) == len(diagonal):
            return inner
        diagonal[self._coupled] = 1

        def solve(r: Array) -> Array:
            x = r / diagonal
            x[self._coupled] = inner(r[self._coupled])
            return x

        return solve

    def _coupled_solver(self, d: Array, w: Array, scale: Array) -> Solve:
        if len(self._blocks) == 1:
            return _block_solver(self._blocks[0].matrix, d, w, scale)
        solvers = [_block_solver(C, d[columns], w[rows], scale[columns]) for rows, columns, C in self._blocks]

        def solve(r: Array) -> Array:
            x = np.empty_like(r)
            for block, own in zip(self._blocks, solvers, strict=True):
                x[block.columns] = own(r[block.columns])
            return x

        return solve


def _groups(labels: Array) -> list[Array]:
    """The places of each label, ascending."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def _dense_if_faster(C: Any) -> Any:
    return C.toarray() if C.shape[0] * C.shape[1] <= max(4 * C.nnz, 4000) else C


def _block_solver(C: Any, d: Array, w: Array, scale: Array) -> Solve:
    """Solves (diag(d) + Cᵀ·diag(w)·C) x = r."""
    limits.spend(10)
    if not w.all():
        C, w = C[np.flatnonzero(w)], w[w != 0]
    (k, n), Ct = C.shape, C.T
    fills = (
        scipy.sparse.issparse(C) and k > 300 and (np.bincount(C.indices) ** 2).sum() > 10 * C.nnz and C.nnz < k * n / 10
    )
    bare = np.count_nonzero(d <= 1e3 * _RIDGE * scale)  # unknowns that only the coupling rows hold
    if k < n and not fills and w.min(initial=1) > 0 and not bare:  # Woodbury's identity
        if scipy.sparse.issparse(C) and np.bincount(C.indices).max(initial=0) <= 1:  # no unknown is in two rows
            diagonal = C.power(2) @ (1 / d) + 1 / w
            return lambda r: (r - Ct @ (C @ (r / d) / diagonal)) / d
        small = _factorise(_gram(Ct, 1 / d), 1 / w)
        return lambda r: (r - Ct @ small(C @ (r / d))) / d
    singular = bare > k and isinstance(C, np.ndarray)  # only the dense factorisation copes with that
    if (n <= _DENSE_ORDER and not (fills and k < n)) or _DENSE_ROWS * _dense_rows(C) >= n or singular:
        return _factorise(_gram(C, w), d)
    # A dense row would fill the normal matrix, but not this larger one.
    C = scipy.sparse.csr_array(C)
    saddle = scipy.sparse.block_array([[None, C.T], [C, None]])
    large = _sparse_solver(saddle, np.concatenate([d, -1 / w]))
    return lambda r: large(np.concatenate([r, np.zeros(k)]))[:n]


def _dense_rows(C: Any) -> int:
    return len(C) if isinstance(C, np.ndarray) else int(dense_blocks.is_dense_row(C).sum())


def _gram(C: Any, w: Array) -> Any:
    """Cᵀ·diag(w)·C, as an array if a sparse product would take more multiplications than the array has entries."""
    if scipy.sparse.issparse(C):
        C = C.tocsr()
        if (np.diff(C.indptr).astype(float) ** 2).sum() <= C.shape[1] ** 2 or not _dense_rows(C):
            return sparse_rows.product(C.T.tocsr(), sparse_rows.scaled(C, w))
    return dense_blocks.gram(C, w)


def _factorise(M: Any, added: Array) -> Solve:
    """Solves (M + diag(added)) x = r, where that is positive definite."""
    if scipy.sparse.issparse(M):
        if M.nnz == np.count_nonzero(M.diagonal()):
            diagonal = M.diagonal() + added
            return lambda r: r / diagonal
        if len(added) > 200 and (len(added) > _DENSE_ORDER or M.nnz < 10 * len(added)):
            return _sparse_solver(M, added)
        M = M.toarray()
    if not len(added):
        return lambda r: r
    M[np.diag_indices_from(M)] += added + _RIDGE * np.abs(M.diagonal())
    return dense_blocks.solver(M)


def _sparse_solver(M: Any, added: Array) -> Solve:
    """A quasi-definite matrix needs no pivoting, so the order can serve sparsity alone."""
    matrix = scipy.sparse.csc_array(M + scipy.sparse.diags_array(added))
    degrees = np.diff(matrix.indptr)
    hubs = degrees > _HUB * np.median(degrees)
    rest = np.flatnonzero(~hubs)
    inner = _sparse_factors(matrix[rest][:, rest], "MMD_AT_PLUS_A")
    if not hubs.any():
        return inner.solve
    order = np.concatenate([rest[np.argsort(inner.perm_c)], np.flatnonzero(hubs)])
    whole = _sparse_factors(matrix[order][:, order], "NATURAL")
    back = np.argsort(order)
    return lambda r: whole.solve(r[order])[back]


def _sparse_factors(matrix: Any, ordering: str) -> Any:
    """The fill is not known beforehand, so a lack of memory shows only here."""
    limits.spend(matrix.nnz * _FILL / limits.ENTRIES_PER_STEP)
    try:
        return scipy.sparse.linalg.splu(matrix, ordering, diag_pivot_thresh=0, options={"SymmetricMode": True})
    except MemoryError:
        raise limits.TooLargeError(f"the factors of {matrix.shape[0]:,} equations do not fit in memory") from None
