"""Subspace iteration from a CountSketch."""

import numpy as np

from lrmodel.linalg.arrays import EPS, Array, adjoint, gaussian
from lrmodel.linalg.implicit import Implicit
from lrmodel.linalg.kernels import kernel
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern, padded_width

_OVERSAMPLING = 4  # the fewest vectors beyond the rank; they speed up the last wanted one
_MOST_ROUNDS = 200
_GRAM_SPREAD = 1e-6  # down to which the Gram matrix, many times faster than an SVD, gives a basis good to 1e-10


def width(A: Implicit, rank: int) -> int:
    """The number of vectors to carry."""
    return min(padded_width(rank + _OVERSAMPLING, A.dtype), *A.shape)


def first_round(pattern: Pattern, y: Array, width: int, rng: np.random.Generator) -> Array:
    """A row space from a CountSketch and one round in single precision, which halves the memory traffic."""
    y = y.astype(np.complex64 if y.dtype.kind == "c" else np.float32)
    Z = np.linalg.qr(_count_sketch(pattern, y, width, rng))[0].astype(y.dtype)
    return pattern.gram_times(y, Z).astype(np.result_type(y, float))


def _count_sketch(pattern: Pattern, y: Array, buckets: int, rng: np.random.Generator) -> Array:
    """Yᴴ S plus as much noise, where S adds each row of Y, with a random sign, to one of the buckets.

    Two heavy rows in one bucket would hide a direction for good. With the noise, none starts out hidden.
    """
    m, n = pattern.shape
    sums = np.zeros((buckets, n), y.dtype)
    _scatter(pattern.starts, pattern.cols, y, rng.integers(buckets, size=m), rng.choice([-1.0, 1.0], m), sums)
    root_mean_square = np.linalg.norm(sums) / np.sqrt(sums.size)
    return adjoint(sums) + gaussian(rng, (n, buckets), np.result_type(y, float)) * root_mean_square


@kernel
def _scatter(starts: Array, cols: Array, y: Array, buckets: Array, signs: Array, sums: Array) -> None:
    for i in range(len(signs)):
        into = sums[buckets[i]]
        for e in range(starts[i], starts[i + 1]):
            into[cols[e]] += signs[i] * y[e]


def refined(A: Implicit, size: float, Z: Array, rank: int, accuracy: float) -> LowRank:
    """A projection X of A, of this rank, so that ‖A − X‖² = size² − ‖X‖², where `size` is ‖A‖.

    Each round projects onto a row space, at first Z's, and then onto the column space that this gives. It is the
    last once the second step gains little beside the excess that `accuracy` allows.
    """
    V = np.linalg.qr(Z)[0]
    for _ in range(_MOST_ROUNDS):
        Y, W, before = _columns(A.times(V))
        V, after, Th = np.linalg.svd(A.adjoint_times(Y) @ W, full_matrices=False)
        gains = (after**2 - before**2)[:rank]
        gain = gains[gains > 100 * EPS * after[0] * after[:rank]].sum()
        if gain <= accuracy * max(size**2 - after[:rank] @ after[:rank], after[rank:] @ after[rank:]):
            break
    return LowRank(Y @ (W @ adjoint(Th[:rank])), after[:rank], V[:, :rank]).above(EPS * max(A.shape) * after[0])


def _columns(Y: Array) -> tuple[Array, Array, Array]:
    """Two factors whose product is an orthonormal basis of Y's columns, and Y's singular values."""
    values, W = np.linalg.eigh(adjoint(Y) @ Y)
    if values[0] > _GRAM_SPREAD * values[-1]:
        return Y, W / np.sqrt(values), np.sqrt(values[::-1])
    U, s, _ = np.linalg.svd(Y, full_matrices=False)
    return U, np.eye(len(s)), s
