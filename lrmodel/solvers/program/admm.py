"""The default method for the general form: solve the convex relaxation, and search from it if it is not tight."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from lrmodel.forms.base import Candidate
from lrmodel.forms.program import Program
from lrmodel.forms.tolerance import relative_gap
from lrmodel.linalg.arrays import Array
from lrmodel.solvers.base import Candidates, Request, Solver
from lrmodel.solvers.program import conic, factored, rays
from lrmodel.solvers.program.convex import MARGIN_SHARE, ConvexRun, Reporter, zero_bound
from lrmodel.solvers.program.search import search

_FIRST_STEPS = 500  # after which a run that is still far off is suspected of having no solution
_STEPS = 1500
_SERIAL_ROWS = 200_000  # up to here, BLAS's threads cost more than they gain
_ROUGH = 1e-5  # the error at which a relaxation shows whether it is tight
_FIRST_OFFER = 5e-4  # of `tol`: the error at which to try a certificate; more where that is cheap
_TIGHT = 1e-3  # σ_{r+1}/σ₁ at that error
_IMMATERIAL = 1e-2  # of a gap that must stay open: a gain that is not worth a conic solver's time
_SLIVERS = (1e-3,) * 4 + (5e-3,) * 8  # of that gap: what the margins may cost, in each round
_SLIVER_STEPS = 100


def _run(form: Program, request: Request) -> Candidates:
    reporter = Reporter(request)
    yield from zero_bound(form, reporter)
    run = ConvexRun(form.relaxed, MARGIN_SHARE * request.tol)
    start = request.start
    if start is not None:
        y = np.zeros_like(form.b) if start.y is None else start.y
        run.rho = start.rho if start.rho is not None and len(start.rho) == len(run.rho) else run.rho
        if factored.applies(form):  # where an exact fit exists, this often ends the solve
            start = start._replace(x=(yield from factored.descend(form, form.A @ start.x + form.b, reporter))[0])
        run.start(start.x, y)
    near = yield from run.iterate(_ROUGH, _FIRST_STEPS, reporter)
    if not near or run.infeasibility > 100 * _ROUGH or np.abs(run.x).max() > 1e3:
        yield from rays.look_for_either(form, reporter, run.infeasibility > _ROUGH)
    finished = False
    first = _FIRST_OFFER * (40 if form.convex and run.small else 1)
    if form.boundable and _tight(form, run.x):
        finished = yield from run.close(_STEPS if form.convex else _FIRST_STEPS, reporter, first)
    if not form.convex:
        yield reporter.candidate(None, run.dual())
        value = yield from search(form, run, start and (start.x, y), reporter)
        finished = finished or not form.boundable or (yield from _bound(run, reporter))
        finished = finished or (yield from _rough_bound(form, run, value, reporter))
    if (form.convex or not finished) and form.boundable and conic.quick(form.relaxed):
        # Badly scaled and degenerate problems are what an interior-point method is for.
        for solver in conic.rescuers(form.relaxed):
            asked = replace(request, solver=solver, options={}, max_iterations=10 * _STEPS)
            yield from conic.candidates(form.relaxed, asked, reporter)
    while form.convex and not finished:  # go on for as long as twice the steps halve the error
        error = run.error
        finished = (yield from run.close(run.iterations, reporter, first)) or not run.error < 0.5 * error
    return not form.convex


def _tight(form: Program, x: Array) -> bool:
    z = form.A @ x + form.b
    spectra = ((block.layout.magnitudes(z[rows]), block.limit) for _, rows, block in form.ranks())
    return bool(np.isfinite(z).all()) and all(s[limit] <= _TIGHT * s[0] for s, limit in spectra)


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


def _rough_bound(form: Program, run: ConvexRun, value: float, reporter: Reporter) -> Generator[Candidate, float, bool]:
    """Where the relaxation is far below the `value` found, buy feasible multipliers with a sliver of that gap.

    Returns whether the bound is now so near the relaxation's optimum that no better solver could matter.
    """
    for share in (*_SLIVERS, None):
        relaxed = run.form.objective(run.x)
        least = relative_gap(value, relaxed)
        if not (run.error < 100 * _ROUGH and reporter.request.tol < least < math.inf):
            break
        if run.error < _ROUGH and (yield reporter.candidate(None)) <= (1 + _IMMATERIAL) * least:
            return True
        if share:
            run.widen_margins(share * (value - relaxed) / max(abs(relaxed), run.form.least))
            yield from run.iterate(0.3 * run.error, _SLIVER_STEPS, reporter, private=True)
            yield reporter.candidate(None, run.dual())
    return False


SOLVER = Solver(
    "admm", _run, lambda form: True, max_iterations=200_000, parallel_blas=lambda form: len(form.b) > _SERIAL_ROWS
)
