"""Absolute values, hinges and quantile losses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrmodel.general.composite.functions.base import Function, Step
from lrmodel.general.composite.functions.rules import Loss, entries, reads, spread
from lrmodel.language.internals import kind
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class PiecewiseLinear(Function):
    """Σ max(low·z, high·z), for finite slopes low ≤ high: numbers, or one for each entry."""

    entrywise = True

    low: Any
    high: Any

    def value(self, z: Array) -> float:
        return float(np.maximum(self.low * z, self.high * z).sum())

    def prox(self, v: Array, step: Step) -> Array:
        return v - np.minimum(np.maximum(v, step * self.low), step * self.high)

    def conjugate(self, y: Array) -> float:
        return 0.0

    def into_domain(self, y: Array) -> Array:
        return np.clip(y, self.low, self.high)

    @property
    def bounded_below(self) -> bool:
        return bool(np.all(self.low <= 0) and np.all(self.high >= 0))

    @property
    def coercive(self) -> bool:
        return bool(np.all(self.low < 0) and np.all(self.high > 0))

    def gauge(self, y: Array) -> float:
        return float(np.maximum(y / self.low, y / self.high).max())

    def room(self, y: Array, d: Array) -> Array:
        return np.minimum(y - self.low, self.high - y) * d


def uniform(weights: Array) -> Any:
    """One number in place of an array that only repeats it."""
    return float(weights[0]) if len(weights) and weights.min() == weights.max() else weights


@reads("maximum", "minimum")
def _extreme(atom: Any, weights: Array) -> Loss | None:
    """max(a, b) is b + max(a − b, 0), and min(a, b) is b − max(b − a, 0)."""
    if len(atom.args) != 2:
        return None
    first, second = (1, 0) if atom.args[0].is_constant() else (0, 1)
    a, b, keep = spread(atom, first), spread(atom, second), weights != 0
    sizes = uniform(np.abs(weights[keep]))
    function = PiecewiseLinear(0.0, sizes) if kind(atom) == "maximum" else PiecewiseLinear(-sizes, 0.0)
    if not atom.args[second].is_constant():
        return Loss(function, a - b, keep, b, weights)
    level = entries(atom, atom.args[second])
    if not np.isfinite(level).all():
        return None
    return Loss(function, a - level.reshape(atom.shape) if level.any() else a, keep, constant=float(weights @ level))
