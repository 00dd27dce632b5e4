"""Plain alternating projections between the rank limits and the convex constraints.

It starts where the objective is least without the rank limits, and then ignores the objective. So it finds
a feasible point near that start, which is seldom the best one.
"""

import math
from dataclasses import replace

import numpy as np

from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.general.form.blocks import Free
from lrmodel.general.form.general import General
from lrmodel.general.form.rank import Rank
from lrmodel.general.solvers.convex import MARGIN_SHARE, ConvexRun
from lrmodel.general.solvers.reporter import Reporter, zero_bound

_INNER_STEPS = 500
_ROUNDS = 5000


def _run(general: General, request: Request) -> Candidates:
    reporter, frame = Reporter(general, request), general.frame
    yield from zero_bound(reporter)
    form = frame.form
    bare = form.constraints_only
    limited = np.zeros(len(form.b))
    for _, rows, _ in form.ranks():
        limited[rows] = 1
    dropped = form.with_blocks(
        lambda block: replace(block, mu=0.0) if isinstance(block, Rank) else block, q=form.q * (1 - limited)
    )
    first = ConvexRun(dropped.relaxed, MARGIN_SHARE * request.tol, size=reporter.size)
    yield from first.iterate(1e-3 * request.tol, 4 * _INNER_STEPS, reporter)
    dual = first.dual()
    lent = dual.y - limited * form.q * (form.A @ dual.x + form.b)  # the same Lagrangian, in the form's terms
    yield reporter.progress(first.x, dual._replace(y=lent))

    x = frame.inward(request.start.x) if request.start else first.x
    nearest = ConvexRun(bare.with_blocks(lambda block: Free() if isinstance(block, Rank) else block, q=limited), 0)
    nearest.start(x, np.zeros_like(form.b))
    last = math.inf
    for _ in range(_ROUNDS):
        z, target = form.A @ nearest.x + form.b, np.zeros_like(form.b)
        for _, rows, block in bare.ranks():
            target[rows] = block.prox(z[rows], 1, 0)
        distance = float(np.linalg.norm(limited * z - target) / (np.linalg.norm(target) or 1))
        if distance <= 1e-4 * request.tol or not math.isfinite(distance) or abs(distance - last) <= 1e-7 * distance:
            point, value = reporter.feasible(nearest.x)
            yield reporter.candidate(point)
            if value < math.inf or not 1e-15 < distance < (1 - 1e-7) * last:
                break
        nearest.shift(form.b - target)
        yield from nearest.iterate(max(1e-3 * distance, 1e-15), _INNER_STEPS, reporter)
        last = distance
    yield reporter.candidate(reporter.feasible(nearest.x)[0])
    return True


SOLVER = Solver("alternating", _run, lambda form: form.program.boundable and not form.convex, max_iterations=200_000)
