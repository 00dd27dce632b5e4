"""Recognise the two structures whose low-rank members have a simple description: series and polynomials."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import depth_first_order

from lrmodel.linalg.arrays import Array

_MOST_SERIES = 10_000  # each costs a few library calls in every step; more are left to the kernel form


@dataclass(frozen=True, eq=False)
class Series:
    """The rank is at most r exactly when these series obey one recurrence of order r.

    Each part lists the parameters of one series in order. No parameter occurs twice.
    """

    parts: tuple[Array, ...]

    def window(self, rows: int) -> Array:
        """The parameters in their Hankel matrices with this many rows, side by side."""
        return np.hstack([np.lib.stride_tricks.sliding_window_view(part, rows).T for part in self.parts])


@dataclass(frozen=True, eq=False)
class Polynomials:
    """The rank is low enough when these polynomials share a factor of at least this degree."""

    parts: tuple[Array, ...]
    degree: int


def find_series(index: Array, rank: int) -> Series | None:
    """The series, if the matrix or its transpose is Hankel or Toeplitz blocks side by side, in any order of columns.

    The rank of such a matrix is concave in its number of rows. So while rows and each block's columns number
    more than `rank`, every window gives the same constraint. With `rank + 1` rows there is nothing to show.
    """
    if index.min() < 0:
        return None
    return _chains(index, rank) or _chains(index.T, rank)


def _chains(index: Array, rank: int) -> Series | None:
    if len(index) < 2:
        return None
    size, top = int(index.max()) + 1, index[0]
    after = np.full(size, -1, np.int32)
    after[index[:-1]] = index[1:]
    before = np.full(size, -1, np.int32)
    before[after[after >= 0]] = np.flatnonzero(after >= 0)
    if (after[index[:-1]] != index[1:]).any() or (before[index[1:]] != index[:-1]).any():
        return None
    # One more node leads to each series' first parameter, so that one walk visits them all in order.
    firsts, lasts = np.flatnonzero((after >= 0) & (before < 0)), np.flatnonzero((after < 0) & (before >= 0))
    if not len(firsts) or len(firsts) > _MOST_SERIES:
        return None
    links = np.flatnonzero(after >= 0)
    sources, targets = np.concatenate([links, np.full(len(firsts), size)]), np.concatenate([after[links], firsts])
    graph = sp.csr_array((np.ones(len(sources)), (sources, targets)), (size + 1, size + 1))
    order = depth_first_order(graph, size, return_predecessors=False)[1:].astype(np.intp)
    if len(order) < len(links) + len(lasts):  # the rest is circulant
        return None
    heads = np.flatnonzero(before[order] < 0)
    columns = np.diff(heads, append=len(order)) - len(index) + 1
    if np.count_nonzero(np.bincount(top)) != columns.sum() or (len(index) > rank + 1 and columns.min() <= rank):
        return None
    if len(heads) > 1 and columns.max() <= max(rank, 1):  # many short pieces, such as the columns of a plain matrix
        return None
    return Series(tuple(np.split(order, heads[1:])))


def find_polynomials(index: Array, rank: int) -> Polynomials | None:
    """The two polynomials, if the matrix or its transpose is a Sylvester matrix of them."""
    for matrix in (index, index.T):
        parts = tuple(column[column >= 0] for column in (matrix[:, 0], matrix[:, -1]))
        widths = [len(matrix) - len(part) + 1 for part in parts]
        least = len(parts[1]) - widths[0]
        degree = least + matrix.shape[1] - rank - 1
        joined = np.concatenate(parts)
        if sum(widths) != matrix.shape[1] or len(set(joined)) < len(joined) or not 0 < least <= degree:
            continue
        blocks = [
            np.pad(part, (shift, width - 1 - shift), constant_values=-1)
            for part, width in zip(parts, widths, strict=True)
            for shift in range(width)
        ]
        if degree < min(map(len, parts)) and np.array_equal(np.transpose(blocks), matrix):
            return Polynomials(parts, degree)
    return None
