"""A result's estimates, limited to the entries that the data say something about."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from lrmodel.core.result import Result
    from lrmodel.files.matrix import FileMatrix


def is_supported(result: Result, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Tell which entries have a chain of observations from their row to their column; index -1 has none."""
    part = result.details.row_part[rows]
    return (rows >= 0) & (cols >= 0) & (part >= 0) & (part == result.details.column_part[cols])


def count_unsupported(result: Result) -> int:
    """Return the number of entries that `is_supported` rejects, without forming the matrix."""
    parts = result.details.row_part, result.details.column_part
    heights, widths = (np.bincount(part[part >= 0], minlength=result.details.parts) for part in parts)
    return len(parts[0]) * len(parts[1]) - int(heights @ widths)


def estimate(matrix: FileMatrix, result: Result, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Return the model's value for each entry, or NaN where it would be no estimate."""
    supported = is_supported(result, rows, cols)
    found = result.predict(rows[supported], cols[supported]) if supported.any() else np.empty(0)
    values = np.full(len(rows), np.nan, found.dtype)
    values[supported] = found * matrix.units[cols[supported]]
    return values


def filled_matrix(matrix: FileMatrix, result: Result) -> np.ndarray:
    """Return the observed entries as they are, estimates in the gaps, and NaN where there is neither."""
    height, width = matrix.shape
    filled = np.where(
        is_supported(result, np.arange(height)[:, None], np.arange(width)), result.solution * matrix.units, np.nan
    )
    filled[matrix.rows, matrix.cols] = matrix.values
    return filled
