"""Matrices known by their products, and their leading singular vectors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lrmodel.linalg import graded
from lrmodel.linalg.arrays import EPS, Array, adjoint, column_inner, inner
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import GUARD, filled, outside, ritz
from lrmodel.linalg.pattern import Pattern

Map = Callable[[Array], Array]

_BLOCK_CELLS = 1 << 22  # entries that are held at a time
_RESIDUAL = 1e-9  # of the least wanted eigenvalue of AᴴA; the values' own error is about its square
_RESOLUTION = 3e-10  # of the largest: `ritz` sees no smaller residual
_SPREAD = 1e-5  # of the largest: smaller eigenvalues are sought again, with the larger ones taken out
_DEPTH = 6  # block Lanczos steps between restarts; the basis takes that many blocks of memory
_MOST_ROUNDS = 200  # restarts, which only clustered singular values use up


@dataclass(frozen=True, eq=False)
class Implicit:
    """A matrix A, given by the maps R ↦ A R and L ↦ Aᴴ L. They are not closures, so that it pickles."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    times: Map
    adjoint_times: Map

    @classmethod
    def of(cls, A: Array) -> "Implicit":
        """A dense matrix."""
        return cls(A.shape, A.dtype, partial(np.matmul, A), partial(_adjoint_times, A))

    @classmethod
    def on(cls, pattern: Pattern, y: Array) -> "Implicit":
        """The matrix that is y on the pattern and zero elsewhere."""
        return cls(pattern.shape, y.dtype, partial(pattern.times, y), partial(pattern.adjoint_times, y))

    @property
    def pattern(self) -> Pattern:
        """No entries are stored. With this, `gram` and `gram_times`, it can stand in for an `Operator`."""
        return Pattern(self.shape, *np.zeros((2, 0), np.int32))

    def transposed(self) -> "Implicit":
        """Aᴴ."""
        return Implicit(self.shape[::-1], self.dtype, self.adjoint_times, self.times)

    def over(self, unit: float) -> "Implicit":
        """A / unit."""
        return Implicit(self.shape, self.dtype, *(partial(_over, f, unit) for f in (self.times, self.adjoint_times)))

    def minus(self, X: LowRank) -> "Implicit":
        """A − X."""
        L, R = X.U * X.s, X.V
        return Implicit(
            self.shape, self.dtype, partial(_minus, self.times, L, R), partial(_minus, self.adjoint_times, R, L)
        )

    def deflated(self, V: Array) -> "Implicit":
        """A (I − V Vᴴ), for orthonormal V."""
        return Implicit(
            self.shape,
            self.dtype,
            partial(_after, self.times, partial(outside, V)),
            partial(_after, partial(outside, V), self.adjoint_times),
        )

    def gram_times(self, R: Array) -> Array:
        """AᴴA R."""
        return self.adjoint_times(self.times(R))

    def columns(self) -> Iterator[Array]:
        """A, a few columns at a time."""
        n, width = self.shape[1], max(1, _BLOCK_CELLS // max(self.shape))
        for first in range(0, n, width):
            yield self.times(np.eye(n, min(width, n - first), -first, self.dtype))

    def gram(self) -> Array:
        """AᴴA, dense."""
        return np.hstack([self.adjoint_times(block) for block in self.columns()])

    def dense(self) -> Array:
        """A as an array."""
        return np.hstack(list(self.columns()))

    def norm(self) -> float:
        """‖A‖, from one product for each column."""
        return math.sqrt(sum(inner(block, block) for block in self.columns()))

    def projected(self, V: Array) -> LowRank:
        """A V Vᴴ, for orthonormal V: the nearest matrix whose rows lie in V's span."""
        return graded.product(self.times(V), V)

    def polished(self, X: LowRank) -> LowRank:
        """A truncated SVD after a step of subspace iteration, which leaves each row and column its own rounding."""
        return self.projected(graded.qr(self.adjoint_times(X.U))[0]) if X.rank else X


def svd_rounding(shape: tuple[int, ...]) -> float:
    """The error of a computed singular value, relative to the largest."""
    return 2 * math.sqrt(max(shape)) * EPS


def _adjoint_times(A: Array, L: Array) -> Array:
    return adjoint(adjoint(L) @ A)  # conjugates the small factor, and not A


def _over(f: Map, unit: float, B: Array) -> Array:
    return f(B) / unit


def _minus(f: Map, L: Array, R: Array, B: Array) -> Array:
    return f(B) - L @ (adjoint(R) @ B)


def _after(f: Map, g: Map, B: Array) -> Array:
    return f(g(B))


def approach(
    A: Implicit, count: int, rng: np.random.Generator, start: Array | None = None, noise: float = 0
) -> Iterator[Array]:
    """Ever better estimates of A's `count` leading right singular vectors, followed by a few of the next.

    This is block Lanczos with restarts. It proves nothing: a larger singular value may have been missed.
    `noise` is the rounding error of a product with a unit vector, if A is what is left of a larger matrix.
    """
    n = A.shape[1]
    V = filled(np.zeros((n, 0), A.dtype) if start is None else start, min(count + GUARD, n), rng)
    for _ in range(_MOST_ROUNDS):
        values, V = ritz(A.gram_times, V, _DEPTH)
        V = np.linalg.qr(V)[0]
        yield V
        residual = outside(V, A.gram_times(V[:, :count]))
        goal = max(
            _RESIDUAL * values[:count].min(initial=np.inf), _RESOLUTION * values[0], noise * math.sqrt(values[0])
        )
        if column_inner(residual, residual).max(initial=0) <= goal**2:
            break
    large = int(np.count_nonzero(values > _SPREAD * values[0]))
    if 0 < large < count:
        noise = max(noise, svd_rounding(A.shape) * math.sqrt(values[0]))
        top = np.linalg.qr(A.gram_times(V[:, :large]))[0]
        for rest in approach(A.deflated(top), count - large, rng, V[:, large:], noise):
            yield np.linalg.qr(np.hstack([top, rest]))[0]


def leading_vectors(
    A: Implicit, count: int, rng: np.random.Generator, start: Array | None = None, noise: float = 0
) -> Array:
    """The last estimate of `approach`."""
    for V in approach(A, count, rng, start, noise):
        latest = V
    return latest
