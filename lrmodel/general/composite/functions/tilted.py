"""A function plus a linear one."""

from dataclasses import dataclass, replace
from functools import partial

from lrmodel.general.composite.functions.base import Function, Proximal, Step
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Tilted(Function):
    """inner(z) + ⟨slopes, z⟩."""

    inner: Function
    slopes: Array

    def value(self, z: Array) -> float:
        return self.inner.value(z) + float(self.slopes @ z)

    def prox(self, v: Array, step: Step) -> Array:
        return self._prox(self.inner.prox, v, step)

    def proximal(self) -> Proximal:
        return partial(self._prox, self.inner.proximal())

    def _prox(self, inner: Proximal, v: Array, step: Step) -> Array:
        return inner(v - step * self.slopes, step)

    def conjugate(self, y: Array) -> float:
        return self.inner.conjugate(self.inner.into_domain(y - self.slopes))  # the difference is rounded

    def into_domain(self, y: Array) -> Array:
        return self.inner.into_domain(y - self.slopes) + self.slopes

    def room(self, y: Array, d: Array) -> Array:
        return self.inner.room(y - self.slopes, d)

    @property
    def constrains(self) -> bool:
        return self.inner.constrains

    def narrowed(self, margin: float) -> "Tilted":
        return replace(self, inner=self.inner.narrowed(margin))

    def price(self, y: Array) -> float:
        return self.inner.price(y - self.slopes)
