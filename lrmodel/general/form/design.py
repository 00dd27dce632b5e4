"""The matrix of a least-squares fit in which each equation has the same few places for unknowns."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lrmodel.linalg.arrays import Array

_DENSE_ORDER, _DENSE_ROWS = 200, 5000  # up to here, sums by `bincount` take less time than a sparse product


class Design(NamedTuple):
    """Row i has `factors[i]` in the columns `unknowns[i]`, of which there are `width`. A repeated column adds up."""

    unknowns: Array
    factors: Array
    width: int

    def __matmul__(self, x: Array) -> Array:
        return (self.factors * x[self.unknowns]).sum(axis=1)

    def rows(self, rows: Array) -> "Design":
        """The design of some of the equations."""
        return Design(self.unknowns[rows], self.factors[rows], self.width)

    def normal_equations(self, says: Array, wanted: Array) -> tuple[Any, Array]:
        """Dᵀ·diag(says)·D, which is an array if it is small and sparse otherwise, and Dᵀ·diag(says)·wanted."""
        unknowns, factors, width = self
        weighted = factors * says[:, None]
        pull = np.bincount(unknowns.ravel(), (weighted * wanted[:, None]).ravel(), width)
        if width <= _DENSE_ORDER and len(says) <= _DENSE_ROWS:
            places = unknowns[:, :, None] * width + unknowns[:, None, :]
            entries = weighted[:, :, None] * factors[:, None, :]
            return np.bincount(places.ravel(), entries.ravel(), width**2).reshape(width, width), pull
        pointers = np.arange(len(says) + 1) * unknowns.shape[1]
        left, right = (
            sp.csr_array((M.ravel(), unknowns.ravel(), pointers), (len(says), width)) for M in (weighted, factors)
        )
        return (left.T @ right).tocsr(), pull
