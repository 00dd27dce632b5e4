"""Least-norm corrections by conjugate gradients."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from lrmodel.linalg.arrays import Array

Map = Callable[[Array], Array]


def solve_semidefinite(times: Map, rhs: Array, precondition: Map, accuracy: float, steps: int) -> Array:
    """An approximate u with times(u) = rhs, or 0 if the iteration breaks down, as it can where there is no solution."""
    A, M = (LinearOperator((len(rhs), len(rhs)), apply, dtype=float) for apply in (times, precondition))
    u, _ = cg(A, rhs, rtol=accuracy, maxiter=steps, M=M)
    return u if np.isfinite(u).all() else np.zeros_like(rhs)
