"""Choose the penalty of a categorical completion by the log loss on held-out entries."""

import math
from collections.abc import Callable

import numpy as np

from lrmodel.core.form import Form
from lrmodel.core.held_out.form_folds import MOST_FOLDS, TIME_SHARE, FormFolds, choose_parameter
from lrmodel.core.held_out.search import HeldOutSearch
from lrmodel.core.held_out.splits import hold_out, penalty_share
from lrmodel.core.settings import Settings
from lrmodel.data.observations import Observations
from lrmodel.linalg.arrays import gaussian
from lrmodel.linalg.operators import Operator, ritz
from lrmodel.models.categorical.coding import Coding
from lrmodel.models.categorical.form import Categorical, Scores
from lrmodel.models.categorical.solvers.factored import estimate

_TOLERANCE, _STEPS = 1e-2, 10  # the fits only rank the penalties
_LOWEST = 1e-2  # of the first penalty


def choose_penalty(
    whole: Categorical, found: Observations, coding: Coding, settings: Settings, show: Callable[[str], None]
) -> HeldOutSearch:
    """Go down from the penalty that gives X = 0. `whole` is the form of all the entries in `found`."""
    pattern, levels = found.pattern, found.values
    rng = np.random.default_rng([settings.seed, 2])
    masks = hold_out(pattern, levels, rng)[:MOST_FOLDS]
    fitted = [coding.form(pattern.subset(~mask), levels[~mask], 1.0) for mask in masks]
    held = [coding.form(pattern.subset(mask), levels[mask], 1.0) for mask in masks]

    def forms(penalty: float) -> list[Form]:
        show(f"choosing the penalty: trying {penalty:.4g}")
        return [fold.with_penalty(penalty * penalty_share(mask)) for fold, mask in zip(fitted, masks, strict=True)]

    def loss(points: list[Scores]) -> float:
        logs = [fold.choices.at(point)[fold.chosen] for fold, point in zip(held, points, strict=True)]
        return -float(np.concatenate(logs).mean())

    folds = FormFolds(forms, loss, settings.rough(_TOLERANCE, _STEPS, TIME_SHARE), estimate)
    top = _largest_penalty(whole, rng)
    return choose_parameter(folds, top, lambda _: _LOWEST * top, patience=1)


def _largest_penalty(form: Categorical, rng: np.random.Generator) -> float:
    """The spectral norm of the gradient where only the intercepts are fitted. Above it, X = 0 is optimal."""
    choices = form.choices
    seen = form.surprise(np.zeros(len(choices.cell)))
    shares = np.bincount(choices.option, seen) / np.bincount(choices.option).clip(1)
    gradient = Operator(choices.pattern, choices.by_entry(seen - shares[choices.option]))
    start = gaussian(rng, (choices.pattern.shape[1], 1), float)
    squares, _ = ritz(gradient.gram_times, start, 12)
    return math.sqrt(squares[0]) or 1.0
