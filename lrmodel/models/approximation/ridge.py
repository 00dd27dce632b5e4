"""Choose the ridge of a completion at a given rank by the error on held-out entries."""

import math
from collections import deque
from itertools import islice

import numpy as np

from lrmodel.core.reference import reference
from lrmodel.core.settings import Settings
from lrmodel.linalg.arrays import Array, gaussian, inner
from lrmodel.linalg.lapack import basis
from lrmodel.linalg.rowfit import RowFit
from lrmodel.linalg.threads import serial_blas
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.approximation.weighted.solvers.sweeps import sweep

_HELD_OUT = 10  # one entry in so many
_RIDGES = 10 ** np.arange(1, -4.1, -0.5)  # relative to the mean weight, with gaps as 0
_SWEEPS, _PRECISION = 40, 1e-4  # for each ridge
_PATIENCE = 2  # ridges in a row that predict worse than the best
RUNAWAY = 2  # a `spread` from which the gaps are suspect
_MANY, _LEVELS = 5000, 20  # entries and distinct values, of data that look like ratings
_FIRST_STEPS, _NOISY = 40, 0.1  # the second is an error relative to the data


def plainly_needs_ridge(stated: Weighted, given: Array) -> bool:
    """Whether the `given` values look like ratings, and the start of a fit without a ridge is poor and runs away.

    That spares them a long search. Other data may well have an exact fit, so only the search can tell.
    """
    if len(given) < _MANY or stated.trivial or len(np.unique(given)) > _LEVELS:
        return False
    form = stated.normalised().form
    fit = reference(form, Settings("alternating", restarts=0, max_iterations=_FIRST_STEPS)).upper
    noisy = fit.value > _NOISY**2 * inner(form.values, form.soft_weights * form.values)
    return noisy and form.spread(math.sqrt(fit.point.inner(fit.point))) > RUNAWAY


def chosen_ridge(stated: Weighted) -> float:
    """Follow ever smaller ridges until the predictions get worse, and take the best; 0 if they never do."""
    scaling = stated.normalised()
    form, frame = scaling.form, scaling.data
    rng, soft = np.random.default_rng(0), np.flatnonzero(np.isfinite(form.weights))
    held = rng.choice(soft, len(soft) // _HELD_OUT, replace=False)
    if form.trivial or not len(held):
        return 0.0
    kept = np.delete(np.arange(len(form.pattern)), held)
    weights = np.minimum(form.weights, form.soft_weights.max())
    pattern, mean = form.pattern.subset(kept), weights.sum() / math.prod(form.shape)
    V = basis(gaussian(rng, (form.shape[1], form.rank), form.dtype))
    errors: list[float] = []
    with serial_blas():
        for ridge in mean * _RIDGES:
            problem = RowFit(pattern, form.values[kept], weights[kept], ridge)
            ((V, fitted),) = deque(islice(sweep(problem, V, _PRECISION), _SWEEPS), 1)
            e = (form.values - form.pattern.sample(fitted.L, V.conj()))[held]
            errors.append(inner(e, weights[held] * e))
            if len(errors) > np.argmin(errors) + _PATIENCE:
                break
    best = int(np.argmin(errors))
    return 0.0 if best == len(_RIDGES) - 1 else float(mean * _RIDGES[best] * frame.dual_unit / frame.unit)
