"""The splitting method for a composite problem: iterate, and offer a repaired point whenever the gap may be closed."""

import math

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.general.composite.form import Composite, Iterate
from lrmodel.general.composite.solvers.feasibility import Repair
from lrmodel.general.composite.solvers.iteration import Iteration
from lrmodel.general.composite.solvers.penalties import Tuner

_NEAR = 1e-3  # the error from which the optimum is known well enough to set margins
_MARGIN_SHARE = 0.6  # of `tol`: what the margins may cost
_FIRST_OFFER = 3  # times `tol`: the error at which to try a certificate
_HOPEFUL = 100  # times `tol`: the error below which to try one now and then, since a slow error may matter little
_FINEST = 1e-14  # an error that is rounding
_REPORT_EVERY = 100
_PATIENCE = 1000  # iterations, beyond twice as many as made progress, in which the error or the gap must halve
_SERIAL_ROWS = 500_000  # up to here, BLAS's threads cost more than they gain


def _run(form: Composite, request: Request) -> Candidates:
    with np.errstate(all="ignore"):
        run = Iteration(form, request.start, request.rng)
    repair, tol = Repair(run), request.tol
    tune = Tuner(run, warm=request.start is not None and request.start.penalties is not None)
    share, cost = _MARGIN_SHARE, math.nan
    target, offered, reported = _FIRST_OFFER * tol, 0, 0
    least_error, least_gap, improved = math.inf, math.inf, 0

    @np.errstate(all="ignore")
    def affordable() -> float:
        value = run.objective()
        return share * request.tolerance.relative(value) * abs(value) if math.isfinite(value) else 0.0

    while True:
        try:
            with np.errstate(all="ignore"):
                run.step()
                tune()
        except np.linalg.LinAlgError:
            return False
        if not math.isfinite(run.error):
            return False
        if run.error < 0.5 * least_error:
            least_error, improved = run.error, run.iterations
        stalled = run.error < _FINEST or run.iterations > 2 * improved + _PATIENCE
        last = stalled or run.iterations >= request.max_iterations or request.seconds_left <= 0
        if run.error < max(_NEAR, target) and math.isnan(cost) and not last:
            repair.set_margins(cost := affordable(), tol)
            continue

        overdue = run.iterations >= max(1.25 * offered, offered + 40, 60) or tune.ends_a_stage
        overdue = overdue and run.error < _HOPEFUL * tol
        steps = run.iterations - reported
        if not (run.error <= target or overdue or last):
            if steps >= max(_REPORT_EVERY, reported // 4):
                reported = run.iterations
                yield _candidate(run, repair, steps, promising=False)
            continue
        offered = reported = run.iterations
        gap = yield _candidate(run, repair, steps, promising=True)
        if stalled:
            return False
        if gap < 0.5 * least_gap:
            least_gap, improved = gap, run.iterations
        # The gap falls with the error. Where there is no gap yet, the error is still above the margins.
        target = run.error * (float(np.clip(0.7 * tol / gap, 0.03, 0.7)) if 0 < gap < math.inf else 0.2)
        if 1e3 * run.error < gap < 10 * tol:  # the margins cost more than was thought
            share /= 2
        if not 0.7 * cost < affordable() < 1.5 * cost or (gap == math.inf and run.error < 0.01 * tol):
            repair.set_margins(cost := affordable(), tol)


@np.errstate(all="ignore")
def _candidate(run: Iteration, repair: Repair, steps: int, promising: bool) -> Candidate:
    multipliers = run.multipliers()
    return Candidate(Iterate(repair.point(), multipliers, run.rho), multipliers, promising, steps)


SOLVER = Solver(
    "splitting",
    _run,
    lambda form: True,
    max_iterations=200_000,
    parallel_blas=lambda form: sum(len(term.offset) for term in form.terms) > _SERIAL_ROWS,
)
