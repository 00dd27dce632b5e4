"""Upper bounds on a spectral norm. A partial SVD only suggests which bound to try."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from lrmodel.core.certificate import Evidence
from lrmodel.linalg.arrays import EPS, Array, adjoint, gaussian, inner
from lrmodel.linalg.lapack import routine
from lrmodel.linalg.lowrank import orthonormal
from lrmodel.linalg.operators import GUARD, Operator, filled, outside, ritz

# Orders of AᴴA up to which all its eigenvalues, or its Cholesky factor, take a few milliseconds.
EIGENVALUE_ORDER = 128
CHOLESKY_ORDER = 1200

# The chance that one random test accepts a false bound. A million of them stay below 1e-12.
_FAILURE = 1e-18
_VECTORS = 8
# P(χ² ≤ x) ≤ (x/2)^(k/2) / (k/2)! for k degrees of freedom.
_SMALLEST_OVERLAP = 2 * (_FAILURE * math.factorial(_VECTORS // 2)) ** (2 / _VECTORS)
_MOST_LANCZOS_STEPS = 600


class SpectralNorm:
    """Tests of ‖A‖₂ ≤ t for an operator with no more columns than rows.

    Parameters
    ----------
    hint
        Columns near A's leading right singular vectors. A poor hint loosens the bound, and never falsifies it.
    rng
        Must be independent of whatever produced A.
    """

    def __init__(self, A: Operator, hint: Array, rng: np.random.Generator) -> None:
        self._A, self._rng = A, rng
        m, n = A.pattern.shape
        self._rounding = 4 * (m + n) * EPS  # covers the error of forming and factorising AᴴA
        width = max(hint.shape[1], GUARD)
        self._exact = n <= max(EIGENVALUE_ORDER, 4 * width)
        # Beyond CHOLESKY_ORDER, factorise only while that costs less than a solver's passes over the data.
        factorise = self._exact or n <= CHOLESKY_ORDER or n**3 <= 2000 * len(A.pattern) * width
        self.evidence = Evidence.FLOAT if factorise else Evidence.PROBABILISTIC
        if self._exact:
            values = np.linalg.eigvalsh(self._gram, UPLO="U")
        else:
            values, self._leading = ritz(A.gram_times, filled(hint, width, rng), 3)
        self.estimate = math.sqrt(values.max(initial=0))

    def trials(self, margin: float) -> Iterator[float]:
        """Ever larger values of t to try, starting a relative `margin` above the estimate."""
        margin = 2 * self._rounding + (0 if self._exact else margin)
        while True:
            yield max(self.estimate, EPS) * (1 + margin)
            margin *= 4

    def at_most(self, t: float) -> bool:
        """True only if ‖A‖₂ ≤ t. False proves nothing."""
        t /= 1 + self._rounding
        if self._exact:
            return self.estimate <= t
        return self._cholesky(t * t) if self.evidence is Evidence.FLOAT else self._random(t * t)

    @cached_property
    def _gram(self) -> Array:
        return self._A.gram()

    def _cholesky(self, limit: float) -> bool:
        slack = -self._gram
        slack[np.diag_indices_from(slack)] += limit
        factor, failed = routine("potrf", slack.dtype)(slack.T, lower=True, overwrite_a=True, clean=False)
        return not failed and bool(np.isfinite(factor.diagonal()).all())

    def _random(self, limit: float) -> bool:
        """Split G = AᴴA by the leading vectors Q into [[H, Cᴴ], [C, D]].

        G ⪯ limit·I if H ≺ limit·I and the Schur complement S = D + C(limit·I − H)⁻¹Cᴴ ⪯ limit·I. The
        eigenvalues that crowd the limit are in H, so a few Lanczos steps bound S.
        """
        Q = orthonormal(self._leading)
        image = self._A.gram_times(Q)
        H = adjoint(Q) @ image
        values, vectors = np.linalg.eigh(H)
        if not values.max(initial=0) < limit:
            return False
        C = (image - Q @ H) @ (vectors / np.sqrt(limit - values))
        return self._below(lambda block: self._A.gram_times(block) + C @ (adjoint(C) @ block), Q, limit)

    def _below(self, apply: Callable[[Array], Array], Q: Array, limit: float) -> bool:
        """Whether the operator S, restricted to the complement of Q, has no eigenvalue above `limit`.

        The Lanczos recurrence from a Gaussian block Ω builds polynomials p with ‖p(S)Ω‖ = ‖Ω‖, whether or
        not its vectors stay orthogonal. So for S's top eigenpair (d, v), |p(d)|·‖vᴴΩ‖ ≤ ‖Ω‖, where ‖vᴴΩ‖² is
        χ²-distributed. While every p so far is positive at `limit`, the last grows from there on; once it
        is too large at `limit`, d lies below.
        """
        current = outside(Q, gaussian(self._rng, (len(Q), _VECTORS), Q.dtype))
        length = math.sqrt(inner(current, current))
        current /= length
        previous, beta, p_previous, p = np.zeros_like(current), 0.0, 0.0, 1.0
        for _ in range(_MOST_LANCZOS_STEPS):
            following = apply(current) - beta * previous
            alpha = inner(current, following)
            following = outside(Q, following - alpha * current)
            grown = (limit - alpha) * p - beta * p_previous
            beta = math.sqrt(inner(following, following))
            if not grown > 0:
                return False
            if grown * math.sqrt(_SMALLEST_OVERLAP) > beta * length:
                return True
            previous, current, p_previous, p = current, following / beta, p, grown / beta
        return False
