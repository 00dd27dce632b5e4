"""The default method for the general form: solve the convex relaxation, and search from it if it is not tight."""

import math
from collections.abc import Generator

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.core.tolerance import relative_gap
from lrmodel.general.form.blocks import Zero
from lrmodel.general.form.general import General, Point
from lrmodel.general.form.program import Program
from lrmodel.general.form.standard import StandardForm
from lrmodel.general.solvers import conic, costs, factored, rays
from lrmodel.general.solvers.convex import MARGIN_SHARE, ConvexRun
from lrmodel.general.solvers.reporter import Estimate, Reporter, zero_bound
from lrmodel.general.solvers.search import search
from lrmodel.linalg.arrays import Array

_FIRST_STEPS = 500  # after which a run that is still far off is suspected of having no solution
_STEPS = 1500
_SERIAL_ROWS = 200_000  # up to here, BLAS's threads cost more than they gain
_ROUGH = 1e-5  # the error at which a relaxation shows whether it is tight
_FIRST_OFFER = 5e-4  # of `tol`: the error at which to try a certificate; more where that is cheap
_TIGHT = 1e-3  # σ_{r+1}/σ₁ at that error
_VANISHED = 1e-3
_IMMATERIAL = 1e-2  # of a gap that must stay open: a gain that is not worth a conic solver's time
_SLIVERS = (1e-3,) * 4 + (5e-3,) * 8  # of that gap: what the margins may cost, in each round
_SLIVER_STEPS = 100
_EARLY_ROUNDS, _EARLY_STEPS, _EARLY_COST = 6, 20, 1e-2


def candidates(form: General, request: Request) -> Candidates:
    """Solve in ever better frames."""
    reporter = Reporter(form, request)
    yield from zero_bound(reporter)
    if form.frame.centre.any():  # an exact fit is often there already
        yield reporter.progress(np.zeros_like(form.frame.centre))
    start = request.start
    while (converged := (yield from _in_frame(reporter, start))) is None:
        start = None if form.convex else start  # each new frame has its origin at the last one's solution
    if form.convex:  # whatever went wrong, the answer should be no worse than the first guess
        reporter.frame = form.frame
        yield reporter.candidate(reporter.feasible(np.zeros_like(form.frame.centre))[0])
    return converged and (not form.convex or reporter.best < math.inf)


def _in_frame(reporter: Reporter, start: Point | None) -> Generator[Candidate, float, bool | None]:
    """Solve in the reporter's frame. Returns whether that converged, or None if the reporter has a better frame."""
    request, frame = reporter.request, reporter.frame
    form, first_point = frame.form, None
    run = ConvexRun(form.relaxed, MARGIN_SHARE * request.tol, size=reporter.size)
    if start is not None:
        x, y = frame.inward(start.x), np.zeros_like(form.b) if start.y is None else frame.inward_multipliers(start.y)
        run.rho = start.rho if start.rho is not None and len(start.rho) == len(run.rho) else run.rho
        if factored.applies(form):  # where an exact fit exists, this often ends the solve
            x, _ = yield from factored.descend(form, form.A @ x + form.b, reporter)
        run.start(*(first_point := (x, y)))
    near = yield from run.iterate(_ROUGH, _FIRST_STEPS, reporter)
    affordable = form.convex and costs.interior_steps(form) <= _STEPS
    if affordable and not near:  # the program is ill-conditioned, or has no solution
        yield from conic.first_try(StandardForm(form), reporter)
    lost = not near or run.infeasibility > 100 * _ROUGH or np.abs(run.x).max() > 1e3
    violated = lost and run.infeasibility > _ROUGH
    if lost:
        yield from rays.look_for_either(reporter, violated)
    if (lost or _has_vanished(form, run.x)) and reporter.reframe(Estimate(run.x, run.error)):
        return None
    finished = False
    first = _FIRST_OFFER * (40 if run.small or not form.convex else 1)
    if form.boundable and _tight(form, run.x):
        # Where an interior-point method is affordable, it takes less time than many more steps do.
        steps = _STEPS if form.convex and not affordable else _FIRST_STEPS
        finished = yield from run.close(steps, reporter, first)
        if reporter.reframe(Estimate(run.x, run.error)):
            return None
    if not form.convex:
        if form.boundable:
            yield from _early_bound(run, reporter)
        value = yield from search(form, run, first_point, reporter)
        finished = finished or not form.boundable or (yield from _bound(run, reporter))
        finished = finished or (yield from _rough_bound(run, value, reporter))
    if reporter.best == math.inf and not violated:  # a contradiction can be too slight to have shown
        yield from rays.look_for_either(reporter)
    if (form.convex or not finished) and form.boundable and conic.quick(form.relaxed):
        # Badly scaled and degenerate problems are what an interior-point method is for.
        for solutions in conic.rescuers(form.relaxed, reporter):
            estimate = yield from conic.candidates(solutions, reporter)
            if form.convex and reporter.reframe(estimate):
                return None
    while form.convex and not finished:  # go on for as long as twice the steps halve the error
        error = run.error
        finished = yield from run.close(run.iterations, reporter, first)
        if not run.error < 0.5 * error:
            break
    return finished or not form.convex


