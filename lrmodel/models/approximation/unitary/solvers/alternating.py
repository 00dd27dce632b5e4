"""Alternating projections without weights, which is subspace iteration. It needs no SVD of the data."""

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import GUARD, filled
from lrmodel.models.approximation.unitary.form import Unitary
from lrmodel.models.approximation.unitary.solvers.svd import polished

_SETTLED = 1e-4  # of `tol`: the relative change in X at which to stop
_STEPS = 10  # between candidates, whose value can cost an SVD


def _run(form: Unitary, request: Request) -> Candidates:
    r, A = form.rank, form.operator
    X = request.start or LowRank.zero(form.shape, form.dtype)
    V = filled(X.V, min(r + GUARD, form.shape[1]), request.rng)
    left = request.max_iterations
    while True:
        for _ in range(steps := min(_STEPS, left)):
            V = np.linalg.qr(A.adjoint_times(np.linalg.qr(A.times(V))[0]))[0]
        V = V @ np.linalg.svd(A.times(V), full_matrices=False)[2].conj().T
        previous, X, left = X, A.projected(V[:, :r]), left - steps
        settled = X.distance(previous) <= _SETTLED * request.tol * np.linalg.norm(X.s)
        yield Candidate(X, V, promising=bool(settled), steps=steps)
        if settled:
            yield polished(form, X, V)
            return True


SOLVER = Solver("alternating", _run, lambda form: True, max_iterations=10_000, quick=lambda form: form.factorised)
