"""The plain masked proximal-gradient iteration for (P), with a full SVD at each step.

X⁺ = S_{αλ}(X + α·w·(B − P_Ω X)), with 0 < α ≤ 1/max w. The objective never rises, and after k steps from
X = 0 it is within ‖X*‖²/(2αk) of the optimum. It is the reference, so it is deliberately not tuned.
"""

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.limits import require_dense
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.form import Completion, Kind


def _run(form: Completion, request: Request) -> Candidates:
    where = form.pattern.rows, form.pattern.cols
    step = request.number("step", default=1.0, at_most=1.0) / np.max(form.soft_weights)
    X = request.start.dense() if request.start else np.zeros(form.pattern.shape, form.values.dtype)
    residual = form.soft_weights * (form.values - X[where])
    while True:
        X[where] += step * residual
        point = LowRank.of(X).shrunk(step * form.parameter)
        X = point.dense()
        residual = form.soft_weights * (form.values - X[where])
        yield Candidate(point, residual)


def _serves(form: Completion) -> bool:
    return form.kind is Kind.PENALISED and not form.fixed.any()


def _quick(form: Completion) -> bool:
    m, n = form.pattern.shape
    steps = 10 * np.max(form.soft_weights) * form.size / form.parameter  # each moves X by about λ
    return steps <= 5000 and m * n * n * max(steps, 100) <= 1e11


SOLVER = Solver(
    "proximal",
    _run,
    _serves,
    max_iterations=50_000,
    options=("step",),
    admit=lambda form, _: require_dense(form.pattern.shape, "the proximal method", 'use method="accelerated"', 8),
    quick=_quick,
    parallel_blas=lambda form: min(form.pattern.shape) > 400,
)
