"""The size that each entry of a matrix can be expected to have, in whatever units its row and column are."""

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.pattern import Pattern

_SWEEPS = 4
_ORDINARY_OFFSET = 30  # times the variation: ratings and most measurements are no larger


def line_sizes(pattern: Pattern, values: Array) -> tuple[Array, Array]:
    """A factor for each row and each column, whose products fit the sizes of the non-zero values.

    The fit is to the logarithms, so rescaling a line rescales its factor, and one outlier counts for little. A line
    of zeros gets the least factor.
    """
    (m, n), used = pattern.shape, values != 0
    if not used.any():
        return np.zeros(m), np.zeros(n)
    i = pattern.rows[used]
    j = pattern.cols[used]
    logs = np.log(abs(values[used]))
    columns = _means(logs, j, n) / 2  # where the data cannot tell a row's unit from a column's, each takes half
    for _ in range(_SWEEPS):
        rows = _means(logs - columns[j], i, m)
        columns = _means(logs - rows[i], j, n)
    return np.exp(rows), np.exp(columns)


def typical_sizes(pattern: Pattern, values: Array) -> Array:
    """Each value's size as its row and column suggest it. One that happens to be near 0 has no less rounding."""
    rows, columns = line_sizes(pattern, values)
    return rows[pattern.rows] * columns[pattern.cols]


def offset_free_sizes(pattern: Pattern, values: Array) -> Array:
    """Each value's size, but at most a few times what its row and column vary by, so that no offset inflates it.

    Constant data have no other scale than their size.
    """
    sizes = np.maximum(abs(values), typical_sizes(pattern, values))
    for lines, count in zip((pattern.rows, pattern.cols), pattern.shape, strict=True):
        member = np.zeros(count, values.dtype)
        member[lines] = values
        if (differences := values - member[lines]).any():
            sizes = np.minimum(sizes, _ORDINARY_OFFSET * typical_sizes(pattern, differences))
    return sizes


def _means(values: Array, lines: Array, count: int) -> Array:
    """The mean of each line's values, or the least mean where it has none."""
    members = np.bincount(lines, minlength=count)
    means = np.bincount(lines, values, count) / np.maximum(members, 1)
    return np.where(members, means, means[members > 0].min())
