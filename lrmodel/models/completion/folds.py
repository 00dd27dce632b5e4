"""Splits of the data into entries to fit and entries to hold out, and (P)'s fits of them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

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
from lrmodel.models.completion.solvers.batched import Stack

_HELD_OUT = 0.1
_ENOUGH_HELD_OUT = 2000  # fewer entries than this give a noisy error, so more folds are added
_TOLERANCE = 1e-3  # the fits only rank the penalties, so they need no certificate either
_ROUNDS = 15  # a warm start needs two or three
_EVEN = 1e3  # a ratio of weights up to which a stack of folds converges quickly


def hold_out(form: Completion, rng: np.random.Generator) -> list[Array]:
    """Disjoint masks of entries to hold out, the same for a matrix and its transpose.

    Each row and column keeps an entry, so that it can be predicted.
    """
    count, (m, n) = len(form.pattern), form.pattern.shape
    order = rng.permutation(count)
    if m < n or (m == n and abs(form.values) @ (form.pattern.rows - form.pattern.cols) < 0):
        order = form.pattern.flip[1][order]
    size = math.ceil(_HELD_OUT * count)
    masks = []
    for first in range(0, min(count, _ENOUGH_HELD_OUT), size):
        mask = np.zeros(count, bool)
        mask[order[first : first + size]] = True
        mask &= ~form.fixed
        for lines, length in ((form.pattern.rows, m), (form.pattern.cols, n)):
            mask &= np.bincount(lines[~mask], minlength=length)[lines] > 0
        if mask.any():
            masks.append(mask)
    if not masks:
        raise ValueError(
            'penalty="auto" needs entries that can be held out, and here each is fixed or alone in its row or '
            "column; give the penalty as a number"
        )
    return masks


class Folds(Protocol):
    """The fits of all the splits at one penalty, each started from its last."""

    @property
    def ranks(self) -> list[int]:
        """Each fit's rank."""

    def fit(self, penalty: float) -> Ending:
        """Fit at a penalty that is stated for the whole data."""

    def error(self) -> float:
        """The weighted root mean square error on the held-out entries."""

    def first(self) -> LowRank:
        """The first fold's fit, in the user's units."""


@contextmanager
def fitting(
    form: Completion, center: str | None, masks: list[Array], whole: Normalised, settings: Settings
) -> Iterator[Folds]:
    """The folds of `masks`. `whole` gives the units of the centred data."""
    if form.pattern.small and (form.weights is None or form.weights.max() <= _EVEN * form.weights.min()):
        with serial_blas():
            yield _Together(form, center, masks, whole, settings)
        return
    folds = [_Fold(form, center, mask) for mask in masks]
    # A path is sequential, so a single fold does better here, on all cores.
    executor = settings.executor if len(folds) > 1 else None
    with submitting(partial(_fit, [fold.normalised.form for fold in folds]), executor) as submit:
        yield _Apart(folds, whole, settings, submit, executor is not None)


def _share(held: Array) -> float:
    """A fold's λ over the whole's. λ must match the noise's spectral norm, which grows with the root of the count."""
    return math.sqrt(1 - np.count_nonzero(held) / len(held))


class _Together:
    """Small folds as one stack, since each by itself would be nearly all overhead."""

    def __init__(
        self, form: Completion, center: str | None, masks: list[Array], whole: Normalised, settings: Settings
    ) -> None:
        self._whole, self._deadline, dense = whole, settings.deadline, form.pattern.dense
        w = np.ones(len(form.pattern)) if form.weights is None else form.weights * (whole.unit / whole.dual_unit)
        offsets = (offset_at(centred(form.subset(~held), center)[1], form.pattern.cols) for held in masks)
        B = np.stack([dense((form.values - offset) / whole.unit) for offset in offsets])
        self._stack = Stack(B, np.stack([dense(w * ~held / _share(held)) for held in masks]))
        self._held = np.stack([dense(w * held) for held in masks])

    @property
    def ranks(self) -> list[int]:
        return self._stack.ranks

    def fit(self, penalty: float) -> Ending:
        return Ending.CLOSED if self._stack.solve(penalty / self._whole.dual_unit, self._deadline) else Ending.TIME

    def error(self) -> float:
        e = self._stack.B - self._stack.X
        return self._whole.unit * math.sqrt(inner(e, self._held * e) / self._held.sum())

    def first(self) -> LowRank:
        return self._stack.low_rank(0).scaled(self._whole.unit)


class _Fold:
    """One split of the data, with its latest fit as a point of the normalised training problem."""

    def __init__(self, form: Completion, center: str | None, held: Array) -> None:
        training, offset = centred(form.subset(~held), center)
        self.normalised = Normalised.of(training)
        self.point = LowRank.zero(self.normalised.form.shape, form.dtype)
        self._pattern = form.pattern.subset(held)
        self._values = form.values[held] - offset_at(offset, self._pattern.cols)
        self.weights = np.ones(len(self._pattern)) if form.weights is None else form.weights[held]
        self.share = _share(held) / self.normalised.dual_unit

    def loss(self, unit: float) -> float:
        e = (self._values - self.normalised.point(self.point).on(self._pattern)) / unit
        return inner(e, self.weights * e)


class _Apart:
    """Each fold by itself, on the executor if there is one."""

    def __init__(self, folds: list[_Fold], whole: Normalised, settings: Settings, submit: Any, parallel: bool) -> None:
        self._folds, self._whole, self._submit, self._parallel = folds, whole, submit, parallel
        self._rough = settings.rough(_TOLERANCE, _ROUNDS)

    @property
    def ranks(self) -> list[int]:
        return [fold.point.rank for fold in self._folds]

    def fit(self, penalty: float) -> Ending:
        folds, whole, rough = self._folds, self._whole, portable(self._rough)
        fits = (self._submit(k, penalty * fold.share, fold.point, rough) for k, fold in enumerate(folds))
        for fold, fit in zip(folds, list(fits) if self._parallel else fits, strict=True):
            fold.point, ending = fit.result()
            if ending in CUT_SHORT:
                break
        # Where λ‖X‖_* dwarfs the misfit, a gap that is small beside their sum can still hide the misfit.
        misfit = len(whole.form.pattern) * (self.error() / whole.unit) ** 2
        nuclear = folds[0].point.s.sum() * penalty / whole.dual_unit
        self._rough = replace(self._rough, tol=float(np.clip(0.01 * misfit / (nuclear or 1), 1e-8, _TOLERANCE)))
        return ending

    def error(self) -> float:
        folds, unit = self._folds, self._whole.unit
        return unit * math.sqrt(sum(fold.loss(unit) for fold in folds) / sum(fold.weights.sum() for fold in folds))

    def first(self) -> LowRank:
        return self._folds[0].normalised.point(self._folds[0].point)


def _fit(
    forms: list[Completion], k: int, parameter: float, start: LowRank, settings: Callable[[], Settings]
) -> tuple[LowRank, Ending]:
    form = replace(forms[k], parameter=parameter)
    _, request = replace(settings(), method="factored").choose(form, start)
    point = start if form.trivial or request.seconds_left <= 0 else factored.estimate(form, request)
    return point, Ending.CLOSED if request.seconds_left > 0 else Ending.TIME
