"""Certificates that a program is infeasible or unbounded. Each is the solution of another program."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from lrmodel.core.form import Candidate
from lrmodel.general.form import faces
from lrmodel.general.form.blocks import Free, Zero
from lrmodel.general.form.cones import Nonnegative
from lrmodel.general.form.framing import frame_of_least_violation
from lrmodel.general.form.general import DualPoint
from lrmodel.general.form.program import Multipliers, Part, Program
from lrmodel.general.form.standard import StandardForm
from lrmodel.general.solvers import duals
from lrmodel.general.solvers.convex import FINEST, ConvexRun
from lrmodel.general.solvers.reporter import Reporter
from lrmodel.general.solvers.search import search
from lrmodel.linalg.arrays import Array

_STEPS = 1000
_VISIBLE = 1e-8  # a distance or a ray shorter than this is taken for 0
_RAY_ACCURACY = 1e-10
_COST = 1e-2  # only the sign of the bound matters, so the margins can be wide


def look_for_either(reporter: Reporter, violated: bool = True) -> Generator[Candidate, float, None]:
    """Offer whatever certificates can be found. Unless the constraints are `violated`, only that of unboundedness."""
    if violated:
        yield from _infeasibility(reporter)
    frame = reporter.frame
    if (ray := (yield from _descent_direction(frame.form, reporter))) is None:
        return
    bare, ray = frame.form.constraints_only, frame.columns * ray
    run = ConvexRun(bare.relaxed, 0)  # a ray shows nothing without a feasible point to start from
    yield from run.iterate(1e-5 * reporter.request.tol, _STEPS, reporter, private=True)
    yield reporter.candidate(reporter.feasible(run.x, 0 * run.y)[0]._replace(ray=ray))
    if not bare.convex:
        for candidate in search(bare, run, None, reporter):
            yield replace(candidate, point=candidate.point and candidate.point._replace(ray=ray), dual=None)


def _with_squares(form: Program, first: int) -> Program:
    """Add ½‖x[first:]‖² to the objective."""
    rows, count = len(form.b), len(form.c) - first
    return replace(
        form,
        A=sp.vstack([form.A, sp.eye_array(count, len(form.c), k=first)], format="csr"),
        b=np.pad(form.b, (0, count)),
        q=np.pad(form.q, (0, count), constant_values=1),
        parts=(*form.parts, Part(slice(rows, rows + count), Free())),
    )


def _infeasibility(reporter: Reporter) -> Generator[Candidate, float, None]:
    """Let every row slip, at the cost of its square. If some must, the multipliers separate the constraints."""
    frame = frame_of_least_violation(reporter.frame)
    bare = frame.scaled
    rows, columns = bare.A.shape

    def offer(form: Program, y: Array) -> Generator[Candidate, float, None]:
        if np.abs(y).max(initial=0) > _VISIBLE and (found := separating(form, y)):
            yield replace(reporter.candidate(None), dual=DualPoint(frame, *found), promising=True)

    # At the frame's centre the linear rows already slip least, which is enough if they contradict each other.
    linear = bare.with_blocks(lambda block: block if block.rowwise else Free())
    yield from offer(linear, bare.b * (bare.rows_of(Zero) | (bare.rows_of(Nonnegative) & (bare.b < 0))))
    slipping = replace(bare, A=sp.hstack([bare.A, sp.eye_array(rows)], format="csr"), c=np.zeros(columns + rows))
    run = ConvexRun(_with_squares(slipping, columns), _COST, size=lambda value: max(value, _VISIBLE**2))
    yield from run.iterate(1e-10, _STEPS, reporter, private=True)
    yield from offer(bare, run.y[:rows])


def by_clarabel(reporter: Reporter) -> Generator[Candidate, float, None]:
    """Offer Clarabel's certificate for the constraints alone, if it has one."""
    form = reporter.frame.form.relaxed
    bare, places = faces.essential(form)
    if not len(places):
        return
    request = reporter.request
    solution = StandardForm(bare).solve(accuracy=_RAY_ACCURACY, steps=reporter.steps_left, seconds=request.seconds_left)
    reporter.count(solution.steps)
    if solution.x is None and (found := separating(bare, solution.y)):
        y = np.zeros_like(form.b)
        y[places] = found.y
        yield reporter.candidate(None, found._replace(y=y))


def separating(form: Program, y: Array) -> Multipliers | None:
    """A certificate of infeasibility from multipliers that are nearly one."""
    if not (np.isfinite(y).all() and y.any()):
        return None
    bare, x = form.constraints_only.relaxed, np.zeros_like(form.c)
    y = bare.into_domain(y / np.abs(y).max())
    found = duals.on_support(bare, x, y)
    if bare.stationarity(x, found.y)[1] > 1:
        found = duals.repaired(bare, bare.equations, x, y, np.zeros(len(bare.parts)))
    return Multipliers(x, found.y, ray=True)


def _descent_direction(form: Program, reporter: Reporter) -> Generator[Candidate, float, Array | None]:
    """A direction along which feasible points stay feasible and the objective falls, if there is one."""
    if not form.c.any():
        return None
    parts = tuple(Part(rows, Zero() if form.q[rows].any() else block.recession()) for rows, block in form.parts)
    run = ConvexRun(_with_squares(replace(form, b=0 * form.b, q=0 * form.q, parts=parts), 0), 0)
    yield from run.iterate(1e-10, _STEPS, reporter, private=True)
    if np.abs(run.x).max() <= 100 * _VISIBLE:
        return None
    yield from run.iterate(FINEST, _STEPS, reporter, private=True)
    return run.x
