"""Bounds for categorical completion.

For any probabilities q of a cell's slots, log Σ exp z ≥ ⟨q, z⟩ + H(q), the entropy. So with r = seen − q, and
‖Φᵀr‖₂ ≤ λ as a matrix, the optimum is at least H(q) − ½‖Aᵀr‖². Dividing r by t ≥ 1 keeps q a distribution.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import entr

from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.rounding import ROUNDING, Enclosure
from lrmodel.core.spectral_norm import SpectralNorm
from lrmodel.linalg.operators import Operator
from lrmodel.models.categorical.form import Categorical, Scores


def origin(form: Categorical) -> Candidate:
    """All levels equally likely."""
    return Candidate(form.zero(), (1 / np.diff(form.choices.starts))[form.choices.cell], steps=0)


def upper(form: Categorical, point: Scores, tol: float) -> Upper:
    """The objective. Every point is feasible."""
    value = -form.choices.at(point)[form.chosen].sum() + form.penalty * point.X.nuclear_norm() + point.b @ point.b / 2
    return Upper(point, float(value) if math.isfinite(value) else math.inf)


def settle(form: Categorical, best: Upper, tol: float) -> Upper:
    """The point as it is."""
    return best


def lower(
    form: Categorical, candidate: Candidate, tol: float, rng: np.random.Generator, worthwhile: Callable[[float], bool]
) -> Lower:
    """The bound from the candidate's probabilities, moved towards the data until they are feasible."""
    choices, q = form.choices, candidate.dual
    totals = np.add.reduceat(q, choices.starts[:-1])
    if not ((q >= 0).all() and (totals > 0).all() and np.isfinite(totals).all()):
        return Lower()
    r = form.surprise(q / totals[choices.cell])
    y, pull = choices.by_entry(r), choices.by_parameter(r)
    hint = candidate.point.X.V if candidate.hint is None else candidate.hint
    norm = SpectralNorm(Operator(choices.pattern, y), hint, rng)
    for t in norm.trials(min(max(0.25 * (norm.estimate / form.penalty - 1), 0.02 * tol), 1e-3)):
        scaling = max(1.0, t / form.penalty)
        bound = float(entr(form.surprise(r / scaling).clip(0)).sum() - pull @ pull / (2 * scaling**2))
        if not (math.isfinite(t) and worthwhile(bound)):
            return Lower(estimate=bound)
        if norm.at_most(t):
            break
    if bound <= 0:  # q = seen does at least as well
        return Lower(0.0, Evidence.FLOAT, np.zeros_like(y))
    return Lower(bound, norm.evidence, y / scaling, scaling)


def enclosure(form: Categorical, upper: Upper, lower: Lower) -> Enclosure:
    """The rounding of the value itself."""
    return Enclosure(upper.value, upper.value).widened(ROUNDING * abs(upper.value))


def is_cheap(form: Categorical) -> bool:
    """Whether to bound every candidate in full."""
    return False
