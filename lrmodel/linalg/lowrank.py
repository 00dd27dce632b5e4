"""Matrices held as a thin singular value decomposition."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from lrmodel.linalg.arrays import EPS, Array, adjoint, column_inner, inner
from lrmodel.linalg.pattern import Pattern

# A Gram matrix resolves directions down to about the square root of this, relative to the longest.
_GRAM_RESOLUTION = 1e-13


def orthonormal(A: Array, passes: int = 2) -> Array:
    """An orthonormal basis of A's columns, without directions that rounding hides.

    Works through the Gram matrix, several times faster than a QR factorisation of a tall A. One pass
    leaves an error of eps·cond², and a second removes it.
    """
    for _ in range(passes):
        A = A @ _whitening(adjoint(A) @ A)
    return A


def _whitening(G: Array) -> Array:
    """W with Wᴴ G W = I."""
    lengths = np.sqrt(G.diagonal().real)
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(G / np.outer(lengths, lengths))
    keep = values > _GRAM_RESOLUTION * values.max(initial=0)
    return vectors[:, keep] / np.sqrt(values[keep]) / lengths[:, None]


@dataclass(frozen=True, eq=False)
class LowRank:
    """X = U·diag(s)·Vᴴ, with orthonormal U and V and positive, descending s."""

    U: Array
    s: Array
    V: Array

    @classmethod
    def zero(cls, shape: tuple[int, int], dtype: DTypeLike) -> "LowRank":
        """The zero matrix."""
        return cls(np.zeros((shape[0], 0), dtype), np.zeros(0), np.zeros((shape[1], 0), dtype))

    @classmethod
    def of(cls, X: Array) -> "LowRank":
        """A dense matrix, without the singular values that are rounding."""
        U, s, Vh = np.linalg.svd(X, full_matrices=False)
        return cls(U, s, adjoint(Vh)).above(EPS * max(X.shape) * s.max(initial=0))

    @classmethod
    def of_product(cls, L: Array, R: Array) -> "LowRank":
        """L Rᴴ, without forming it."""
        left, right = adjoint(L) @ L, adjoint(R) @ R
        A, B = _whitening(left), _whitening(right)
        core = cls.of(adjoint(A) @ left @ right @ B)
        return cls(L @ (A @ core.U), core.s, R @ (B @ core.V))

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.U), len(self.V)

    @property
    def rank(self) -> int:
        """The number of singular values held."""
        return len(self.s)

    def above(self, level: float) -> "LowRank":
        """The part whose singular values exceed `level`."""
        return self.leading(int(np.count_nonzero(self.s > level)))

    def leading(self, rank: int) -> "LowRank":
        """The part with the first `rank` singular values."""
        return LowRank(self.U[:, :rank], self.s[:rank], self.V[:, :rank])

    def shrunk(self, amount: float) -> "LowRank":
        """Every singular value reduced by `amount`: the proximal point of the nuclear norm."""
        kept = self.above(amount)
        return LowRank(kept.U, kept.s - amount, kept.V)

    def scaled(self, factor: float) -> "LowRank":
        """X times a positive number."""
        return LowRank(self.U, self.s * factor, self.V)

    def dense(self) -> Array:
        """X as an array."""
        return (self.U * self.s) @ adjoint(self.V)

    def on(self, pattern: Pattern) -> Array:
        """X's entries at the pattern's positions."""
        return pattern.sample(self.U, self.V * self.s)

    def nuclear_norm(self) -> float:
        """An upper bound on ‖X‖_* for any U and V, and its value for orthonormal ones."""
        return float(np.abs(self.s) @ np.sqrt(column_inner(self.U, self.U) * column_inner(self.V, self.V)))

    def inner(self, other: "LowRank") -> float:
        """⟨X, other⟩, for any U and V."""
        return inner(adjoint(self.V) @ other.V * other.s, self.s[:, None] * (adjoint(self.U) @ other.U))

    def distance(self, other: "LowRank") -> float:
        """‖X − other‖, accurate even where the two nearly cancel."""
        overlap = adjoint(self.V) @ other.V
        within = self.U * self.s - other.U @ (other.s[:, None] * adjoint(overlap))
        outside = (other.V - self.V @ overlap) * other.s
        return float(np.sqrt(inner(within, within) + inner(outside, outside)))
