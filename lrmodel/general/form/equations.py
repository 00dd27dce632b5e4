"""The normal equations of a program's rows. Those of few rows are held densely, which saves SciPy's cost per call."""

from typing import Any

import numpy as np

from lrmodel.linalg import dense_blocks
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.normal_equations import NormalEquations, Solve

_DENSE_WORK = 2e6  # rows·columns², up to which a dense product takes less time than setting up a sparse one
_RIDGE = 1e-13  # as in `NormalEquations`


class DenseEquations:
    """Solves (Aᵀ·diag(w)·A) x = r, as `NormalEquations` does, for weights that are not negative."""

    def __init__(self, A: Array) -> None:
        self._A = A

    def factorise(self, w: Array) -> Solve:
        """A solver for these weights."""
        M = (self._A.T * w) @ self._A
        diagonal = M.diagonal()
        np.fill_diagonal(M, np.where(diagonal > 0, (1 + _RIDGE) * diagonal, 1))
        return dense_blocks.solver(M)


Equations = DenseEquations | NormalEquations


def equations_of(A: Any) -> Equations:
    """The faster of the two for a CSR array."""
    rows, columns = A.shape
    return DenseEquations(A.toarray()) if 0 < rows * columns**2 <= _DENSE_WORK else NormalEquations(A)
