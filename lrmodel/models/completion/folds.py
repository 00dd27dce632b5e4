"""(P)'s fits of the splits of the data, in a batch or one by one."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from lrmodel.core.held_out.search import Folds
from lrmodel.core.held_out.splits import penalty_share
from lrmodel.core.settings import Settings
from lrmodel.core.status import CUT_SHORT, Ending
from lrmodel.core.workers import portable, submitting
from lrmodel.data.estimates import offset_at
from lrmodel.linalg.arrays import Array, inner
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.threads import serial_blas
from lrmodel.models.completion.centring import centred
from lrmodel.models.completion.form import Completion
from lrmodel.models.completion.normalise import Normalised
from lrmodel.models.completion.solvers import factored
from lrmodel.models.completion.solvers.batched import BatchedPath

_TOLERANCE = 1e-3  # the fits only rank the penalties, so they need no certificate either
_ROUNDS = 15  # a warm start needs two or three
_EVEN = 1e3  # a ratio of weights up to which a batch of folds converges quickly


class RankedFolds(Folds, Protocol):
    """`Folds` whose error is a weighted RMS, and whose solution is the first fold's fit in the user's units."""

    @property
    def ranks(self) -> list[int]:
        """Each fit's rank."""


@contextmanager
def fitting(
    form: Completion, center: str | None, masks: list[Array], whole: Normalised, settings: Settings
) -> Iterator[RankedFolds]:
    """The folds of `masks`. `whole` gives the units of the centred data."""
    if form.pattern.small and (form.weights is None or form.weights.max() <= _EVEN * form.weights.min()):
        with serial_blas():
            yield _BatchedFolds(form, center, masks, whole, settings)
        return
    folds = [_Fold(form, center, mask) for mask in masks]
    # A path is sequential, so a single fold does better here, on all cores.
    executor = settings.executor if len(folds) > 1 else None
    with submitting(partial(_fit, [fold.normalised.form for fold in folds]), executor) as submit:
        yield _SeparateFolds(folds, whole, settings, submit, executor is not None)


class _BatchedFolds:
    """Small folds as one batch, since each by itself would be nearly all overhead."""

    def __init__(
        self, form: Completion, center: str | None, masks: list[Array], whole: Normalised, settings: Settings
    ) -> None:
        self._whole = whole
        self._deadline = settings.deadline
        dense = form.pattern.dense
        w = np.ones(len(form.pattern)) if form.weights is None else form.weights * (whole.unit / whole.dual_unit)
        offsets = (offset_at(centred(form.subset(~held), center)[1], form.pattern.cols) for held in masks)
        B = np.stack([dense((form.values - offset) / whole.unit) for offset in offsets])
        self._batch = BatchedPath(B, np.stack([dense(w * ~held / penalty_share(held)) for held in masks]))
        self._held = np.stack([dense(w * held) for held in masks])

    @property
    def ranks(self) -> list[int]:
        return self._batch.ranks

    def fit(self, penalty: float) -> Ending:
        finished = self._batch.solve(penalty / self._whole.dual_unit, self._deadline)
        return Ending.CLOSED if finished else Ending.TIME

    def error(self) -> float:
        e = self._batch.B - self._batch.X
        return self._whole.unit * math.sqrt(inner(e, self._held * e) / self._held.sum())

    def solution(self) -> LowRank:
        return self._batch.low_rank(0).scaled(self._whole.unit)


class _Fold:
    """One split of the data, with its latest fit as a point of the normalised training problem."""

    def __init__(self, form: Completion, center: str | None, held: Array) -> None:
        training, offset = centred(form.subset(~held), center)
        self.normalised = Normalised.of(training)
        self.point = LowRank.zero(self.normalised.form.shape, form.dtype)
        self._pattern = form.pattern.subset(held)
        self._values = form.values[held] - offset_at(offset, self._pattern.cols)
        self.weights = np.ones(len(self._pattern)) if form.weights is None else form.weights[held]
        self.share = penalty_share(held) / self.normalised.dual_unit

    def loss(self, unit: float) -> float:
        e = (self._values - self.normalised.point(self.point).on(self._pattern)) / unit
        return inner(e, self.weights * e)


class _SeparateFolds:
    """Each fold by itself, on the executor if there is one."""

    def __init__(self, folds: list[_Fold], whole: Normalised, settings: Settings, submit: Any, parallel: bool) -> None:
        self._folds = folds
        self._whole = whole
        self._submit = submit
        self._parallel = parallel
        self._rough = settings.rough(_TOLERANCE, _ROUNDS)

    @property
    def ranks(self) -> list[int]:
        return [fold.point.rank for fold in self._folds]

    def fit(self, penalty: float) -> Ending:
        folds = self._folds
        whole = self._whole
        rough = portable(self._rough)
        fits = (self._submit(k, penalty * fold.share, fold.point, rough) for k, fold in enumerate(folds))
        for fold, fit in zip(folds, list(fits) if self._parallel else fits, strict=True):
            fold.point, ending = fit.result()
            if ending in CUT_SHORT:
                break
        # Where λ‖X‖_* dwarfs the misfit, a gap that is small beside their sum can still hide the misfit.
        misfit = len(whole.form.pattern) * (self.error() / whole.unit) ** 2
        nuclear = folds[0].point.s.sum() * penalty / whole.dual_unit
        tol = np.clip(0.01 * misfit / (nuclear or 1), 1e-8, _TOLERANCE)
        self._rough = replace(self._rough, tol=float(tol))
        return ending

    def error(self) -> float:
        folds, unit = self._folds, self._whole.unit
        loss = sum(fold.loss(unit) for fold in folds)
        weight = sum(fold.weights.sum() for fold in folds)
        return unit * math.sqrt(loss / weight)

    def solution(self) -> LowRank:
        return self._folds[0].normalised.point(self._folds[0].point)


def _fit(
    forms: list[Completion], k: int, parameter: float, start: LowRank, settings: Callable[[], Settings]
) -> tuple[LowRank, Ending]:
    form = replace(forms[k], parameter=parameter)
    _, request = replace(settings(), method="factored").choose(form, start)
    point = start if form.trivial or request.seconds_left <= 0 else factored.estimate(form, request)
    return point, Ending.CLOSED if request.seconds_left > 0 else Ending.TIME
