"""How much of the objective's curvature each rank limit can borrow."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg

from lrmodel.general.form.blocks import Zero
from lrmodel.general.form.program import Part, Program
from lrmodel.linalg import dense_blocks, limits
from lrmodel.linalg.arrays import Array

_DENSE_ORDER = 1700  # variables up to which a generalised eigenvalue problem takes under a second
_LEAST_CURVATURE = 1e-7  # of the largest curvature
_EQUALITY_WEIGHT = 1e3  # of the largest curvature


def lend(form: Program, own: int) -> Program:
    """The same problem with each μ as large as keeps the rest of the objective convex.

    The squares of equality rows are added where that helps. They are zero at every feasible point. Only
    rows in the first `own` variables, the user's, are taken.
    """
    if not any(form.ranks()) or not form.q.any():
        return form
    choices = [form.q]
    equalities = np.zeros_like(form.q)
    for rows, block in form.parts:
        equalities[rows] = isinstance(block, Zero)
    equalities[np.diff(form.A[:, own:].indptr) > 0] = 0
    if equalities.any():
        choices.append(form.q + _EQUALITY_WEIGHT * form.q.max() * equalities)
    mus, q = _shares(form, choices[0]), choices[0]
    for other in choices[1:]:
        if not _uniform(form, q, mus) and sum(more := _shares(form, other)) > 1.001 * sum(mus):
            mus, q = more, other
    parts, q = list(form.parts), q.copy()
    for mu, (k, rows, block) in zip(mus, form.ranks(), strict=True):
        parts[k], q[rows] = Part(rows, replace(block, mu=mu)), -mu
    return replace(form, q=q, parts=tuple(parts))


def _borrowed(form: Program, mus: list[float]) -> Array:
    weights = np.zeros_like(form.q)
    for mu, (_, rows, _) in zip(mus, form.ranks(), strict=True):
        weights[rows] = mu
    return weights


def _uniform(form: Program, q: Array, mus: list[float]) -> bool:
    """Whether all the curvature is lent already."""
    return bool(np.allclose(form.curvature(q), form.curvature(_borrowed(form, mus)), rtol=1e-6, atol=0))


def _shares(form: Program, q: Array) -> list[float]:
    count = len(list(form.ranks()))
    alone = [_largest(form.A, q, _borrowed(form, list(unit)), form.q.max()) for unit in np.eye(count)]
    together = _largest(form.A, q, _borrowed(form, alone), 1) if count > 1 and any(alone) else 1
    return [mu * together for mu in alone]


def _largest(A: Any, q: Array, g: Array, scale: float) -> float:
    """The largest μ, or a safe smaller one, with Aᵀ·diag(q − μ·g)·A ⪰ 0."""
    limits.spend(3 * A.nnz / limits.ENTRIES_PER_STEP)
    single, magnitudes = np.diff(A.indptr) <= 1, abs(A)
    have = magnitudes.power(2).T @ (q * single)
    need = magnitudes.T @ (g * (magnitudes @ np.ones(A.shape[1])))  # Gershgorin's bound, exact for single entries
    if not need.any():
        return 0.0
    mu = float((have[need > 0] / need[need > 0]).min())
    used = np.flatnonzero((magnitudes.T @ q > 0) | (need > 0))
    if not single[(q > 0) | (g > 0)].all() and len(used) <= _DENSE_ORDER:
        columns = A if len(used) == A.shape[1] else A[:, used]
        P, G = (dense_blocks.gram(columns, weights) for weights in (q, g))
        limits.spend(3 * len(P) ** 3 / limits.FLOPS_PER_STEP)
        ridge = 1e-14 * len(used) * P.diagonal().max()  # rounding, which lets P be singular
        P[np.diag_indices_from(P)] += ridge
        top = scipy.linalg.eigh(G, P, eigvals_only=True)[-1]  # the search for one alone can fail in a cluster
        # 1/top would be right if the ridge were curvature. What it contributes is taken off again.
        mu = max(mu, (1 - 1e-9) / top - 100 * ridge / G.diagonal().max())
    return mu if mu > _LEAST_CURVATURE * scale else 0.0
