"""The logistic loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr

from lrmodel.general.composite.functions.base import SmoothFunction
from lrmodel.general.composite.functions.piecewise_linear import uniform
from lrmodel.general.composite.functions.rules import Loss, reads
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Logistic(SmoothFunction):
    """Σ weights·log(1 + eᶻ), for positive weights."""

    bounded_below = True
    entrywise = True
    per_entry = ("weights",)

    weights: Any

    def value(self, z: Array) -> float:
        return float(np.sum(self.weights * (np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))))))

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        p = 1 / (1 + np.exp(-z))
        gradient = self.weights * p
        return gradient, gradient * (1 - p)

    def conjugate(self, y: Array) -> float:
        p = y / self.weights
        return -float(np.sum(self.weights * (entr(p) + entr(1 - p))))

    def into_domain(self, y: Array) -> Array:
        return np.clip(y, 0, self.weights)

    def room(self, y: Array, d: Array) -> Array:
        return y * (1 - y / self.weights) * d


@reads("logistic")
def _logistic(atom: Any, weights: Array) -> Loss:
    keep = weights != 0
    return Loss(Logistic(uniform(weights[keep])), atom.args[0], keep)
