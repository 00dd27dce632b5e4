"""Alternate between the matrices of low rank and those with the structure."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse.linalg

from lrmodel.linalg.arrays import Array
from lrmodel.models.structured.form.problem import Structured

_SETTLED = 1e-9  # the relative change at which the iteration ends


def iterates(form: Structured, values: Array) -> Iterator[Array]:
    """The parameters after each round. Fixed ones stay, and no other weight has an effect."""
    S, free = form.wide, ~form.fixed
    A = S.linear[:, free]
    sizes = scipy.sparse.linalg.norm(A, axis=0) if free.any() else np.zeros(0)
    sizes[sizes == 0] = 1
    A = A @ scipy.sparse.diags_array(1 / sizes)  # orthonormal if no entry mixes parameters: one step of LSQR
    while free.any():
        U, s, Vh = np.linalg.svd(S(values), full_matrices=False)
        tail = (U[:, form.rank :] * s[form.rank :]) @ Vh[form.rank :]
        change = scipy.sparse.linalg.lsqr(A, tail.ravel(), atol=1e-10, btol=1e-10)[0] / sizes
        values = values.copy()
        values[free] -= change
        yield values
        if np.linalg.norm(change) <= _SETTLED * np.linalg.norm(values):
            return
