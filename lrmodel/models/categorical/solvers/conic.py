"""The model's own declaration in a conic solver: the independent reference."""

import numpy as np

from lrmodel.core import conic as cones
from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.categorical.form import Categorical, Scores

_QUICK_ORDER = 60  # of the semidefinite cone


def _run(form: Categorical, request: Request) -> Candidates:
    import cvxpy as cp

    pattern = form.choices.pattern
    X, b = cp.Variable(pattern.shape), cp.Variable(len(form.zero().b))
    problem = cp.Problem(cp.Minimize(form.declare(X[pattern.rows, pattern.cols], b) + form.penalty * cp.normNuc(X)))
    for solution, steps in cones.solutions(problem, request, 0.01 * request.tol):
        dense, intercepts = solution.primal_vars.get(X.id), solution.primal_vars.get(b.id)
        if dense is None or not np.isfinite(dense).all():
            yield Candidate(None, None, promising=False, steps=steps)
            continue
        point = Scores(LowRank.of(np.reshape(dense, X.shape)).above(0.01 * request.tol), np.ravel(intercepts))
        yield Candidate(point, np.exp(form.choices.at(point)), steps=steps)
    return False


SOLVER = Solver(
    "conic",
    _run,
    lambda form: True,
    max_iterations=100_000,
    options=None,
    admit=lambda form, request: cones.admit([sum(form.choices.pattern.shape)], request, 'method="factored"'),
    quick=lambda form: sum(form.choices.pattern.shape) <= _QUICK_ORDER,
)
