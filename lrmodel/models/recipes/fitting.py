"""What the models that are declared in cvxpy share: a weighted fit to observed entries."""

from typing import Any

import cvxpy as cp
import numpy as np

from lrmodel.data.coverage import Coverage
from lrmodel.data.estimates import Covered
from lrmodel.data.observations import Observations, observe
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.limits import require_dense
from lrmodel.linalg.pattern import Pattern


class Gaps(Covered):
    """A pattern's parts, and its rows and columns without data."""

    def __init__(self, pattern: Pattern) -> None:
        coverage = Coverage.of(pattern)
        self.parts, self.row_part, self.column_part = coverage.parts, coverage.row_part, coverage.column_part


def observe_square(data: Any, weights: Any, what: str) -> Observations:
    """The observed entries of a square matrix whose rows and columns stand for the same things."""
    found = observe(data, weights)
    m, n = found.pattern.shape
    if m != n:
        raise ValueError(f"{what} must be square, not {m} × {n}")
    rows, columns = found.labels.axes
    if rows is not None and columns is not None and set(rows) == set(columns) and not rows.equals(columns):
        raise ValueError(f"the rows and columns of {what} have the same labels in different orders")
    require_dense((m, n), "the model", "it is too large for that", 16)
    return found


def fit(fitted: Any, values: Array, weights: Array | None) -> tuple[Any, list[Any]]:
    """Σ w|fitted − values|² over the finite weights, and the constraint that fixes the others."""
    if weights is None:
        return cp.sum_squares(fitted - values), []
    fixed = np.flatnonzero(np.isinf(weights))
    objective = cp.sum_squares(cp.multiply(np.sqrt(np.where(np.isinf(weights), 0, weights)), fitted - values))
    return objective, [fitted[fixed] == values[fixed]] if len(fixed) else []
