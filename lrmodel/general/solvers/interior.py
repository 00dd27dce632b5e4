"""Clarabel's interior-point method on a convex program, followed by ADMM if the gap stays open."""

from dataclasses import replace

from lrmodel.core import conic as cones
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.general.form.general import General
from lrmodel.general.form.standard import StandardForm
from lrmodel.general.solvers import admm, conic, costs
from lrmodel.general.solvers.reporter import Reporter, zero_bound

_LEAST_SIZE = 1e-18  # of the objective's unit. Clarabel's objective is divided by its size, so margins can be tiny
_FEW_STEPS = 100  # ADMM takes fewer only on easy programs, and then gains little


def _run(form: General, request: Request) -> Candidates:
    reporter = Reporter(form, request)
    yield from zero_bound(reporter)
    while True:
        standard = StandardForm(reporter.frame.form)
        yield from conic.first_try(standard, reporter)
        estimate = yield from conic.candidates(conic.by_clarabel(standard, reporter), reporter, _LEAST_SIZE)
        if not reporter.reframe(estimate):
            break
    return (yield from admm.candidates(form, replace(request, max_iterations=reporter.steps_left)))


def _admit(form: General, request: Request) -> None:
    cones.admit(costs.orders(form.program), replace(request, solver="CLARABEL"), 'method="auto"')


def _is_cheap(form: General) -> bool:
    return costs.interior_steps(form.program) <= _FEW_STEPS


SMALL = Solver("interior", _run, lambda form: form.convex and _is_cheap(form), admm.SOLVER.max_iterations)
LARGE = replace(SMALL, serves=lambda form: form.convex and not _is_cheap(form), admit=_admit, quick=lambda form: False)
