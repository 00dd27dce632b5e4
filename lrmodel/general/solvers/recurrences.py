"""Find the poles or the common factor that a point of the general form nearly has."""

import itertools
import math

import numpy as np

from lrmodel.general.form.recurrences import Recurrence
from lrmodel.linalg.arrays import Array
from lrmodel.models.structured.form.problem import Fit
from lrmodel.models.structured.solvers.marquardt import descend
from lrmodel.models.structured.solvers.search import space_for

_ACCURACY, _MOST_STEPS = 1e-10, 100


def nearest_fit(recurrence: Recurrence, x: Array) -> tuple[Fit, Array] | None:
    """A local solution of `recurrence.projection(x)`, and its parameters in the user's units; None if none is found."""
    scaled = recurrence.projection(x)
    form, space, best = scaled.form, space_for(scaled.form), None
    for model in space.near(form.data):
        trial = space.at(model, space.softnesses[-1])
        for better in itertools.islice(descend(trial, _ACCURACY, form.noise), _MOST_STEPS):
            trial = better
        if trial.cost < (math.inf if best is None else best.cost):
            best = trial
    if best is None:
        return None
    fit = best.fit()
    return fit, np.asarray(fit.values) * scaled.unit


def projected(recurrences: tuple[Recurrence, ...], x: Array) -> Array:
    """x with the parameters of each recurrence in turn moved to the nearest that obey it, where such are found."""
    for recurrence in recurrences:
        if found := nearest_fit(recurrence, x):
            x = recurrence.moved(x, found[1])
    return x


def witnesses(recurrences: tuple[Recurrence, ...], x: Array, admitted: float) -> tuple[Fit, ...] | None:
    """For each recurrence, a fit that shows x to obey it; None if one does not."""
    fits = []
    for recurrence in recurrences:
        found = nearest_fit(recurrence, x)
        if found is None or not recurrence.is_near(x, found[1], admitted):
            return None
        fits.append(found[0])
    return tuple(fits)
