"""The augmented Lagrangian method on X = W, where X carries the surrogate and W the data.

Each round, X is the proximal point of W + θ/ρ, W is X − θ/ρ fitted to the data, ρ may grow, and θ += ρ(W − X).
`"published"` has the schedule of Qin, Peng and Wei, whose ρ grows so fast that the iterates freeze short of a
minimum. `"admm"` raises ρ only when that is needed.
"""

import itertools
import math
from functools import partial

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.language.surrogates import LogDet
from lrmodel.linalg.arrays import Array
from lrmodel.models.surrogate.form import SurrogateCompletion
from lrmodel.models.surrogate.solvers.restarts import restarted

_GROWTH = 1.2  # of ρ, whenever X and W are not being drawn together
_PATIENCE = 10  # rounds in which X and W come no closer, after which the iteration is taken to be cycling
_LONG, _LATE_GROWTH = 400, 1.03  # a run that drifts for longer than this is brought to rest


def _round(form: SurrogateCompletion, W: Array, theta: Array, rho: float) -> tuple[Array, Array]:
    U, h, Vh = np.linalg.svd(W + theta / rho, full_matrices=False)
    X = (U * form.prox(h, rho)) @ Vh
    return X, form.fitted(X - theta / rho, rho)


def _first_rho(form: SurrogateCompletion, W: Array) -> float:
    """Where moving W to 0 costs as much as it gains, so that the first steps keep only its leading part."""
    h = np.linalg.svd(W, compute_uv=False)
    gain = form.term(h) - form.term(0 * h)
    return gain / float(h @ h) if 0 < gain < math.inf else 1.0


def _adaptive(form: SurrogateCompletion, request: Request) -> Candidates:
    W = form.start(request.start)
    theta, rho = np.zeros_like(W), _first_rho(form, W)
    closest, waited, rounds = math.inf, 0, itertools.count()
    while True:
        last, (X, W) = W, _round(form, W, theta, rho)
        theta += rho * (W - X)
        yield Candidate(W, None)
        apart, moved = float(np.linalg.norm(W - X)), float(np.linalg.norm(W - last))
        if max(apart, moved) <= 0.1 * request.tol * form.size:
            return True
        waited += 1
        if apart < closest:
            closest, waited = apart, 0
        if apart > moved or waited >= _PATIENCE:
            rho, closest, waited = _GROWTH * rho, apart, 0
        if next(rounds) > _LONG:
            rho *= _LATE_GROWTH


def _published(form: SurrogateCompletion, request: Request) -> Candidates:
    scale = form.function.scale / form.unit  # the paper's numbers are for data in units of the scale
    rho = request.number("rho", 1e-4) * form.weight / scale**2
    growth, threshold = request.number("growth", 1.6), request.number("threshold", 1e-3)
    if growth < 1:
        raise ValueError(f"options['growth'] must be at least 1, not {growth:g}")
    X = W = form.start(request.start)
    theta = np.zeros_like(W)
    while True:
        (last_X, last_W), (X, W) = (X, W), _round(form, W, theta, rho)
        rho *= growth
        theta += rho * (W - X)
        yield Candidate(W, None)
        if all(np.linalg.norm(change / scale) ** 2 <= threshold for change in (W - X, X - last_X, W - last_W)):
            return True


SOLVER = Solver("admm", partial(restarted, _adaptive), lambda form: True, max_iterations=20_000)
PUBLISHED = Solver(
    "published",
    partial(restarted, _published),
    lambda form: isinstance(form.function, LogDet),
    max_iterations=1000,
    options=("rho", "growth", "threshold"),
)
