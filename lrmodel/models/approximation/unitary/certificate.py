"""Bounds for approximation in a unitarily invariant norm: the optimum is the norm of σ_{r+1}, σ_{r+2}, …."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.leading_values import ceilings, shortfall
from lrmodel.core.rounding import ROUNDING, Enclosure, enclose
from lrmodel.core.spectral_norm import CHOLESKY_ORDER
from lrmodel.core.trailing_values import deflated_tail, plain_tail
from lrmodel.linalg import graded
from lrmodel.linalg.arrays import EPS, Array, inner, squares
from lrmodel.linalg.implicit import Implicit, leading_vectors
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import GUARD
from lrmodel.models.approximation.unitary.form import Unitary

CANCELLED = 1e-8  # of ‖data‖²: a smaller difference has lost half its digits, and is summed entry by entry
_MOST_SUMMED_CELLS = 1 << 26  # beyond it that sum takes too long, and random probes bound it
# So many probes underestimate a squared norm by this factor with a probability below 1e-12.
_PROBES, _PROBE_MARGIN = 96, 4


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
    if not form.admits(X):
        return Upper(X, math.inf)
    if norm.p == 2:
        return Upper(X, _squared_distance(form, X).high ** (norm.degree / 2))
    if form.factorised:
        return Upper(X, norm(np.linalg.svd(form.residual(X), compute_uv=False) if X.rank else form.svd.s))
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
        low = plain_tail(s, r, form.shape)
        if candidate.final:  # the first bound has left the gap open
            s = form.graded_svd.s
            low = np.maximum(low, deflated_tail(form.matrix, form.graded_svd, r))
        return Lower(norm(low), Evidence.FLOAT, Spectrum(s, s))
    if vectors.shape[1] < r or not np.isfinite(vectors).all():
        return Lower(0.0, Evidence.FLOAT)
    V = graded.qr(vectors[:, :r])[0]
    if norm.p != 2:
        # The singular values of A V are at most those of A, for any orthonormal V.
        assert norm.count is not None
        following = leading_vectors(A.deflated(V), norm.count, rng, vectors[:, r:], _noise(form))
        image = A.times(graded.qr(np.hstack([V, following]))[0])
        low = graded.svd(image).s
        # The bound is certain, but the value rests on a norm test.
        tested = Evidence.FLOAT if form.shape[1] <= CHOLESKY_ORDER else Evidence.PROBABILISTIC
        return Lower(norm(plain_tail(low, r, form.shape)), tested, Spectrum(low, low[:0]))
    X = A.projected(V)
    excess, high, evidence = shortfall(A, X, r, vectors[:, r:], tol, rng)
    bound = max(_squared_distance(form, X).low - excess, 0)
    return Lower(bound ** (norm.degree / 2), evidence, Spectrum(X.s, high))


def enclosure(form: Unitary, upper: Upper, lower: Lower) -> Enclosure:
    """Each error moves by the rounding of its own terms."""
    X, norm = upper.point, form.norm
    if not form.has_entries or (norm.p != 2 and not form.factorised):
        return _enclosure_by_lines(form, upper)
    E, terms = form.residual(X), form.terms(X)
    if norm.p == 2:
        return enclose(lambda E: inner(E, E) ** (norm.degree / 2), E, terms)
    # Such a norm need not grow with each entry, so also move all that exceed their rounding by one common share.
    resolved = abs(E) > ROUNDING * terms
    share = np.min(terms[resolved] / abs(E[resolved]), initial=1 / ROUNDING)
    ends = [upper.value]
    for sizes in (terms, np.where(resolved, share * abs(E), terms)):
        ends += enclose(lambda E: norm(np.linalg.svd(E, compute_uv=False)), E, sizes)
    return Enclosure(min(ends), max(ends))


def _enclosure_by_lines(form: Unitary, upper: Upper) -> Enclosure:
    """For data that are known by products, the norm of each row's and each column's error moves by its rounding.

    The stricter of the two counts, so that neither a huge row nor a huge column excuses the others.
    """
    X, E = upper.point, form.operator.minus(upper.point)
    lows, highs = [], []
    for lines, factor in ((E, X.U), (E.transposed(), X.V)):
        errors = _row_norms(lines)
        sizes = np.linalg.norm(factor * X.s, axis=1)
        least = sizes[sizes > ROUNDING * sizes.max(initial=0)].min(initial=np.inf) if X.rank else 0.0
        low, high = enclose(lambda e: float(np.linalg.norm(e)), errors, 2 * np.maximum(sizes, least))
        if total := np.linalg.norm(errors):
            lows.append(low / total)
            highs.append(high / total)
    degree = form.norm.degree
    return Enclosure(upper.value * max(lows, default=0) ** degree, upper.value * min(highs, default=1) ** degree)


def is_cheap(form: Unitary) -> bool:
    """A bound costs as much as the solve."""
    return False


def _noise(form: Unitary) -> float:
    """The rounding of a product with the data."""
    return form.rounding * form.spectral_estimate


def _squared_distance(form: Unitary, X: LowRank) -> Enclosure:
    """Bounds on ‖data − X‖², which differ only where it cannot be summed entry by entry."""
    if form.has_entries:
        E = form.residual(X)
        return Enclosure(inner(E, E), inner(E, E))
    return implicit_distance(form.operator, form.frobenius, X)


def implicit_distance(A: Implicit, size: float, X: LowRank) -> Enclosure:
    """Bounds on ‖A − X‖², where `size` is ‖A‖."""
    total = size**2
    if not X.rank:
        return Enclosure(total, total)
    squared = total - 2 * inner(X.U * X.s, A.times(X.V)) + X.inner(X)
    rounding = 8 * EPS * total
    if squared >= CANCELLED * total:
        return Enclosure(squared - rounding, squared)
    if math.prod(A.shape) <= _MOST_SUMMED_CELLS:
        squared = A.minus(X).norm() ** 2
        return Enclosure(squared, squared)
    probed = _PROBE_MARGIN * float(np.sum(_row_norms(A.minus(X)) ** 2))
    return Enclosure(max(squared - rounding, 0), min(max(squared, 0) + rounding, probed))


def _row_norms(A: Implicit) -> Array:
    """Estimates of the rows' norms, from products with random vectors."""
    rng, total = np.random.default_rng(3), np.zeros(A.shape[0])  # a stream that no solver draws from
    for _ in range(_PROBES // GUARD):
        total += squares(A.times(rng.standard_normal((A.shape[1], GUARD)).astype(A.dtype))).sum(axis=1)
    return np.sqrt(total / _PROBES)
