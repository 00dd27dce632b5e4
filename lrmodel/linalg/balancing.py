"""Scale a matrix's rows and columns, so that small ones are not lost in the rounding of large ones."""

import numpy as np

from lrmodel.linalg.arrays import Array

_MOST_SWEEPS = 20  # each halves the logarithm of the imbalance


def balancing(sizes: Array) -> Array:
    """The matrix r·cᵀ that, dividing these nonnegative sizes, brings the largest of each line near 1 (Ruiz).

    A symmetric matrix gets r = c.
    """
    rows, columns = np.ones(sizes.shape[0]), np.ones(sizes.shape[1])
    for _ in range(_MOST_SWEEPS):
        balanced = sizes / rows[:, None] / columns
        by_row, by_column = (np.where(top > 0, top, 1) for top in (balanced.max(axis=1), balanced.max(axis=0)))
        if min(by_row.min(), by_column.min()) > 0.5 and max(by_row.max(), by_column.max()) < 2:
            break
        rows, columns = rows * np.sqrt(by_row), columns * np.sqrt(by_column)
    return np.outer(rows, columns)
