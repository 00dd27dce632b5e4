"""Upper and lower bounds for the general form.

For any y, the optimum is at least the minimum over x of cᵀx + ½ Σ q·z² + ⟨y,z⟩, less Σ φ*(y). That is convex in
x, so its minimum is its value wherever its gradient is zero.
"""

import math
from collections.abc import Callable

import numpy as np

from lrmodel.certificates.base import Evidence, Lower, Upper
from lrmodel.forms.base import Candidate
from lrmodel.forms.program import Multipliers, Point, Program
from lrmodel.forms.rounding import ROUNDING, Enclosure
from lrmodel.forms.tolerance import FEASIBILITY
from lrmodel.linalg.arrays import EPS, Array

_REACH = 10  # a gradient at the level of rounding is charged over this many times the size of x
_RAY_ERROR = 1e-12  # of a row's terms: how closely a ray must meet it
_RAY_SLOPE = 1e-6  # of its terms: how clearly a ray must fall or rise


def origin(form: Program) -> Candidate:
    """Nothing is known."""
    return Candidate(None, None, steps=0)


def upper(form: Program, point: Point, tol: float) -> Upper:
    """The objective on the user's own expressions, or infinity if they are not feasible."""
    assert form.judge is not None
    x, value = form.judge(point.x, tol)
    if point.ray is not None and math.isfinite(value) and _falls_for_ever(form, point.ray):
        value = -math.inf
    return Upper(point._replace(x=x), value)


def settle(form: Program, best: Upper, tol: float) -> Upper:
    """The point as it is."""
    return best


def enclosure(form: Program, upper: Upper, lower: Lower) -> Enclosure:
    """The rounding of the value itself."""
    return Enclosure(upper.value, upper.value).widened(ROUNDING * abs(upper.value))


def is_cheap(form: Program) -> bool:
    """Never: a solver has to prepare each dual point."""
    return False


def lower(
    form: Program, candidate: Candidate, tol: float, rng: np.random.Generator, worthwhile: Callable[[float], bool]
) -> Lower:
    """The bound from a dual point that is feasible up to rounding; from any other, only an estimate."""
    dual: Multipliers = candidate.dual
    if not (np.isfinite(dual.x).all() and np.isfinite(dual.y).all() and (form.boundable or dual.ray)):
        return Lower()
    if not dual.y.any() and not dual.ray and not form.c.any() and not dual.x.any():
        return Lower(0.0, Evidence.FLOAT, dual)  # the objective is a sum of norms and squares
    convex = (form.constraints_only if dual.ray else form).relaxed
    x, y = dual.x, convex.into_domain(dual.y)
    z = convex.A @ x + convex.b
    gradient, excess = convex.stationarity(x, y)
    conjugates = [block.conjugate(y[rows]) for rows, block in convex.parts]
    value = float(convex.c @ x + z @ (0.5 * convex.q * z + y)) - sum(conjugates)
    if not excess <= 1:
        return Lower(estimate=-math.inf if dual.ray else value)
    size = float(abs(convex.c) @ abs(x) + abs(z) @ (abs(convex.q * z) + abs(y))) + sum(conjugates)
    bound = value - 4 * EPS * size - _REACH * float(abs(gradient) @ (1 + abs(x)))
    if dual.ray:  # were there a feasible point, the optimum of the objective 0 would be 0
        clear = bound > _RAY_SLOPE * float(abs(y) @ abs(convex.b))
        return Lower(math.inf, Evidence.FLOAT, Multipliers(x, y, True)) if clear else Lower()
    # A point may miss its constraints slightly, and so undercut the optimum. Leave room for that.
    return Lower(bound - FEASIBILITY * tol * abs(bound), Evidence.FLOAT, Multipliers(x, y))


def _falls_for_ever(form: Program, ray: Array) -> bool:
    ray = np.where(np.abs(ray) > _RAY_ERROR * np.abs(ray).max(), ray, 0)
    z, allowed = form.A @ ray, _RAY_ERROR * form.local_sizes(abs(form.A) @ np.abs(ray))
    if (np.abs(z) > allowed)[form.q != 0].any():
        return False
    slope = float(form.c @ ray)
    for rows, block in form.parts:
        far = block.recession()
        slope += far.value(z[rows])
        if not far.value(z[rows]) and (np.abs(far.prox(z[rows], 1, 0) - z[rows]) > allowed[rows]).any():
            return False
    return slope < -_RAY_SLOPE * float(abs(form.c) @ abs(ray))
