"""Numbers such as -999, which instruments and surveys write in place of a gap."""

import numpy as np

from lrmodel.files.matrix import FileMatrix
from lrmodel.files.options import ReadOptions

_NINES = [float("9" * digits + tail) for digits in range(2, 10) for tail in ("", ".9", ".99")]
_CODES = [*_NINES, *(-code for code in _NINES), -32768.0, 1e20, 1e30, -1e30]
_APART = 2  # times the range of the other values, between them and a code


def require_no_codes(matrix: FileMatrix, options: ReadOptions) -> None:
    """Raise a ValueError if a usual code for a gap lies far from the other values, in half the columns that hold it.

    ``--missing none`` says that all such numbers are data. Sparse data count as one column.
    """
    values = matrix.values
    if "none" in options.missing or values.dtype.kind == "c":
        return
    large = values[(values >= _NINES[0]) | (values <= -_NINES[0])]
    for code in np.unique(large[np.isin(large, _CODES)]):
        is_code = values == code
        if matrix.is_dense:
            # A few of the columns tell as much as all, and each costs a pass over the entries.
            columns = [values[matrix.cols == k] for k in np.unique(matrix.cols[is_code])[:20]]
        else:
            columns = [values]
        apart = [_lies_apart(code, column if (column != code).any() else values) for column in columns]
        if 2 * sum(apart) >= len(apart):
            raise ValueError(
                f"holds {code:.12g} in {is_code.sum():,} place(s), far from the other values. "
                f"Pass --missing {code:.12g} if it marks a gap, or --missing none if it is data"
            )


def _lies_apart(code: float, values: np.ndarray) -> bool:
    """Tell whether a code alone is negative, or is far from the values both for their range and for its own size."""
    others = values[~np.isin(values, _CODES)]
    if not others.size:
        return False
    low, high = float(others.min()), float(others.max())
    distance = max(low - code, code - high)
    return bool(code < 0 <= low or (distance > _APART * (high - low) and distance > abs(code) / 2))
