"""Factorisations straight from LAPACK. For a small matrix, numpy's wrappers take longer than the work."""

from functools import cache
from typing import Any

import numpy as np
import scipy.linalg

from lrmodel.linalg.arrays import Array


@cache
def routine(name: str, dtype: np.dtype[Any]) -> Any:
    """The LAPACK routine of this name, without its letter, for a dtype."""
    return scipy.linalg.get_lapack_funcs(name, dtype=dtype)


def basis(A: Array) -> Array:
    """The Q of a tall A = QR: orthonormal columns, as many as A has, that span A's."""
    if not A.size:
        return A
    work = 64 * A.shape[1]  # room for blocked code
    reflectors, scales, *_ = routine("geqrf", A.dtype)(A, work)
    return np.ascontiguousarray(routine("orgqr", A.dtype)(reflectors, scales, work, overwrite_a=True)[0])
