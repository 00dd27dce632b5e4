"""A convex program in a conic solver: the independent reference for ADMM."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lrmodel.core import conic as cones
from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.general.form.blocks import Free, Zero
from lrmodel.general.form.general import DualPoint, General
from lrmodel.general.form.program import Program
from lrmodel.general.form.rank import Envelope
from lrmodel.general.form.standard import Solution, StandardForm
from lrmodel.general.solvers import duals, rays
from lrmodel.general.solvers.convex import MARGIN_SHARE
from lrmodel.general.solvers.costs import orders
from lrmodel.general.solvers.reporter import LEAST_SIZE, Estimate, Reporter, zero_bound
from lrmodel.linalg.arrays import Array

_FINEST = 1e-12
_INTERIOR_ORDER = 50
_QUICK_ORDER = 320
_QUICK_ENTRIES = 500_000
_RESCUE_STEPS = 15_000
_FIRST_MARGIN = 1e-4  # of `tol`, in the frame's units. Few solutions are so large or so cheap that this costs the gap
_WIDEST, _NARROWEST = 1e-10, 1e-13  # of that margin: more digits are nearly free, as far as doubles have them

Solutions = Callable[[Array, float, float], Iterator[Solution]]
"""A solver's ever more accurate solutions, given the margins, a relative accuracy and the objective's size."""


def quick(form: Program) -> bool:
    """Whether a conic solver can take this program, in seconds."""
    enveloped = any(isinstance(block, Envelope) for _, block in form.parts)
    return not enveloped and max(orders(form), default=0) <= _QUICK_ORDER and form.A.nnz <= _QUICK_ENTRIES


def rescuers(form: Program, reporter: Reporter) -> Iterator[Solutions]:
    """The solvers to try where ADMM has not closed the gap."""
    if max(orders(form), default=0) <= _INTERIOR_ORDER:
        yield by_clarabel(StandardForm(form), reporter)
    steps = min(reporter.steps_left, _RESCUE_STEPS)
    yield by_cvxpy(form, replace(reporter.request, solver="SCS", options={}, max_iterations=steps))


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


def by_cvxpy(form: Program, request: Request) -> Solutions:
    """The solver that the request names. Its limit on the steps holds for all solves together."""

    def solutions(margins: Array, accuracy: float, size: float) -> Iterator[Solution]:
        nonlocal request
        if request.max_iterations <= 0:
            return
        problem, variable, links = _declare(form, margins)
        # A solver's tolerances are absolute where the objective is far below its largest costs.
        for solution, steps in cones.solutions(problem, request, max(accuracy * size, min(accuracy, _FINEST))):
            x, y = solution.primal_vars.get(variable.id), np.zeros_like(form.b)
            for key, rows in links.items():
                y[rows] = np.nan if solution.dual_vars.get(key) is None else solution.dual_vars[key]
            request = replace(request, max_iterations=request.max_iterations - steps)
            yield Solution(None if x is None else np.reshape(x, -1), y, steps)
            if request.max_iterations <= 0:
                return

    return solutions


def by_clarabel(standard: StandardForm, reporter: Reporter) -> Solutions:
    """Clarabel, through its own interface."""

    def solutions(margins: Array, accuracy: float, size: float) -> Iterator[Solution]:
        accuracy = max(cones.INTERIOR_SHARE * accuracy, _NARROWEST)
        yield standard.solve(margins, 0.0, accuracy, reporter.steps_left, reporter.request.seconds_left, size)

    return solutions


def _offer(solution: Solution, margins: Array, reporter: Reporter) -> Candidate:
    """A feasible point and feasible multipliers near a solver's, or else what may separate the constraints."""
    form = reporter.frame.form.relaxed
    reporter.count(max(solution.steps, 1))
    if not solution.has_point:
        return reporter.candidate(None, rays.separating(form, solution.y))
    x, y = solution.x, form.into_domain(solution.y)
    return reporter.candidate(reporter.feasible(x, y)[0], duals.repaired(form, form.equations, x, y, margins))


def _centred_bound(solution: Solution, margins: Array | None, reporter: Reporter) -> Candidate:
    """A solution's multipliers in the frame whose centre it is, where a small square has little rounding.

    Without margins the faint ones are made 0, as they must be where many points share the optimum.
    """
    frame = replace(reporter.frame, centre=reporter.frame.in_source(solution.x))
    form = frame.form.relaxed
    x, y = np.zeros_like(solution.x), form.into_domain(solution.y)
    found = duals.on_support(form, x, y) if margins is None else duals.repaired(form, form.equations, x, y, margins)
    return Candidate(None, DualPoint(frame, *found), steps=0)


def first_try(standard: StandardForm, reporter: Reporter) -> Generator[Candidate, float, None]:
    """One solve that keeps both the point and the multipliers inside their cones by as much as Clarabel may err.

    Both are then usually feasible as they are. Without a feasible point, a second solve looks for a contradiction.
    """
    margin = min(max(_FIRST_MARGIN * reporter.request.tol, _NARROWEST), _WIDEST)
    margins = np.full(len(reporter.frame.form.parts), margin)
    solution = standard.solve(margins, margin, margin, reporter.steps_left, reporter.request.seconds_left)
    yield _offer(solution, margins, reporter)
    if reporter.best == math.inf:
        yield from rays.by_clarabel(reporter)


def candidates(
    solutions: Solutions, reporter: Reporter, least: float = LEAST_SIZE
) -> Generator[Candidate, float, Estimate | None]:
    """Solve once to learn what margins cost, and then with them for as long as the driver asks.

    The objective counts as at least `least` in size. Returns the solver's first solution, if it has one.
    """
    form, tol = reporter.frame.form.relaxed, reporter.request.tol
    margins = np.zeros(len(form.parts))
    if (first := next(solutions(margins, tol, 1.0), None)) is None:
        return None
    yield _offer(first, margins, reporter)
    if not first.has_point:
        return None
    size = reporter.size(form.objective(first.x), least)
    margins = duals.margins(form, form.A @ first.x + form.b, MARGIN_SHARE * tol * size)
    for solution in solutions(margins, 0.003 * tol, min(size, 1)):
        yield _offer(solution, margins, reporter)
        if not solution.has_point:
            break
        yield _centred_bound(solution, margins, reporter)
    yield _centred_bound(first, None, reporter)
    return Estimate(first.x, tol)


def _run(form: General, request: Request) -> Candidates:
    reporter = Reporter(form, request)
    yield from zero_bound(reporter)
    while True:
        solutions = by_cvxpy(reporter.frame.form.relaxed, replace(request, max_iterations=reporter.steps_left))
        estimate = yield from candidates(solutions, reporter)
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
    admit=lambda form, request: cones.admit(orders(form.program), request, 'method="auto", which needs no such cone'),
    quick=lambda form: quick(form.program),
)
