"""How far each class of cvxpy constraint fails, given the values of its sides."""

from typing import Any

import numpy as np
from cvxpy.constraints import SOC, Equality, ExpCone, Inequality, PowCone3D, Zero

from lrmodel.general.form import cones
from lrmodel.language.reading import CONES
from lrmodel.linalg.arrays import Array


def residuals(constraint: Any, sides: list[Array]) -> tuple[Array, Array]:
    """How far a constraint fails, and the size of its sides."""
    if not isinstance(constraint, CONES):
        left, right = sides if isinstance(constraint, Equality | Inequality) else (-sides[0], np.zeros(()))
        error = np.abs(left - right) if isinstance(constraint, Equality | Zero) else np.maximum((left - right).real, 0)
        return error, np.nan_to_num(np.maximum(np.abs(left), np.abs(right)), posinf=0)
    if isinstance(constraint, SOC):
        norms = np.linalg.norm(sides[1], axis=constraint.axis) if sides[1].ndim == 2 else np.linalg.norm(sides[1])
        return np.maximum(norms - sides[0].ravel(), 0), np.maximum(norms, np.abs(sides[0].ravel()))
    if isinstance(constraint, ExpCone | PowCone3D):
        return _of_triples(constraint, np.stack([side.ravel() for side in np.broadcast_arrays(*sides)], axis=1))
    W, z = sides
    axis = constraint.axis if W.ndim == 2 else None
    mean = np.prod(np.maximum(W, 0) ** constraint.alpha.value, axis=axis)
    return np.maximum(np.maximum(np.abs(z) - mean, -W.min(axis=axis)), 0), np.maximum(np.abs(z), mean)


def _of_triples(constraint: Any, v: Array) -> tuple[Array, Array]:
    """The same for exponential and power cones, in terms that do not change with the units of a triple's entries."""
    r, s, t = v.T
    if isinstance(constraint, PowCone3D):
        alpha = np.broadcast_to(constraint.alpha.value, constraint.args[0].shape or 1).ravel()
        mean = np.maximum(r, 0) ** alpha * np.maximum(s, 0) ** (1 - alpha)
        return np.maximum(np.maximum(np.abs(t) - mean, -np.minimum(r, s)), 0), np.maximum(np.abs(t), mean)
    inside = (s > 0) & (t > 0)
    even = np.where(inside[:, None], np.stack([r - s * np.log(t / s), s, s], axis=1), v)
    distances = np.linalg.norm(even - cones.Exponential().project(even.ravel()).reshape(-1, 3), axis=1)
    return distances, np.linalg.norm(even, axis=1)
