"""A convex program in a conic solver: the independent reference for ADMM."""

import math
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import numpy as np

from lrmodel.core import conic as cones
from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.general.form.blocks import Free, Zero
from lrmodel.general.form.general import General
from lrmodel.general.form.program import Program
from lrmodel.general.form.rank import Envelope
from lrmodel.general.solvers import duals, rays
from lrmodel.general.solvers.convex import MARGIN_SHARE
from lrmodel.general.solvers.reporter import Estimate, Reporter, zero_bound
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Eigen, Singular
from lrmodel.linalg.normal_equations import NormalEquations

_FINEST = 1e-12
_INTERIOR_ORDER = 50
_QUICK_ORDER = 320
_QUICK_ENTRIES = 500_000


def _orders(form: Program) -> list[int]:
    """The orders of the semidefinite cones that cvxpy makes of the blocks."""
    layouts = [getattr(getattr(block, "norm", block), "layout", None) for _, block in form.parts]
    sides = [
        (layout.shape[0] if isinstance(layout, Eigen) else sum(layout.shape), layout.is_complex)
        for layout in layouts
        if isinstance(layout, Eigen | Singular)
    ]
    return [side * (1 + is_complex) for side, is_complex in sides]


def quick(form: Program) -> bool:
    """Whether a conic solver can take this program, in seconds."""
    enveloped = any(isinstance(block, Envelope) for _, block in form.parts)
    return not enveloped and max(_orders(form), default=0) <= _QUICK_ORDER and form.A.nnz <= _QUICK_ENTRIES


def rescuers(form: Program) -> list[str]:
    """The cvxpy solvers to try where ADMM has not closed the gap."""
    return ["CLARABEL", "SCS"] if max(_orders(form), default=0) <= _INTERIOR_ORDER else ["SCS"]


def _declare(form: Program, margins: Array) -> tuple[Any, Any, dict[int, slice]]:
    """The cvxpy problem, its x, and the rows of each constraint whose multiplier is a part of y."""
    import cvxpy as cp

    x = cp.Variable(len(form.c))
    objective, links = form.c @ x, {}
    constraints: list[Any] = []
    for (rows, block), margin in zip(form.parts, margins, strict=True):
        z = form.A[rows] @ x + form.b[rows]
        if form.q[rows].any():
            objective += 0.5 * cp.sum_squares(cp.multiply(np.sqrt(form.q[rows]), z))
        if not isinstance(block, Free):
            copy = 0 if isinstance(block, Zero) else cp.Variable(z.size)
            link = z - copy == 0
            term, own = (0, []) if isinstance(block, Zero) else block.declare(copy, margin)
            objective, constraints, links[link.id] = objective + term, [*constraints, link, *own], rows
    return cp.Problem(cp.Minimize(objective), constraints), x, links


def candidates(request: Request, reporter: Reporter) -> Generator[Candidate, float, Estimate | None]:
    """Solve once to learn what margins cost, and then with them for as long as the driver asks.

    Returns the solver's first solution, if it has one.
    """
    form, first, accuracy = reporter.frame.form.relaxed, None, request.tol
    equations, margins = NormalEquations(form.A), np.zeros(len(form.parts))
    for last in (False, True):
        problem, variable, links = _declare(form, margins)
        for solution, steps in cones.solutions(problem, request, accuracy):
            x, y = solution.primal_vars.get(variable.id), np.zeros_like(form.b)
            request = replace(request, max_iterations=request.max_iterations - steps)
            reporter.count(steps)
            for key, rows in links.items():
                y[rows] = np.nan if solution.dual_vars.get(key) is None else solution.dual_vars[key]
            if x is None or not math.isfinite(np.sum(x)):  # y may then separate the constraints
                yield reporter.candidate(None, rays.separating(form, y))
                return first
            x, y = np.reshape(x, -1), form.into_domain(y)
            first = first or Estimate(x, request.tol)
            yield reporter.candidate(reporter.feasible(x, y)[0], duals.repaired(form, equations, x, y, margins))
            if request.max_iterations <= 0:
                return first
            if not last:
                size = reporter.size(form.objective(x))
                margins = duals.margins(form, form.A @ x + form.b, MARGIN_SHARE * request.tol * size)
                # A solver's tolerances are absolute where the objective is far below its largest costs.
                accuracy = max(0.003 * request.tol * min(size, 1), _FINEST)
                break
    return first


def _run(form: General, request: Request) -> Candidates:
    reporter = Reporter(form, request)
    yield from zero_bound(reporter)
    while True:
        estimate = yield from candidates(replace(request, max_iterations=reporter.steps_left), reporter)
        if not reporter.reframe(estimate):
            break
    yield from rays.look_for_either(reporter)  # a solver's word for them is no certificate
    return False


SOLVER = Solver(
    "conic",
    _run,
    lambda form: form.convex,
    max_iterations=100_000,
    options=None,
    admit=lambda form, request: cones.admit(_orders(form.program), request, 'method="auto", which needs no such cone'),
    quick=lambda form: quick(form.program),
)
