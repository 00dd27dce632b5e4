"""L-BFGS on the free entries, for the log-determinant.

That function is smooth, and its gradient 2X(I + XᴴX)⁻¹ needs only a Cholesky factor. It has poor local minima
at a small scale and is nearly quadratic at a large one, so without a start the scale comes down in stages.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.language.surrogates import LogDet
from lrmodel.linalg.arrays import Array, adjoint, inner
from lrmodel.linalg.lapack import routine
from lrmodel.linalg.quasi_newton import descend
from lrmodel.models.completion.form import Kind
from lrmodel.models.surrogate.form import SurrogateCompletion
from lrmodel.models.surrogate.solvers.restarts import restarted

_STAGE = 3.0  # the ratio of one scale to the next
_ROUGH = 1e-5  # the relative gain at which a stage ends
_STEPS_A_CANDIDATE = 20  # judging one costs an SVD, which is several steps
_GRAM_LIMIT = 1e7  # beyond this ‖X‖², the rounding in XᴴX would drown the last gains
_STIFF = 1e3  # the ratio of the curvature of the penalty to that of the fit, beyond which ADMM is faster


def _log_det(X: Array) -> tuple[float, Array]:
    """log det(I + XᴴX) and its gradient."""
    if not 1 < inner(X, X) < _GRAM_LIMIT:
        U, s, Vh = np.linalg.svd(X, full_matrices=False)
        return np.log1p(s * s).sum(), (U * (2 * s / (1 + s * s))) @ Vh
    G = adjoint(X) @ X
    G.ravel()[:: len(G) + 1] += 1
    R, _ = routine("potrf", X.dtype)(G)
    upper, _ = routine("potri", X.dtype)(R)
    upper.T.ravel()[:: len(G) + 1] /= 2
    return 2 * np.log(R.diagonal().real).sum(), X @ (2 * (upper + adjoint(upper)))


def _stage(form: SurrogateCompletion, X: Array, scale: float, enough: float) -> Iterator[None]:
    """Minimise at one scale, in X's place. Yields after each step."""
    fit, B = form.fit, form.zero_filled()
    weights = fit.pattern.dense(np.where(fit.fixed, np.inf, fit.soft_weights)).ravel()
    free = np.flatnonzero(weights < np.inf)
    w, b = weights[free], B.ravel()[free]
    trial = B / scale

    def objective(x: Array) -> tuple[float, Array]:
        trial.ravel()[free] = x / scale
        value, gradient = _log_det(trial)
        pull = w * (x - b)
        return form.weight * value + 0.5 * inner(x - b, pull), gradient.ravel()[free] * (form.weight / scale) + pull

    for x, promised in descend(objective, X.ravel()[free], w + 2 * form.weight / scale**2):
        X.ravel()[free] = x
        if promised <= enough:
            return
        yield


def _run(form: SurrogateCompletion, request: Request) -> Candidates:
    scale = form.function.scale / form.unit
    X = form.start(request.start)
    stages = int(math.log(max(form.size / scale, 1), _STAGE)) if request.start is None else 0
    steps = 0
    for k in range(stages, -1, -1):
        for _ in _stage(form, X, scale * _STAGE**k, _ROUGH if k else FEASIBILITY * request.tol):
            steps += 1
            if steps % _STEPS_A_CANDIDATE == 0 or steps == request.max_iterations or request.seconds_left <= 0:
                yield Candidate(X.copy(), None, steps=(steps - 1) % _STEPS_A_CANDIDATE + 1)
    yield Candidate(X, None, steps=steps % _STEPS_A_CANDIDATE)
    return True


def _serves(form: SurrogateCompletion) -> bool:
    kind, function = form.fit.kind, type(form.function)
    if kind is Kind.BALL or function is not LogDet:  # a subclass may be another function
        return False
    return kind is Kind.EXACT or form.weight <= _STIFF * form.typical_weight * (form.function.scale / form.unit) ** 2


SOLVER = Solver("lbfgs", partial(restarted, _run), _serves, max_iterations=20_000)
