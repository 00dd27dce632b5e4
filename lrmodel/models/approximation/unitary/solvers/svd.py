"""The truncated singular value decomposition: by LAPACK, or for a large matrix by block Lanczos."""

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.graded import without_rounding
from lrmodel.linalg.implicit import approach
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation.unitary.form import Unitary
from lrmodel.models.approximation.weighted.solvers.refinement import exact_fit


def _run(form: Unitary, request: Request) -> Candidates:
    """The usual decomposition first. The driver asks for more only if the rounding of σ₁ leaves the gap open."""
    r, A = form.rank, form.operator
    if form.factorised:
        U, s, V = form.svd.U, form.svd.s, form.svd.V
        X = LowRank(U[:, :r].copy(), s[:r], V[:, :r].copy()).above(form.rounding * s[0])
        yield Candidate(X, V)
        if exact := exact_fit(form.entries, A.polished(X)):
            yield Candidate(exact, None, steps=0, final=True)
        yield polished(form, without_rounding(form.graded_svd.leading(r), form.rounding), V)
        return True
    for steps, V in enumerate(approach(A, r, request.rng, request.start and request.start.V), 1):  # noqa: B007
        if steps == request.max_iterations or request.seconds_left <= 0:
            break
    X = A.projected(V[:, :r])
    yield Candidate(X.above(form.rounding * X.s.max(initial=0)), V, steps=steps)
    yield polished(form, X, V)
    return True


def polished(form: Unitary, X: LowRank, V: Array) -> Candidate:
    """The last candidate: X with each row and column accurate to its own rounding. V holds the next vectors too."""
    X = form.operator.polished(X)
    if form.has_entries:
        X = exact_fit(form.entries, X) or X
    return Candidate(X, np.hstack([X.V, V[:, X.rank :]]), steps=0, final=True)


SOLVER = Solver("svd", _run, lambda form: True, max_iterations=1000, parallel_blas=lambda form: True)
