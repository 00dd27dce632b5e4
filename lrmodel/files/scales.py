"""One unit for columns that come in different ones."""

from dataclasses import replace

import numpy as np

from lrmodel.files.matrix import FileMatrix, listing

_UNEVEN = 10  # a ratio of spreads that columns in one unit seldom reach
_ENOUGH = 5  # fewer entries can lie close together by chance
_ROUNDING = 1e-12  # of a column's size: a smaller spread is that of a constant


def are_uneven(matrix: FileMatrix) -> bool:
    """Tell whether one column of a table varies so much more than another that a fit would ignore the other."""
    if not matrix.is_dense:
        return False
    spreads = _spreads(matrix.cols, matrix.values, matrix.shape[1])
    spreads = spreads[(spreads > 0) & (np.bincount(matrix.cols, minlength=len(spreads)) >= _ENOUGH)]
    return bool(spreads.size and spreads.max() / _UNEVEN > spreads.min())


def scaled(matrix: FileMatrix) -> FileMatrix:
    """Return the matrix with its `column_scales`, and a note of them."""
    scale = column_scales(matrix.cols, matrix.values, matrix.shape[1])
    largest = [matrix.column_labels[j] for j in np.argsort(-scale, kind="stable") if scale[j] > 1]
    note = (
        f"Scaled to one spread: column(s) {listing(largest)} are divided by powers of two up to {scale.max():.0f}. "
        "The penalty, value and error are in these units, and the output in the file's. See --no-scale."
    )
    return replace(matrix, scale=scale, notes=matrix.notes + [note] * bool(largest))


def column_scales(cols: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    """Return each column's spread over the least one, as the nearest power of two, by which division is exact."""
    spreads, scales = _spreads(cols, values, width), np.ones(width)
    if (varying := spreads > 0).any():
        exponents = np.log2(spreads[varying])
        scales[varying] = np.exp2(np.round(exponents - exponents.min()).clip(max=np.finfo(float).maxexp - 1))
    return scales


def _spreads(cols: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    """Return the standard deviation of each column, and 0 for a constant or empty one."""
    sizes = np.full(width, np.finfo(float).tiny)
    means = np.zeros(width, values.dtype)
    np.maximum.at(sizes, cols, abs(values))
    values, counts = values / sizes[cols], np.bincount(cols, minlength=width).clip(min=1)  # no square overflows
    np.add.at(means, cols, values)
    spreads = np.sqrt(np.bincount(cols, abs(values - (means / counts)[cols]) ** 2, width) / counts)
    return np.where(spreads > _ROUNDING, spreads * sizes, 0)
