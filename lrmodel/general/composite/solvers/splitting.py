"""The splitting method for a composite problem: iterate, and offer a repaired point whenever the gap may be closed."""

import math
from collections.abc import Callable

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.general.composite.form import Composite, Iterate, Term
from lrmodel.general.composite.solvers.iteration import Iteration
from lrmodel.general.composite.solvers.margins import Margins
from lrmodel.general.composite.solvers.penalties import Tuner
from lrmodel.general.composite.solvers.repair import Repair
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.conjugate_gradients import solve_semidefinite

_NEAR = 1e-3  # the error from which the optimum is known well enough to set margins
_FIRST_OFFER = 3  # times `tol`: the error at which to try a certificate
_HOPEFUL = 100  # times `tol`: the error below which to try one now and then, since a slow error may matter little
_FINEST = 1e-14  # an error that is rounding
_REPORT_EVERY = 100
_PATIENCE = 1000  # iterations, beyond twice as many as made progress, in which the error or the gap must halve
_RUNAWAY = 100  # times the objective: what the multipliers charge for a miss that cannot be removed
_FITTING_STEPS = 20
_SERIAL_ROWS = 500_000  # up to here, BLAS's threads cost more than they gain


def _run(form: Composite, request: Request) -> Candidates:
    with np.errstate(all="ignore"):
        run = Iteration(form, request.start or _cold_start(form), request.rng)
    repair, tol = Repair(run), request.tol
    tune = Tuner(run, warm=request.start is not None and request.start.penalties is not None)
    diverges = _Divergence(run)
    margins = Margins(run, repair.unmet, request.tolerance)
    target, offered, reported = _FIRST_OFFER * tol, 0, 0
    least_error, least_gap, improved = math.inf, math.inf, 0

    while True:
        try:
            with np.errstate(all="ignore"):
                run.step()
                tune()
        except np.linalg.LinAlgError:
            return False
        except KeyboardInterrupt:
            if run.iterations > reported:  # the driver hears seldom, so it is told of the last iterate first
                yield _candidate(run, repair, run.iterations - reported, promising=False)
            raise
        if not math.isfinite(run.error):
            return False
        if run.error < 0.5 * least_error:
            least_error, improved = run.error, run.iterations
        stalled = run.error < _FINEST or run.iterations > 2 * improved + _PATIENCE or diverges()
        last = stalled or run.iterations >= request.max_iterations or request.seconds_left <= 0
        if run.error < max(_NEAR, target) and not (margins.are_set or last):
            margins.set()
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
        margins.review(gap)


def _cold_start(form: Composite) -> Iterate:
    """The free variables fit the losses' data by least squares.

    Otherwise a penalised variable takes a share of a large offset at first, and gives it back by a constant amount in
    each iteration.
    """
    x, free = np.zeros_like(form.c), form.free
    functions = {k: form.terms[k].function for k in form.free_grams}
    scales = {k: form.free_grams[k].diagonal().max() for k, f in functions.items() if not (f.constrains or f.is_linear)}
    if not scales:
        return Iterate(x)

    def pull(rows: Callable[[Term], Array]) -> Array:
        return np.sum([form.terms[k].adjoint(rows(form.terms[k]))[free] / scale for k, scale in scales.items()], axis=0)

    def times(u: Array) -> Array:
        x[free] = u
        return pull(lambda term: term.linear(x))

    x[free] = solve_semidefinite(times, -pull(lambda term: term.offset), form.free_inverse.dot, 1e-10, _FITTING_STEPS)
    return Iterate(x)


class _Divergence:
    """Tells an empty set of constraints by multipliers that grow while the constraints' miss stays."""

    def __init__(self, run: Iteration) -> None:
        self._run, self._miss, self._price, self._strikes = run, math.inf, math.inf, 0

    @np.errstate(all="ignore")
    def __call__(self) -> bool:
        run = self._run
        if run.iterations % _REPORT_EVERY:
            return False
        misses = {k: run.terms[k](run.x) - run.z[k] for k in run.split}
        miss = math.sqrt(sum(each @ each for each in misses.values()))
        price = sum(run.y[k] @ each for k, each in misses.items())
        hopeless = miss > 0.9 * self._miss and price > max(self._price, _RUNAWAY * abs(run.objective()))
        self._miss, self._price, self._strikes = miss, price, self._strikes + 1 if hopeless else 0
        return self._strikes >= 2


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
