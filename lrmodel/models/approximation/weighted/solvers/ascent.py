"""Multipliers for the Lagrangian bound: that of a local minimum, and the best by dual ascent."""

from itertools import islice

import numpy as np
import scipy.sparse

from lrmodel.core.solver import Request
from lrmodel.linalg.arrays import Array, inner
from lrmodel.linalg.definite import Solve, factorised, shifted
from lrmodel.linalg.implicit import Implicit, approach
from lrmodel.linalg.leading_squares import shrink_leading
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.approximation.weighted.minorant import Minorant, Multiplier

_WORK = 1e9  # in all, with m·n² for a step: under a second
_FEWEST_STEPS, _MOST_STEPS = 10, 2000  # if the work does not cover the first, the ascent is not begun
_RESIDUAL = 1e-7  # ADMM's relative primal and dual residuals at which it has converged
_BALANCE_EVERY = 10  # steps between changes of the penalty, each of which may cost a factorisation


def multiplier(
    form: Weighted, minorant: Minorant, X: LowRank, pull: Array, rng: np.random.Generator
) -> tuple[Multiplier, Array | None]:
    """The multiplier of a local minimum X with the weighted residual `pull`, and vectors that help to check it.

    If any multiplier closes the gap, this one does: the convex part is smooth, so there is no other.
    """
    y = pull - (minorant.M - form.ridge) * form.residual(X)
    if form.complete or not y.any():
        return Multiplier(y, minorant.M), None
    # With gaps the bound of t·y is a parabola in t, whose top is at 1 only if the gap closes.
    A = Implicit.on(form.pattern, y)
    *_, V = islice(approach(A, form.rank, rng, X.V), 4)
    image = A.times(V[:, : form.rank])
    curvature = inner(y, minorant.solve(y)) + inner(image, image) / form.ridge
    t = inner(y, form.values) / (curvature or 1)
    return Multiplier(t * y, minorant.M), V


def ascended(form: Weighted, minorant: Minorant, X: LowRank, pull: Array, request: Request) -> Multiplier | None:
    """The multiplier that solves the perspective relaxation, by ADMM on its dual; None if that costs too much.

    It minimises ⟨y, E⁻¹y⟩ − 2⟨y, b⟩ + σ₁(Z)² + … + σ_r(Z)² subject to Z = (N b + y)/√M.
    """
    m, n = form.shape
    pattern, b, M = form.pattern, form.values, minorant.M
    step_work = m * n * (n + 50) + np.size(minorant.excess) * 10
    steps = int(min(_WORK / step_work, _MOST_STEPS))
    if steps < _FEWEST_STEPS:
        return None
    root = np.sqrt(M)
    base = (M - form.ridge) * b
    where = pattern.rows, pattern.cols
    y = multiplier(form, minorant, X, pull, request.rng)[0].y
    Z = pattern.dense((base + y) / root)
    Lambda = np.zeros((m, n), b.dtype)
    U = np.zeros_like(Z)
    t = 1.0
    solve = _proximal_solver(minorant, t)
    for step in range(1, steps + 1):
        y = solve(b + t * ((Z - U)[where] * root - base) / M)
        Lambda[where] = (base + y) / root
        previous = Z
        Z = _proximal_point(Lambda + U, form.rank, t)
        U += Lambda - Z
        if step % _BALANCE_EVERY == 0:
            apart = np.linalg.norm(Lambda - Z) / (np.linalg.norm(Z) or 1)
            moved = np.linalg.norm(Z - previous) / (np.linalg.norm(U) or 1)
            if max(apart, moved) <= _RESIDUAL or request.seconds_left <= 0:
                break
            factor = float(np.clip(np.sqrt(apart / (moved or 1)), 0.1, 10))
            unbalanced = not 0.4 < factor < 2.5
            # ADMM is only sure to converge once its penalty stays fixed.
            if unbalanced and step <= steps // 2 and 1e-8 < t * factor < 1e8:
                t, U = t * factor, U / factor
                solve = _proximal_solver(minorant, t)
    return Multiplier(y, M)


def _proximal_solver(minorant: Minorant, t: float) -> Solve:
    """Solves with E⁻¹ + t/M."""
    E, M = minorant.excess, minorant.M
    if not scipy.sparse.issparse(E) and E.ndim == 1:
        return lambda v: v / (1 / E + t / M)
    solve = factorised(shifted(E, M / t))
    assert solve is not None
    return lambda v: E @ solve(M / t * v)


def _proximal_point(A: Array, rank: int, t: float) -> Array:
    """The Z that minimises σ₁(Z)² + … + σ_r(Z)² + t‖Z − A‖²."""
    U, s, Vh = np.linalg.svd(A, full_matrices=False)
    return (U * shrink_leading(s, rank, t)) @ Vh
