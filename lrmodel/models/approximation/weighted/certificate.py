"""Upper and lower bounds for weighted least squares under a rank limit."""

import math
from collections.abc import Callable

import numpy as np

from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.leading_values import ceilings
from lrmodel.core.rounding import ROUNDING, Enclosure, enclose
from lrmodel.core.trailing_values import tail
from lrmodel.linalg.arrays import EPS, Array, inner
from lrmodel.linalg.implicit import Implicit, leading_vectors
from lrmodel.linalg.leading_squares import leading_squares
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation.forms.blocks import full_blocks, separable_below
from lrmodel.models.approximation.forms.fit import FULL_SVD_WORK
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.approximation.weighted.minorant import Minorant, Multiplier


def origin(form: Weighted) -> Candidate:
    """X = 0, and the bounds that need no multiplier."""
    return Candidate(LowRank.zero(form.shape, form.dtype), Multiplier(np.zeros_like(form.values), None), steps=0)


def upper(form: Weighted, X: LowRank, tol: float) -> Upper:
    """The objective of X, which is infinite unless it has the rank and the fixed entries."""
    value = form.value(X) if form.admits(X) else math.inf
    return Upper(X, value if math.isfinite(value) else math.inf)


def settle(form: Weighted, best: Upper, tol: float) -> Upper:
    """The best point needs no change."""
    return best


def lower(
    form: Weighted, candidate: Candidate, tol: float, rng: np.random.Generator, worthwhile: Callable[[float], bool]
) -> Lower:
    """The Lagrangian bound of a multiplier, or without one the bound from fully observed submatrices."""
    y, M = candidate.dual
    if form.rank == 0:
        return Lower(upper(form, origin(form).point, tol).value, Evidence.FLOAT)
    if M is None:
        return Lower(_from_blocks(form, tol), Evidence.FLOAT)
    minorant = Minorant.of(form, M)
    if minorant is None or not math.isfinite(inner(y, y)):
        return Lower()
    bound, evidence = _lagrangian(form, minorant, y, candidate.hint, tol, rng)
    return Lower(bound, evidence, candidate.dual) if bound > 0 else Lower(0.0, Evidence.FLOAT)


def enclosure(form: Weighted, upper: Upper, lower: Lower) -> Enclosure:
    """Each error moves by the rounding of its own terms, at a fixed entry against its multiplier."""
    X, fixed = upper.point, form.fixed
    e = form.residual(X)
    terms = form.terms(X)
    ridge = form.ridge * X.inner(X)
    ends = enclose(lambda e: max(inner(e, form.weigh(e)), 0) + ridge, e, terms)
    others = ridge if lower.dual is None else ridge + 2 * inner(abs(lower.dual.y[fixed]), terms[fixed])
    if form.coupling is not None:
        # W's own entries move too. That matters where it is singular, so that large errors cancel.
        counted = np.minimum(abs(e), form.sizes)
        others += inner(counted, abs(form.coupling) @ counted)
    return Enclosure(min(*ends, upper.value), max(*ends, upper.value)).widened(ROUNDING * others)


def is_cheap(form: Weighted) -> bool:
    """Solvers say when a bound is due."""
    return False


def _lagrangian(
    form: Weighted, minorant: Minorant, y: Array, hint: Array | None, tol: float, rng: np.random.Generator
) -> tuple[float, Evidence]:
    """A lower bound from any y.

    With e = b − x, eᴴE e ≥ 2⟨y, e⟩ − ⟨y, E⁻¹y⟩. What is then left of the objective is ‖√M∘X − Λ‖² plus a
    constant, for Λ = (N b + y)/√M, and under the rank limit that distance is at least Λ's tail.
    """
    b, M, ridge = form.values, minorant.M, form.ridge
    (m, n), r = form.shape, form.rank
    pull = ((M - ridge) * b + y) / np.sqrt(M)
    if m * n * n <= FULL_SVD_WORK or form.complete or 8 * r >= n:
        distance = tail(form.pattern.dense(pull), r, tol)
        evidence = Evidence.FLOAT
        squared = inner(distance, distance)
    else:
        A = Implicit.on(form.pattern, pull)
        high, evidence = ceilings(A, leading_vectors(A, r, rng) if hint is None else hint, r, tol, rng)
        squared = (1 - 4 * math.sqrt(m) * EPS) * inner(pull, pull) - leading_squares(high, r)
    terms = [
        squared,
        -inner(y, minorant.solve(y)),
        -inner(y, y / M),
        ridge * inner(b, (M - ridge) / M * b),
        2 * ridge * inner(y, b / M),
    ]
    return float(sum(terms) - 4 * math.sqrt(len(b)) * EPS * sum(map(abs, terms))), evidence


def _from_blocks(form: Weighted, tol: float) -> float:
    """The sum over disjoint submatrices of their least error, under separable weights no larger than their own."""
    if form.coupling is not None:
        return 0.0
    total = 0.0
    for block in full_blocks(form.pattern, form.rank):
        distance = tail(np.sqrt(separable_below(form.weights[block])) * form.values[block], form.rank, tol)
        total += inner(distance, distance)
    return total
