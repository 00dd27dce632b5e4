"""Proximal steps, which find the rank, in turn with L-BFGS on thin factors, which does the rest.

‖X‖_* is the least ½‖L‖² + ½‖R‖² over X = LRᵀ, so at a fixed rank the problem is smooth.
"""

import math

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.rounding import SUMMATION_ERROR
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import Operator, Shrinker
from lrmodel.linalg.pattern import padded
from lrmodel.linalg.quasi_newton import descend
from lrmodel.models.categorical.form import Categorical, Scores
from lrmodel.models.categorical.solvers.loss import Loss

_SAFE_STEP = 2.0  # the loss's curvature in X is at most ½
_BOLD = 0.5  # the first step to try, over the loss's mean curvature in X, which is often far less
_SWEEPS = 2  # of subspace iteration, for each proximal step
_INNER = 30  # L-BFGS steps between proximal steps
_GROWTH, _MOST_INNER = 3, 500  # of those once the rank has settled: a restart loses what slow directions need
_SETTLED = 0.3  # times tol, squared: the dual point needs the gradient itself to be this small


def _run(form: Categorical, request: Request) -> Candidates:
    point, loss = request.start or form.zero(), Loss(form)
    shrink = Shrinker(point.X, request.rng)
    if point.X.rank:  # a start's rank may suit another penalty
        point = _proximal(form, loss, point, shrink)[0]
    steps, enough = _INNER, (_SETTLED * request.tol) ** 2
    while True:
        rank = point.X.rank
        point, q = _proximal(form, loss, _refine(form, loss, point, request, steps, enough), shrink)
        steps = min(_GROWTH * steps, _MOST_INNER) if point.X.rank == rank else _INNER
        enough /= 4
        yield Candidate(point, q, hint=shrink.vectors)


def estimate(form: Categorical, request: Request) -> Scores:
    """A rough solution with no dual point: rounds until a proximal step has seen all the directions that pay."""
    point, loss = request.start or form.zero(), Loss(form)
    shrink = Shrinker(point.X, request.rng)
    for _ in range(request.max_iterations):
        point = _proximal(form, loss, point, shrink)[0]
        point = _refine(form, loss, point, request, _INNER, (_SETTLED * request.tol) ** 2)
        if not shrink.saturated or request.seconds_left <= 0:
            break
    return point


def _proximal(form: Categorical, loss: Loss, point: Scores, shrink: Shrinker) -> tuple[Scores, Array]:
    """A step in X that is shortened until it does no harm, and the probabilities before it."""
    pattern, b = form.choices.pattern, point.b
    c = form.choices.by_option @ b
    value, y, _ = loss(point.X.on(pattern), c)
    q, value = loss.q.copy(), value + form.penalty * point.X.nuclear_norm()
    step = _BOLD * math.prod(pattern.shape) / max(form.choices.variances(q).sum(), 1.0)
    while True:
        step = max(step, _SAFE_STEP)
        for _ in range(_SWEEPS):
            X = shrink(Operator(pattern, step * y, (point.X,)), step * form.penalty)
            if shrink.exact:
                break
        if step == _SAFE_STEP:
            return Scores(X, b), q
        stepped = loss(X.on(pattern), c)[0] + form.penalty * X.nuclear_norm()
        if stepped <= value * (1 + SUMMATION_ERROR):
            return Scores(X, b), q
        step /= 4


def _refine(form: Categorical, loss: Loss, point: Scores, request: Request, steps: int, enough: float) -> Scores:
    """L-BFGS on the factors and the options' intercepts c. In b itself, the loss is flat along the shared parts."""
    choices, X, penalty = form.choices, point.X, form.penalty
    pattern, m = choices.pattern, X.shape[0]
    Z, c = np.vstack([X.U, X.V]) * np.sqrt(X.s), choices.by_option @ point.b
    Z = Z if pattern.small else padded(Z)
    shape, size = Z.shape, Z.size

    def objective(v: Array) -> tuple[float, Array]:
        Z, c = v[:size].reshape(shape), v[size:]
        value, y, pull = loss(pattern.sample(Z[:m], Z[m:]), c)
        gradient = penalty * v  # of the penalties
        gradient[size:] = choices.least(c)[0]
        pulls = np.concatenate([*pattern.both_times(y, Z[:m], Z[m:]), pull], axis=None)
        return value + float(v @ gradient) / 2, gradient - pulls

    loss(X.on(pattern), c)
    curvature = penalty + np.vstack(pattern.both_times(choices.variances(loss.q), Z[:m] ** 2, Z[m:] ** 2))
    diagonal = np.concatenate([curvature.ravel(), 1 + np.bincount(choices.option, loss.q * (1 - loss.q), len(c))])
    for step, (v, promised) in enumerate(descend(objective, np.concatenate([Z.ravel(), c]), diagonal)):  # noqa: B007
        if step == steps or promised <= enough or request.seconds_left <= 0:
            break
    Z, c = v[:size].reshape(shape)[:, : X.rank], v[size:]
    b, shift = np.concatenate(choices.least(c)), choices.shift
    # The factors need not be orthonormal, since a proximal step comes next.
    return Scores(LowRank(Z[:m], np.ones(X.rank), Z[m:]), b - shift * (shift @ b))


SOLVER = Solver("factored", _run, lambda form: True, max_iterations=2000)
