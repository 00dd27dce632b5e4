"""Lower bounds on the trailing singular values of a matrix."""

import numpy as np

from lrmodel.linalg import graded
from lrmodel.linalg.arrays import EPS, Array, adjoint
from lrmodel.linalg.implicit import svd_rounding
from lrmodel.linalg.lowrank import LowRank

_HARMLESS_MARGIN = 0.01  # of `tol`: a margin for rounding that is not worth removing
_DOMINANT = 1e3  # singular values this far above the tail are taken out


def tail(A: Array, rank: int, tol: float) -> Array:
    """Lower bounds on the singular values after the first `rank`, even if A's entries are themselves rounded.

    They are sharp to `tol` where doubles allow it.
    """
    s = np.linalg.svd(A, compute_uv=False)
    low = plain_tail(s, rank, A.shape)
    if not len(low) or low[0] >= (1 - _HARMLESS_MARGIN * tol) * s[rank]:
        return low
    return np.maximum(low, deflated_tail(A, graded.svd(A), rank))


def plain_tail(s: Array, rank: int, shape: tuple[int, ...]) -> Array:
    """The computed singular values after the first `rank`, less the rounding of the largest."""
    return np.maximum(s[rank:] - svd_rounding(shape) * s[0], 0)


def deflated_tail(A: Array, svd: LowRank, rank: int) -> Array:
    """The same from what is left of A without its dominant part, so that the rounding of that part hides nothing.

    `svd` is a full, graded SVD of A.
    """
    dominant = int(np.count_nonzero(svd.s[:rank] > _DOMINANT * svd.s[rank:].max(initial=0)))
    by_columns = _after_deflation(A, svd, dominant)
    by_rows = _after_deflation(adjoint(A), LowRank(svd.V, svd.s, svd.U), dominant)
    return np.maximum(by_columns, by_rows)[rank - dominant :].clip(0)


def _after_deflation(A: Array, svd: LowRank, k: int) -> Array:
    """Lower bounds on the singular values after the k-th. They are sharp if A's large entries lie in few columns.

    With A = U₁S₁V₁ᴴ + D, the singular values of A are at least those of A V = [U₁S₁ + D V₁, D V₂]. That is within
    factors near the identity of [U₁S₁, (I − U₁U₁ᴴ) D V₂], whose two blocks are orthogonal. Such factors change each
    singular value in proportion to its own size.
    """
    U, s, V, rounding = svd.U[:, :k], svd.s[:k], svd.V, svd_rounding(A.shape)
    D = A - (U * s) @ adjoint(V[:, :k])
    # An entry of D errs by the rounding of its k + 1 terms, and by that of the entry of A itself.
    errors = EPS * (2 * abs(A) + (k + 1) / 2 * (abs(U) * s) @ abs(V[:, :k]).T) + rounding * abs(D)
    image, doubts = D @ V, errors @ abs(V)
    overlap = adjoint(U) @ image[:, k:]
    distortion = 2 * rounding + sum(np.linalg.norm(part / s) for part in (image[:, :k], doubts[:, :k], overlap.T))
    doubt = min(np.linalg.norm(doubts[:, k:]), np.linalg.norm(errors)) + rounding * np.linalg.norm(image[:, :k])
    rest = np.linalg.svd(image[:, k:] - U @ overlap, compute_uv=False)
    return np.minimum(rest, s.min(initial=np.inf)) - 2 * distortion * rest.max(initial=0) - doubt
