"""Upper and lower bounds for the general form.

For any y, the optimum is at least the minimum over x of cᵀx + ½ Σ q·z² + ⟨y,z⟩, less Σ φ*(y). That is convex in
x, so its minimum is its value wherever its gradient is zero.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.rounding import GRADIENT_REACH, ROUNDING, Enclosure
from lrmodel.general.form.general import DualPoint, General, Point
from lrmodel.general.form.program import Program
from lrmodel.linalg.arrays import EPS, Array

_RAY_ERROR = 1e-12  # of a row's terms: how closely a ray must meet it
_RAY_SLOPE = 1e-6  # of its terms: how clearly a ray must fall or rise


def origin(form: General) -> Candidate:
    """No point is known, and the bound 0 at most."""
    return Candidate(None, form.without_multipliers(), steps=0)


def upper(form: General, point: Point, tol: float) -> Upper:
    """The objective on the user's own expressions, or infinity if they are not feasible."""
    x, value = form.judge(point, tol)
    if form.structures and math.isfinite(value):
        value = max(value, _at_exact_rank(form, x, point.witnesses, tol))
    frame = form.frame
    if point.ray is not None and math.isfinite(value) and _falls_for_ever(frame.form, point.ray / frame.columns):
        value = -math.inf
    return Upper(point._replace(x=x), value)


def _at_exact_rank(form: General, x: Array, witnesses: tuple[Any, ...], tol: float) -> float:
    """The objective once x is projected on the witness of each structure; infinite unless that is close by."""
    if len(witnesses) != len(form.structures):
        return math.inf
    exact = x
    for structure, witness in zip(form.structures, witnesses, strict=True):
        if (projection := structure.confirmed(x, witness, tol)) is None:
            return math.inf
        exact = exact + (projection - x)
    value = form.judge.objective(exact)
    return value if math.isfinite(value) else math.inf


def settle(form: General, best: Upper, tol: float) -> Upper:
    """The point as it is."""
    return best


def enclosure(form: General, upper: Upper, lower: Lower) -> Enclosure:
    """By a running error bound on the user's expressions."""
    dual: DualPoint | None = lower.dual
    y = None if dual is None or dual.ray else dual.frame.multipliers(dual.least_multipliers())
    return form.judge.enclosure(upper.point.x, y).at_zero(lower.rounding)


def is_cheap(form: General) -> bool:
    """Never: a solver has to prepare each dual point."""
    return False


def lower(
    form: General, candidate: Candidate, tol: float, rng: np.random.Generator, worthwhile: Callable[[float], bool]
) -> Lower:
    """The bound from a dual point that is feasible up to rounding; from any other, only an estimate."""
    dual: DualPoint = candidate.dual
    program, frame = form.program, dual.frame
    if not (dual.ray or dual.y.any()) and form.judge.nonnegative and np.array_equal(frame.outward(dual.x), 0 * dual.x):
        return Lower(0.0, Evidence.FLOAT, dual)
    same = frame.source is program or (dual.ray and frame.source is program.constraints_only.relaxed)
    if not (same and np.isfinite(dual.x).all() and np.isfinite(dual.y).all() and (program.boundable or dual.ray)):
        return Lower()
    convex = (frame.scaled.constraints_only if dual.ray else frame.form).relaxed
    x, y = dual.x, convex.into_domain(dual.y)
    z = convex.A @ x + convex.b
    gradient, excess = convex.stationarity(x, y)
    conjugates = [block.conjugate(y[rows]) for rows, block in convex.parts]
    value = float(convex.c @ x + z @ (0.5 * convex.q * z + y)) - sum(conjugates)
    if not excess <= 1 or (program.basis is not None and program.basis.doubtful):
        return Lower(estimate=-math.inf if dual.ray else frame.value(value))
    # y lies in a cone only up to the rounding of the block's largest entry, which each row of the block then pays for.
    size = float(abs(convex.c) @ abs(x) + abs(z) @ (abs(convex.q * z) + convex.local_sizes(y))) + sum(conjugates)
    rounding = 4 * EPS * size + GRADIENT_REACH * float(abs(gradient) @ (1 + abs(x)))
    bound = value - rounding
    # The frame's constants are sums of larger numbers, and carry their rounding.
    exposure = float(abs(convex.q * z + y) @ frame.terms)
    dual = dual._replace(y=y)
    if dual.ray:  # were there a point that is feasible to rounding, the optimum of the objective 0 would be 0
        clear = bound > _RAY_SLOPE * float(abs(y) @ abs(convex.b)) + ROUNDING * exposure
        return Lower(math.inf, Evidence.FLOAT, dual) if clear else Lower()
    shift = float(abs(program.c) @ abs(frame.centre)) + abs(program.constant)
    bound = frame.value(bound - EPS * exposure) - EPS * shift
    return Lower(bound, Evidence.FLOAT, dual, rounding=frame.unit * min(2 * rounding, GRADIENT_REACH * ROUNDING))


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
