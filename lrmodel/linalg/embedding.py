"""A complex completion as a real one of twice the size, in which x + iy is the block [[x, −y], [y, x]]."""

from dataclasses import dataclass

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern


def real_form(A: Array) -> Array:
    """The real matrix of twice the size."""
    return np.kron(A.real, np.eye(2)) + np.kron(A.imag, [[0, -1], [1, 0]])


@dataclass(frozen=True, eq=False)
class Embedding:
    """The real pattern, and the maps to it and back. For real data they change nothing.

    Attributes
    ----------
    order
        For each real position, its place in the list of all blocks; None for real data.
    """

    pattern: Pattern
    order: Array | None

    @classmethod
    def of(cls, pattern: Pattern, dtype: np.dtype) -> "Embedding":
        """The embedding for values of this type."""
        if dtype.kind != "c":
            return cls(pattern, None)
        rows = (2 * pattern.rows[:, None] + np.array([0, 0, 1, 1], np.int32)).ravel()
        cols = (2 * pattern.cols[:, None] + np.array([0, 1, 0, 1], np.int32)).ravel()
        order = np.lexsort((cols, rows))
        return cls(Pattern((2 * pattern.shape[0], 2 * pattern.shape[1]), rows[order], cols[order]), order)

    @property
    def copies(self) -> int:
        """The factor by which ranks and squared norms grow."""
        return 1 if self.order is None else 2

    def entries(self, y: Array) -> Array:
        """A vector on the pattern, made real."""
        return y if self.order is None else np.stack([y.real, -y.imag, y.imag, y.real], axis=1).ravel()[self.order]

    def point(self, X: LowRank) -> LowRank:
        """A matrix, made real."""
        if self.order is None:
            return X
        return LowRank(real_form(X.U), np.repeat(X.s, 2), real_form(X.V))

    def entries_back(self, y: Array) -> Array:
        """The vector whose embedding is nearest to y."""
        if self.order is None:
            return y
        a, b, c, d = y[np.argsort(self.order)].reshape(-1, 4).T
        return (a + d + 1j * (c - b)) / 2

    def point_back(self, X: LowRank) -> LowRank:
        """Factors, not orthonormal, of the matrix whose embedding is nearest to X."""
        return X if self.order is None else LowRank(X.U[::2] + 1j * X.U[1::2], X.s / 2, X.V[::2] + 1j * X.V[1::2])
