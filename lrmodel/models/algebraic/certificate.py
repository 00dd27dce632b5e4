"""Bounds for an algebraic fit: the exact optimum for a hyperplane, and otherwise only 0."""

import itertools
import math
from typing import Any

import numpy as np

from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.rounding import ROUNDING, RUN_OFF, Enclosure, enclose
from lrmodel.core.trailing_values import tail
from lrmodel.linalg import graded
from lrmodel.linalg.arrays import Array
from lrmodel.models.algebraic.form import Algebraic, Curve

_SIMPLE = 1e-10  # a Newton step this short, in units of the points' spread, is the distance to the curve
_REACHES = np.geomspace(1e-15, 1, 31)


def origin(form: Algebraic) -> Candidate:
    """The nearest hyperplane, which belongs to every family of curves here."""
    P, kernel = form.points, np.zeros(form.basis.shape[1])
    centred = P - P.mean(axis=0)
    normal = graded.svd(np.vstack([centred, np.zeros((P.shape[1],) * 2)])).V[:, -1]  # zeros complete the basis
    kernel[: len(normal) + 1] = -P.mean(axis=0) @ normal, *normal
    return Candidate(Curve(kernel / np.linalg.norm(kernel), P - np.outer(centred @ normal, normal)), (), steps=0)


def upper(form: Algebraic, curve: Curve, tol: float) -> Upper:
    """The sum of squared corrections, each lengthened by as much as its point may still miss the curve."""
    if not (curve.kernel.any() and form.level(curve.kernel, curve.points)[2].all()):
        return Upper(curve, math.inf)
    lengths = _lengths(form, curve)
    return Upper(curve, float(lengths @ lengths))


def _lengths(form: Algebraic, curve: Curve) -> Array:
    return np.linalg.norm(curve.points - form.points, axis=1) + _misses(form, curve)


def _misses(form: Algebraic, curve: Curve) -> Array:
    """How far each point can be from the curve.

    Where the polynomial is flat, it is within rounding of 0 far from any root. There, only two nearby places at
    which it has opposite signs show a root.
    """
    f, gradient, rounding = form.polynomial(curve.kernel, curve.points)
    slope = np.linalg.norm(gradient, axis=1)
    unsure = abs(f) + rounding
    axes = np.eye(gradient.shape[1])
    misses = np.divide(unsure, slope, out=np.where(unsure > 0, math.inf, 0), where=slope > 0)
    misses[misses > _SIMPLE] = math.inf
    diagonals = np.concatenate([axes[0] + axes[1:], axes[0] - axes[1:]]) / math.sqrt(2)
    for reach in _REACHES:
        if not len(k := np.flatnonzero(misses == math.inf)):
            break
        above = below = np.zeros(len(k), bool)
        for direction, sign in itertools.product([*axes, *diagonals], (1, -1)):
            f, _, rounding = form.polynomial(curve.kernel, curve.points[k] + sign * reach * direction)
            above, below = above | (f > rounding), below | (f < -rounding)
        misses[k[above & below]] = reach
    return misses


def settle(form: Algebraic, best: Upper, tol: float) -> Upper:
    """The point as it is."""
    return best


def lower(form: Algebraic, candidate: Candidate, tol: float, *_: Any) -> Lower:
    """For degree 1, the smallest singular value of the centred points, squared (Eckart and Young)."""
    P = form.points
    if form.degree > 1 or len(P) <= P.shape[1]:
        return Lower(0.0, Evidence.FLOAT)
    return Lower(float(tail(P - P.mean(axis=0), P.shape[1] - 1, tol)[0]) ** 2, Evidence.FLOAT)


def enclosure(form: Algebraic, upper: Upper, lower: Lower) -> Enclosure:
    """Each correction moves by the rounding of its point across the curve, and by that of the polynomial there."""
    curve = upper.point
    _, gradient, rounding = form.polynomial(curve.kernel, curve.points)
    slope = np.linalg.norm(gradient, axis=1)
    across = np.sum(abs(gradient) * form.terms, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):  # where branches cross, the curve has no slope
        terms = np.fmin((across + 2 * rounding / ROUNDING) / slope, RUN_OFF * np.linalg.norm(form.terms, axis=1))
    # There rounding moves the curve by its own square root, and a miss of that size is all rounding.
    misses = _misses(form, curve)
    terms += np.where(misses <= math.sqrt(ROUNDING) * np.linalg.norm(2 * form.typical), misses / ROUNDING, 0)
    return enclose(lambda e: float(e @ e), _lengths(form, curve), terms)


def is_cheap(form: Algebraic) -> bool:
    """Whether to go on after the gap has closed."""
    return False