def _has_vanished(form: Program, x: Array) -> bool:
    """Whether some block is far smaller than its unit, as when an offset has remained in the frame."""
    z = np.abs(form.A @ x + form.b) * (np.diff(form.A.indptr) > 0)
    return any(z[rows].max() < _VANISHED for rows, block in form.parts if not isinstance(block, Zero))


def _tight(form: Program, x: Array) -> bool:
    z = form.A @ x + form.b
    spectra = ((block.layout.magnitudes(z[rows]), block.limit) for _, rows, block in form.ranks())
    return bool(np.isfinite(z).all()) and all(s[limit] <= _TIGHT * s[0] for s, limit in spectra)


def _early_bound(relaxed: ConvexRun, reporter: Reporter) -> Generator[Candidate, float, None]:
    """The relaxation's bound as far as it has got, so that a search that is cut short has one.

    Rough multipliers are feasible only with margins wider than their error, which a copy of the run is given.
    """
    run = relaxed
    for _ in range(_EARLY_ROUNDS):
        dual = run.dual()
        yield reporter.candidate(None, dual)
        if run.form.stationarity(dual.x, dual.y)[1] <= 1 or not run.error < _EARLY_COST:
            return
        if run is relaxed:
            run = ConvexRun(relaxed.form, _EARLY_COST, relaxed.equations, reporter.size)
            run.rho = relaxed.rho
            run.start(relaxed.x, relaxed.y)
            run.set_margins()
        yield from run.iterate(0.0, _EARLY_STEPS, reporter, private=True)


def _bound(run: ConvexRun, reporter: Reporter) -> Generator[Candidate, float, bool]:
    """Dual ascent: go on with the relaxation while that can matter to the gap. Returns whether that was done."""
    target, end, last = run.error, run.iterations + _STEPS, math.inf
    while True:
        target = 0.1 * min(target, run.error)
        reached = yield from run.iterate(target, end - run.iterations, reporter, private=True)
        dual = run.dual()
        gap = yield reporter.candidate(None, dual)
        feasible = run.form.stationarity(dual.x, dual.y)[1] <= 1
        if (feasible and (gap == last or abs(gap - last) <= min(1e-5, 1e-2 * gap))) or run.error < 1e-14:
            return True
        if not reached:
            return False
        last = gap if feasible else math.inf
        run.set_margins()


def _rough_bound(run: ConvexRun, value: float, reporter: Reporter) -> Generator[Candidate, float, bool]:
    """Where the relaxation is far below the `value` found, buy feasible multipliers with a sliver of that gap.

    Returns whether the bound is now so near the relaxation's optimum that no better solver could matter.
    """
    for share in (*_SLIVERS, None):
        relaxed = run.form.objective(run.x)
        least = relative_gap(reporter.frame.value(value), reporter.frame.value(relaxed))
        if not (run.error < 100 * _ROUGH and reporter.request.tol < least < math.inf):
            break
        if run.error < _ROUGH and (yield reporter.candidate(None)) <= (1 + _IMMATERIAL) * least:
            return True
        if share:
            run.widen_margins(share * (value - relaxed) / reporter.size(relaxed))
            yield from run.iterate(0.3 * run.error, _SLIVER_STEPS, reporter, private=True)
            yield reporter.candidate(None, run.dual())
    return False


SOLVER = Solver(
    "admm",
    candidates,
    lambda form: True,
    max_iterations=200_000,
    parallel_blas=lambda form: len(form.program.b) > _SERIAL_ROWS,
)
