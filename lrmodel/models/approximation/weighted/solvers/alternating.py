"""Alternating projections. A sweep takes time linear in the number of entries."""

from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.approximation.weighted.solvers.elimination import elimination
from lrmodel.models.approximation.weighted.solvers.search import Method, search
from lrmodel.models.approximation.weighted.solvers.sweeps import sweep

FLOPS_PER_SECOND = 4e10  # nominal: decisions rest on it and not on the clock, so that runs repeat


def effort(form: Weighted) -> float:
    """Roughly the seconds of a sweep, from the sizes alone."""
    r = form.rank
    flops: float = (len(form.pattern) + 4 * r * sum(form.shape)) * r * (r + 10) * 8
    if form.coupling is not None:
        flops += coupling_flops(form)
    # Restarts seldom agree on the large problems that come here, so their effort counts several times.
    return 2e-4 + 4 * flops / FLOPS_PER_SECOND


def coupling_flops(form: Weighted) -> float:
    """What the sparse products with a weight matrix add to a step, as so many flops of BLAS."""
    return 3e7 + 300 * form.rank * form.coupling.size


def _run(form: Weighted, request: Request) -> Candidates:
    return search(form, request, Method(elimination, sweep, effort(form), patience=1000))


SOLVER = Solver("alternating", _run, lambda form: True, max_iterations=100_000)
