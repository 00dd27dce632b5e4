"""The value of a completion by a surrogate. The problem is not convex, and no lower bound is known."""

import math
from typing import Any

import numpy as np

from lrmodel.core.certificate import Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.rounding import ROUNDING, Enclosure
from lrmodel.linalg.arrays import Array
from lrmodel.models.completion.form import Kind
from lrmodel.models.surrogate.form import SurrogateCompletion


def origin(form: SurrogateCompletion) -> Candidate:
    """The data, with zeros in the gaps."""
    return Candidate(form.zero_filled(), None, steps=0)


def upper(form: SurrogateCompletion, X: Array, tol: float) -> Upper:
    """The nearest feasible point, and its objective from a full SVD."""
    if not np.isfinite(X).all():
        return Upper(X, math.inf)
    X, fit = form.fitted(X), form.fit
    misfit = fit.misfit(X[form.where] - fit.values) if fit.kind is Kind.PENALISED else 0.0
    return Upper(X, form.term(np.linalg.svd(X, compute_uv=False)) + 0.5 * misfit**2)


def settle(form: SurrogateCompletion, best: Upper, tol: float) -> Upper:
    """The point as it is."""
    return best


def lower(form: SurrogateCompletion, *_: Any) -> Lower:
    """Nothing."""
    return Lower()


def enclosure(form: SurrogateCompletion, upper: Upper, lower: Lower) -> Enclosure:
    """The rounding of the value itself."""
    return Enclosure(upper.value, upper.value).widened(ROUNDING * abs(upper.value))


def is_cheap(form: SurrogateCompletion) -> bool:
    """There is nothing to bound."""
    return False
