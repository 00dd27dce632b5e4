"""Bounds and equations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrmodel.general.composite.functions.base import Function, Step
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Box(Function):
    """The set low ≤ z ≤ high. Either side of an entry may be infinite, and both may be the same."""

    bounded_below = True
    entrywise = True

    low: Array
    high: Array

    def value(self, z: Array) -> float:
        return 0.0

    def prox(self, v: Array, step: Step) -> Array:
        return np.minimum(np.maximum(v, self.low), self.high)

    def conjugate(self, y: Array) -> float:
        return float(y @ np.where(y > 0, self.high, np.where(y < 0, self.low, 0)))

    def into_domain(self, y: Array) -> Array:
        return np.where(np.isfinite(np.where(y > 0, self.high, self.low)), y, 0)

    @cached_property
    def _two_sided(self) -> Array:
        return np.isfinite(self.low) & np.isfinite(self.high)

    @cached_property
    def is_equation(self) -> bool:
        """Whether the set is one point."""
        return bool((self.low == self.high).all())

    @property
    def coercive(self) -> bool:
        return bool(self._two_sided.all())

    def gauge(self, y: Array) -> float:
        return 0.0

    def room(self, y: Array, d: Array) -> Array:
        return np.where(self.low == self.high, np.abs(y).max() or 1.0, np.abs(y)) * d

    @property
    def constrains(self) -> bool:
        return True

    def narrowed(self, margin: float) -> "Box":
        margins = np.minimum(margin, (self.high - self.low) / 4)
        return Box(self.low + margins, self.high - margins)

    def price(self, y: Array) -> float:
        return float(np.abs(y).sum())
