"""Weighted sums of squares, and Huber's loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrmodel.general.composite.functions.base import Function, Step
from lrmodel.general.composite.functions.piecewise_linear import uniform
from lrmodel.general.composite.functions.rules import Loss, reads
from lrmodel.language import internals
from lrmodel.language.trees import evaluate
from lrmodel.linalg.arrays import Array, weighted_square


@dataclass(frozen=True, eq=False)
class SumOfSquares(Function):
    """Σ weights·z², for positive weights."""

    bounded_below = True
    entrywise = smooth = True
    per_entry = ("weights",)

    weights: Any

    def value(self, z: Array) -> float:
        return weighted_square(z, self.weights)

    def prox(self, v: Array, step: Step) -> Array:
        return v / (1 + 2 * step * self.weights)

    def derivatives(self, z: Array) -> tuple[Array, Any]:
        return 2 * self.weights * z, 2 * self.weights

    def conjugate(self, y: Array) -> float:
        return weighted_square(y, 0.25 / self.weights)

    def into_domain(self, y: Array) -> Array:
        return y

    @property
    def coercive(self) -> bool:
        return True

    def gauge(self, y: Array) -> float:
        return 0.0

    def room(self, y: Array, d: Array) -> Array:
        return (np.abs(y).max() or 1.0) * self.weights / np.max(self.weights) * d


@dataclass(frozen=True, eq=False)
class Huber(Function):
    """Σ weights·h(z), where h is z² up to |z| = threshold, and goes on with the slope that it has there."""

    bounded_below = True
    entrywise = smooth = True
    per_entry = ("weights",)

    weights: Any
    threshold: float

    @property
    def _slopes(self) -> Any:
        return 2 * self.threshold * self.weights

    def value(self, z: Array) -> float:
        inner = np.clip(z, -self.threshold, self.threshold)
        return float((self.weights * inner) @ (2 * z - inner))

    def prox(self, v: Array, step: Step) -> Array:
        pull = 2 * step * self.weights
        limit = pull * self.threshold
        return v - np.minimum(np.maximum(v * (pull / (1 + pull)), -limit), limit)

    def derivatives(self, z: Array) -> tuple[Array, Any]:
        """Beyond the threshold the curvature is that of the parabola which touches h from above."""
        curvature = self._slopes / np.maximum(np.abs(z), self.threshold)
        return curvature * z, curvature

    def conjugate(self, y: Array) -> float:
        return weighted_square(y, 0.25 / self.weights)

    def into_domain(self, y: Array) -> Array:
        return np.clip(y, -self._slopes, self._slopes)

    def room(self, y: Array, d: Array) -> Array:
        return (self._slopes - np.abs(y)) * d


@reads("huber")
def _huber(atom: Any, weights: Array) -> Loss | None:
    threshold = evaluate(internals.settings(atom)[0], {})
    if len(atom.args) != 1 or np.size(threshold) != 1 or not 0 < threshold < np.inf:
        return None
    keep = weights != 0
    return Loss(Huber(uniform(weights[keep]), float(np.ravel(threshold)[0])), atom.args[0], keep)
