"""Choose the ridge of a completion at a given rank by the error on held-out entries."""

import math
from itertools import islice

import numpy as np

from lrmodel.core.held_out.search import HeldOutSearch
from lrmodel.core.held_out.splits import HELD_OUT
from lrmodel.core.reference import reference
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending
from lrmodel.linalg.arrays import Array, gaussian, inner
from lrmodel.linalg.lapack import basis
from lrmodel.linalg.rowfit import RowFit
from lrmodel.linalg.threads import serial_blas
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.approximation.weighted.solvers.sweeps import sweep

_RIDGES = 10 ** np.arange(1, -4.1, -0.5)  # relative to the mean weight, with gaps as 0
_SWEEPS, _PRECISION = 40, 1e-4  # for each ridge
_PATIENCE = 2  # ridges in a row that predict worse than the best
RUNAWAY = 2  # an `overshoot` from which the gaps are suspect
_MANY, _LEVELS = 5000, 20  # data look like ratings with at least so many entries, and at most so many distinct values
_FIRST_STEPS = 40  # of the trial fit without a ridge
_NOISY = 0.1  # an error, relative to the data, from which that fit is poor


def plainly_needs_ridge(stated: Weighted, given: Array) -> bool:
    """Whether the `given` values look like ratings, and the start of a fit without a ridge is poor and runs away.

    That spares them a long search. Other data may well have an exact fit, so only the search can tell.
    """
    if len(given) < _MANY or stated.trivial or len(np.unique(given)) > _LEVELS:
        return False
    form = stated.normalised().form
    fit = reference(form, Settings("alternating", restarts=0, max_iterations=_FIRST_STEPS)).upper
    noisy = fit.value > _NOISY**2 * inner(form.values, form.soft_weights * form.values)
    return noisy and form.overshoot(math.sqrt(fit.point.inner(fit.point))) > RUNAWAY


def chosen_ridge(stated: Weighted) -> float:
    """Follow ever smaller ridges until the predictions get worse, and take the best; 0 if they never do."""
    scaling = stated.normalised()
    form, frame = scaling.form, scaling.data
    rng = np.random.default_rng(0)
    soft = np.flatnonzero(np.isfinite(form.weights))
    held = rng.choice(soft, int(HELD_OUT * len(soft)), replace=False)
    if form.trivial or not len(held):
        return 0.0
    fold = _RidgeFold(form, held, rng)
    mean_weight = fold.weights.sum() / math.prod(form.shape)
    search = HeldOutSearch()
    with serial_blas():
        search.follow(fold, mean_weight * _RIDGES, lambda: len(search.errors) > search.best + _PATIENCE)
    if search.ending is Ending.INTERRUPTED:
        raise KeyboardInterrupt  # no solve is running yet, so no result could say that the choice was cut short
    if search.best == len(_RIDGES) - 1:
        return 0.0
    return float(search.chosen * frame.dual_unit / frame.unit)


class _RidgeFold:
    """`Folds` with one split, fitted by sweeps. Fixed entries count as much as the heaviest of the others."""

    def __init__(self, form: Weighted, held: Array, rng: np.random.Generator) -> None:
        self._form = form
        self._held = held
        self._kept = np.delete(np.arange(len(form.pattern)), held)
        self._pattern = form.pattern.subset(self._kept)
        self.weights = np.minimum(form.weights, form.soft_weights.max())
        self._V = basis(gaussian(rng, (form.shape[1], form.rank), form.dtype))
        self._L = np.zeros((form.shape[0], form.rank), form.dtype)

    def fit(self, ridge: float) -> Ending:
        problem = RowFit(self._pattern, self._form.values[self._kept], self.weights[self._kept], ridge)
        for V, fitted in islice(sweep(problem, self._V, _PRECISION), _SWEEPS):
            self._V, self._L = V, fitted.L
        return Ending.CLOSED

    def error(self) -> float:
        predicted = self._form.pattern.sample(self._L, self._V.conj())
        e = (self._form.values - predicted)[self._held]
        return inner(e, self.weights[self._held] * e)

    def solution(self) -> None:
        """Nothing is kept, since the solve makes its own starts."""
