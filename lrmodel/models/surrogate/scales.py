"""Choose the scale of a log-determinant, or the penalty of any surrogate, on held-out entries."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lrmodel.core.form import Form
from lrmodel.core.held_out.form_folds import MOST_FOLDS, TIME_SHARE, FormFolds, choose_parameter
from lrmodel.core.held_out.search import HeldOutSearch
from lrmodel.core.held_out.splits import hold_out, penalty_share
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending
from lrmodel.language.surrogates import LogDet
from lrmodel.linalg.arrays import Array, inner
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.surrogate.form import SurrogateCompletion

_TOLERANCE, _STEPS = 1e-3, 40  # the fits only rank the parameters
_MOST_SHIFTS = 20  # shifted copies of the gaps that may be held out
_LOWEST = 1e-6  # of the data's norm. The bias of the gaps falls like the square of the scale
_HEAVIEST = 100  # times the typical weight, so that no one held-out entry makes the choice
_STIFFNESSES = (0.5, 8.0)  # penalty / scale², where both are chosen: a smooth shrinkage, and nearly a threshold


@dataclass(frozen=True, eq=False)
class Choice:
    """A form with all its parameters; and if entries were held out, a start and their RMS error in its units."""

    form: SurrogateCompletion
    start: Array | None = None
    error: float | None = None
    ending: Ending | None = None


def lacks_scale(function: Any) -> bool:
    """Whether this is a log-determinant whose scale is to be chosen."""
    return isinstance(function, LogDet) and function.scale is None


def choose(form: SurrogateCompletion, settings: Settings, show: Callable[[str], None]) -> Choice:
    """Fill in a scale that is None, and a penalty that is NaN."""
    fit, settle = form.fit, partial(_settled, form)
    if not (lacks_scale(form.function) or math.isnan(fit.parameter)):
        return Choice(form)
    masks = _folds(fit, settings.seed)[:MOST_FOLDS]
    if len(masks) == 1:
        masks = _like_the_gaps(fit, int(masks[0].sum()), settings.seed) or masks
    nearest_to_rank = Choice(settle(1.0, (form.size or 1.0) * _LOWEST))  # where held-out entries say nothing
    if not masks or not form.size:
        return nearest_to_rank
    capped = np.minimum(fit.soft_weights, _HEAVIEST * form.typical_weight)
    weights = [capped[mask] if fit.weights is not None else np.ones(mask.sum()) for mask in masks]

    def forms(stiffness: float, t: float) -> list[Form]:
        show(f"choosing on held-out entries: trying {t * form.unit:.4g}")
        whole = settle(stiffness, t)
        shares = [whole.fit.parameter * penalty_share(mask) for mask in masks]  # δ goes with the noise as λ does
        fits = [replace(fit.subset(~mask), parameter=share) for mask, share in zip(masks, shares, strict=True)]
        return [replace(whole, fit=fold) for fold in fits]

    def error(points: list[Array]) -> float:
        misses = [(X[form.where] - fit.values)[mask] for X, mask in zip(points, masks, strict=True)]
        loss = sum(inner(e, w * e) for e, w in zip(misses, weights, strict=True))
        return math.sqrt(loss / sum(w.sum() for w in weights))

    def lowest(error: float) -> float:
        # Whatever is left to explain has singular values well above its entries.
        return max(_LOWEST * form.size, 0.1 * error)

    both_missing = lacks_scale(form.function) and math.isnan(fit.parameter)
    searches: dict[float, HeldOutSearch] = {}
    ending = None
    for stiffness in _STIFFNESSES if both_missing else (1.0,):
        folds = FormFolds(partial(forms, stiffness), error, settings.rough(_TOLERANCE, _STEPS, TIME_SHARE))
        searches[stiffness] = choose_parameter(folds, form.size, lowest, patience=2)
        ending = searches[stiffness].ending
        if ending:
            break
    stiffness, search = min(searches.items(), key=lambda item: item[1].error)
    if search.flat:
        return replace(nearest_to_rank, ending=ending)
    return Choice(settle(stiffness, search.chosen), search.solution[0], search.error, ending)


def _settled(form: SurrogateCompletion, stiffness: float, t: float) -> SurrogateCompletion:
    """The form whose missing parameters make singular values of about t the smallest that count."""
    if lacks_scale(form.function):
        form = replace(form, function=replace(form.function, scale=t * form.unit))
    if math.isnan(form.fit.parameter):
        # The penalty at which a singular value t costs `stiffness` times what it would as an error.
        s = np.ones(form.fit.pattern.shape[1])
        unweighted = replace(form, fit=replace(form.fit, parameter=1.0))
        cost = (unweighted.term(t * s) - unweighted.term(0 * s)) / len(s)
        parameter = stiffness * form.typical_weight * t * t
        form = replace(form, fit=replace(form.fit, parameter=parameter / (cost if 0 < cost < math.inf else 1.0)))
    return form


def _like_the_gaps(fit: Completion, count: int, seed: int) -> list[Array]:
    """About `count` entries under shifted copies of the gaps; none if the gaps are too few or too many.

    A hole in an image is harder to fill than scattered pixels are, and needs a larger scale.
    """
    (m, n), rows, cols = fit.pattern.shape, fit.pattern.rows, fit.pattern.cols
    gaps = fit.pattern.dense(np.ones(len(rows))) == 0
    mask = np.zeros(len(rows), bool)
    if gaps.sum() > count:  # one copy of a large hole is too small a sample, and may merge with the hole
        return []
    # One share for both axes, so that the transpose gets the same entries.
    for share in np.random.default_rng([seed, 4]).uniform(0.1, 0.9, _MOST_SHIFTS):
        if mask.sum() < count:
            mask |= gaps[(rows + int(share * m)) % m, (cols + int(share * n)) % n]
    if fit.weights is not None:
        mask &= ~fit.fixed
    linked = np.bincount(rows[~mask], minlength=m).all() and np.bincount(cols[~mask], minlength=n).all()
    return [mask] if linked and mask.sum() >= count / 10 else []


def _folds(fit: Completion, seed: int) -> list[Array]:
    """Masks of entries to hold out; none if no entry can be spared."""
    fixed = replace(fit, kind=Kind.PENALISED).fixed  # only those with infinite weights, even in an exact completion
    try:
        return hold_out(fit.pattern, fit.values, np.random.default_rng([seed, 2]), fixed)
    except ValueError:
        return []
