"""Singular value thresholding (Cai, Candès and Shen): X = S_τ(Y), then Y += step·(B − P_Ω X).

This is gradient ascent on the SVT model's dual. With `options={"step": …}` it runs as published, from
Y = 0. Otherwise the step follows the local curvature, and momentum is added.
"""

from dataclasses import replace

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.linalg.arrays import inner
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import Operator, Shrinker
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.solvers.multipliers import largest_penalty

_MOST_SWEEPS = 30  # of subspace iteration, for one shrinkage
_MILD = 0.05  # τ/‖B‖ below which the dual is well conditioned and the rank high, so that this method is the fastest


def _run(form: Completion, request: Request) -> Candidates:
    B, pattern, tau = form.values, form.pattern, form.parameter
    plain = "step" in request.options
    step = request.number("step", default=1.0)
    X = LowRank.zero(pattern.shape, B.dtype)
    shrink = Shrinker(X, request.rng)
    # X stays 0 until ‖Y‖₂ reaches τ, so the tuned iteration starts there.
    y = settled = B * (step if plain else tau / largest_penalty(form, request.rng, 4))
    last_y, last_e, age = y, B, 0
    while True:
        last, X = X, shrink(Operator(pattern, y), tau)
        for _ in range(0 if shrink.exact else _MOST_SWEEPS):  # the step and the momentum need a true gradient
            rough, X = X, shrink(Operator(pattern, y), tau)
            if shrink.exact or X.distance(rough) <= 0.01 * X.distance(last):
                break
        e = B - X.on(pattern)
        near = bool(np.linalg.norm(e) <= FEASIBILITY * request.tol * form.size)
        yield Candidate(X, y, promising=near, hint=shrink.vectors)
        if not plain:
            change = last_e - e
            curvature = inner(change, change)
            # The gradient is 1-Lipschitz, so a step of 1 is always safe.
            step = max(1.0, min(1.2 * step, inner(change, y - last_y) / curvature)) if curvature else 1.2 * step
        last_y, last_e, ahead = y, e, y + step * e
        age = 0 if plain or inner(e, ahead - settled) < 0 else age + 1
        y, settled = ahead + age / (age + 3) * (ahead - settled), ahead


def _is_mild(form: Completion) -> bool:
    return form.parameter < _MILD * form.size


MILD = Solver("svt", _run, lambda form: form.kind is Kind.SVT and _is_mild(form), 50_000, options=("step",))
SHARP = replace(MILD, serves=lambda form: form.kind is Kind.SVT and not _is_mild(form))
