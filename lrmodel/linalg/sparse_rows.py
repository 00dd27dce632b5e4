"""Operations on the rows of CSR arrays, and the sizes of their results before these are made.

Results may share arrays with their arguments. All keep their columns sorted, since SciPy would otherwise sort one of
them in place, and so scramble the other.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.limits import ENTRIES_PER_STEP, spend

_SAMPLED_ROWS = 16
_SLICE = 4_000_000  # multiplications of a product between two looks at the clock


def row_counts(matrix: Any, rows: Array) -> Array:
    """The number of nonzeros in these rows, where −1 stands for an empty row."""
    return np.where(rows >= 0, matrix.indptr[rows + 1] - matrix.indptr[rows], 0)


def taken(matrix: Any, rows: Array, counts: Array, factors: Array | None = None) -> Any:
    """The matrix of these rows, given their `row_counts`, and each times its factor if there are any."""
    pointers = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(counts, out=pointers[1:])
    entries = np.repeat(matrix.indptr[rows] - pointers[:-1], counts)
    entries += np.arange(len(entries))
    data = matrix.data[entries] if factors is None else matrix.data[entries] * np.repeat(factors, counts)
    return sp.csr_array((data, matrix.indices[entries], pointers), (len(rows), matrix.shape[1]))


def scaled(matrix: Any, factors: Array | float) -> Any:
    """Each row times its factor."""
    spend(len(matrix.data) / ENTRIES_PER_STEP)
    each = np.repeat(factors, np.diff(matrix.indptr)) if np.ndim(factors) else factors
    return sp.csr_array((matrix.data * each, matrix.indices, matrix.indptr), matrix.shape)


def stacked(matrices: Sequence[Any], width: int, shifts: Sequence[int] | None = None) -> Any:
    """Matrices one below another in `width` columns, each moved to the right by its shift."""
    if not matrices:
        return sp.csr_array((0, width))
    if len(matrices) == 1 and shifts is None:
        only = matrices[0]
        return sp.csr_array((only.data, only.indices, only.indptr), (only.shape[0], width))
    sizes = np.array([len(matrix.data) for matrix in matrices])
    spend(len(matrices) / 4 + sizes.sum() / ENTRIES_PER_STEP)
    heights = [matrix.shape[0] for matrix in matrices]
    columns = np.concatenate([matrix.indices for matrix in matrices])
    if shifts is not None:
        columns = columns + np.repeat(shifts, sizes)
    ends = np.concatenate([matrix.indptr[1:] for matrix in matrices]) + np.repeat(np.cumsum(sizes) - sizes, heights)
    data = np.concatenate([matrix.data for matrix in matrices])
    return sp.csr_array((data, columns, np.concatenate([[0], ends])), (sum(heights), width))


def multiplications(left: Any, right: Any) -> int:
    """The work of a product, which also bounds its nonzeros."""
    if len(left.indices) < right.shape[0]:
        return int(row_counts(right, left.indices).sum())
    return int(np.bincount(left.indices, minlength=right.shape[0]) @ np.diff(right.indptr))


def product_nonzeros(left: Any, right: Any) -> float:
    """An estimate of a product's nonzeros, from the share of the multiplications that they are in a few rows."""
    rows = np.searchsorted(left.indptr, np.linspace(0, left.nnz - 1, _SAMPLED_ROWS), side="right") - 1
    sample = left[np.unique(rows)]
    return multiplications(left, right) * ((sample @ right).nnz + 1) / (multiplications(sample, right) + 1)


def product(left: Any, right: Any) -> Any:
    """left @ right, in slices between which the time limit can end it."""
    work = multiplications(left, right)
    slices = min(work // _SLICE + 1, left.shape[0])
    if slices <= 1:
        spend(work / ENTRIES_PER_STEP)
        return _sorted(left @ right)
    parts, cuts = [], np.linspace(0, left.shape[0], slices + 1).astype(int)
    for first, last in itertools.pairwise(cuts):
        spend(work / slices / ENTRIES_PER_STEP)
        parts.append(_sorted(left[first:last] @ right))
    return stacked(parts, right.shape[1])


def _sorted(matrix: Any) -> Any:
    matrix.sort_indices()
    return matrix
