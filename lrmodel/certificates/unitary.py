"""Bounds for approximation in a unitarily invariant norm: the optimum is the norm of σ_{r+1}, σ_{r+2}, …."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lrmodel.certificates.base import Evidence, Lower, Upper
from lrmodel.certificates.leading import ceilings
from lrmodel.certificates.spectral_norm import CHOLESKY_ORDER
from lrmodel.forms.approximation.unitary import Unitary
from lrmodel.forms.base import Candidate
from lrmodel.forms.rounding import Enclosure, enclose
from lrmodel.linalg.arrays import EPS, Array, inner
from lrmodel.linalg.implicit import Implicit, leading_vectors
from lrmodel.linalg.lowrank import LowRank

_CANCELLED = 1e-8  # of ‖data‖²: a smaller difference has lost half its digits, and is summed entry by entry
_MOST_SUMMED_CELLS = 1 << 26


class Spectrum(NamedTuple):
    """Lower and upper bounds on the data's leading singular values."""

    low: Array
    high: Array


def origin(form: Unitary) -> Candidate:
    """X = 0. A dual point is a block of vectors near the leading right singular vectors."""
    X = LowRank.zero(form.shape, form.dtype)
    return Candidate(X, X.V, steps=0)


def upper(form: Unitary, X: LowRank, tol: float) -> Upper:
    """The objective of X, or for a large matrix an upper bound on it."""
    norm = form.norm
    if not form.admits(X, tol):
        return Upper(X, math.inf)
    if norm.p == 2:
        return Upper(X, _squared_distance(form, X) ** (norm.degree / 2))
    if form.factorised:
        return Upper(X, norm(np.linalg.svd(form.matrix - X.dense(), compute_uv=False) if X.rank else form.svd.s))
    if not (X.rank or form.spectral_estimate):
        return Upper(X, 0.0)
    assert norm.count is not None
    E, rng = form.operator.minus(X), np.random.default_rng(2)  # a stream that no solver draws from
    return Upper(X, norm(ceilings(E, leading_vectors(E, norm.count, rng, noise=_noise(form)), norm.count, tol, rng)[0]))


def settle(form: Unitary, best: Upper, tol: float) -> Upper:
    """The best point needs no change."""
    return best


def lower(
    form: Unitary, candidate: Candidate, tol: float, rng: np.random.Generator, worthwhile: Callable[[float], bool]
) -> Lower:
    """The optimum from a full SVD, or a lower bound on it from the candidate's vectors."""
    r, norm, A, vectors = form.rank, form.norm, form.operator, candidate.dual
    if form.factorised:
        s = form.svd.s
        return Lower(norm(np.maximum(s[r:] - form.rounding * s[0], 0)), Evidence.FLOAT, Spectrum(s, s))
    if vectors.shape[1] < r or not np.isfinite(vectors).all():
        return Lower(0.0, Evidence.FLOAT)
    V = np.linalg.qr(vectors[:, :r])[0]
    if norm.p != 2:
        # The singular values of A V are at most those of A, for any orthonormal V.
        assert norm.count is not None
        following = leading_vectors(A.deflated(V), norm.count, rng, vectors[:, r:], _noise(form))
        low = np.linalg.svd(A.times(np.linalg.qr(np.hstack([V, following]))[0]), compute_uv=False)
        # The bound is certain, but the value rests on a norm test.
        tested = Evidence.FLOAT if form.shape[1] <= CHOLESKY_ORDER else Evidence.PROBABILISTIC
        return Lower(norm(np.maximum(low[r:] - form.rounding * low[0], 0)), tested, Spectrum(low, low[:0]))
    high, evidence = ceilings(A, vectors, r, tol, rng)
    X = A.projected(V)
    excess = max(inner(high[:r], high[:r]) - inner(X.s, X.s), 0)
    bound = max(_squared_distance(form, X) - excess - 8 * EPS * inner(X.s, X.s), 0)
    return Lower(bound ** (norm.degree / 2), evidence, Spectrum(X.s, high))


def enclosure(form: Unitary, upper: Upper, lower: Lower) -> Enclosure:
    """The error's norm moves by the rounding of the data's."""
    error = np.array(form.error(upper.value))
    return enclose(lambda e: float(e) ** form.norm.degree, error, 2 * float(np.linalg.norm(upper.point.s)))


def is_cheap(form: Unitary) -> bool:
    """A bound costs as much as the solve."""
    return False


def _noise(form: Unitary) -> float:
    """The rounding of a product with the data."""
    return form.rounding * form.spectral_estimate


def _squared_distance(form: Unitary, X: LowRank) -> float:
    if form.factorised or not isinstance(form.data, Implicit):
        E = form.matrix - X.dense() if form.frame is None else form.frame.residual(X)
        return inner(E, E)
    total = form.frobenius**2
    squared = total - 2 * inner(X.U * X.s, form.data.times(X.V)) + X.inner(X) if X.rank else total
    if squared < _CANCELLED * total and math.prod(form.shape) <= _MOST_SUMMED_CELLS:
        return form.data.minus(X).norm() ** 2
    return max(squared, 0)
