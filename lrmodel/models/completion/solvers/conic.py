"""A completion's cvxpy declaration in a conic solver: the independent reference for the other methods."""

import numpy as np

from lrmodel.core import conic as cones
from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.form import Completion, Kind

_QUICK_ORDER = 700  # SCS takes some tens of seconds here


def _order(form: Completion) -> int:
    return sum(form.pattern.shape) * (2 if form.values.dtype.kind == "c" else 1)


def _run(form: Completion, request: Request) -> Candidates:
    import cvxpy as cp

    X = form.variable()
    # With a small λ, both the error and the objective are of the size of λ.
    unit = min(form.parameter, 1) if form.kind is Kind.PENALISED else 1
    if form.interpolates:
        objective, constraints = form.declare(X, form.error(X))
        link = constraints[0]
    else:  # name the error, so that the solver reports the dual point as its multiplier
        error = cp.Variable(len(form.pattern), complex=X.is_complex())
        link = form.error(X) - unit * error == 0
        objective, constraints = form.declare(X, unit * error)
        constraints.append(link)
    problem = cp.Problem(cp.Minimize(objective / unit), constraints)
    noise = request.tol
    for solution, steps in cones.solutions(problem, request, 0.01 * request.tol):
        dense, multiplier = solution.primal_vars.get(X.id), solution.dual_vars.get(link.id)
        if dense is None or multiplier is None or not np.isfinite(dense).all():
            yield Candidate(None, None, promising=False, steps=steps)
            continue
        point = LowRank.of(np.reshape(dense, X.shape).astype(form.values.dtype))
        dual = -unit * np.ravel(multiplier).astype(form.values.dtype)
        # The solver's own error shows as a tail of tiny singular values, which is no part of the rank.
        yield Candidate(point.above(0.1 * noise * max(point.s.max(initial=0), 1)), dual, steps=steps)
        noise /= 10
    return False


SOLVER = Solver(
    "conic",
    _run,
    lambda form: True,
    max_iterations=100_000,
    options=None,
    admit=lambda form, request: cones.admit([_order(form)], request, 'method="auto", which needs no such cone'),
    quick=lambda form: _order(form) <= _QUICK_ORDER,
)
